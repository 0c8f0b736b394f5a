/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/host-waits.h"

#include <math.h>

/* How many other ranks are tried as one that a rank meets on the host, and in how many steps. */
#define PARTNERS_MAX 256U
#define STEPS_TRIED_MAX 48U

/* The time on the host before one execution of each step. */
struct gap {
    const struct step_table *table;
    const struct excess *rank;
    size_t place; /* in the step */
    double ns; /* how much longer it is than a usual rank's */
};

static const struct execution *execution_at(const struct gap *gap, const struct row *row, size_t column) {
    const struct step *step = table_cell(gap->table, row, column);

    return step && step->is_exact && (double)gap->place < row->rank.length ? step->runs[gap->place].execution : NULL;
}

static uint64_t host_time(const struct execution *execution) {
    return execution_step(execution) - execution_wait(execution) - execution->parts_ns[PART_COMPUTE];
}

/* A wait at the barrier, which we do see, may follow. */
static uint64_t resumed_at(const struct execution *execution) {
    return execution->start_ns - saturating_sub(execution->gap_ns, host_time(execution));
}

enum trait {
    TRAIT_LENGTH,
    TRAIT_OTHER_LENGTH,
    TRAIT_EXCESS, /* over the other rank's */
    TRAIT_LAG, /* of its end, after that of the other rank's */
    TRAIT_STEP_LAG, /* the same of the whole step */
};

static double trait_at(const struct gap *gap, const struct row *other, size_t column, enum trait trait) {
    const struct execution *own = execution_at(gap, gap->rank->row, column), *others = execution_at(gap, other, column);

    switch (trait) {
    case TRAIT_LENGTH:
        return (double)host_time(own);
    case TRAIT_OTHER_LENGTH:
        return (double)host_time(others);
    case TRAIT_EXCESS:
        return (double)host_time(own) - (double)host_time(others);
    case TRAIT_LAG:
        return (double)(int64_t)(resumed_at(own) - resumed_at(others));
    default:
        return (double)(int64_t)(gap->rank->row->cells[column]->time.stop_ns - other->cells[column]->time.stop_ns);
    }
}

static struct series *list_trait(const struct gap *gap, const struct row *other, enum trait trait) {
    struct series *series = &gap->table->scratch->series;

    series->count = 0;
    for (size_t column = gap->rank->columns.from; column < gap->rank->columns.to && series->count < STEPS_TRIED_MAX; column++)
        if (execution_at(gap, gap->rank->row, column) && execution_at(gap, other, column))
            series_add(series, column, trait_at(gap, other, column, trait));
    return series;
}

/* How much a value changes from one step to the next, at the median. */
static double unsteadiness(struct series *series) {
    for (size_t i = 1; i < series->count; i++)
        series->values[i - 1] = fabs(series->values[i] - series->values[i - 1]);
    return series->count > COLUMNS_MIN ? series_quantile(series, 0, series->count - 1, 0.5) : NAN;
}

/* Where the rank loses the most beside a usual one. */
static struct gap find_gap(const struct step_table *table, const struct excess *rank, const struct row *usual) {
    struct gap best = {table, rank, 0, -INFINITY}, each = best;

    for (; (double)each.place < rank->row->rank.length; each.place++) {
        each.ns = series_median(list_trait(&each, usual, TRAIT_EXCESS));
        best = each.ns > best.ns ? each : best;
    }
    return best;
}

/* A rank that is late goes on when it likes. Ranks that meet go on at one moment, however long each has waited. The
 * ends of their steps stand in for a common clock. */
static bool rule_goes_on_with(const struct gap *gap, const struct row *other) {
    double own_ns = unsteadiness(list_trait(gap, other, TRAIT_LENGTH)), other_ns = unsteadiness(list_trait(gap, other, TRAIT_OTHER_LENGTH));
    double offset_ns = on_same_clock(gap->rank->row->rank.member->core, other->rank.member->core) ? 0 : series_median(list_trait(gap, other, TRAIT_STEP_LAG));

    return fabs(series_median(list_trait(gap, other, TRAIT_LAG)) - offset_ns) < gap->ns / 2 &&
           unsteadiness(list_trait(gap, other, TRAIT_LAG)) < TOGETHER_SHARE_MAX * fmax(own_ns, other_ns);
}

/* On one clock it shows without that, if the other rank came much later. */
static bool rule_awaits(const struct gap *gap, const struct row *other) {
    return on_same_clock(gap->rank->row->rank.member->core, other->rank.member->core) &&
           series_median(list_trait(gap, other, TRAIT_EXCESS)) > gap->rank->ns / 2 &&
           fabs(series_median(list_trait(gap, other, TRAIT_LAG))) < gap->rank->ns / 10;
}

static bool is_waiting(const struct comparison *comparison, const struct excess *rank, const struct row *usual) {
    const struct gap gap = find_gap(comparison->table, rank, usual);
    size_t tried = 0;

    RANKS_FOREACH(other, comparison)
        if (gap.ns > rank->ns / 3 && other != rank && tried++ < PARTNERS_MAX && (rule_goes_on_with(&gap, other->row) || rule_awaits(&gap, other->row)))
            return true;
    return false;
}

size_t excuse_host_waits(struct comparison *comparison) {
    const struct excess *usual = comparison->ranks;
    size_t count = 0;

    RANKS_FOREACH(each, comparison)
        usual = usual->stands_out || (!each->stands_out && each->ns < usual->ns) ? each : usual;
    RANKS_FOREACH(each, comparison)
        if (each->stands_out && is_waiting(comparison, each, usual->row)) {
            each->is_excused = true;
            table_doubt(comparison->table, SLOW_LATE_TOGETHER, each->row);
            count++;
        }
    return count;
}
