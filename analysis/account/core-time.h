/* SPDX-License-Identifier: Apache-2.0 */
/* Tells one core's work from its lapses, as its executions or roll-ups stream past. The daemon's metrics and
 * a job's account both go by this. */
#pragma once

#include "analysis/account/account.h"
#include "analysis/model/rollup.h"

#define HABIT_MODELS 8U
#define HABIT_GAPS 4U

/* What is usual for a core, by what it has lately done. Zeroed, it is ready for the first execution. */
struct habit {
    float step_ns;
    struct model_habit {
        uint64_t key;
        float host_ns;
        float wait_ns;
    } models[HABIT_MODELS];
    uint64_t model_count; /* so far; the oldest makes way */
    uint64_t long_wait_ns;
    uint64_t long_wait_at_ns;
    float gaps_ns[HABIT_GAPS]; /* the latest, in the job's own code */
    uint64_t gap_count;
    float regular; /* the share of gaps that were like one of those */
    bool has_marks;
};

/* Time beyond the usual. A zeroed one is none. */
struct lapse {
    struct interval time;
    enum use use;
};

struct core_time {
    struct interval time;   /* of the steps; of a roll-up, no less than that */
    struct lapse lapses[2]; /* in order of time. A wait that is unlike the core's habit has USE_UNKNOWN */
    struct interval wait;   /* a long one that is like its habit: work, unless another rank has a lapse */
    uint64_t idle_ns;       /* between a server's requests */
    uint64_t work_ns;       /* all the rest */
};

struct core_time core_time_of_execution(struct habit *habit, const struct execution *execution);
struct core_time core_time_of_rollup(struct habit *habit, const struct rollup *rollup);

/* Running totals of one core, which never count a moment twice and never fall. */
struct use_totals {
    uint64_t ns[USE_COUNT];
    uint64_t until_ns;
};

/* Counts the time up to that moment that has not been counted. The first call only begins the count. */
void use_totals_advance(struct use_totals *totals, enum use use, uint64_t until_ns);
/* For one execution of a job that takes longer than it should by the share `slowdown`. */
void use_totals_add(struct use_totals *totals, const struct core_time *time, double slowdown);
