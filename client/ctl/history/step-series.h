/* SPDX-License-Identifier: Apache-2.0 */
/* How one job's steps went over time, in a bounded number of equal bins, and when they changed. A zeroed
 * step series is empty. */
#pragma once

#include "analysis/account/account.h"
#include "analysis/model/rollup.h"

struct bin {
    double count;
    double parts_ns[PART_COUNT]; /* sums */
};

/* A stretch in which the steps were unlike the job's usual ones. Durations are for one step. */
struct change {
    struct interval time;
    double step_ns, usual_step_ns;
    enum part part; /* that changed the most */
    double part_ns, usual_part_ns;
};

struct step_series {
    struct bin *bins;
    size_t count;
    size_t capacity;
    uint64_t first; /* the first bin begins at this many widths */
    uint64_t width_ns;

    struct change *changes; /* in order of time */
    size_t change_count;
};

void step_series_release(struct step_series *steps);

/* Adds `count` steps that began within `time`. Both fail only with -ENOMEM. */
int step_series_add(struct step_series *steps, struct interval time, uint64_t count,
                    const uint64_t parts_ns[PART_COUNT]);
/* Turns the sums into those of the job's own steps, and finds the changes. The steps are longer only where
 * the account has a slow stretch. */
int step_series_finish(struct step_series *steps, const struct job_account *account);

struct bin step_series_sum(const struct step_series *steps, size_t from, size_t to);

/* The mean of a part, or with PART_COUNT of the whole step. 0 for an empty bin, as is the next. */
double bin_mean(const struct bin *bin, enum part part);
double bin_wait(const struct bin *bin);

static inline uint64_t step_series_time(const struct step_series *steps, size_t index) {
    return (steps->first + index) * steps->width_ns;
}
