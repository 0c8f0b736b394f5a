/* SPDX-License-Identifier: Apache-2.0 */
/* When to look at a process. It reads no clock: all times are CLOCK_MONOTONIC's. */
#pragma once

#include "common/base/clock.h"
#include "common/base/parse.h"

/* A core has stopped when it has executed nothing for so long. */
#define QUIET_NS NS_PER_SEC
/* However old the stop, a verdict's stack is no older than this, unless looks are too dear. */
#define LOOK_INTERVAL_MAX_NS (8 * NS_PER_SEC)
/* Looks take a thousandth of a CPU, and may draw so much in advance. */
#define LOOK_COST_FACTOR 1000U
#define LOOK_CREDIT_NS (250 * NS_PER_MS)

/* Zeroed, but for `began_ns`. */
struct schedule {
    uint64_t began_ns;
    uint64_t active_ns[CORES_MAX]; /* when each core was last seen to execute, or 0 */
    uint64_t looked_ns;
    uint64_t paid_ns; /* when the looks so far will have been paid for */
};

enum look_due {
    LOOK_NOT_DUE,
    LOOK_FIRST, /* at this stop */
    LOOK_AGAIN,
};

/* Whoever asks must take the look that is due. */
enum look_due schedule_next_look(struct schedule *schedule, uint64_t now_ns);
void schedule_charge(struct schedule *schedule, uint64_t cpu_ns, uint64_t now_ns);
