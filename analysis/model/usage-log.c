/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/usage-log.h"

#include "common/base/clock.h"

#include <errno.h>

/* Slices that are younger than this are kept about as fine as one another. */
#define RECENT_NS (20 * NS_PER_SEC)

void usage_log_release(struct usage_log *log) {
    for (struct slice_series *series = log->series; series && series < log->series + log->count; series++) {
        for (size_t i = 0; i < series->count; i++)
            sample_set_release(&series->items[i].samples);
        free(series->items);
    }
    free(log->series);
    *log = (struct usage_log){0};
}

const struct slice_series *usage_log_series(const struct usage_log *log, int32_t nc_idx) {
    for (size_t i = 0; i < log->count; i++)
        if (log->series[i].nc_idx == nc_idx)
            return &log->series[i];
    return NULL;
}

static struct slice_series *find_or_add_series(struct usage_log *log, int32_t nc_idx) {
    struct slice_series *series = (struct slice_series *)usage_log_series(log, nc_idx);

    if (series || ARRAY_RESERVE(log->series, log->capacity, log->count + 1) < 0)
        return series;
    log->series[log->count] = (struct slice_series){.nc_idx = nc_idx};
    return &log->series[log->count++];
}

static double share_in(const struct usage_slice *slice, struct interval time) {
    return (double)interval_overlap(slice->time, time) / (double)interval_length(slice->time);
}

/* The first of the two neighbours that are shortest together, for their age unless `evenly`. */
static size_t least_missed(const struct slice_series *series, bool evenly) {
    uint64_t now_ns = series->items[series->count - 1].time.stop_ns;
    double least = 0;
    size_t best = 0;

    for (size_t i = 0; i + 1 < series->count; i++) {
        struct interval both = {series->items[i].time.start_ns, series->items[i + 1].time.stop_ns};
        double cost =
            (double)interval_length(both) / (evenly ? 1 : (double)(now_ns - both.stop_ns) + RECENT_NS);

        if (i == 0 || cost < least) {
            least = cost;
            best = i;
        }
    }
    return best;
}

static int join_with_next(struct slice_series *series, size_t index) {
    struct usage_slice *slice = &series->items[index], *next = slice + 1;
    int r = sample_set_add_all(&slice->samples, &next->samples, 1);

    sample_set_fold(&slice->samples, SLICE_SAMPLES_MAX);
    sample_set_release(&next->samples);
    usage_add(&slice->usage, &next->usage, 1);
    slice->time.stop_ns = next->time.stop_ns;
    memmove(next, next + 1, (--series->count - index - 1) * sizeof(*next));
    return r;
}

static int limit_series(struct slice_series *series, size_t max, bool evenly) {
    int r = 0;

    while (series->count > MAX(max, 1U) && r == 0)
        r = join_with_next(series, least_missed(series, evenly));
    return r;
}

int usage_log_limit(struct usage_log *log, size_t max) {
    int r = 0;

    for (size_t i = 0; i < log->count && r == 0; i++)
        r = limit_series(&log->series[i], max, log->even_max > 0);
    return r;
}

static int insert_part(struct slice_series *series, size_t at, const struct usage_slice *whole,
                       struct interval time) {
    struct usage_slice part = {.time = time};

    if (ARRAY_RESERVE(series->items, series->capacity, series->count + 1) < 0 ||
        sample_set_add_all(&part.samples, &whole->samples, share_in(whole, time)) < 0) {
        sample_set_release(&part.samples);
        return -ENOMEM;
    }
    sample_set_fold(&part.samples, SLICE_SAMPLES_MAX);
    usage_add(&part.usage, &whole->usage, share_in(whole, time));
    memmove(&series->items[at + 1], &series->items[at], (series->count++ - at) * sizeof(part));
    series->items[at] = part;
    return 0;
}

int usage_log_add(struct usage_log *log, int32_t nc_idx, const struct usage_slice *slice) {
    struct slice_series *series = find_or_add_series(log, nc_idx);
    int r = series ? 0 : -ENOMEM;

    for (size_t at = series ? series->count + 1 : 0; r == 0 && at-- > 0;) {
        uint64_t after_ns = at > 0 ? series->items[at - 1].time.stop_ns : 0;
        uint64_t before_ns = at < series->count ? series->items[at].time.start_ns : UINT64_MAX;
        struct interval gap = {MAX(after_ns, slice->time.start_ns), MIN(before_ns, slice->time.stop_ns)};

        if (interval_length(gap) > 0)
            r = insert_part(series, at, slice, gap);
        if (after_ns <= slice->time.start_ns)
            break;
    }
    return r < 0 ? r : limit_series(series, log->even_max ? log->even_max : SLICES_MAX, log->even_max > 0);
}

static int add_samples(struct usage_log *log, const struct fact *fact) {
    const struct slice_series *series = usage_log_series(log, FACT_NO_CORE);
    struct usage_slice *last = series && series->count > 0 ? &series->items[series->count - 1] : NULL;
    struct stack_sample sample = {.activity = fact->samples.activity,
                                  .count = (float)fact->samples.count,
                                  .seconds = (float)fact->samples.sampled_ns / NS_PER_SEC};

    if (!last || last->time.stop_ns != fact->time.stop_ns)
        return -EBADMSG;
    if (call_from_stack(fact->stack, &sample.call) < 0)
        return -ENOMEM;

    int r = sample_set_add(&last->samples, &sample, 1);
    call_unref(sample.call);
    if (last->samples.count > SLICE_SAMPLES_MAX)
        sample_set_fold(&last->samples, SLICE_SAMPLES_MAX);
    return r;
}

int usage_log_add_fact(struct usage_log *log, const struct fact *fact) {
    struct usage_slice slice = {.time = fact->time};

    if (fact->kind == FACT_SAMPLES)
        return add_samples(log, fact);
    if (!usage_parse(text_of(fact->usage.figures), interval_length(fact->time), &slice.usage))
        return -EBADMSG;
    return usage_log_add(log, fact->nc_idx, &slice);
}

struct usage usage_over(const struct usage_log *log, int32_t nc_idx, struct interval time) {
    struct usage usage = {0};

    for (size_t i = 0; i < log->count; i++) {
        const struct slice_series *series = &log->series[i];

        for (size_t k = 0; k < series->count && (series->nc_idx == FACT_NO_CORE || series->nc_idx == nc_idx);
             k++)
            if (interval_overlap(series->items[k].time, time) > 0)
                usage_add(&usage, &series->items[k].usage, share_in(&series->items[k], time));
    }
    return usage;
}

int samples_over(const struct usage_log *log, struct interval time, struct sample_set *set) {
    const struct slice_series *series = usage_log_series(log, FACT_NO_CORE);
    int r = 0;

    for (size_t i = 0; series && i < series->count && r == 0; i++)
        if (interval_overlap(series->items[i].time, time) > 0)
            r = sample_set_add_all(set, &series->items[i].samples, share_in(&series->items[i], time));
    sample_set_fold(set, SIZE_MAX);
    return r;
}
