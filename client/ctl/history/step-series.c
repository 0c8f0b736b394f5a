/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/step-series.h"

#include "common/base/buffer.h"
#include "common/base/clock.h"

#include <errno.h>
#include <math.h>

#define BINS_MAX 4096U
/* Doubling this reaches the ten seconds of a roll-up. */
#define WIDTH_MIN_NS (10 * NS_PER_SEC / 128)
/* Anything briefer, such as a checkpoint, is for 'executions --slowest' to show. */
#define CHANGE_BINS_MIN 3U
#define CHANGE_SURE_NS (5 * NS_PER_MINUTE)

void step_series_release(struct step_series *step_series) {
    free(step_series->bins);
    free(step_series->changes);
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

struct bin step_series_sum(const struct step_series *step_series, size_t from, size_t to) {
    struct bin sum = {0};

    while (from < to)
        bin_add(&sum, &step_series->bins[from++]);
    return sum;
}

static void widen(struct step_series *step_series) {
    size_t odd = step_series->first % 2;

    for (size_t i = 1; i < step_series->count; i++) {
        struct bin bin = TAKE(step_series->bins[i], (struct bin){0});

        bin_add(&step_series->bins[(i + odd) / 2], &bin);
    }
    step_series->count = step_series->count > 0 ? (step_series->count + odd + 1) / 2 : 0;
    step_series->first /= 2;
    step_series->width_ns *= 2;
}

static struct interval reach(const struct step_series *step_series, uint64_t time_ns) {
    uint64_t at = time_ns / step_series->width_ns;

    return step_series->count == 0 ? (struct interval){at, at + 1}
                                   : (struct interval){MIN(step_series->first, at),
                                                       MAX(step_series->first + step_series->count, at + 1)};
}

int step_series_add(struct step_series *step_series, struct interval time, uint64_t count,
                    const uint64_t parts_ns[PART_COUNT]) {
    struct interval bins;

    step_series->width_ns = MAX(step_series->width_ns, WIDTH_MIN_NS);
    while (bins = reach(step_series, time.start_ns),
           bins.stop_ns - bins.start_ns > BINS_MAX ||
               step_series->width_ns < MIN(time.stop_ns - time.start_ns, NS_PER_DAY))
        widen(step_series);

    size_t total = bins.stop_ns - bins.start_ns,
           before = step_series->count > 0 ? step_series->first - bins.start_ns : 0;
    if (total > step_series->count) {
        if (ARRAY_RESERVE(step_series->bins, step_series->capacity, total) < 0)
            return -ENOMEM;
        memset(step_series->bins + step_series->count, 0, (total - step_series->count) * sizeof(struct bin));
        memmove(step_series->bins + before, step_series->bins, step_series->count * sizeof(struct bin));
        memset(step_series->bins, 0, before * sizeof(struct bin));
        step_series->first = bins.start_ns;
        step_series->count = total;
    }

    struct bin *bin = &step_series->bins[time.start_ns / step_series->width_ns - step_series->first];
    bin->count += (double)count;
    for (enum part part = 0; part < PART_COUNT; part++)
        bin->parts_ns[part] += (double)parts_ns[part];
    return 0;
}

/* Changes */

/* Of each part, and last of the whole step. */
struct norm {
    double usual[PART_COUNT + 1];
    double noise[PART_COUNT + 1];
};

/* The noise is measured from one bin to the next, so that a lasting change does not count as noise. */
static void find_norm(const struct step_series *step_series, enum part part, struct norm *norm) {
    uint64_t values[BINS_MAX], steps[BINS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < step_series->count; i++)
        if (step_series->bins[i].count > 0) {
            values[count] = (uint64_t)fmin(bin_mean(&step_series->bins[i], part), 1e18);
            steps[count] = distance(values[count], values[count - (count > 0)]);
            count++;
        }
    norm->usual[part] = count > 0 ? (double)select_nth(values, count, (count - 1) / 2) : 0;
    norm->noise[part] = count > 0 ? (double)select_nth(steps, count, count / 2) : 0;
}

/* 1 for slower, -1 for faster. A small part that has trebled counts, though the step hardly shows it. */
static int direction(const struct bin *bin, const struct norm *norm) {
    double step_ns = norm->usual[PART_COUNT], excess = bin_mean(bin, PART_COUNT) - step_ns;

    if (fabs(excess) > fmax(step_ns / 20, 4 * norm->noise[PART_COUNT]))
        return excess > 0 ? 1 : -1;
    for (enum part part = 0; part < PART_COUNT; part++)
        if (bin_mean(bin, part) - norm->usual[part] >
            fmax(fmax(2 * norm->usual[part], step_ns / 500), 6 * norm->noise[part]))
            return 1;
    return 0;
}

static int add_change(struct step_series *step_series, const struct norm *norm, size_t from, size_t to,
                      int sign) {
    struct bin sum = step_series_sum(step_series, from, to);
    enum part most = 0;

    for (enum part part = 1; part < PART_COUNT; part++)
        if (sign * (bin_mean(&sum, part) - norm->usual[part]) >
            sign * (bin_mean(&sum, most) - norm->usual[most]))
            most = part;
    if (ARRAY_RESERVE(step_series->changes, step_series->change_capacity, step_series->change_count + 1) < 0)
        return -ENOMEM;
    step_series->changes[step_series->change_count++] =
        (struct change){{step_series_time(step_series, from), step_series_time(step_series, to)},
                        bin_mean(&sum, PART_COUNT),
                        norm->usual[PART_COUNT],
                        most,
                        bin_mean(&sum, most),
                        norm->usual[most]};
    return 0;
}

/* Returns the end of the stretch that begins at `from`. One usual bin does not end it once it counts. */
static size_t follow(const struct step_series *step_series, const struct norm *norm, size_t from,
                     size_t *ret_bins) {
    int sign = direction(&step_series->bins[from], norm);
    size_t end = from, misses = 0;

    *ret_bins = 0;
    for (size_t i = from; i < step_series->count && misses <= (*ret_bins >= CHANGE_BINS_MIN); i++)
        if (step_series->bins[i].count > 0 && direction(&step_series->bins[i], norm) == sign) {
            ++*ret_bins;
            end = i + 1;
            misses = 0;
        } else
            misses += step_series->bins[i].count > 0;
    return end;
}

int step_series_find_changes(struct step_series *step_series) {
    struct norm norm;
    int r = 0;

    for (enum part part = 0; part <= PART_COUNT; part++)
        find_norm(step_series, part, &norm);
    for (size_t i = 0, end, bins; i < step_series->count && r == 0; i = end) {
        int sign = step_series->bins[i].count > 0 ? direction(&step_series->bins[i], &norm) : 0;

        end = sign != 0 ? follow(step_series, &norm, i, &bins) : i + 1;
        if (sign != 0 && (bins >= CHANGE_BINS_MIN || bins * step_series->width_ns >= CHANGE_SURE_NS))
            r = add_change(step_series, &norm, i, end, sign);
    }
    return r;
}
