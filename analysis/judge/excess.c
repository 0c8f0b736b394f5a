/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/excess.h"

#include <math.h>

#define ROUNDS_MAX 3

static void add_up_usual(const struct comparison *comparison, enum measure measure) {
    const struct step_table *table = comparison->table;
    const struct scratch *scratch = table->scratch;

    memset(scratch->sums, 0, table->group->column_count * sizeof(*scratch->sums));
    memset(scratch->weights, 0, table->group->column_count * sizeof(*scratch->weights));
    RANKS_FOREACH(each, comparison)
        for (size_t column = 0; column < table->group->column_count && !each->stands_out; column++)
            if (table_cell(table, each->row, column)) {
                scratch->sums[column] += each->row->cells[column]->ns[measure];
                scratch->weights[column] += measure == comparison->measure ? each->scale : 1;
            }
}

struct series *comparison_usual(const struct comparison *comparison, enum measure measure) {
    struct scratch *scratch = comparison->table->scratch;

    add_up_usual(comparison, measure);
    scratch->other.count = 0;
    for (size_t column = 0; column < comparison->table->group->column_count; column++)
        if (scratch->weights[column] > 0)
            series_add(&scratch->other, column, scratch->sums[column] / scratch->weights[column]);
    if (!comparison->table->is_serving)
        series_clip_spikes(&scratch->other);
    return &scratch->other;
}

/* What the rank took beyond the mean of the others, step by step. A slow device stretches a long execution
 * more than a short one, so a server's differences are brought to the size of its mean execution. */
static struct series *list_differences(const struct comparison *comparison, const struct excess *rank) {
    const struct step_table *table = comparison->table;
    struct scratch *scratch = table->scratch;
    const bool is_relative = table->is_serving && comparison->measure == MEASURE_COMPUTE;
    double total = 0;

    scratch->series.count = 0;
    for (size_t column = 0; column < table->group->column_count; column++) {
        const struct step *step = table_cell(table, rank->row, column);
        double weight = scratch->weights[column] - (rank->stands_out ? 0 : rank->scale);

        if (!step || weight < rank->scale * 1e-6)
            continue;

        double own = step->ns[comparison->measure];
        double usual = (scratch->sums[column] - (rank->stands_out ? 0 : own)) * rank->scale / weight;
        series_add(&scratch->series, column,
                   comparison->sign * (own - usual) / (is_relative ? fmax(usual, 1) : 1));
        total += usual;
    }
    for (size_t i = 0; i < scratch->series.count && is_relative; i++)
        scratch->series.values[i] *= total / (double)scratch->series.count;
    series_clip_spikes(&scratch->series);
    return &scratch->series;
}

/* A rank that was slow in the rest of the time too has been slow throughout, and the stretch only makes that
 * sure. */
static bool rule_began_or_ended(const struct comparison *comparison, const struct series *series,
                                struct excess *rank) {
    struct stretch stretch = series_find_stretch(series);
    double chance = stretch.chance * (double)comparison->table->group->count;

    if (chance > CHANCE_MAX || !table_stretch_matters(comparison->table, series, &stretch) ||
        (comparison->by_past && stretch.from == 0))
        return false;
    if (!comparison->by_past && stretch.outside > OUTSIDE_SHARE_MAX * stretch.inside) {
        rank->chance = fmin(rank->chance, chance);
        return false;
    }
    rank->columns = series_columns(series, &stretch);
    rank->ns = stretch.inside - (comparison->by_past ? stretch.outside : 0);
    rank->chance = chance;
    return true;
}

static void measure(const struct comparison *comparison, struct excess *rank) {
    const struct series *series = list_differences(comparison, rank);
    struct estimate estimate = series_estimate(series);

    rank->columns = all_columns(comparison->table);
    rank->ns = comparison->by_past ? 0 : estimate.mean;
    rank->chance = chance_of_mean(estimate) * (double)comparison->table->group->count;
    rank->is_dated = rule_began_or_ended(comparison, series, rank);
}

static bool is_sure(const struct excess *rank) {
    return rank->ns > 0 && rank->chance <= CHANCE_MAX;
}

bool excess_matters(const struct step_table *table, const struct excess *excess, double worst_ns) {
    double step_ns = mean_inside(table_busy(table), excess->columns);

    return excess->ns > 0 &&
           excess->ns >= SLOWDOWN_MIN * fmax(step_ns - worst_ns, excess->ns < worst_ns ? step_ns / 10 : 0);
}

/* Returns the largest total of those that are sure. */
static double measure_all(const struct comparison *comparison) {
    double most = 0;

    add_up_usual(comparison, comparison->measure);
    RANKS_FOREACH(each, comparison) {
        measure(comparison, each);
        most = is_sure(each) ? fmax(most, excess_total(each)) : most;
    }
    return most;
}

/* Healthy chips differ a little, and the slowest of them is no culprit for being last in an even spread. */
static bool rule_has_close_peer(const struct excess *rank, double peer_ns) {
    return !rank->is_dated && peer_ns > (1 - APART_SHARE_MIN) * rank->ns;
}

static bool is_less(const struct excess *a, const struct excess *b) {
    return !b || (a->ns != b->ns ? a->ns < b->ns : a < b);
}

/* From the least up, as far as the first that is dated. One that is dropped may be the close peer of the
 * next, and each pass reaches further by a factor. */
static size_t drop_those_with_close_peers(const struct comparison *comparison, size_t count) {
    const struct excess *dated = NULL;
    double peer_ns = 0;

    RANKS_FOREACH(each, comparison)
        if (each->stands_out && each->is_dated && is_less(each, dated))
            dated = each;
        else if (!each->stands_out && !each->is_dated)
            peer_ns = fmax(peer_ns, each->ns);
    for (size_t before = 0; TAKE(before, count) != count;)
        RANKS_FOREACH(each, comparison)
            if (each->stands_out && is_less(each, dated) && rule_has_close_peer(each, peer_ns)) {
                each->stands_out = false;
                peer_ns = fmax(peer_ns, each->ns);
                count--;
            }
    return count;
}

/* Takes the worst out of what is usual. Returns whether that has changed anything. */
static bool set_aside(const struct comparison *comparison, double most) {
    bool changed = false;

    RANKS_FOREACH(each, comparison) {
        bool stands_out = each->ns > 0 && each->chance <= DOUBT_CHANCE_MAX && excess_total(each) >= most / 3;

        changed |= TAKE(each->stands_out, stands_out) != stands_out;
    }
    return changed;
}

/* If most ranks are slow, none stands out much from the others, but the few that are quick do. */
static bool rule_few_are_quick(struct comparison *comparison) {
    size_t quick = 0;

    comparison->sign = -1;
    measure_all(comparison);
    comparison->sign = 1;
    RANKS_FOREACH(each, comparison) {
        each->stands_out = !is_sure(each) && !(each->ns > 0 && each->chance <= DOUBT_CHANCE_MAX);
        quick += is_sure(each) && excess_matters(comparison->table, each, each->ns);
    }
    return quick > 0;
}

/* The first round compares each rank with all others, the slow ones too. The next leave out the worst. */
static void settle(struct comparison *comparison) {
    double most = measure_all(comparison);

    if (most == 0 && comparison->count > 2) {
        if (!rule_few_are_quick(comparison))
            RANKS_FOREACH(each, comparison)
                each->stands_out = false;
        most = measure_all(comparison);
    }
    for (int round = 0; round < ROUNDS_MAX && most > 0 && set_aside(comparison, most); round++)
        most = measure_all(comparison);
}

size_t compare_ranks(struct comparison *comparison, struct row **rows) {
    const bool is_scaled = comparison->by_past && comparison->measure == MEASURE_COMPUTE;
    size_t count = 0;
    double worst_ns = 0;

    comparison->sign = 1;
    RANKS_FOREACH(each, comparison) {
        *each = (struct excess){*rows++, comparison->measure, .by_past = comparison->by_past, .scale = 1};
        if (is_scaled)
            each->scale = fmax(series_median(table_row(comparison->table, each->row, MEASURE_COMPUTE)), 1);
    }
    settle(comparison);
    RANKS_FOREACH(each, comparison)
        worst_ns = is_sure(each) && !each->is_dated ? fmax(worst_ns, each->ns) : worst_ns;
    RANKS_FOREACH(each, comparison) {
        each->stands_out =
            is_sure(each) && excess_matters(comparison->table, each, each->is_dated ? each->ns : worst_ns);
        count += each->stands_out;
    }
    return drop_those_with_close_peers(comparison, count);
}
