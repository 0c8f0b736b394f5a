/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/series.h"

#include "analysis/judge/thresholds.h"
#include "analysis/model/measure.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define SIGN_BIT (UINT64_C(1) << 63)
#define STRETCH_ROUNDS 4

int series_init(struct series *series, size_t capacity) {
    *series = (struct series){
        .values = calloc(capacity + 1, sizeof(*series->values)),
        .columns = calloc(capacity + 1, sizeof(*series->columns)),
        .scratch = calloc(capacity + 1, sizeof(*series->scratch)),
    };
    return series->values && series->columns && series->scratch ? 0 : -ENOMEM;
}

void series_release(struct series *series) {
    free(series->values);
    free(series->columns);
    free(series->scratch);
}

/* Integers that sort as the doubles do. */
static uint64_t to_ordered(double value) {
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static double from_ordered(uint64_t ordered) {
    uint64_t bits = ordered & SIGN_BIT ? ordered & ~SIGN_BIT : ~ordered;
    double value;

    memcpy(&value, &bits, sizeof(value));
    return value;
}

double series_quantile(const struct series *series, size_t from, size_t to, double share) {
    if (from >= to)
        return 0;
    for (size_t i = from; i < to; i++)
        series->scratch[i - from] = to_ordered(series->values[i]);
    return from_ordered(
        select_nth(series->scratch, to - from, (size_t)(share * (double)(to - from - 1) + 0.5)));
}

double series_mean(const struct series *series, size_t from, size_t to) {
    double sum = 0;

    for (size_t i = from; i < to; i++)
        sum += series->values[i];
    return from < to ? sum / (double)(to - from) : 0;
}

/* Spikes */

/* The second highest of the values around one, each multiplied by `sign`. The scratch has them as they were.
 */
static double neighbours_top(const struct series *series, size_t at, double sign) {
    double first = -INFINITY, second = -INFINITY;

    for (size_t i = saturating_sub(at, SPIKE_REACH); i < MIN(at + SPIKE_REACH + 1, series->count); i++)
        if (i != at) {
            double value = sign * from_ordered(series->scratch[i]);

            second = MAX(second, MIN(first, value));
            first = MAX(first, value);
        }
    return sign * second;
}

void series_clip_spikes(struct series *series) {
    double low = series_quantile(series, 0, series->count, 0.25),
           high = series_quantile(series, 0, series->count, 0.75);

    for (size_t i = 0; i < series->count; i++)
        series->scratch[i] = to_ordered(series->values[i]);
    for (size_t i = 0; i < series->count && series->count > 4; i++) {
        double *value = &series->values[i];

        if (*value <= 2 * high - low && *value >= 2 * low - high)
            continue;

        double top = neighbours_top(series, i, 1), bottom = neighbours_top(series, i, -1);
        if (*value > top + SPIKE_TIMES_RANGE * (top - bottom))
            *value = top;
        else if (*value < bottom - SPIKE_TIMES_RANGE * (top - bottom))
            *value = bottom;
    }
}

/* Chance */

struct squares {
    double own;
    double with_next;
    double count;
};

/* Of the distances from a line that passes through `mean` halfway. */
static void add_squares(struct squares *sums, const struct series *series, size_t from, size_t to,
                        double mean, double slope) {
    double last = 0;

    for (size_t i = from; i < to; i++) {
        double off = series->values[i] - mean - slope * ((double)i - (double)(from + to - 1) / 2);

        sums->own += off * off;
        sums->with_next += off * TAKE(last, off);
    }
    sums->count += (double)(to - from);
}

static double variance_of(struct squares sums) {
    return sums.own / fmax(sums.count - 1, 1);
}

/* What one value is worth as evidence, given how it resembles the next. */
static double worth_of(struct squares sums) {
    double likeness = sums.own > 0 ? fmax(sums.with_next / sums.own, 0) : 0;

    return (1 - likeness) / (1 + likeness);
}

struct estimate series_estimate(const struct series *series) {
    double mean = series_mean(series, 0, series->count);
    struct squares sums = {0};

    add_squares(&sums, series, 0, series->count, mean, 0);
    return (struct estimate){mean, variance_of(sums), sums.count, worth_of(sums)};
}

/* Student's distribution, by Wallace's approximation. Nothing is measured more finely than a nanosecond. */
static double chance_of(double difference, double variance, double freedom) {
    if (difference <= 0 || freedom < 1)
        return 1;

    double t_squared = difference * difference / fmax(variance, 1);
    double z = sqrt(freedom * log1p(t_squared / freedom)) * (8 * freedom + 1) / (8 * freedom + 3);
    return erfc(z / M_SQRT2) / 2;
}

double chance_of_mean(struct estimate estimate) {
    return chance_of(estimate.mean, estimate.variance / fmax(estimate.count * estimate.worth, 1),
                     estimate.count - 1);
}

static double log_choose(double n, double k) {
    int sign;

    return lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign);
}

double chance_of_hits(size_t hits, size_t total, double share) {
    double chance = 0;

    for (size_t k = hits; k <= total; k++)
        chance += exp(log_choose((double)total, (double)k) + (double)k * log(share) +
                      (double)(total - k) * log1p(-share));
    return chance;
}

/* Stretches */

/* The run whose values add up to the most above a level. */
static struct stretch highest_run(const struct series *series, double level) {
    struct stretch best = {.chance = 1};
    double most = 0, sum = 0;

    for (size_t i = 0, from = 0; i < series->count; i++) {
        if (sum <= 0) {
            sum = 0;
            from = i;
        }
        sum += series->values[i] - level;
        if (sum > most) {
            most = sum;
            best.from = from;
            best.to = i + 1;
        }
    }
    return best;
}

static struct squares join_squares(struct squares a, struct squares b) {
    return (struct squares){a.own + b.own, a.with_next + b.with_next, a.count + b.count};
}

/* A stretch is taken to be at least as noisy as the rest, since a short one says little of its own noise. */
static double chance_of_rise(const struct stretch *stretch, struct squares in, struct squares out) {
    struct squares all = join_squares(in, out);
    double variance = fmax(variance_of(in), variance_of(out)) / in.count +
                      fmax(variance_of(out), out.count < in.count ? variance_of(all) : 0) / out.count;

    return all.count * chance_of(stretch->inside - stretch->outside, variance / worth_of(all), all.count - 2);
}

/* The noise about the line that fits best. */
static struct squares squares_about_line(const struct series *series, size_t from, size_t to) {
    double mean = series_mean(series, from, to), count = (double)(to - from), moment = 0;
    struct squares sums = {0};

    for (size_t i = from; i < to; i++)
        moment += (series->values[i] - mean) * (double)(i - from);
    add_squares(&sums, series, from, to, mean, count > 1 ? 12 * moment / (count * (count * count - 1)) : 0);
    return sums;
}

/* In a steady climb each value resembles the next, as in load that wanders, and so seems to be worth little.
 * But only a climb leaves plain noise once its line is taken off. */
static double chance_of_climb(const struct series *series, const struct stretch *stretch) {
    struct squares in = squares_about_line(series, stretch->from, stretch->to),
                   out = join_squares(squares_about_line(series, 0, stretch->from),
                                      squares_about_line(series, stretch->to, series->count));

    return MIN(in.count, out.count) >= CLIMB_VALUES_MIN && worth_of(join_squares(in, out)) >= CLIMB_WORTH_MIN
               ? chance_of_rise(stretch, in, out)
               : 1;
}

/* The highest run above a level, with its means. False if that is none of the series, or all. */
static bool take_run(const struct series *series, double level, struct stretch *stretch) {
    const double count = (double)series->count, sum = series_mean(series, 0, series->count) * count;
    struct stretch run = highest_run(series, level);
    double length = (double)(run.to - run.from);

    if (length == 0 || length == count)
        return false;
    run.inside = series_mean(series, run.from, run.to);
    run.outside = (sum - run.inside * length) / (count - length);
    *stretch = run;
    return true;
}

/* A climb began at its foot, and not halfway up. */
static struct stretch whole_climb(const struct series *series, struct stretch stretch, double chance) {
    double foot = fmin(series_mean(series, 0, CLIMB_VALUES_MIN),
                       series_mean(series, series->count - CLIMB_VALUES_MIN, series->count));

    take_run(series, foot + (stretch.inside - foot) / 10, &stretch);
    stretch.chance = chance;
    return stretch;
}

static struct stretch weigh_stretch(const struct series *series, struct stretch stretch) {
    struct squares in = {0}, out = {0};

    add_squares(&in, series, stretch.from, stretch.to, stretch.inside, 0);
    add_squares(&out, series, 0, stretch.from, stretch.outside, 0);
    add_squares(&out, series, stretch.to, series->count, stretch.outside, 0);
    stretch.chance = chance_of_rise(&stretch, in, out);

    double chance =
        worth_of(join_squares(in, out)) < CLIMB_WORTH_MIN / 4 ? chance_of_climb(series, &stretch) : 1;
    return chance < fmin(stretch.chance, CHANCE_MAX) ? whole_climb(series, stretch, chance) : stretch;
}

/* The likeliest stretch is the highest run above the level halfway between its mean and that of the rest.
 * Each depends on the other, and a few rounds settle both. */
struct stretch series_find_stretch(const struct series *series) {
    const double mean = series_mean(series, 0, series->count);
    struct stretch stretch = {.inside = mean, .outside = mean};

    for (int round = 0; round < STRETCH_ROUNDS; round++)
        if (!take_run(series, (stretch.inside + stretch.outside) / 2, &stretch))
            return (struct stretch){.chance = 1};
    return weigh_stretch(series, stretch);
}
