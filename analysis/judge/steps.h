/* SPDX-License-Identifier: Apache-2.0 */
/* One rank's steps, made of its executions or, further back and more coarsely, of its periods. */
#pragma once

#include "analysis/judge/job.h"
#include "analysis/judge/pattern.h"

/* The parts of a step are measures too, by their own numbers. */
enum measure {
    MEASURE_COMPUTE = PART_COMPUTE,
    MEASURE_STEP = PART_COUNT,
    MEASURE_WAIT, /* collectives and the barrier */
    MEASURE_OWN,  /* all but that */
    MEASURE_HOST, /* all but that and computing */
    MEASURE_LEAD,
    /* Computing, in which the longest of many executions counts as the second longest. It may hold a wait
     * that is not traced. */
    MEASURE_WORK,
    MEASURE_COLLECTIVES, /* how many */
    MEASURE_CLOSING,     /* the step's last collective */
    MEASURE_QUEUED,      /* the least time that one of its executions lay submitted */
    MEASURE_LOAD,
    MEASURE_FRESH,        /* on the host, before models that were new */
    MEASURE_USUAL_DEVICE, /* what its models took at first; 0 if that is not known */
    MEASURE_USUAL_HOST,
    MEASURE_COUNT,
};

/* One step, or the mean of several. */
struct step {
    struct interval time;   /* from the device's stop before it to its last */
    const struct run *runs; /* the first of them; NULL for a period */
    float ns[MEASURE_COUNT];
    float count;
    unsigned run_count : 30;
    bool follows : 1; /* the one before, with nothing missing */
    bool is_odd : 1;  /* it does not fit the pattern */
};

struct rank_steps {
    const struct member *member;
    const struct pattern *pattern; /* it has no runs if the rank has only periods */
    struct step *steps;
    size_t count;
    size_t capacity;
    double length;   /* executions in a step */
    double pace_ns;  /* the mean step */
    double usual_ns; /* the median */
    bool has_details;
};

/* Each replaces the steps, and fails only with -ENOMEM. The second adds periods up to `width_ns`. */
int steps_from_executions(struct rank_steps *rank);
int steps_from_periods(struct rank_steps *rank, uint64_t width_ns);

/* Executions in a step, for a rank whose own are gone: its rarest model runs once in each. */
double periods_step_length(const struct core *core);

/* The same by its step marks. 0 if it has too few. */
double periods_marked_length(const struct core *core);

/* Of the execution that spent the most in a part. Empty if that has no name. */
struct text step_find_call(const struct step *step, enum part part);
