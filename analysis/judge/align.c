/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/align.h"

#include <math.h>

/* How many steps in a row are compared to find the offset between two clocks. */
#define PROBE_MAX 32U
#define LAG_SAMPLES 5U
#define NEARBY_MAX 8U

static double length_of(const struct step *step) {
    return (double)interval_length(step->time);
}

/* From the end of one to that of the other. */
static double lag_of(const struct step *from, const struct step *to) {
    return (double)(int64_t)(to->time.stop_ns - from->time.stop_ns);
}

/* The step that ends nearest to `lag` after the other. The search begins at `index`. */
static size_t find_nearest(const struct rank_steps *rank, size_t index, const struct step *other,
                           double lag) {
    while (index > 0 && lag_of(other, &rank->steps[index]) > lag)
        index--;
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

/* Two steps, by their places, that are taken for one and the same. */
struct pair {
    size_t own;
    size_t other;
};

/* Some steps from the middle of the rank that has fewer are looked for, by their lengths, among the other's.
 * The clocks are believed unless another place fits far better. */
static struct pair find_pair(const struct rank_steps *fewer, const struct rank_steps *more) {
    const size_t count = MIN(PROBE_MAX, (fewer->count + 1) / 2), first = (fewer->count - count) / 2;
    const struct step *probe = fewer->steps + first;
    size_t best = find_nearest(more, 0, probe, 0), from = 0, to = more->count - count;

    if (on_same_clock(fewer->member->core, more->member->core)) {
        from = saturating_sub(best, 1);
        to = MIN(to, best + 1);
    }
    if (from > to)
        return (struct pair){first, best};
    best = MIN(best, to);

    double bar = misfit(probe, more->steps + best, count, INFINITY) / 2;
    for (size_t i = from; i <= to; i++) {
        double now = misfit(probe, more->steps + i, count, bar);

        best = now < bar ? i : best;
        bar = fmin(bar, now);
    }
    return (struct pair){first, best};
}

struct walk {
    const struct rank_steps *first;
    const struct rank_steps *second;
    const struct step **cells;
    double lag; /* of the second's steps, by its own clock */
    size_t paired;
    size_t unlike; /* of those, in which one step is half as long again as the other */
    size_t slips;
    size_t slips_max;
};

/* How far from the usual lag two steps may end. A pause falls into one rank's step and the other's next. */
static bool is_within_play(const struct walk *walk, struct pair at) {
    const struct step *own = &walk->first->steps[at.own], *other = &walk->second->steps[at.other];
    double play = fmax(fmax(length_of(own), length_of(other)), walk->first->usual_ns);

    return fabs(lag_of(own, other) - walk->lag) <= play;
}

static bool has_pair(const struct walk *walk, struct pair at) {
    return at.own < walk->first->count && at.other < walk->second->count;
}

/* Whether the pair comes right after, or with a `way` of SIZE_MAX before, the last one, with nothing missing.
 */
static bool is_unbroken(const struct walk *walk, struct pair at, size_t way) {
    return walk->first->steps[at.own + (way != 1)].follows &&
           walk->second->steps[at.other + (way != 1)].follows;
}

/* Pairs steps one after the other, from `at` on, for as long as they end within a step of each other. Where
 * they do not, it goes on by time. That is a slip, unless events are missing there. */
static void walk_on(struct walk *walk, struct pair at, size_t way) {
    while (has_pair(walk, at = (struct pair){at.own + way, at.other + way}) &&
           walk->slips <= walk->slips_max) {
        struct pair next = {at.own + way, at.other + way};
        bool unbroken = is_unbroken(walk, at, way);

        if (!unbroken || (!is_within_play(walk, at) && has_pair(walk, next) && !is_within_play(walk, next))) {
            walk->slips += unbroken;
            at.other = find_nearest(walk->second, at.other, &walk->first->steps[at.own], walk->lag);
            if (!is_within_play(walk, at)) {
                at.other -= way;
                continue;
            }
        }
        walk->cells[at.own] = &walk->second->steps[at.other];
        walk->paired++;

        double own_ns = length_of(&walk->first->steps[at.own]), other_ns = length_of(walk->cells[at.own]);
        walk->unlike += fmax(own_ns, other_ns) > 1.5 * fmin(own_ns, other_ns);
    }
}

/* The median over a few steps, since one may hold a pause. */
static double find_lag(const struct walk *walk, struct pair at) {
    uint64_t lags[LAG_SAMPLES];
    size_t count = 0;

    for (; count < LAG_SAMPLES && has_pair(walk, at); at.own++, at.other++)
        lags[count++] =
            walk->second->steps[at.other].time.stop_ns - walk->first->steps[at.own].time.stop_ns + INT64_MAX;
    return (double)(int64_t)(select_nth(lags, count, count / 2) - INT64_MAX);
}

static bool align_at(const struct rank_steps *first, const struct rank_steps *second,
                     const struct step **cells, struct pair at) {
    const size_t fewer = MIN(first->count, second->count);
    struct walk walk = {first, second, cells, .paired = 1,
                        .slips_max = (size_t)(SLIP_SHARE_MAX * (double)fewer)};

    if (!has_pair(&walk, at))
        return false;
    walk.lag = find_lag(&walk, at);
    if (on_same_clock(first->member->core, second->member->core) &&
        fabs(walk.lag) > 2 * fmax(first->usual_ns, first->pace_ns))
        return false;
    memset(cells, 0, first->count * sizeof(const struct step *));
    cells[at.own] = &second->steps[at.other];
    walk_on(&walk, at, 1);
    walk_on(&walk, at, SIZE_MAX);
    return walk.slips <= walk.slips_max && 2 * walk.paired >= fewer && 2 * walk.unlike <= walk.paired;
}

/* How far the lag strays from its mean, over the steps around a pair. A pause counts for no more than a step.
 */
static double stray_of(const struct rank_steps *first, const struct rank_steps *second, struct pair at) {
    struct walk walk = {.first = first, .second = second};
    size_t back = MIN(MIN(at.own, at.other), PROBE_MAX), count = 0;
    double sum = 0;

    if (!has_pair(&walk, at))
        return INFINITY;
    walk.lag = find_lag(&walk, at);
    for (at = (struct pair){at.own - back, at.other - back}; has_pair(&walk, at) && count < 2 * PROBE_MAX;
         at.own++, at.other++, count++)
        sum +=
            fmin(fabs(lag_of(&first->steps[at.own], &second->steps[at.other]) - walk.lag), first->usual_ns);
    return sum / (double)count;
}

/* Where ranks' steps do not end in a collective that they share, lengths say little, and the right step is
 * the one nearby whose lag is the steadiest. */
static struct pair refine(const struct rank_steps *first, const struct rank_steps *second, struct pair at) {
    struct pair best = at;
    double bar = 0.9 * stray_of(first, second, at);

    for (size_t other = saturating_sub(at.other, NEARBY_MAX); other <= at.other + NEARBY_MAX; other++) {
        double stray = other == at.other ? INFINITY : stray_of(first, second, (struct pair){at.own, other});

        best.other = stray < bar ? other : best.other;
        bar = fmin(bar, stray);
    }
    return best;
}

bool align_steps(const struct rank_steps *first, const struct rank_steps *second, const struct step **cells) {
    struct pair at = first->count <= second->count ? find_pair(first, second) : find_pair(second, first);

    at = first->count <= second->count ? at : (struct pair){at.other, at.own};
    /* A few steps cannot drift apart. */
    if (MIN(first->count, second->count) < STEPS_MIN)
        return fmax(first->pace_ns, second->pace_ns) < 2 * fmin(first->pace_ns, second->pace_ns) &&
               align_at(first, second, cells, at);
    return (!on_same_clock(first->member->core, second->member->core) &&
            align_at(first, second, cells, refine(first, second, at))) ||
           align_at(first, second, cells, at) ||
           (first->length > 1 && align_at(first, second, cells, refine(first, second, at)));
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
