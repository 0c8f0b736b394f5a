/* SPDX-License-Identifier: Apache-2.0 */
/* What a finding says of a slow job, beyond what every finding has. */
#pragma once

#include "analysis/model/cause.h"
#include "analysis/model/execution.h"

#define DELAYS_MAX 4U

struct call_path;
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
    SLOW_UNEXPLAINED, /* some steps were long, and there is no other verdict */
};

/* What the input has to look for a cause in. */
enum insight {
    INSIGHT_NONE,
    INSIGHT_COARSE,    /* sums that lie mostly outside the stretch */
    INSIGHT_NO_STACKS, /* or too few */
    INSIGHT_FULL,
};

/* What accounts for a delay. Figures are for each step, and the usual one is its peers' or its own past's. */
struct attribution {
    enum cause cause; /* CAUSE_UNKNOWN if nothing accounts for half of it */
    enum insight insight;
    bool is_certain;
    bool is_in_workers; /* the rank waits for them, and the rest is of them all together */
    bool by_past;
    uint64_t ns;
    uint64_t usual_ns;
    uint64_t amount; /* page faults, bytes of I/O, or percent of a core's full speed; 0 if unknown */
    /* Both are borrowed from the facts, and may be NULL. */
    const struct call_path *call;      /* where most of that time is spent */
    const struct call_path *departure; /* that or one of its callers: the outermost that sets it apart */
};

/* Where the time went, on one rank or on the whole job. */
struct delay {
    const struct core *core; /* NULL for the job */
    enum part part;
    struct text call;   /* may be empty */
    uint64_t excess_ns; /* for each step, or for each pause */
    uint64_t pauses;    /* 0 if it is steady */
    struct attribution why;
};

struct slowness {
    enum slow_reason reason;
    bool is_bound;   /* the job has lost no more than the finding says, and perhaps less */
    bool is_dated;   /* the input has the time before it began, too */
    bool is_serving; /* a step is an execution, and idle time is left out */
    bool is_partial; /* the job has other groups, which do not wait for this one */
    bool all_hosts;  /* nothing sets some hosts apart, so all of them are listed */
    uint64_t steps;
    uint64_t step_ns;
    uint64_t usual_step_ns;          /* without the fault */
    struct delay delays[DELAYS_MAX]; /* the worst first */
    size_t delay_count;
};
