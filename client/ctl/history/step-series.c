/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/step-series.h"

#include "analysis/judge/series.h"
#include "analysis/judge/thresholds.h"
#include "common/base/buffer.h"
#include "common/base/clock.h"

#include <errno.h>
#include <math.h>

#define BINS_MAX 4096U
/* Doubling this reaches the ten seconds of a roll-up. */
#define WIDTH_MIN_NS (10 * NS_PER_SEC / 128)
#define CHANGES_MAX 16U
/* A small part that has trebled counts from this share of the step on, though the step hardly shows it. */
#define PART_SHARE_MIN 0.002

void step_series_release(struct step_series *steps) {
    free(steps->bins);
    free(steps->changes);
}

static void bin_add(struct bin *to, const struct bin *from) {
    to->count += from->count;
    for (enum part part = 0; part < PART_COUNT; part++)
        to->parts_ns[part] += from->parts_ns[part];
}

double bin_mean(const struct bin *bin, enum part part) {
    double sum = 0;

    for (enum part each = 0; each < PART_COUNT; each++)
        sum += part == each || part == PART_COUNT ? bin->parts_ns[each] : 0;
    return sum / fmax(bin->count, 1);
}

double bin_wait(const struct bin *bin) {
    return bin_mean(bin, PART_COLLECTIVES) + bin_mean(bin, PART_BARRIER);
}

struct bin step_series_sum(const struct step_series *steps, size_t from, size_t to) {
    struct bin sum = {0};

    while (from < to)
        bin_add(&sum, &steps->bins[from++]);
    return sum;
}

static void widen(struct step_series *steps) {
    size_t odd = steps->first % 2;

    for (size_t i = 1; i < steps->count; i++) {
        struct bin bin = TAKE(steps->bins[i], (struct bin){0});

        bin_add(&steps->bins[(i + odd) / 2], &bin);
    }
    steps->count = steps->count > 0 ? (steps->count + odd + 1) / 2 : 0;
    steps->first /= 2;
    steps->width_ns *= 2;
}

static struct interval reach(const struct step_series *steps, uint64_t time_ns) {
    uint64_t at = time_ns / steps->width_ns;

    return steps->count == 0
               ? (struct interval){at, at + 1}
               : (struct interval){MIN(steps->first, at), MAX(steps->first + steps->count, at + 1)};
}

int step_series_add(struct step_series *steps, struct interval time, uint64_t count,
                    const uint64_t parts_ns[PART_COUNT]) {
    struct interval bins;

    steps->width_ns = MAX(steps->width_ns, WIDTH_MIN_NS);
    while (bins = reach(steps, time.start_ns),
           bins.stop_ns - bins.start_ns > BINS_MAX ||
               steps->width_ns < MIN(time.stop_ns - time.start_ns, NS_PER_DAY))
        widen(steps);

    size_t total = bins.stop_ns - bins.start_ns, before = steps->count > 0 ? steps->first - bins.start_ns : 0;
    if (total > steps->count) {
        if (ARRAY_RESERVE(steps->bins, steps->capacity, total) < 0)
            return -ENOMEM;
        memset(steps->bins + steps->count, 0, (total - steps->count) * sizeof(struct bin));
        memmove(steps->bins + before, steps->bins, steps->count * sizeof(struct bin));
        memset(steps->bins, 0, before * sizeof(struct bin));
        steps->first = bins.start_ns;
        steps->count = total;
    }

    struct bin *bin = &steps->bins[time.start_ns / steps->width_ns - steps->first];
    bin->count += (double)count;
    for (enum part part = 0; part < PART_COUNT; part++)
        bin->parts_ns[part] += (double)parts_ns[part];
    return 0;
}

/* Changes. The slow ones are the judge's, and the others are found in the same way. */

struct search {
    struct step_series *steps;
    struct series series;
    bool taken[BINS_MAX]; /* by a change */
};

static void search_release(struct search *search) {
    series_release(&search->series);
}

/* The bins in which a part, or with PART_COUNT the step, was highest; or lowest, with a `sign` of -1. */
static struct stretch find_stretch(struct search *search, enum part part, double sign) {
    struct series *series = &search->series;

    series->count = 0;
    for (size_t i = 0; i < search->steps->count; i++)
        if (search->steps->bins[i].count > 0 && !search->taken[i])
            series_add(series, i, sign * bin_mean(&search->steps->bins[i], part));
    series_clip_spikes(series);

    /* One that has nothing before it is what a later change is measured against. */
    struct stretch stretch = series_find_stretch(series);
    if (stretch.chance > SLOWDOWN_CHANCE_MAX || stretch.from < COLUMNS_MIN ||
        stretch.to - stretch.from < COLUMNS_MIN)
        return (struct stretch){.chance = 1};
    return (struct stretch){series->columns[stretch.from], series->columns[stretch.to - 1] + 1,
                            sign * stretch.inside, sign * stretch.outside, stretch.chance};
}

static struct bin sum_usual(const struct search *search, struct stretch without) {
    struct bin usual = {0};

    for (size_t i = 0; i < search->steps->count; i++)
        if (!search->taken[i] && (i < without.from || i >= without.to))
            bin_add(&usual, &search->steps->bins[i]);
    return usual;
}

static bool is_slower(const struct search *search, struct stretch stretch) {
    struct bin inside = step_series_sum(search->steps, stretch.from, stretch.to),
               usual = sum_usual(search, stretch);

    return bin_mean(&inside, PART_COUNT) > (1 + SLOWDOWN_MIN) * bin_mean(&usual, PART_COUNT);
}

static struct stretch find_change(struct search *search) {
    struct stretch faster = find_stretch(search, PART_COUNT, -1);
    struct bin all = step_series_sum(search->steps, 0, search->steps->count);

    if (faster.outside > (1 + SLOWDOWN_MIN) * faster.inside)
        return faster;
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct stretch stretch = find_stretch(search, part, 1);

        if (stretch.inside - stretch.outside >
                fmax(2 * stretch.outside, PART_SHARE_MIN * bin_mean(&all, PART_COUNT)) &&
            !is_slower(search, stretch))
            return stretch;
    }
    return (struct stretch){0};
}

static void describe(const struct step_series *steps, const struct bin *usual, struct change *change) {
    struct bin sum = step_series_sum(steps, change->time.start_ns / steps->width_ns - steps->first,
                                     (change->time.stop_ns - 1) / steps->width_ns + 1 - steps->first);

    if (change->step_ns == 0) {
        change->step_ns = bin_mean(&sum, PART_COUNT);
        change->usual_step_ns = bin_mean(usual, PART_COUNT);
    }

    double sign = change->usual_step_ns > (1 + SLOWDOWN_MIN) * change->step_ns ? -1 : 1, most = -INFINITY;
    for (enum part part = 0; part < PART_COUNT; part++)
        if (sign * (bin_mean(&sum, part) - bin_mean(usual, part)) > most) {
            change->part = part;
            change->part_ns = bin_mean(&sum, part);
            change->usual_part_ns = bin_mean(usual, part);
            most = sign * (change->part_ns - change->usual_part_ns);
        }
}

static int by_time(const void *left, const void *right) {
    return COMPARE(((const struct change *)left)->time.start_ns,
                   ((const struct change *)right)->time.start_ns);
}

/* One that lasts for all of the job is no change. */
static void take_finding(struct search *search, const struct cost *cost) {
    struct step_series *steps = search->steps;
    struct interval time = {MAX(cost->time.start_ns, step_series_time(steps, 0)),
                            MIN(cost->time.stop_ns, step_series_time(steps, steps->count))};
    const double step_ns = (double)cost->finding->slow.step_ns;

    if (!finding_is_slowness(cost->finding) || interval_length(time) == 0)
        return;

    size_t from = time.start_ns / steps->width_ns - steps->first,
           to = (time.stop_ns - 1) / steps->width_ns + 1 - steps->first;
    if (from < COLUMNS_MIN && steps->count - to < COLUMNS_MIN)
        return;
    memset(search->taken + from, true, to - from);
    steps->changes[steps->change_count++] =
        (struct change){time, step_ns, .usual_step_ns = step_ns / (1 + fmax(cost->finding->slowdown, 0))};
}

int step_series_finish(struct step_series *steps, const struct job_account *account) {
    CLEANUP(search_release) struct search search = {.steps = steps};

    steps->changes = calloc(CHANGES_MAX + account->cost_count, sizeof(*steps->changes));
    if (!steps->changes || series_init(&search.series, steps->count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < steps->count; i++)
        for (enum part part = 0; part < PART_COUNT; part++)
            steps->bins[i].parts_ns[part] *= account->step_length;
    for (size_t i = 0; i < account->cost_count; i++)
        take_finding(&search, &account->costs[i]);
    for (struct stretch found; steps->change_count < CHANGES_MAX && (found = find_change(&search)).to > 0;) {
        steps->changes[steps->change_count++].time =
            (struct interval){step_series_time(steps, found.from), step_series_time(steps, found.to)};
        memset(search.taken + found.from, true, found.to - found.from);
    }

    struct bin usual = sum_usual(&search, (struct stretch){0});
    for (size_t i = 0; i < steps->change_count; i++)
        describe(steps, &usual, &steps->changes[i]);
    qsort(steps->changes, steps->change_count, sizeof(*steps->changes), by_time);
    return 0;
}
