/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/quantiles.h"

#include "analysis/model/measure.h"
#include "common/base/buffer.h"

#include <errno.h>

#define STEP_BITS 7U
#define STEPS (1U << STEP_BITS)
#define BUCKETS ((64 - STEP_BITS + 1) * STEPS)

void quantiles_release(struct quantiles *quantiles) {
    free(quantiles->slots);
    *quantiles = (struct quantiles){0};
}

/* A value keeps its eight highest bits, so those below 256 have a bucket each. */
static size_t bucket_of(uint64_t value) {
    unsigned shift = 63 - (unsigned)__builtin_clzll(value | STEPS) - STEP_BITS;

    return shift * STEPS + (value >> shift);
}

static uint64_t middle_of(size_t bucket) {
    size_t shift = saturating_sub(bucket / STEPS, 1);

    return ((bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static int move_to_buckets(struct quantiles *quantiles) {
    uint64_t *buckets = calloc(BUCKETS, sizeof(*buckets));

    if (!buckets)
        return -ENOMEM;
    for (size_t i = 0; i < quantiles->count; i++)
        buckets[bucket_of(quantiles->slots[i])]++;
    free(TAKE(quantiles->slots, buckets));
    return 0;
}

static NOINLINE int keep_early(struct quantiles *quantiles, uint64_t value) {
    if (quantiles->count == QUANTILES_EXACT) {
        if (move_to_buckets(quantiles) < 0)
            return -ENOMEM;
        quantiles->slots[bucket_of(value)]++;
    } else {
        if (ARRAY_RESERVE(quantiles->slots, quantiles->capacity, quantiles->count + 1) < 0)
            return -ENOMEM;
        quantiles->slots[quantiles->count] = value;
    }
    return 0;
}

int quantiles_add(struct quantiles *quantiles, uint64_t value) {
    if (LIKELY(quantiles->count > QUANTILES_EXACT))
        quantiles->slots[bucket_of(value)]++;
    else if (keep_early(quantiles, value) < 0)
        return -ENOMEM;
    quantiles->min = quantiles->count++ == 0 ? value : MIN(quantiles->min, value);
    quantiles->max = MAX(quantiles->max, value);
    quantiles->total = saturating_add(quantiles->total, value);
    return 0;
}

uint64_t quantiles_percentile(struct quantiles *quantiles, unsigned percent) {
    uint64_t rank = MAX((quantiles->count * percent + 99) / 100, 1);
    size_t bucket = 0;

    if (quantiles_are_exact(quantiles))
        return select_nth(quantiles->slots, quantiles->count, rank - 1);
    while (rank > quantiles->slots[bucket])
        rank -= quantiles->slots[bucket++];
    return MIN(MAX(middle_of(bucket), quantiles->min), quantiles->max);
}
