/* SPDX-License-Identifier: Apache-2.0 */
/* Percentiles of durations, in at most 64 KiB. A zeroed set is empty.
 *
 * The first QUANTILES_EXACT values are kept as they are. After that all go into buckets, 128 to each
 * power of two, and an answer is the middle of a bucket: within 1/256 of the true value. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>

#define QUANTILES_EXACT 8192U

struct quantiles {
    uint64_t count;
    uint64_t total; /* saturates */
    uint64_t min;
    uint64_t max;
    uint64_t *slots; /* the values, or the count of each bucket */
    size_t capacity;
};

void quantiles_release(struct quantiles *quantiles);
int quantiles_add(struct quantiles *quantiles, uint64_t value);

static inline bool quantiles_are_exact(const struct quantiles *quantiles) {
    return quantiles->count <= QUANTILES_EXACT;
}

/* By nearest rank: the smallest value that `percent` of all do not exceed. The set is not empty. */
uint64_t quantiles_percentile(struct quantiles *quantiles, unsigned percent);
