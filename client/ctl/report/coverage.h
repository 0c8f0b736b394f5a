/* SPDX-License-Identifier: Apache-2.0 */
/* Shares out a core's time among layers of intervals, which may overlap and come in any order. Each
 * nanosecond goes to the first layer that covers it. A zeroed coverage is empty.
 *
 * Intervals are kept until they are folded into the totals, earliest first. Only one that comes after
 * later ones were folded can lose some of its time, and none is ever counted twice. */
#pragma once

#include "common/base/macro.h"

#define COVERAGE_LAYERS 7U

struct layered_interval {
    uint64_t start_ns;
    uint64_t stop_ns;
    size_t layer;
};

struct coverage {
    struct layered_interval *pending;
    size_t count;
    size_t capacity;

    uint64_t floor_ns; /* the latest start that was folded */
    /* The length and the end of the union of each layer with all before it. */
    uint64_t union_ns[COVERAGE_LAYERS];
    uint64_t reach_ns[COVERAGE_LAYERS];
};

void coverage_release(struct coverage *coverage);
int coverage_add(struct coverage *coverage, size_t layer, uint64_t start_ns, uint64_t stop_ns);

/* Folds all but the `keep` latest intervals, and gives back their memory. */
void coverage_fold(struct coverage *coverage, size_t keep);

/* Folds the rest, and gives each layer's own time. */
void coverage_finish(struct coverage *coverage, uint64_t ret_ns[COVERAGE_LAYERS]);
