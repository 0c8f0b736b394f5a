/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/alibi.h"

#include <math.h>

/* How many other ranks are tried as the one that a rank waits for on the host. */
#define PARTNERS_MAX 256U

/* Those that stand out, and what is usual among the others in the columns of the first of them. */
struct suspects {
    struct comparison *comparison;
    struct step_table *table;
    size_t count;
    struct columns columns;
    double usual_ns[MEASURE_COUNT];
    double usual_rise_ns;  /* of the measure that was compared */
    double longest_own_ns; /* of the group's other ranks, as far as that cannot be a wait */
};

static double mean_of(const struct step_table *table, const struct excess *rank, enum measure measure) {
    return mean_inside(table_row(table, rank->row, measure), rank->columns);
}

/* Of all of them together */

static size_t count_smallest_set(const struct group *group) {
    size_t least = group->count;

    for (size_t first = 0, count; first < group->count; first += count) {
        count = group_count_peers(group, first);
        least = MIN(least, count);
    }
    return least;
}

/* The middle stages of a pipeline may have one pattern. Its ends have their own, and show how large a stage
 * is. */
static bool rule_may_be_a_stage(const struct suspects *suspects) {
    size_t stage = count_smallest_set(suspects->table->group), peers = suspects->comparison->count;

    return suspects->table->sets >= 3 && peers >= 2 * stage && peers % stage == 0 &&
           suspects->count % stage == 0;
}

/* Most of a stage may be slow. But if most of the job is, or nearly all of a stage, the rest merely has less
 * to do. A pattern that says little may have put ranks of another stage among them. */
static bool rule_are_the_norm(const struct suspects *suspects) {
    const struct group *group = suspects->table->group;
    size_t peers = suspects->comparison->count;

    return 2 * suspects->count > peers && (2 * suspects->count > group->count ||
                                           (double)suspects->count > SLOW_PEERS_SHARE_MAX * (double)peers ||
                                           suspects->comparison->ranks->row->rank.length == 1);
}

/* Every stage grows with longer sequences, and not all by as much. */
static bool rule_all_have_risen(const struct suspects *suspects, const struct excess *rank) {
    return suspects->usual_rise_ns * rank->scale > rank->ns / 2;
}

/* Only the first stage loads data, so a stall of all hosts shows on it alone. */
static bool rule_stage_stalls(const struct suspects *suspects, const struct excess *rank) {
    size_t peers = 0;

    for (const struct excess *each = suspects->comparison->ranks;
         each < suspects->comparison->ranks + suspects->comparison->count; each++)
        if (each->row->peers == rank->row->peers && (peers++, !each->stands_out))
            return false;
    return peers > 1;
}

/* Of each */

static bool rule_few_steps(const struct step_table *table, const struct excess *rank) {
    double step_ns = mean_inside(table_busy(table), rank->columns);

    return table_count_steps(table, rank->columns) < STEPS_MIN &&
           rank->ns < PLAIN_SLOWDOWN * (step_ns - rank->ns);
}

/* It only seems slower because the others have become quicker, or their computing is hidden by longer
 * transfers. */
static bool rule_has_not_risen(const struct step_table *table, const struct excess *rank) {
    return !table->is_serving &&
           rise_inside(table_row(table, rank->row, rank->measure), rank->columns) < rank->ns / 2;
}

/* Where collectives overlap computing, a slow link hides some of a rank's computing, and all other ranks seem
 * to compute for longer. The time before the first collective hides nothing. If that was not stored, many
 * ranks that seem slow together are not believed. */
static bool rule_transfers_overlap(const struct suspects *suspects, const struct excess *rank) {
    double lead_ns = suspects->usual_ns[MEASURE_LEAD], compute_ns = suspects->usual_ns[MEASURE_COMPUTE];

    if (3 * suspects->count < suspects->comparison->count)
        return false;
    if (!rank->row->rank.has_details)
        return suspects->count > 1;
    return lead_ns >= LEAD_SHARE_MIN * compute_ns &&
           (mean_of(suspects->table, rank, MEASURE_LEAD) - lead_ns) / lead_ns <
               LEAD_AGREEMENT_MIN * rank->ns / compute_ns;
}

/* A device that is slow where the ranks of one world wait on the host is slow all the same. */
static bool rule_nobody_waits(const struct suspects *suspects, const struct excess *rank) {
    const struct step_table *table = suspects->table;

    if (rank->measure == MEASURE_COMPUTE && !table->is_serving && !table->job->has_replicas &&
        rank->row->rank.member->rank >= 0)
        return false;
    return suspects->usual_ns[MEASURE_WAIT] - mean_of(table, rank, MEASURE_WAIT) < rank->ns / 2;
}

/* How much a value changes from one step to the next, at the median. */
static double unsteadiness(struct series *series) {
    for (size_t i = 1; i < series->count; i++)
        series->values[i - 1] = fabs(series->values[i] - series->values[i - 1]);
    return series->count > COLUMNS_MIN ? series_quantile(series, 0, series->count - 1, 0.5) : NAN;
}

/* Of the time between the ends of two ranks' longest gaps, or without `other` of the first one's length. */
static double gap_unsteadiness(const struct step_table *table, const struct excess *rank,
                               const struct row *other) {
    struct series *series = &table->scratch->series;

    series->count = 0;
    for (size_t column = rank->columns.from; column < rank->columns.to && series->count < PARTNERS_MAX;
         column++) {
        const struct step *own = table_cell(table, rank->row, column);

        if (own && !other)
            series_add(series, column, own->ns[MEASURE_GAP]);
        else if (own && other->cells[column])
            series_add(series, column, (double)(int64_t)(own->resumed_ns - other->cells[column]->resumed_ns));
    }
    return unsteadiness(series);
}

/* Ranks that wait for each other on the host, as in gloo, go on at the same moment however long each has
 * waited. A rank that is late goes on when it likes. */
static bool rule_waits_on_host(const struct step_table *table, const struct excess *rank) {
    const struct group *group = table->group;
    double bar = TOGETHER_SHARE_MAX * gap_unsteadiness(table, rank, NULL);
    size_t tried = 0;

    for (size_t i = 0; i < group->count && tried < PARTNERS_MAX && !group->is_coarse && !table->is_serving;
         i++) {
        const struct row *other = group->rows[i];
        const struct step *step = other->cells[(rank->columns.from + rank->columns.to) / 2];

        if (other == rank->row || (step && step->ns[MEASURE_GAP] == 0))
            continue;
        tried++;
        if (gap_unsteadiness(table, rank, other) < bar)
            return true;
    }
    return false;
}

/* Time on the host may be a wait that we do not see, unless no other rank is as busy. */
static bool rule_has_time_to_spare(const struct suspects *suspects, const struct excess *rank) {
    return mean_of(suspects->table, rank, MEASURE_OWN) < suspects->longest_own_ns + rank->ns / 4;
}

static bool excuse_by_past(const struct suspects *suspects, const struct excess *rank) {
    return rule_all_have_risen(suspects, rank) ||
           (rank->measure == MEASURE_HOST && rule_stage_stalls(suspects, rank));
}

static bool excuse_steady(const struct suspects *suspects, const struct excess *rank) {
    struct step_table *table = suspects->table;

    if (rule_few_steps(table, rank) || rule_may_be_a_stage(suspects) || rule_are_the_norm(suspects))
        return true;
    if (rank->measure == MEASURE_HOST)
        return rule_has_time_to_spare(suspects, rank);
    if (!rule_transfers_overlap(suspects, rank))
        return false;
    table->has_slow_link |= rank->row->rank.has_details;
    return true;
}

static bool excuse(const struct suspects *suspects, const struct excess *rank) {
    if (rank->is_dated ? rule_has_not_risen(suspects->table, rank) : excuse_steady(suspects, rank))
        return true;
    if (rank->by_past ? excuse_by_past(suspects, rank) : rule_nobody_waits(suspects, rank))
        return true;
    if (rank->measure != MEASURE_HOST || !rule_waits_on_host(suspects->table, rank))
        return false;
    table_doubt(suspects->table, SLOW_LATE_TOGETHER, rank->row);
    return true;
}

static void find_usual(struct suspects *suspects) {
    static const enum measure measures[] = {MEASURE_COMPUTE, MEASURE_LEAD, MEASURE_WAIT};
    const struct comparison *comparison = suspects->comparison;

    for (size_t i = 0; i < ELEMENTSOF(measures); i++)
        suspects->usual_ns[measures[i]] =
            mean_inside(comparison_usual(comparison, measures[i]), suspects->columns);
    suspects->usual_rise_ns =
        rise_inside(comparison_usual(comparison, comparison->measure), suspects->columns);
    if (comparison->measure == MEASURE_HOST)
        TABLE_FOREACH(row, suspects->table)
            if (row->peers != comparison->ranks->row->peers)
                suspects->longest_own_ns =
                    fmax(suspects->longest_own_ns,
                         mean_inside(table_row(suspects->table, row, MEASURE_COMPUTE), suspects->columns));
}

void comparison_excuse(struct comparison *comparison, size_t count) {
    struct suspects suspects = {comparison, comparison->table, .count = count};
    CLEANUP(freep) bool *excused = calloc(comparison->count, sizeof(*excused));

    comparison->table->job->failed |= !excused;
    for (size_t i = 0; i < comparison->count && excused; i++) {
        const struct excess *rank = &comparison->ranks[i];
        size_t length = rank->columns.to - rank->columns.from;

        if (rank->stands_out && 10 * columns_overlap(rank->columns, suspects.columns) <
                                    9 * MAX(length, suspects.columns.to - suspects.columns.from)) {
            suspects.columns = rank->columns;
            find_usual(&suspects);
        }
        excused[i] = rank->stands_out && excuse(&suspects, rank);
    }
    for (size_t i = 0; i < comparison->count; i++)
        comparison->ranks[i].stands_out &= excused && !excused[i];
}
