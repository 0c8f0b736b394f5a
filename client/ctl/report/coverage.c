/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/coverage.h"

#include "common/base/buffer.h"

#include <errno.h>

void coverage_release(struct coverage *coverage) {
    free(coverage->pending);
    *coverage = (struct coverage){0};
}

int coverage_add(struct coverage *coverage, size_t layer, uint64_t start_ns, uint64_t stop_ns) {
    if (ARRAY_RESERVE(coverage->pending, coverage->capacity, coverage->count + 1) < 0)
        return -ENOMEM;
    coverage->pending[coverage->count++] = (struct layered_interval){start_ns, stop_ns, layer};
    return 0;
}

static int compare_starts(const void *left, const void *right) {
    const struct layered_interval *a = left, *b = right;

    return COMPARE(a->start_ns, b->start_ns);
}

static void fold_one(struct coverage *coverage, const struct layered_interval *interval) {
    for (size_t layer = interval->layer; layer < COVERAGE_LAYERS; layer++) {
        uint64_t *reach_ns = &coverage->reach_ns[layer];

        coverage->union_ns[layer] += saturating_sub(interval->stop_ns, MAX(interval->start_ns, *reach_ns));
        *reach_ns = MAX(*reach_ns, interval->stop_ns);
    }
    coverage->floor_ns = MAX(coverage->floor_ns, interval->start_ns);
}

void coverage_fold(struct coverage *coverage, size_t keep) {
    struct layered_interval *pending = coverage->pending;
    size_t folded = saturating_sub(coverage->count, keep);

    if (folded == 0)
        return;
    qsort(pending, coverage->count, sizeof(*pending), compare_starts);
    for (size_t i = 0; i < folded; i++)
        fold_one(coverage, &pending[i]);
    memmove(pending, pending + folded, keep * sizeof(*pending));
    coverage->count = keep;

    pending = reallocarray(pending, keep + 1, sizeof(*pending));
    if (pending) {
        coverage->pending = pending;
        coverage->capacity = keep + 1;
    }
}

void coverage_finish(struct coverage *coverage, uint64_t ret_ns[COVERAGE_LAYERS]) {
    uint64_t shared_out = 0;

    coverage_fold(coverage, 0);
    for (size_t layer = 0; layer < COVERAGE_LAYERS; layer++) {
        ret_ns[layer] = saturating_sub(coverage->union_ns[layer], shared_out);
        shared_out += ret_ns[layer];
    }
}
