/* SPDX-License-Identifier: Apache-2.0 */
/* Shares out a core's time among layers of intervals, which may overlap and come in any order. Each
 * nanosecond goes to the first layer that covers it. A zeroed coverage is empty.
 *
 * Intervals are kept until they are folded into the totals, earliest first. Only one that comes after
 * later ones were folded can lose some of its time, and none is ever counted twice. */
#pragma once

#include "common/base/buffer.h"

#include <errno.h>

#define COVERAGE_LAYERS 12U

struct layered_interval {
    uint64_t start_ns;
    uint64_t stop_ns;
    size_t layer;
};

struct coverage {
    struct layered_interval *pending;
    size_t count;
    size_t capacity;

    uint64_t floor_ns;                  /* the latest start that was folded */
    uint64_t reach_ns[COVERAGE_LAYERS]; /* how far each layer's intervals go */
    uint32_t active;                    /* a bit for each layer that may go past the floor */
    uint64_t layer_ns[COVERAGE_LAYERS]; /* up to the floor */
};

void coverage_release(struct coverage *coverage);

static inline int coverage_add(struct coverage *coverage, size_t layer, uint64_t start_ns, uint64_t stop_ns) {
    if (UNLIKELY(coverage->count == coverage->capacity) &&
        ARRAY_RESERVE(coverage->pending, coverage->capacity, coverage->count + 1) < 0)
        return -ENOMEM;
    coverage->pending[coverage->count++] = (struct layered_interval){start_ns, stop_ns, layer};
    return 0;
}

/* Folds all but the `keep` latest intervals, and gives back memory that is far more than those need. */
void coverage_fold(struct coverage *coverage, size_t keep);

/* Folds the rest, and gives each layer's own time. The coverage is then empty, and keeps its memory. */
void coverage_finish(struct coverage *coverage, uint64_t ret_ns[COVERAGE_LAYERS]);
