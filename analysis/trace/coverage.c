/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/trace/coverage.h"

#define MOVES_PER_INTERVAL 64U

void coverage_release(struct coverage *coverage) {
    free(coverage->pending);
    *coverage = (struct coverage){0};
}

static int compare_starts(const void *left, const void *right) {
    const struct layered_interval *a = left, *b = right;

    return COMPARE(a->start_ns, b->start_ns);
}

/* Spans come in the order of their stops, which is nearly that of their starts. */
static void sort_by_start(struct layered_interval *intervals, size_t count) {
    for (size_t i = 1, moves = 0; i < count; i++) {
        if (LIKELY(intervals[i - 1].start_ns <= intervals[i].start_ns))
            continue;

        const struct layered_interval moving = intervals[i];
        size_t to = i;

        for (; to > 0 && intervals[to - 1].start_ns > moving.start_ns; to--)
            intervals[to] = intervals[to - 1];
        intervals[to] = moving;
        moves += i - to;
        if (moves > MOVES_PER_INTERVAL * count) {
            qsort(intervals, count, sizeof(*intervals), compare_starts);
            return;
        }
    }
}

/* Gives the time from the floor to `time_ns` to the first layers that reach into it. */
static ALWAYS_INLINE void raise_floor(struct coverage *coverage, uint64_t time_ns) {
    while (coverage->active && coverage->floor_ns < time_ns) {
        int layer = __builtin_ctz(coverage->active);
        uint64_t until_ns = MAX(MIN(coverage->reach_ns[layer], time_ns), coverage->floor_ns);

        coverage->layer_ns[layer] += until_ns - TAKE(coverage->floor_ns, until_ns);
        if (coverage->reach_ns[layer] <= time_ns)
            coverage->active &= coverage->active - 1;
    }
    coverage->floor_ns = MAX(coverage->floor_ns, time_ns);
}

static void fold_earliest(struct coverage *coverage, size_t count) {
    sort_by_start(coverage->pending, coverage->count);
    for (size_t i = 0; i < count; i++) {
        const struct layered_interval *interval = &coverage->pending[i];

        raise_floor(coverage, interval->start_ns);
        /* Most are over before the next begins, and nothing above them runs. */
        if (LIKELY(i + 1 < count && interval->stop_ns <= interval[1].start_ns &&
                   coverage->floor_ns <= interval->stop_ns &&
                   !(coverage->active & ((1U << interval->layer) - 1)))) {
            coverage->layer_ns[interval->layer] +=
                interval->stop_ns - TAKE(coverage->floor_ns, interval->stop_ns);
            continue;
        }
        coverage->reach_ns[interval->layer] = MAX(coverage->reach_ns[interval->layer], interval->stop_ns);
        coverage->active |= 1U << interval->layer;
    }
}

void coverage_fold(struct coverage *coverage, size_t keep) {
    struct layered_interval *pending = coverage->pending;
    size_t folded = saturating_sub(coverage->count, keep);

    if (folded == 0)
        return;
    fold_earliest(coverage, folded);
    memmove(pending, pending + folded, keep * sizeof(*pending));
    coverage->count = keep;
    if (coverage->capacity <= 3 * keep)
        return;

    pending = reallocarray(pending, keep + 1, sizeof(*pending));
    if (pending) {
        coverage->pending = pending;
        coverage->capacity = keep + 1;
    }
}

void coverage_finish(struct coverage *coverage, uint64_t ret_ns[COVERAGE_LAYERS]) {
    fold_earliest(coverage, coverage->count);
    raise_floor(coverage, UINT64_MAX);
    memcpy(ret_ns, coverage->layer_ns, sizeof(coverage->layer_ns));
    *coverage = (struct coverage){.pending = coverage->pending, .capacity = coverage->capacity};
}
