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

static void remove_at(struct slice_series *series, size_t index) {
    sample_set_release(&series->items[index].samples);
    memmove(&series->items[index], &series->items[index + 1],
            (--series->count - index) * sizeof(*series->items));
}

/* Leaves their samples to be folded. */
static int take_in(struct usage_slice *slice, const struct usage_slice *other) {
    double share = share_in(other, slice->time);

    slice->grain_ns = MAX(slice->grain_ns, usage_slice_grain(other));
    usage_add(&slice->usage, &other->usage, share);
    return sample_set_add_all(&slice->samples, &other->samples, share);
}

static int limit_series(struct slice_series *series, size_t max, bool evenly) {
    int r = 0;

    while (series->count > MAX(max, 1U) && r == 0) {
        size_t index = least_missed(series, evenly);
        struct usage_slice *slice = &series->items[index];

        slice->time.stop_ns = slice[1].time.stop_ns;
        r = take_in(slice, &slice[1]);
        sample_set_fold(&slice->samples, SLICE_SAMPLES_MAX);
        remove_at(series, index + 1);
    }
    return r;
}

/* `whole` may be one of the series'. */
static int insert_part(struct slice_series *series, size_t at, const struct usage_slice *whole,
                       struct interval time) {
    struct usage_slice part = {.time = time};

    if (interval_length(time) == 0)
        return 0;
    if (take_in(&part, whole) < 0 || ARRAY_RESERVE(series->items, series->capacity, series->count + 1) < 0) {
        sample_set_release(&part.samples);
        return -ENOMEM;
    }
    sample_set_fold(&part.samples, SLICE_SAMPLES_MAX);
    memmove(&series->items[at + 1], &series->items[at], (series->count++ - at) * sizeof(part));
    series->items[at] = part;
    return 0;
}

/* Cuts the slice's time out of those that are coarser. */
static int make_way(struct slice_series *series, const struct usage_slice *slice) {
    int r = 0;

    for (size_t at = series->count;
         r == 0 && at-- > 0 && series->items[at].time.stop_ns > slice->time.start_ns;) {
        struct interval time = series->items[at].time;

        if (interval_overlap(time, slice->time) == 0 ||
            usage_slice_grain(&series->items[at]) <= usage_slice_grain(slice))
            continue;
        r = insert_part(series, at + 1, &series->items[at],
                        (struct interval){slice->time.stop_ns, time.stop_ns});
        if (r == 0)
            r = insert_part(series, at + 1, &series->items[at],
                            (struct interval){time.start_ns, slice->time.start_ns});
        remove_at(series, at);
    }
    return r;
}

int usage_log_add(struct usage_log *log, int32_t nc_idx, const struct usage_slice *slice) {
    struct slice_series *series = find_or_add_series(log, nc_idx);
    int r = series ? make_way(series, slice) : -ENOMEM;

    for (size_t at = series ? series->count + 1 : 0; r == 0 && at-- > 0;) {
        uint64_t after_ns = at > 0 ? series->items[at - 1].time.stop_ns : 0;
        uint64_t before_ns = at < series->count ? series->items[at].time.start_ns : UINT64_MAX;

        r = insert_part(
            series, at, slice,
            (struct interval){MAX(after_ns, slice->time.start_ns), MIN(before_ns, slice->time.stop_ns)});
        if (after_ns <= slice->time.start_ns)
            break;
    }
    return r < 0 ? r : limit_series(series, log->even_max ? log->even_max : SLICES_MAX, log->even_max > 0);
}

/* The times are chosen first, so that each slice's samples are folded once. */
static int copy_series(struct usage_log *log, const struct slice_series *other, struct interval time,
                       size_t slices, size_t samples) {
    struct slice_series *series = find_or_add_series(log, other->nc_idx);
    const struct usage_slice *next = other->items, *end = next + other->count;

    if (!series || ARRAY_RESERVE(series->items, series->capacity, other->count) < 0)
        return -ENOMEM;
    for (const struct usage_slice *each = next; each < end; each++)
        if (interval_overlap(each->time, time) > 0)
            series->items[series->count++] = (struct usage_slice){
                .time = {MAX(each->time.start_ns, time.start_ns), MIN(each->time.stop_ns, time.stop_ns)}};

    int r = limit_series(series, slices, log->even_max > 0);
    for (struct usage_slice *slice = series->items; slice < series->items + series->count && r == 0;
         slice++) {
        for (; next < end && next->time.start_ns < slice->time.stop_ns && r == 0; next++)
            r = next->time.stop_ns > slice->time.start_ns ? take_in(slice, next) : 0;
        sample_set_fold(&slice->samples, samples);
    }
    return r;
}

int usage_log_copy(struct usage_log *log, const struct usage_log *other, struct interval time, size_t slices,
                   size_t samples) {
    int r = 0;

    for (size_t i = 0; i < other->count && r == 0; i++)
        r = other->series[i].count > 0 ? copy_series(log, &other->series[i], time, slices, samples) : 0;
    return r;
}

void usage_log_shift(struct usage_log *log, int64_t step_ns) {
    for (size_t i = 0; i < log->count; i++)
        for (size_t k = log->series[i].count; k-- > 0;) {
            struct interval *time = &log->series[i].items[k].time;

            time_shift(&time->start_ns, step_ns);
            time_shift(&time->stop_ns, step_ns);
            if (interval_length(*time) == 0)
                remove_at(&log->series[i], k);
        }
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
