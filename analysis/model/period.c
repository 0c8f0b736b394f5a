/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/period.h"

#include "common/base/buffer.h"

#include <errno.h>

/* Three of these hold any time. */
#define PERIOD_MAX_NS (NS_PER_MINUTE << 27)

/* The shortest length of a series that is at least `ns`. */
static uint64_t period_length(uint64_t ns) {
    uint64_t length_ns = PERIOD_MIN_NS;

    while (length_ns < ns && length_ns < PERIOD_MAX_NS)
        length_ns *= length_ns == 2 * PERIOD_MIN_NS ? 3 : 2;
    return length_ns;
}

void period_series_release(struct period_series *series) {
    free(series->items);
    *series = (struct period_series){0};
}

static struct interval cell_at(const struct period_series *series, uint64_t time_ns) {
    uint64_t start_ns = time_ns - time_ns % series->length_ns;

    return (struct interval){start_ns, saturating_add(start_ns, series->length_ns)};
}

static void sum(struct period *period, const struct period *other) {
    period->count = saturating_add(period->count, other->count);
    period->rarest = saturating_add(period->rarest, other->rarest);
    for (enum part part = 0; part < PART_COUNT; part++)
        period->parts_ns[part] = saturating_add(period->parts_ns[part], other->parts_ns[part]);
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        period->details[detail] = saturating_add(period->details[detail], other->details[detail]);
    period->has_details &= other->has_details;
}

void period_series_lengthen(struct period_series *series, uint64_t length_ns) {
    size_t kept = 0;

    if (series->length_ns != 0 && length_ns <= series->length_ns)
        return;
    series->length_ns = period_length(length_ns);
    for (size_t i = 0; i < series->count; i++) {
        struct period *each = &series->items[i];

        each->time = cell_at(series, each->time.start_ns);
        if (kept > 0 && series->items[kept - 1].time.start_ns == each->time.start_ns)
            sum(&series->items[kept - 1], each);
        else
            series->items[kept++] = *each;
    }
    series->count = kept;
}

void period_series_limit(struct period_series *series, size_t max) {
    while (series->count > max && series->length_ns < PERIOD_MAX_NS)
        period_series_lengthen(series, series->length_ns + 1);
    if (series->capacity > 2 * max)
        ARRAY_SHRINK(series->items, series->capacity, MAX(series->count, max));
}

/* How many begin at or before that moment. It is nearly always all of them. */
static size_t count_until(const struct period_series *series, uint64_t time_ns) {
    size_t low = 0, high = series->count;

    while (low < high) {
        size_t middle = high == series->count ? high - 1 : (low + high) / 2;

        if (series->items[middle].time.start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct period *period_series_find(const struct period_series *series, uint64_t time_ns) {
    size_t at = count_until(series, time_ns);

    return at > 0 && time_ns - series->items[at - 1].time.start_ns < series->length_ns
               ? &series->items[at - 1]
               : NULL;
}

static struct period *find_or_add(struct period_series *series, uint64_t time_ns) {
    struct period *found = period_series_find(series, time_ns);

    if (found || ARRAY_RESERVE(series->items, series->capacity, series->count + 1) < 0)
        return found;

    size_t at = count_until(series, time_ns);
    memmove(series->items + at + 1, series->items + at, (series->count++ - at) * sizeof(*series->items));
    series->items[at] = (struct period){.time = cell_at(series, time_ns), .has_details = true};
    return &series->items[at];
}

int period_series_add(struct period_series *series, const struct period *period) {
    period_series_lengthen(series, period->time.stop_ns - period->time.start_ns);

    struct period *cell = find_or_add(series, period->time.start_ns);
    if (!cell)
        return -ENOMEM;
    sum(cell, period);
    return 0;
}

int period_series_add_execution(struct period_series *series, const struct execution *execution) {
    struct period one = {.time = {execution->start_ns, execution->start_ns},
                         .count = 1,
                         .has_details = execution->has_details};

    if (!execution->has_gap || execution->unsynced)
        return 0;
    memcpy(one.parts_ns, execution->parts_ns, sizeof(one.parts_ns));
    memcpy(one.details, execution->details, sizeof(one.details));
    return period_series_add(series, &one);
}

int period_series_overlay(struct period_series *series, struct period_series *other) {
    period_series_lengthen(series, other->length_ns);
    period_series_lengthen(other, series->length_ns);
    for (size_t i = 0; i < other->count; i++) {
        struct period *cell = find_or_add(series, other->items[i].time.start_ns);

        if (!cell)
            return -ENOMEM;
        if (other->items[i].count > cell->count)
            *cell = other->items[i];
    }
    return 0;
}
