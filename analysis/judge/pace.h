/* SPDX-License-Identifier: Apache-2.0 */
/* Private to the judge: how each rank's steps compare with those of its peers, model by model.
 *
 * A step is the rank's own time and its wait. Collectives make all ranks' steps equally long, so a slow rank
 * has more of the one and as much less of the other. Nothing here matches one rank's step with another's:
 * their clocks and exec_ids differ, and their rings may hold different stretches of the job. */
#pragma once

#include "analysis/judge/job.h"

enum measure {
    MEASURE_OWN,
    MEASURE_WAIT,
    MEASURE_COUNT,
};

/* Of the ranks that run one model. */
struct baseline {
    double mean[MEASURE_COUNT];
    double deviation[MEASURE_COUNT]; /* from step to step, within a rank */
    size_t ranks;
};

struct sample {
    const struct execution *execution;
    const struct baseline *baseline; /* NULL if no peer runs its model */
};

/* Means are for each step that has a baseline, and leave out the extremes. */
struct runner {
    const struct member *member;
    struct sample *samples; /* by model */
    size_t count;
    double pace; /* its mean step */

    size_t compared;
    double usual_step;
    double wait;
    double excess[MEASURE_COUNT]; /* more own time than its peers, and less waiting */
    double error[MEASURE_COUNT];  /* the standard error of that */
    uint64_t main_model;          /* the key of the one that takes the most time */

    double cost;   /* for each step, to the job; 0 unless it is a straggler */
    size_t pauses; /* 0 if it is steadily slow */
    double pause;  /* their typical length */
    uint64_t since_ns;
};

/* Zeroed, it is empty. */
struct race {
    struct runner *runners; /* the members that have steps to compare, by pace */
    size_t count;
    struct sample *samples;
    struct series *series;
    struct baseline *baselines;
    uint64_t *scratch; /* room for a value of each sample of any runner, or of each runner */
};

int race_init(struct race *race, const struct job *job);
void race_release(struct race *race);

/* Compares some of the runners with each other. */
void race_compare(struct race *race, struct runner *runners, size_t count);

static inline uint64_t sample_value(const struct sample *sample, enum measure measure) {
    uint64_t wait_ns = execution_wait(sample->execution);

    return measure == MEASURE_WAIT ? wait_ns : execution_step(sample->execution) - wait_ns;
}

/* A straggler holds its job back by 5%. The rest is room for the error of measuring that. */
#define SLOWDOWN_MIN 0.046

/* Sets the cost of those that are not steadily slow, but pause again and again where their peers do not.
 * Returns one whose pauses look like checkpoints, and are not counted, or NULL. */
const struct runner *find_pausers(struct race *race, struct runner *runners, size_t count,
                                  double steady_cost);
