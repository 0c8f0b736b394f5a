/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/pauses.h"

#include <math.h>

/* Leaves in the scratch's sums the lower median of each column, and in its weights the longest wait. */
static void find_usual(const struct comparison *comparison, struct row **rows) {
    const struct step_table *table = comparison->table;
    struct series *values = &table->scratch->series;

    for (size_t column = 0; column < table->group->column_count; column++) {
        double longest = 0;

        values->count = 0;
        ROWS_FOREACH(row, rows, comparison->count)
            if (table_cell(table, row, column)) {
                series_add(values, column, row->cells[column]->ns[comparison->measure]);
                longest = MAX(longest, row->cells[column]->ns[MEASURE_WAIT]);
            }
        table->scratch->sums[column] = series_quantile(values, 0, values->count, 0.49);
        table->scratch->weights[column] = longest;
    }
}

/* Time on the host may be a wait, and is a pause only if a peer waits through it. In a pipeline that may be
 * in the next step. */
static bool is_waited_for(const struct step_table *table, const struct excess *rank, size_t column,
                          double ns) {
    double waited_ns = 0;

    for (size_t each = column; each < MIN(column + 2, table->group->column_count); each++)
        waited_ns += rank->row->cells[each]
                         ? table->scratch->weights[each] - rank->row->cells[each]->ns[MEASURE_WAIT]
                         : 0;
    return rank->measure != MEASURE_HOST || waited_ns >= ns / 3;
}

/* As when all ranks compile a model or save a checkpoint, and not all as quickly. */
static bool is_pause_for_all(const struct step_table *table, const struct row *row, size_t column) {
    return row->cells[column]->ns[MEASURE_FRESH] > 0 ||
           (!table->is_serving && table->scratch->sums[column] > 2 * table->usual_ns);
}

/* The steps in which a rank took at least `least_ns` beyond its peers and its habit. */
static struct series *list_pauses(const struct step_table *table, const struct excess *rank, double least_ns,
                                  double times_noise) {
    const struct row *row = rank->row;
    struct series *series = &table->scratch->series;

    series->count = 0;
    for (size_t column = 0; column < table->group->column_count; column++)
        if (table_cell(table, row, column) && !is_pause_for_all(table, row, column))
            series_add(series, column, row->cells[column]->ns[rank->measure] - table->scratch->sums[column]);

    double habit = series_median(series), noise = habit - series_quantile(series, 0, series->count, 0.1);
    size_t count = TAKE(series->count, 0);
    for (size_t i = 0; i < count; i++) {
        double ns = series->values[i] - habit;

        if (ns >= fmax(least_ns, times_noise * noise) && is_waited_for(table, rank, series->columns[i], ns))
            series_add(series, series->columns[i], ns);
    }
    return series;
}

static bool come_regularly(const struct series *pauses) {
    size_t shortest = SIZE_MAX, longest = 0;

    for (size_t i = 1; i < pauses->count; i++) {
        shortest = MIN(shortest, pauses->columns[i] - pauses->columns[i - 1]);
        longest = MAX(longest, pauses->columns[i] - pauses->columns[i - 1]);
    }
    return pauses->count > PAUSES_MIN && 4 * (longest - shortest) <= shortest;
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
    const struct series *pauses = list_pauses(table, rank, least_ns, PAUSE_TIMES_NOISE);
    double sum = 0, squares = 0;

    if (pauses->count < PAUSES_MIN)
        return;

    double cap = 2 * series_quantile(pauses, 0, pauses->count, 1 - 2 / (double)MAX(pauses->count - 1, 2));
    for (size_t i = 0; i < pauses->count; i++) {
        sum += fmin(pauses->values[i], cap);
        squares += pow(fmin(pauses->values[i], cap), 2);
    }
    rank->pause_ns = squares / sum;
    pauses = list_pauses(table, rank, fmax(least_ns, rank->pause_ns / 2), 0);
    /* One that is late in step after step has been weighed as that. */
    if (pauses->count < PAUSES_MIN ||
        3 * (pauses->count - 1) > 2 * (pauses->columns[pauses->count - 1] - pauses->columns[0]))
        return;
    rank->pauses = pauses->count;
    rank->is_regular = come_regularly(pauses);
    rank->columns = reach_of(table, pauses);
    rank->is_dated = rank->columns.to - rank->columns.from < table->group->column_count;
    rank->ns = sum / table_count_steps(table, rank->columns);
}

static bool copies_from_device(const struct step_table *table, const struct excess *rank) {
    const struct series *pauses = list_pauses(table, rank, rank->pause_ns / 2, 0);
    size_t copying = 0;

    for (size_t i = 0; i < pauses->count; i++) {
        size_t column = pauses->columns[i];

        copying += rank->row->cells[column]->ns[PART_COPIES] > pauses->values[i] / 16 &&
                   call_reads_device(step_find_call(rank->row->cells[column], PART_COPIES));
    }
    return 2 * copying > pauses->count;
}

/* By custom rank 0 saves, and perhaps one rank of each host or stage with it. */
static bool pauses_with_rank_0(const struct step_table *table, const struct excess *rank) {
    const struct series *pauses = list_pauses(table, rank, rank->pause_ns / 2, 0);
    size_t shared = 0;

    TABLE_FOREACH(row, table)
        for (size_t i = 0; i < pauses->count && row->rank.member->rank == 0; i++)
            shared += row->cells[pauses->columns[i]] &&
                      row->cells[pauses->columns[i]]->ns[MEASURE_HOST] > pauses->values[i] / 3;
    return 2 * shared > pauses->count;
}

/* Rare pauses are checkpoints if they copy from the device, or are long and on a rank that saves by custom.
 */
static bool rule_saves_checkpoints(const struct step_table *table, const struct excess *rank) {
    bool is_long = rank->pause_ns >= fmax(CHECKPOINT_NS_MIN, CHECKPOINT_STEPS_MIN * table->usual_ns);

    return (double)(rank->pauses - 1) * CHECKPOINT_STEPS_MIN <= table_count_steps(table, rank->columns) &&
           (copies_from_device(table, rank) || (is_long && pauses_with_rank_0(table, rank)));
}

static int by_total(const void *left, const void *right) {
    const struct excess *a = left, *b = right;

    if (a->is_excused != b->is_excused)
        return COMPARE(a->is_excused, b->is_excused);
    return excess_total(a) != excess_total(b) ? COMPARE(excess_total(b), excess_total(a))
                                              : COMPARE(a->row, b->row);
}

static size_t count_below(const struct series *series, double bar) {
    size_t count = 0;

    for (size_t i = 0; i < series->count; i++)
        count += series->values[i] < bar;
    return count;
}

/* Chance does not keep time. So where no other rank pauses at all, a few pauses at a fixed interval are
 * enough. */
static bool rule_pauses_alone(const struct excess *rank, size_t others, double chance) {
    return others == 0 && (rank->is_regular || chance <= LONE_PAUSES_CHANCE_MAX);
}

/* Whether each of the first `set` ranks has more pauses than chance would give it beside the rest. */
static bool stand_out(const struct comparison *comparison, size_t set) {
    double least_ns = INFINITY;
    size_t others = 0;

    for (size_t i = 0; i < set; i++)
        least_ns = fmin(least_ns, comparison->ranks[i].pause_ns / 2);
    for (size_t i = set; i < comparison->count; i++)
        if (!comparison->ranks[i].is_excused)
            others += count_below(list_pauses(comparison->table, &comparison->ranks[i], least_ns, 0),
                                  4 * comparison->ranks->pause_ns);
    for (struct excess *rank = comparison->ranks; rank < comparison->ranks + set; rank++) {
        double chance = (double)comparison->count * chance_of_hits(rank->pauses, rank->pauses + others,
                                                                   1 / (double)(comparison->count - set + 1));

        rank->chance = others == 0 ? fmin(chance, DOUBT_CHANCE_MAX) : chance;
        if (chance > CHANCE_MAX && !rule_pauses_alone(rank, others, chance))
            return false;
    }
    return true;
}

void compare_pauses(struct comparison *comparison, struct row **rows) {
    const struct step_table *table = comparison->table;
    const double least_ns = fmax(SLOWDOWN_MIN * table->usual_ns, 1);
    size_t set = 0;

    find_usual(comparison, rows);
    for (size_t i = 0; i < comparison->count; i++) {
        comparison->ranks[i] = (struct excess){rows[i], comparison->measure, .scale = 1};
        measure(table, &comparison->ranks[i], least_ns);
        comparison->ranks[i].is_excused = comparison->measure == MEASURE_HOST &&
                                          comparison->ranks[i].pauses > 0 &&
                                          rule_saves_checkpoints(table, &comparison->ranks[i]);
    }
    qsort(comparison->ranks, comparison->count, sizeof(*comparison->ranks), by_total);
    while (set < MIN(comparison->count / 2, PAUSERS_MAX) && comparison->ranks[set].ns >= least_ns &&
           !comparison->ranks[set].is_excused)
        set++;
    while (set > 0 && !stand_out(comparison, set))
        set--;
    for (size_t i = 0; i < set; i++)
        comparison->ranks[i].stands_out = true;
}
