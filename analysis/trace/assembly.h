/* SPDX-License-Identifier: Apache-2.0 */
/* Puts one core's executions together from its spans.
 *
 * The host's spans tell when an execution was submitted and seen to finish, and the device's come only once
 * it is over. They are joined by exec_id. nrt_execute has none, and is joined by its thread or its time.
 *
 * When an execution is handed over depends on the events alone, so the daemon and a file give the same
 * records. The exception is a live core that has fallen silent: see assembly_flush(). */
#pragma once

#include "analysis/trace/step.h"

/* Set the first three members, and zero the rest. */
struct assembly {
    void (*executed)(struct assembly *assembly, const struct execution *execution);
    struct core_spans *spans;
    uint64_t *begun; /* counts them */

    struct pending *pending; /* in the order of submission */
    size_t count;
    size_t capacity;
    bool due;       /* some may be complete */
    uint64_t ended; /* how many have been seen to end, by the host or the device */
    struct steps steps;
    uint64_t gaps;         /* the core's count when the last execution began */
    bool follows_loss;     /* events were lost between the start of the one before that and its own end */
    uint64_t resumed_ns;   /* when the capture last came back from a profiler, if its owner knows */
    uint64_t step;         /* for the next to be submitted */
    uint64_t memory_bytes; /* for the next to end; its owner sets this */
    struct execution last;
    struct submission {
        uint64_t start_ns; /* of an open call that may begin an execution, or 0 */
        uint64_t thread_id;
    } submission;

    /* What this core's executions have been seen to have. */
    int physical_cores;
    uint32_t device_core; /* one of them, once there are any, or DEVICE_CORE_NONE */
    bool has_post;
};

void assembly_release(struct assembly *assembly);

/* Private to the next two. */
void assembly_open_call(struct assembly *assembly, const struct span *span);
void assembly_close_span(struct assembly *assembly, const struct span *span);

/* Hands over the executions that are known to be complete. */
void assembly_drain(struct assembly *assembly);

static inline void assembly_opened(struct assembly *assembly, const struct span *span) {
    if (span->role == ROLE_SUBMISSION || span->role == ROLE_WAIT)
        assembly_open_call(assembly, span);
    /* The device's events of an execution come together, so one from the host says that they are all in. */
    if (UNLIKELY(assembly->due) && !span->on_device && span->role != ROLE_MARK)
        assembly_drain(assembly);
}

static inline void assembly_closed(struct assembly *assembly, const struct span *span) {
    if (span->role != ROLE_IDLE && span->role != ROLE_DEVICE)
        steps_add(&assembly->steps, span, span_name(assembly->spans->pairing, span));
    if (span->role == ROLE_SUBMISSION || span->role == ROLE_WAIT || span->role == ROLE_DEVICE)
        assembly_close_span(assembly, span);
}

void assembly_point(struct assembly *assembly, const struct span *point);

/* Applies time_shift() to all that it holds. */
void assembly_shift(struct assembly *assembly, int64_t step_ns);

/* Stops waiting for further events of the executions that are over. At the end of a core's events, that
 * includes those whose call has not returned. */
void assembly_flush(struct assembly *assembly, bool at_end);
