/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/alibi.h"

#include "analysis/judge/host-waits.h"

#include <math.h>

/* Those that stand out, and what is usual among the others in the columns of the first of them. Whatever
 * takes a pass over all ranks is here, since very many may stand out. */
struct suspects {
    struct comparison *comparison;
    struct step_table *table;
    size_t count;
    double least_ns, most_ns; /* of their excesses */
    bool have_own_graphs;     /* two of them, by name */
    const struct row *other;  /* the first that does not stand out, or NULL */
    size_t smallest_set;      /* of peers */
    bool hosts_run_ahead;
    bool stage_stalls;                  /* that of the rank in question */
    struct series usual[MEASURE_COUNT]; /* only some */

    struct columns columns;
    double usual_ns[MEASURE_COUNT];
    double usual_rise_ns;  /* of the measure that was compared */
    double longest_own_ns; /* of the group's other ranks, as far as that cannot be a wait */
};

static void suspects_release(struct suspects *suspects) {
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        series_release(&suspects->usual[measure]);
}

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
 * is. Of three stages, it may be the ends that have one. */
static bool rule_may_be_a_stage(const struct suspects *suspects) {
    size_t stage = suspects->smallest_set, peers = suspects->comparison->count;

    if (suspects->table->sets == 2)
        return stage > 1 && peers == 2 * stage && suspects->count == stage;
    return peers >= 2 * stage && peers % stage == 0 && suspects->count % stage == 0;
}

/* Roll-ups that were stored without details do not tell a stage from its neighbours. */
static bool rule_nothing_shows_peers(const struct suspects *suspects, const struct excess *rank) {
    return !rank->row->rank.has_details && !rank->row->rank.pattern->repeats &&
           suspects->table->group->is_coarse && rank->measure != MEASURE_HOST &&
           (suspects->count > 1 || suspects->comparison->count < TELLING_LENGTH_MIN);
}

/* The stages of a pipeline may also have one pattern, and then differ in which executions are the long ones.
 */
static bool rule_work_differs(const struct suspects *suspects, const struct excess *rank) {
    return suspects->other && suspects->count > 1 && rank->row->rank.length >= TELLING_LENGTH_MIN &&
           pattern_time_unlike(rank->row->rank.pattern, suspects->other->rank.pattern) > PROFILE_UNLIKE_MAX;
}

/* Most of a stage may be slow. But if nearly all of it is, the rest merely has less to do. So it may be if a
 * pattern that says little could have put ranks of another stage among them. */
static bool rule_are_the_norm(const struct suspects *suspects) {
    const struct step_table *table = suspects->table;
    size_t peers = suspects->comparison->count;

    return (double)suspects->count > SLOW_PEERS_SHARE_MAX * (double)peers ||
           (2 * suspects->count > peers && suspects->comparison->ranks->row->rank.length == 1 &&
            (table->sets > 1 ||
             suspects->usual_ns[MEASURE_LEAD] < WITNESS_SHARE_MIN * suspects->usual_ns[MEASURE_COMPUTE]));
}

/* One fault slows its ranks alike. If most are slower, each with a graph of its own and by an amount of its
 * own, they do different work. */
static bool rule_each_has_its_own_work(const struct suspects *suspects) {
    const struct comparison *comparison = suspects->comparison;

    return 2 * suspects->count > comparison->count && suspects->have_own_graphs &&
           suspects->most_ns > UNLIKE_TIMES * suspects->least_ns;
}

/* Every stage grows with longer sequences, and not all by as much. */
static bool rule_all_have_risen(const struct suspects *suspects, const struct excess *rank) {
    return suspects->usual_rise_ns * rank->scale > rank->ns / 2;
}

/* Only the first stage loads data, so a stall of all hosts shows on it alone. */
static bool rule_stage_stalls(const struct suspects *suspects, const struct excess *rank) {
    size_t peers = 0, late = 0;

    RANKS_FOREACH(each, suspects->comparison) {
        peers += each->row->peers == rank->row->peers;
        late += each->row->peers == rank->row->peers && each->stands_out;
    }
    return late == peers && peers > 1;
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

/* A slow device is slow in all that it does. Whether some part of the computing, which is large enough to
 * tell, is no longer than the others'. */
static bool contradicts(const struct suspects *suspects, const struct excess *rank, enum measure part) {
    double part_ns = suspects->usual_ns[part], compute_ns = suspects->usual_ns[MEASURE_COMPUTE];

    return part_ns >= WITNESS_SHARE_MIN * compute_ns &&
           mean_of(suspects->table, rank, part) < (1 + WITNESS_GROWTH_MIN) * part_ns;
}

/* Where collectives overlap computing, they hide less of it on a rank that has a quick link, or that comes
 * late. The time before the first collective hides nothing. If that was not stored, many ranks that seem slow
 * together are not believed. */
static bool rule_transfers_overlap(const struct suspects *suspects, const struct excess *rank) {
    if (rank->row->rank.has_details)
        return contradicts(suspects, rank, MEASURE_LEAD);
    return !rank->is_dated && suspects->count > 1 && 3 * suspects->count >= suspects->comparison->count;
}

/* One long execution among many may hold a wait that is not traced. */
static bool rule_one_execution_is_long(const struct suspects *suspects, const struct excess *rank) {
    return contradicts(suspects, rank, MEASURE_WORK);
}

/* A device that is slow where the ranks of one world wait on the host is slow all the same. */
static bool rule_nobody_waits(const struct suspects *suspects, const struct excess *rank) {
    const struct step_table *table = suspects->table;

    if (rank->measure != MEASURE_HOST && !table->is_serving && !job_has_replicas(table->job) &&
        rank->row->rank.member->rank >= 0)
        return false;
    return suspects->usual_ns[MEASURE_WAIT] - mean_of(table, rank, MEASURE_WAIT) < rank->ns / 2;
}

/* Time on the host may be a wait that we do not see, unless no other rank is as busy. */
static bool rule_has_time_to_spare(const struct suspects *suspects, const struct excess *rank) {
    return mean_of(suspects->table, rank, MEASURE_OWN) < suspects->longest_own_ns + rank->ns / 4;
}

/* If all hosts turn slow while they run ahead of their devices, only the one with the least lead shows it.
 * Hosts that wait for a late rank would keep their queues full, and so run as many steps ahead as before. */
static bool rule_queues_drain(const struct suspects *suspects) {
    const struct series *busy = table_busy(suspects->table);
    double step_ns = mean_outside(busy, suspects->columns),
           growth = rise_inside(busy, suspects->columns) / fmax(step_ns, 1);
    const struct series *queued = &suspects->usual[MEASURE_QUEUED];
    double queued_ns = mean_outside(queued, suspects->columns);

    return !suspects->table->is_serving && queued_ns > step_ns / 2 &&
           rise_inside(queued, suspects->columns) < growth / 2 * queued_ns;
}

static double median_busy(const struct step_table *table, size_t from, size_t to) {
    struct series *series = &table->scratch->series;

    series->count = 0;
    for (size_t column = from; column < MIN(to, table->group->column_count); column++)
        series_add(series, column, table->busy_ns[column]);
    return series->count >= COLUMNS_MIN ? series_median(series) : 0;
}

/* Queues may hide that, and then the job is as slow just before or after the rank's turn. */
static bool rule_takes_its_turn(const struct step_table *table, const struct excess *rank) {
    const struct columns columns = rank->columns;
    const struct series *busy = table_busy(table);
    double quick_ns = series_quantile(busy, 0, busy->count, 0.1);
    double beside_ns = fmax(median_busy(table, saturating_sub(columns.from, STEPS_MIN), columns.from),
                            median_busy(table, columns.to, columns.to + STEPS_MIN));

    return !table->is_serving &&
           beside_ns - quick_ns >
               fmax(rank->ns, 0.75 * (median_busy(table, columns.from, columns.to) - quick_ns));
}

static bool hosts_run_ahead(const struct comparison *comparison) {
    const struct step_table *table = comparison->table;

    return comparison->measure == MEASURE_HOST && !table->is_serving &&
           series_median(table_extreme(table, MEASURE_HOST, -1)) <= AHEAD_HOST_SHARE_MAX * table->usual_ns;
}

/* Hosts that run ahead show none of their time. One that has saved a checkpoint has used up its lead, so if
 * all of them turn slow before it has made that up, it alone shows it. */
static bool rule_has_lost_its_lead(const struct step_table *table, const struct excess *rank) {
    for (size_t column = saturating_sub(rank->columns.from, AHEAD_MAX);
         column <= rank->columns.from + 1 && column < rank->columns.to; column++)
        if (rank->row->cells[column] &&
            rank->row->cells[column]->ns[MEASURE_HOST] >
                CHECKPOINT_STEPS_MIN * fmax(fmax(rank->ns, rank->pause_ns), table->usual_ns))
            return true;
    return false;
}

static bool excuse_by_past(const struct suspects *suspects, const struct excess *rank) {
    return rule_all_have_risen(suspects, rank) || (rank->measure == MEASURE_HOST && suspects->stage_stalls);
}

static bool excuse_steady(const struct suspects *suspects, const struct excess *rank) {
    if (rule_few_steps(suspects->table, rank) || rule_may_be_a_stage(suspects) ||
        rule_are_the_norm(suspects) || rule_each_has_its_own_work(suspects) ||
        rule_nothing_shows_peers(suspects, rank))
        return true;
    return rank->measure == MEASURE_HOST ? rule_has_time_to_spare(suspects, rank)
                                         : rule_work_differs(suspects, rank);
}

static bool excuse_device(const struct suspects *suspects, const struct excess *rank) {
    if (rule_one_execution_is_long(suspects, rank))
        return true;
    if (!rule_transfers_overlap(suspects, rank))
        return false;
    suspects->table->has_slow_link |=
        rank->row->rank.has_details && !rank->is_dated && 2 * suspects->count >= suspects->comparison->count;
    return true;
}

static bool excuse(const struct suspects *suspects, const struct excess *rank) {
    if (rank->measure != MEASURE_HOST && !rank->by_past && excuse_device(suspects, rank))
        return true;
    if (rank->measure == MEASURE_HOST && rank->is_dated &&
        (rule_queues_drain(suspects) || rule_takes_its_turn(suspects->table, rank) ||
         (suspects->hosts_run_ahead && rule_has_lost_its_lead(suspects->table, rank))))
        return true;
    if (rank->is_dated ? rule_has_not_risen(suspects->table, rank) : excuse_steady(suspects, rank))
        return true;
    return rank->by_past ? excuse_by_past(suspects, rank) : rule_nobody_waits(suspects, rank);
}

static int keep_usual(struct suspects *suspects, enum measure measure) {
    struct series *kept = &suspects->usual[measure];

    if (kept->values)
        return 0;

    const struct series *usual = comparison_usual(suspects->comparison, measure);
    if (series_init(kept, usual->count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < usual->count; i++)
        series_add(kept, usual->columns[i], usual->values[i]);
    return 0;
}

static int survey_others(struct suspects *suspects) {
    const enum measure measures[] = {MEASURE_COMPUTE, MEASURE_LEAD,   MEASURE_WORK,
                                     MEASURE_WAIT,    MEASURE_QUEUED, suspects->comparison->measure};
    int r = 0;

    RANKS_FOREACH(each, suspects->comparison)
        suspects->other = suspects->other || each->stands_out ? suspects->other : each->row;
    suspects->smallest_set = count_smallest_set(suspects->table->group);
    suspects->hosts_run_ahead = hosts_run_ahead(suspects->comparison);
    for (size_t i = 0; i < ELEMENTSOF(measures) && r == 0; i++)
        r = keep_usual(suspects, measures[i]);
    return r;
}

static void find_usual(struct suspects *suspects) {
    const struct comparison *comparison = suspects->comparison;

    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        suspects->usual_ns[measure] = mean_inside(&suspects->usual[measure], suspects->columns);
    suspects->usual_rise_ns = rise_inside(&suspects->usual[comparison->measure], suspects->columns);
    if (comparison->measure == MEASURE_HOST)
        TABLE_FOREACH(row, suspects->table)
            if (row->peers != comparison->ranks->row->peers)
                suspects->longest_own_ns =
                    fmax(suspects->longest_own_ns,
                         mean_inside(table_row(suspects->table, row, MEASURE_COMPUTE), suspects->columns));
}

static bool are_about_the_same(struct columns a, struct columns b) {
    return 10 * columns_overlap(a, b) >= 9 * MAX(a.to - a.from, b.to - b.from);
}

void comparison_excuse_pauses(struct comparison *comparison) {
    /* Those that stand out come first. */
    if (comparison->ranks->stands_out && hosts_run_ahead(comparison))
        RANKS_FOREACH(each, comparison)
            each->stands_out &= !rule_has_lost_its_lead(comparison->table, each);
}

static void find_range(struct suspects *suspects) {
    const struct pattern *first = NULL;

    suspects->least_ns = INFINITY;
    RANKS_FOREACH(each, suspects->comparison)
        if (each->stands_out) {
            first = first ? first : each->row->rank.pattern;
            suspects->have_own_graphs |= compare_models(first->usual, each->row->rank.pattern->usual) != 0;
            suspects->least_ns = fmin(suspects->least_ns, each->ns);
            suspects->most_ns = fmax(suspects->most_ns, each->ns);
        }
}

void comparison_excuse(struct comparison *comparison, size_t count) {
    CLEANUP(suspects_release) struct suspects suspects = {comparison, comparison->table, .count = count};
    size_t stage = SIZE_MAX;

    find_range(&suspects);
    if (survey_others(&suspects) < 0) {
        comparison->table->job->failed = true;
        return;
    }
    if (comparison->measure == MEASURE_HOST && !comparison->table->is_serving)
        suspects.count -= excuse_host_waits(comparison, count);
    RANKS_FOREACH(each, comparison) {
        if (!each->stands_out || each->is_excused)
            continue;
        if (!are_about_the_same(each->columns, suspects.columns)) {
            suspects.columns = each->columns;
            find_usual(&suspects);
        }
        if (TAKE(stage, each->row->peers) != each->row->peers)
            suspects.stage_stalls = rule_stage_stalls(&suspects, each);
        each->is_excused = excuse(&suspects, each);
    }
}
