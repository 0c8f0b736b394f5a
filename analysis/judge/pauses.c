/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/pauses.h"

#include <math.h>

/* Leaves in the scratch's sums the least own time of each column, and in its weights the longest wait. */
static void find_extremes(const struct comparison *comparison, struct row **rows) {
    const struct step_table *table = comparison->table;

    for (size_t column = 0; column < table->group->column_count; column++) {
        double least = INFINITY, longest = 0;

        ROWS_FOREACH(row, rows, comparison->count)
            if (table_cell(table, row, column)) {
                least = MIN(least, row->cells[column]->ns[MEASURE_OWN]);
                longest = MAX(longest, row->cells[column]->ns[MEASURE_WAIT]);
            }
        table->scratch->sums[column] = least;
        table->scratch->weights[column] = longest;
    }
}

/* The steps in which a rank took at least `least_ns` beyond its habit, while a peer waited for half of that.
 */
static struct series *list_pauses(const struct step_table *table, const struct row *row, double least_ns) {
    struct scratch *scratch = table->scratch;
    struct series *series = &scratch->series;

    series->count = 0;
    for (size_t column = 0; column < table->group->column_count; column++)
        if (table_cell(table, row, column))
            series_add(series, column, row->cells[column]->ns[MEASURE_OWN] - scratch->sums[column]);

    double habit = series_median(series), noise = habit - series_quantile(series, 0, series->count, 0.1);
    size_t count = TAKE(series->count, 0);
    for (size_t i = 0; i < count; i++) {
        size_t column = series->columns[i];
        double ns = series->values[i] - habit;

        if (ns >= fmax(least_ns, PAUSE_TIMES_NOISE * noise) &&
            scratch->weights[column] - row->cells[column]->ns[MEASURE_WAIT] >= ns / 2)
            series_add(series, column, ns);
    }
    return series;
}

/* The pauses' stretch reaches as far past the first and the last as they may lie apart. */
static struct columns reach_of(const struct step_table *table, const struct series *pauses) {
    struct columns columns = {pauses->columns[0], pauses->columns[pauses->count - 1] + 1};
    size_t apart = (columns.to - columns.from) / (pauses->count - 1), all = table->group->column_count;

    return (struct columns){columns.from <= 3 * apart ? 0 : columns.from - apart / 2,
                            all - columns.to <= 3 * apart ? all : columns.to + apart / 2};
}

/* No pause counts for more than twice the third longest, so that one or two checkpoints weigh little. The
 * typical one is weighted by length, so that many slight ones do not hide those that matter. */
static void measure(const struct step_table *table, struct excess *rank, double least_ns) {
    const struct series *pauses = list_pauses(table, rank->row, least_ns);
    double sum = 0, squares = 0;

    if (pauses->count < PAUSES_MIN)
        return;

    double cap = 2 * series_quantile(pauses, 0, pauses->count, 1 - 2 / (double)MAX(pauses->count - 1, 2));
    for (size_t i = 0; i < pauses->count; i++) {
        sum += fmin(pauses->values[i], cap);
        squares += pow(fmin(pauses->values[i], cap), 2);
    }
    rank->pause_ns = squares / sum;
    pauses = list_pauses(table, rank->row, fmax(least_ns, rank->pause_ns / 2));
    if (pauses->count < PAUSES_MIN)
        return;
    rank->pauses = pauses->count;
    rank->columns = reach_of(table, pauses);
    rank->is_dated = rank->columns.to - rank->columns.from < table->group->column_count;
    rank->ns = sum / table_count_steps(table, rank->columns);
}

static int by_total(const void *left, const void *right) {
    const struct excess *a = left, *b = right;

    return excess_total(a) != excess_total(b) ? COMPARE(excess_total(b), excess_total(a))
                                              : COMPARE(a->row, b->row);
}

/* Whether each of the first `set` ranks has more pauses than chance would give it beside the rest. */
static bool stand_out(const struct comparison *comparison, size_t set) {
    double least_ns = INFINITY;
    size_t others = 0;

    for (size_t i = 0; i < set; i++)
        least_ns = fmin(least_ns, comparison->ranks[i].pause_ns / 2);
    for (size_t i = set; i < comparison->count; i++)
        others += list_pauses(comparison->table, comparison->ranks[i].row, least_ns)->count;
    for (size_t i = 0; i < set; i++) {
        size_t own = comparison->ranks[i].pauses;
        double chance = chance_of_hits(own, own + others, 1 / (double)(comparison->count - set + 1));

        if (chance * (double)comparison->count > (others == 0 ? LONE_PAUSES_CHANCE_MAX : CHANCE_MAX))
            return false;
    }
    return true;
}

size_t compare_pauses(struct comparison *comparison, struct row **rows) {
    const struct step_table *table = comparison->table;
    const double least_ns = fmax(SLOWDOWN_MIN * series_median(table_busy(table)), 1);
    size_t set = 0;

    find_extremes(comparison, rows);
    for (size_t i = 0; i < comparison->count; i++) {
        comparison->ranks[i] = (struct excess){rows[i], MEASURE_OWN, .scale = 1};
        measure(table, &comparison->ranks[i], least_ns);
    }
    qsort(comparison->ranks, comparison->count, sizeof(*comparison->ranks), by_total);
    while (set < MIN(comparison->count / 2, PAUSERS_MAX) && comparison->ranks[set].ns >= least_ns)
        set++;
    while (set > 0 && !stand_out(comparison, set))
        set--;
    for (size_t i = 0; i < set; i++)
        comparison->ranks[i].stands_out = true;
    return set;
}

static bool copies_from_device(const struct excess *rank) {
    const struct pattern *pattern = rank->row->rank.pattern;
    double copied_ns = 0;

    for (const struct run *run = pattern->runs; run < pattern->runs + pattern->count; run++)
        if (call_reads_device(run->execution->call) &&
            (double)run->execution->parts_ns[PART_COPIES] > rank->pause_ns / 8)
            copied_ns += (double)run->execution->parts_ns[PART_COPIES];
    return copied_ns > rank->pause_ns * (double)rank->pauses / 8;
}

/* Rare pauses are checkpoints if they copy from the device, or are long and on the rank that saves by custom.
 */
static bool rule_saves_checkpoints(const struct step_table *table, const struct excess *rank) {
    bool is_long =
        rank->pause_ns >= fmax(CHECKPOINT_NS_MIN, CHECKPOINT_STEPS_MIN * series_median(table_busy(table)));

    return (double)(rank->pauses - 1) * CHECKPOINT_STEPS_MIN <= table_count_steps(table, rank->columns) &&
           (copies_from_device(rank) || (rank->row->rank.member->rank == 0 && is_long));
}

bool pauses_are_checkpoints(const struct step_table *table, const struct excess *rank) {
    return rank->pauses > 0 && rule_saves_checkpoints(table, rank);
}
