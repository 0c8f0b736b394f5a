/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/align.h"

#include <math.h>

/* How many steps in a row are compared to find the offset between two clocks. */
#define PROBE_MAX 32U

static double length_of(const struct step *step) {
    return (double)interval_length(step->time);
}

/* From the end of one to that of the other. */
static double lag_of(const struct step *from, const struct step *to) {
    return (double)(int64_t)(to->time.stop_ns - from->time.stop_ns);
}

/* The step, from `index` on, that ends nearest to `lag` after the other. */
static size_t find_nearest(const struct rank_steps *rank, size_t index, const struct step *other,
                           double lag) {
    while (index + 1 < rank->count &&
           lag_of(other, &rank->steps[index + 1]) - lag <= lag - lag_of(other, &rank->steps[index]))
        index++;
    return index;
}

static double misfit(const struct step *a, const struct step *b, size_t count, double enough) {
    double sum = 0;

    for (size_t i = 0; i < count && sum <= enough; i++)
        sum += fabs(length_of(&a[i]) - length_of(&b[i]));
    return sum;
}

/* How much later the longer rank's steps end, by its own clock. The lengths of some steps from the middle of
 * the shorter one are looked for in it. The clocks are believed unless another place fits far better. */
static double find_lag(const struct rank_steps *shorter, const struct rank_steps *longer) {
    size_t count = MIN(PROBE_MAX, (shorter->count + 1) / 2), last = longer->count - count;
    const struct step *probe = shorter->steps + (shorter->count - count) / 2;
    size_t best = find_nearest(longer, 0, probe, 0);

    if (on_same_clock(shorter->member->core, longer->member->core))
        return fabs(lag_of(probe, &longer->steps[best])) < longer->usual_ns
                   ? lag_of(probe, &longer->steps[best])
                   : 0;

    best = MIN(best, last);
    double bar = misfit(probe, longer->steps + best, count, INFINITY) / 2;
    for (size_t i = 0; i <= last; i++) {
        double now = misfit(probe, longer->steps + i, count, bar);

        best = now < bar ? i : best;
        bar = fmin(bar, now);
    }
    return lag_of(probe, &longer->steps[best]);
}

/* Steps are paired one after the other for as long as they end within a step of each other. A slip is where
 * they have drifted further, though neither rank's events are missing. */
bool align_steps(const struct rank_steps *first, const struct rank_steps *second, const struct step **cells) {
    const double lag = first->count <= second->count ? find_lag(first, second) : -find_lag(second, first);
    const size_t fewer = MIN(first->count, second->count);
    size_t next = 0, paired = 0, slips = 0;

    for (size_t i = 0; i < first->count && (double)slips <= SLIP_SHARE_MAX * (double)fewer; i++) {
        const struct step *own = &first->steps[i];

        cells[i] = NULL;
        if (next == second->count)
            continue;

        const struct step *other = &second->steps[next];
        double play = fmax(fmin(length_of(own), length_of(other)), first->usual_ns);
        bool goes_on = i > 0 && cells[i - 1] && own->follows && other->follows;
        if (!goes_on || fabs(lag_of(own, other) - lag) > play) {
            next = find_nearest(second, next, own, lag);
            other = &second->steps[next];
            slips += goes_on || (own->follows && other->follows && fabs(lag_of(own, other) - lag) > play);
            if (fabs(lag_of(own, other) - lag) > play / 2)
                continue;
        }
        cells[i] = other;
        next++;
        paired++;
    }
    return (double)slips <= SLIP_SHARE_MAX * (double)fewer && 2 * paired >= fewer;
}

/* Clocks that differ move some steps into a neighbouring period, and cut the first and the last short. */
bool align_periods(const struct rank_steps *first, const struct rank_steps *second,
                   const struct step **cells) {
    double steps = 0, apart = 0, drift = 0;
    size_t paired = 0;

    for (size_t i = 0, next = 0; i < first->count; i++) {
        next = find_nearest(second, next, &first->steps[i], 0);
        cells[i] = lag_of(&first->steps[i], &second->steps[next]) == 0 ? &second->steps[next] : NULL;
        paired += cells[i] != NULL;
        if (!cells[i] || i == 0 || next == 0 || i + 1 == first->count || next + 1 == second->count)
            continue;
        steps += cells[i]->count;
        drift += cells[i]->count - first->steps[i].count;
        apart += fmax(fabsf(cells[i]->count - first->steps[i].count) - 1, 0);
    }
    return 2 * paired >= MIN(first->count, second->count) && fabs(drift) <= SLIP_SHARE_MAX * steps + 2 &&
           apart <= STEP_LENGTH_PLAY * steps;
}
