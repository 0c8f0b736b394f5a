/* SPDX-License-Identifier: Apache-2.0 */
/* What a finding says of a slow job, beyond what every finding has. */
#pragma once

#include "analysis/model/execution.h"

#define DELAYS_MAX 4U

struct core;

enum slow_reason {
    SLOW_NONE, /* the finding is not of a slow job */
    SLOW_RANKS,
    SLOW_UNEVEN,
    SLOW_CHECKPOINTS,
    SLOW_THAN_BEFORE,
    /* Of an imbalance. */
    SLOW_STAGE,
    SLOW_WANDERING,
    SLOW_LINK,
    /* Why it is undecided. Of several, the last is given. */
    SLOW_NO_WAITS,
    SLOW_NO_PEERS,
    SLOW_FEW_STEPS,
    SLOW_NOISE,
    SLOW_WORK_VARIES,
    SLOW_MAY_BE_IDLE,
    SLOW_LATE_TOGETHER,
};

/* Where the time went, on one rank or on the whole job. */
struct delay {
    const struct core *core; /* NULL for the job */
    enum part part;
    struct text call;   /* may be empty */
    uint64_t excess_ns; /* for each step, or for each pause */
    uint64_t pauses;    /* 0 if it is steady */
};

struct slowness {
    enum slow_reason reason;
    bool is_bound;   /* the job has lost no more than the finding says, and perhaps less */
    bool is_dated;   /* the input has the time before it began, too */
    bool is_serving; /* a step is an execution, and idle time is left out */
    bool all_hosts;  /* nothing sets some hosts apart, so all of them are listed */
    uint64_t steps;
    uint64_t step_ns;
    uint64_t usual_step_ns;          /* without the fault */
    struct delay delays[DELAYS_MAX]; /* the worst first */
    size_t delay_count;
};
