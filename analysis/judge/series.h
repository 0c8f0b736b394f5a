/* SPDX-License-Identifier: Apache-2.0 */
/* Values in the order of time, what chance can do to them, and when they were higher than otherwise. This is
 * the one place that finds when something slow began and ended. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>

struct series {
    double *values;
    size_t *columns; /* where each value came from */
    size_t count;
    uint64_t *scratch;
};

/* Of some values. */
struct estimate {
    double mean;
    double variance;
    double count;
    double worth; /* of each as evidence: less than 1 if it resembles the next */
};

/* The values from `from` up to `to`. */
struct stretch {
    size_t from;
    size_t to;
    double inside; /* means */
    double outside;
    double chance; /* that noise would put one that stands out so far anywhere in the series */
};

int series_init(struct series *series, size_t capacity);
void series_release(struct series *series);

static inline void series_add(struct series *series, size_t column, double value) {
    series->columns[series->count] = column;
    series->values[series->count++] = value;
}

/* Both give 0 for no values. */
double series_quantile(const struct series *series, size_t from, size_t to, double share);
double series_mean(const struct series *series, size_t from, size_t to);

static inline double series_median(const struct series *series) {
    return series_quantile(series, 0, series->count, 0.5);
}

/* Brings down to their neighbours the values that stand far out, alone or in pairs, as checkpoints do. */
void series_clip_spikes(struct series *series);

struct estimate series_estimate(const struct series *series);

/* The stretch that stands out most above the rest. Its chance is 1 if there is none. */
struct stretch series_find_stretch(const struct series *series);

/* That noise around zero would give so high a mean. */
double chance_of_mean(struct estimate estimate);

/* That `hits` or more of `total` things fall to one, if each does so with the chance `share`. */
double chance_of_hits(size_t hits, size_t total, double share);
