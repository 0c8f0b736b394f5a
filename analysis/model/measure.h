/* SPDX-License-Identifier: Apache-2.0 */
/* Measures of spans: running totals in fixed memory, each empty when zeroed, and order statistics. */
#pragma once

#include "common/base/macro.h"

#define BUSY_INTERVALS 16U

struct interval {
    uint64_t start_ns;
    uint64_t stop_ns;
};

/* A duration that was worked out in floating point. */
static inline uint64_t whole_ns(double ns) {
    return ns > 0 ? (uint64_t)MIN(ns, 1e18) : 0;
}

static inline uint64_t interval_length(struct interval interval) {
    return saturating_sub(interval.stop_ns, interval.start_ns);
}

#define ANY_TIME ((struct interval){0, UINT64_MAX})

/* Restates a host time after the host's clock has been stepped. An unknown time stays 0. */
static inline void time_shift(uint64_t *time_ns, int64_t step_ns) {
    if (*time_ns != 0)
        *time_ns = step_ns < 0 ? saturating_sub(*time_ns, -(uint64_t)step_ns)
                               : saturating_add(*time_ns, (uint64_t)step_ns);
}

static inline uint64_t interval_overlap(struct interval a, struct interval b) {
    return saturating_sub(MIN(a.stop_ns, b.stop_ns), MAX(a.start_ns, b.start_ns));
}

/* Makes it cover `other` too. A zeroed interval covers nothing. */
static inline void interval_widen(struct interval *interval, struct interval other) {
    interval->start_ns = interval->stop_ns == 0 ? other.start_ns : MIN(interval->start_ns, other.start_ns);
    interval->stop_ns = MAX(interval->stop_ns, other.stop_ns);
}

/* value * part / whole, rounded. The part is at most the whole. */
static inline uint64_t share_of(uint64_t value, uint64_t part, uint64_t whole) {
    __extension__ typedef unsigned __int128 wide;

    return part >= whole ? value : (uint64_t)(((wide)value * part + whole / 2) / whole);
}

/* The length of a union of intervals. They may come out of order by up to BUSY_INTERVALS separate
 * stretches; time from before those is not counted, so that none is ever counted twice. */
struct busy_time {
    uint64_t total_ns;
    uint64_t floor_ns;
    size_t count;
    struct interval latest[BUSY_INTERVALS + 1]; /* apart, and in order */
};

void busy_time_add(struct busy_time *busy, uint64_t start_ns, uint64_t stop_ns);

/* Latencies, in the steps that dashboards expect: 1, 2.5, 5, 10 ... microseconds, up to 100 s. */
#define HISTOGRAM_BUCKETS 26U

/* The most that each bucket holds. The last is UINT64_MAX. */
extern const uint64_t histogram_bounds[HISTOGRAM_BUCKETS];
extern uint8_t histogram_first_bucket[64]; /* by the highest set bit; filled in before main() */

struct histogram {
    uint64_t count;
    uint64_t sum_ns;
    uint64_t buckets[HISTOGRAM_BUCKETS]; /* not cumulative */
};

static inline void histogram_add(struct histogram *histogram, uint64_t ns) {
    /* No bound is less than twice the one before, so at most one lies among the values of one bit length. */
    size_t bucket = histogram_first_bucket[63 - __builtin_clzll(ns | 1)];

    histogram->buckets[bucket + (ns > histogram_bounds[bucket])]++;
    histogram->count++;
    histogram->sum_ns = saturating_add(histogram->sum_ns, ns);
}

/* The value that would be at `index` if they were sorted. It reorders them. */
uint64_t select_nth(uint64_t *values, size_t count, size_t index);
