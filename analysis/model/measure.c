/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/measure.h"

#include "common/base/clock.h"

#include <string.h>

#define DECADE(ns) (ns), (ns)*5 / 2, (ns)*5
#define THREE_DECADES(ns) DECADE(ns), DECADE((ns)*10), DECADE((ns)*100)

const uint64_t histogram_bounds[HISTOGRAM_BUCKETS] = {
    THREE_DECADES(NS_PER_US), THREE_DECADES(NS_PER_MS), DECADE(NS_PER_SEC),
    DECADE(10 * NS_PER_SEC),  100 * NS_PER_SEC,         UINT64_MAX,
};

uint8_t histogram_first_bucket[64];

__attribute__((constructor)) static void find_first_buckets(void) {
    for (unsigned bit = 0; bit < 64; bit++)
        while (histogram_bounds[histogram_first_bucket[bit]] < UINT64_C(1) << bit)
            histogram_first_bucket[bit]++;
}

void busy_time_add(struct busy_time *busy, uint64_t start_ns, uint64_t stop_ns) {
    struct interval merged = {MAX(start_ns, busy->floor_ns), stop_ns}, *latest = busy->latest;
    size_t end = busy->count, first;

    if (merged.start_ns >= merged.stop_ns)
        return;
    while (end > 0 && latest[end - 1].start_ns > merged.stop_ns)
        end--;
    for (first = end; first > 0 && latest[first - 1].stop_ns >= merged.start_ns; first--) {
        struct interval old = latest[first - 1];

        busy->total_ns -= old.stop_ns - old.start_ns;
        merged = (struct interval){MIN(merged.start_ns, old.start_ns), MAX(merged.stop_ns, old.stop_ns)};
    }
    busy->total_ns += merged.stop_ns - merged.start_ns;

    memmove(latest + first + 1, latest + end, (busy->count - end) * sizeof(*latest));
    latest[first] = merged;
    busy->count += first + 1 - end;
    if (busy->count > BUSY_INTERVALS) {
        busy->floor_ns = latest[0].stop_ns;
        memmove(latest, latest + 1, --busy->count * sizeof(*latest));
    }
}

static int compare_values(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Hoare's selection. Input that defeats its pivots is sorted instead. */
uint64_t select_nth(uint64_t *values, size_t count, size_t index) {
    ssize_t low = 0, high = (ssize_t)count - 1, wanted = (ssize_t)index;

    for (int rounds = 0; low < high && rounds < 64; rounds++) {
        uint64_t pivot = values[wanted];
        ssize_t left = low, right = high;

        while (left <= right)
            if (values[left] < pivot)
                left++;
            else if (values[right] > pivot)
                right--;
            else {
                values[left] = TAKE(values[right], values[left]);
                left++, right--;
            }
        low = right < wanted ? left : low;
        high = wanted < left ? right : high;
    }
    if (low < high)
        qsort(values + low, (size_t)(high - low + 1), sizeof(*values), compare_values);
    return values[index];
}
