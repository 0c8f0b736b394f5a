/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/host-waits.h"

#include <math.h>

/* How many other ranks are tried as one that a rank meets on the host, and in how many steps. */
#define PARTNERS_MAX 256U
#define STEPS_TRIED_MAX 48U

/* A rank's time on the host before one execution of each step. */
struct gap {
    const struct step_table *table;
    const struct excess *rank;
    const struct row *usual;
    size_t place; /* in the step */
    double ns;    /* how much longer it is than the usual rank's */
};

/* Of a gap, beside the same place of another rank. */
enum trait {
    TRAIT_LENGTH,
    TRAIT_EXCESS,
    TRAIT_LAG, /* of its end */
};

static const struct execution *execution_at(const struct gap *gap, const struct row *row, size_t column) {
    const struct step *step =
        column < gap->table->group->column_count ? table_cell(gap->table, row, column) : NULL;

    return step && step->run_count == gap->rank->row->rank.length ? step->runs[gap->place].execution : NULL;
}

static uint64_t host_time(const struct execution *execution) {
    return execution_step(execution) - execution_wait(execution) - execution->parts_ns[PART_COMPUTE];
}

/* A wait at the barrier, which we do see, may follow. */
static uint64_t resumed_at(const struct execution *execution) {
    return execution->start_ns - saturating_sub(execution->gap_ns, host_time(execution));
}

static double trait_of(const struct execution *own, const struct execution *other, enum trait trait) {
    if (trait == TRAIT_LAG)
        return (double)(int64_t)(resumed_at(own) - resumed_at(other));
    return (double)host_time(own) - (trait == TRAIT_EXCESS ? (double)host_time(other) : 0);
}

/* The other rank's steps are taken from `shift` columns later. */
static struct series *list_trait(const struct gap *gap, const struct row *row, const struct row *other,
                                 int shift, enum trait trait) {
    struct series *series = &gap->table->scratch->series;

    series->count = 0;
    for (size_t column = gap->rank->columns.from;
         column < gap->rank->columns.to && series->count < STEPS_TRIED_MAX; column++) {
        const struct execution *own = execution_at(gap, row, column),
                               *others = execution_at(gap, other, column + (size_t)shift);

        if (own && others)
            series_add(series, column, trait_of(own, others, trait));
    }
    return series;
}

/* How much a value changes from one step to the next, at the median. */
static double unsteadiness(struct series *series) {
    for (size_t i = 1; i < series->count; i++)
        series->values[i - 1] = fabs(series->values[i] - series->values[i - 1]);
    return series->count > COLUMNS_MIN ? series_quantile(series, 0, series->count - 1, 0.5) : NAN;
}

/* Whether its unsteadiness() is below the bar. Counting is much quicker than finding the median. */
static bool is_steadier(const struct series *series, double bar) {
    size_t below = 0;

    for (size_t i = 1; i < series->count; i++)
        below += fabs(series->values[i] - series->values[i - 1]) < bar;
    return series->count > COLUMNS_MIN && below > (series->count - 1) / 2;
}

static double excess_at(const struct gap *gap, const struct row *row) {
    return series_median(list_trait(gap, row, gap->usual, 0, TRAIT_EXCESS));
}

/* Where the rank loses the most. */
static struct gap find_gap(const struct step_table *table, const struct excess *rank,
                           const struct row *usual) {
    struct gap best = {table, rank, usual, 0, -INFINITY};

    for (struct gap each = best; (double)each.place < rank->row->rank.length; each.place++) {
        each.ns = excess_at(&each, rank->row);
        best = each.ns > best.ns ? each : best;
    }
    return best;
}

/* Ranks that are late go on when each likes. Ranks that meet go on at one moment, however long they have
 * waited. That shows on any clocks, as long as the waits vary. Their steps may have been paired one too early
 * or too late. */
static bool rule_goes_on_with(const struct gap *gap, const struct row *other, double bar) {
    for (int shift = -1; shift <= 1; shift++)
        if (is_steadier(list_trait(gap, gap->rank->row, other, shift, TRAIT_LAG), bar))
            return true;
    return false;
}

/* On one clock, it also shows where the other rank came much later. */
static bool rule_awaits(const struct gap *gap, const struct row *other) {
    const struct row *row = gap->rank->row;

    return on_same_clock(row->rank.member->core, other->rank.member->core) &&
           series_median(list_trait(gap, row, other, 0, TRAIT_EXCESS)) > gap->ns / 2 &&
           fabs(series_median(list_trait(gap, row, other, 0, TRAIT_LAG))) < gap->ns / 10;
}

/* What the ranks that are tried lose at one gap. Most suspects have the same one. */
struct partners {
    struct gap gap;
    double excess_ns[PARTNERS_MAX + 1]; /* NAN until it is needed */
};

static bool is_same_gap(const struct gap *a, const struct gap *b) {
    return a->rank && a->place == b->place && a->rank->row->rank.length == b->rank->row->rank.length &&
           a->rank->columns.from == b->rank->columns.from && a->rank->columns.to == b->rank->columns.to;
}

static bool is_meeting(const struct comparison *comparison, const struct gap *gap,
                       struct partners *partners) {
    const struct row *row = gap->rank->row;
    double bar = TOGETHER_SHARE_MAX * unsteadiness(list_trait(gap, row, row, 0, TRAIT_LENGTH));

    for (size_t i = 0; i < ELEMENTSOF(partners->excess_ns) && !is_same_gap(&partners->gap, gap); i++)
        partners->excess_ns[i] = NAN;
    partners->gap = *gap;
    for (size_t i = 0, tried = 0; i < comparison->count && tried < PARTNERS_MAX; i++) {
        const struct row *other = comparison->ranks[i].row;

        if (other == row)
            continue;
        tried++;
        if (isnan(partners->excess_ns[i]))
            partners->excess_ns[i] = excess_at(gap, other);
        if ((partners->excess_ns[i] > gap->ns / 3 && rule_goes_on_with(gap, other, bar)) ||
            rule_awaits(gap, other))
            return true;
    }
    return false;
}

static size_t excuse(const struct comparison *comparison, struct excess *rank) {
    rank->is_excused = true;
    table_doubt(comparison->table, SLOW_LATE_TOGETHER, rank->row);
    return 1;
}

/* Where some ranks meet, all do. */
static size_t excuse_all_at(struct comparison *comparison, const struct gap *meeting) {
    size_t count = 0;

    RANKS_FOREACH(each, comparison)
        if (each->stands_out && !each->is_excused && excess_at(meeting, each->row) > each->ns / 3)
            count += excuse(comparison, each);
    return count;
}

/* Periods have no places. Ranks of several hosts that lose the same there may as well be waiting for each
 * other. */
static bool rule_lose_alike(const struct excess *rank, const struct excess *other) {
    return other->stands_out && fabs(other->ns - rank->ns) < rank->ns / 4 &&
           !on_same_clock(rank->row->rank.member->core, other->row->rank.member->core);
}

/* The search begins at `*at` and ends there, since one rank's match is likely to be the next one's. */
static bool has_match(const struct comparison *comparison, const struct excess *rank, size_t *at) {
    for (size_t tried = 0; tried < comparison->count; tried++, *at = (*at + 1) % comparison->count)
        if (rule_lose_alike(rank, &comparison->ranks[*at]))
            return true;
    return false;
}

static size_t excuse_in_periods(struct comparison *comparison, size_t count) {
    size_t excused = 0, at = 0;

    RANKS_FOREACH(each, comparison)
        if (each->stands_out && (2 * count > comparison->count || has_match(comparison, each, &at)))
            excused += excuse(comparison, each);
    return excused;
}

size_t excuse_host_waits(struct comparison *comparison, size_t suspects) {
    const struct excess *usual = comparison->ranks;
    struct partners partners = {0};
    size_t count = 0;

    if (comparison->table->group->is_coarse)
        return excuse_in_periods(comparison, suspects);
    RANKS_FOREACH(each, comparison)
        usual = usual->stands_out || (!each->stands_out && each->ns < usual->ns) ? each : usual;
    RANKS_FOREACH(each, comparison) {
        if (!each->stands_out || each->is_excused)
            continue;

        struct gap gap = find_gap(comparison->table, each, usual->row);
        if (gap.ns > 0 && is_meeting(comparison, &gap, &partners))
            count += excuse_all_at(comparison, &gap);
    }
    return count;
}
