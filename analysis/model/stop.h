/* SPDX-License-Identifier: Apache-2.0 */
/* What a finding says of a job that has stopped, beyond what every finding has. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum posture {
    POSTURE_UNKNOWN, /* its latest events may be missing */
    POSTURE_RUNNING,
    POSTURE_WAITING, /* for its device or for other ranks, or it did until it timed out */
    POSTURE_ABSENT,  /* it has stopped executing, and waits for nothing */
    POSTURE_BUSY,    /* it is absent for a good reason: it loads a model, or saves a checkpoint */
};

/* What one core is doing at its last known moment. */
struct rank_state {
    enum posture posture;
    const struct open_span *span;    /* what it is in; may be NULL */
    const struct execution *timeout; /* its wait, if that has timed out and nothing has finished since */
    uint64_t progress_ns;            /* when it last finished an execution, or 0 */
    uint64_t since_ns;               /* of the posture */
    uint64_t age_ns;                 /* how long that has surely lasted */
};

/* The rule that named the culprits, or why none did. */
enum stop_reason {
    STOP_NONE,
    STOP_ABSENT,
    STOP_IN_CALL,
    STOP_VANISHED,
    STOP_ON_DEVICE,
    STOP_HARDWARE,
    STOP_ENDED_FIRST,
    /* The rest name nobody. */
    STOP_BUSY,
    STOP_MOST_ABSENT,
    STOP_EVENTS_MISSING,
    STOP_UNRELATED,
    STOP_ALL_WAIT,
    STOP_DIED_TOGETHER,
    STOP_BARELY_FIRST,
    STOP_MAYBE_KILLED,
};

struct stop {
    enum stop_reason reason;
    struct rank_state subject;
    struct rank_state waiter; /* the one that has waited longest */
    uint64_t usual_ns;        /* of an execution, or 0 */
    uint64_t lead_ns;         /* from the first death to the next */
    size_t missing;           /* cores whose latest events are missing */
};
