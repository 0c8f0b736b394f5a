/* SPDX-License-Identifier: Apache-2.0 */
/* Sets the events of each execution of one core beside each other, by their exec_id. It does not use the
 * executions that a source assembles, since those have been made to fit the assumptions. */
#pragma once

#include "analysis/read/source.h"
#include "client/ctl/doctor/tally.h"

/* vLLM queues up to 32. */
#define TIMED_MAX 48U
#define PHYSICAL_MAX 2U

/* Zeros are unknown. An offset is host time less device time, and wraps. */
struct timed_execution {
    uint64_t exec_id;
    uint64_t submitted_ns, awaited_ns;
    struct interval collectives;
    struct device_run {
        struct interval time;
        uint64_t offset; /* if libnrt has moved it to host time */
        uint32_t core;
    } runs[PHYSICAL_MAX];
    uint64_t sync_offsets[PHYSICAL_MAX];
    uint8_t run_count, sync_count;
    bool has_device_time, is_unsynced;
    /* The times of the host's events that the ring has on either side of its first device event. */
    uint64_t host_before_ns, host_after_ns;
};

/* A zeroed one is ready for use. */
struct timing {
    struct tally clocks, sync_points, arrival, overlap, collectives, cores;

    struct timed_execution executions[TIMED_MAX];
    uint64_t count;
    uint64_t host_ns;                     /* of the host's latest event */
    bool awaits_host;                     /* some execution lacks its `host_after_ns` */
    struct device_run last[PHYSICAL_MAX]; /* on each physical core */
};

/* In ring order. */
void timing_take_event(struct timing *timing, const struct event *event);
/* A closed span or a point. */
void timing_take_span(struct timing *timing, const struct span *span);
void timing_finish(struct timing *timing);
