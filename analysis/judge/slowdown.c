/* SPDX-License-Identifier: Apache-2.0 */
/* Whether a group has been slower than its own past with no rank to blame, and where the time went. */
#include "analysis/judge/slow-rules.h"

#include <math.h>

struct slowdown {
    struct step_table *table;
    struct columns columns;
    double loss_ns; /* for each step */
    enum cause cause;
    enum part part;
};

static const struct row *first_row(const struct step_table *table) {
    TABLE_FOREACH(row, table)
        if (row->rank.steps == table->group->columns)
            return row;
    return table->group->rows[0];
}

/* Compiling again and again */

/* The columns from the first new model to the last, but for those with which any job begins. */
static struct columns find_fresh(const struct step_table *table, const struct row *row, enum measure measure,
                                 size_t *ret_count) {
    const size_t all = table->group->column_count;
    struct columns columns = {0};
    size_t count = 0;

    for (size_t column = 0; column < all; column++)
        if (!table->explained[column] && row->cells[column] && row->cells[column]->ns[measure] > 0) {
            bool was_warm_up =
                columns.from < COLUMNS_MIN && column - columns.to >= COLUMNS_MIN && 2 * count > columns.to;

            count = was_warm_up ? 0 : count;
            columns = (struct columns){count++ == 0 ? column : columns.from, column + 1};
        }
    if (count > 0 && all - columns.to < COLUMNS_MIN * (columns.to - columns.from) / count)
        columns.to = all;
    *ret_count = columns.from < COLUMNS_MIN && columns.to < all ? 0 : count;
    return columns;
}

/* What a row has lost to new models. A server's gap before one may be idleness, so there only loads count. */
static double sum_fresh(const struct step_table *table, const struct row *row, struct columns columns) {
    double sum = 0;

    for (size_t column = columns.from; column < columns.to; column++) {
        const struct step *step = row->cells[column];

        if (step && !table->explained[column])
            sum += (double)step->count * step->ns[table->is_serving ? MEASURE_LOAD : MEASURE_FRESH];
    }
    return sum;
}

static double sum_busy(const struct step_table *table, struct columns columns) {
    double sum = 0;

    for (size_t column = columns.from; column < columns.to; column++)
        sum += table->explained[column] ? 0 : table->group->columns[column].count * table->busy_ns[column];
    return sum;
}

/* It needs no past to compare with. If only a few ranks compile, they are stragglers. */
static bool rule_recompiles(struct slowdown *slowdown) {
    const struct step_table *table = slowdown->table;
    const struct row *worst = first_row(table);
    size_t count, compiling = 0;

    TABLE_FOREACH(row, table)
        worst = sum_fresh(table, row, all_columns(table)) > sum_fresh(table, worst, all_columns(table))
                    ? row
                    : worst;
    slowdown->columns = find_fresh(table, worst, table->is_serving ? MEASURE_LOAD : MEASURE_FRESH, &count);

    double lost_ns = sum_fresh(table, worst, slowdown->columns);
    TABLE_FOREACH(row, table)
        compiling += row->peers != worst->peers || sum_fresh(table, row, slowdown->columns) > 0 ? 1 : 0;
    if (count < RECOMPILES_MIN || compiling < table->group->count ||
        lost_ns < SLOWDOWN_MIN * (sum_busy(table, slowdown->columns) - lost_ns))
        return false;
    slowdown->loss_ns = lost_ns / table_count_steps(table, slowdown->columns);
    slowdown->cause = CAUSE_RECOMPILE;
    slowdown->part = PART_CODE;
    return true;
}

/* Slower than before */

/* Each step beyond what its own models took at first, so that a turn to other work is no slowdown. */
static struct series *list_overruns(const struct step_table *table) {
    struct series *series = &table->scratch->series;

    series->count = 0;
    for (size_t column = 0; column < table->group->column_count; column++) {
        const float *ns = table->group->columns[column].ns;

        if (!table->explained[column])
            series_add(series, column,
                       table->busy_ns[column] - ns[MEASURE_USUAL_DEVICE] -
                           (table->is_serving ? 0 : ns[MEASURE_USUAL_HOST]));
    }
    series_clip_spikes(series);
    return series;
}

/* What even the last rank to come has waited. For a server, that is brought to the size of its mean
 * execution. */
static struct series *list_transfers(const struct step_table *table) {
    struct series *series = table_extreme(table, MEASURE_WAIT, -1);
    double sum = 0;

    for (size_t i = 0; i < series->count && table->is_serving; i++) {
        double compute_ns = fmax(table->group->columns[series->columns[i]].ns[MEASURE_COMPUTE], 1);

        series->values[i] /= compute_ns;
        sum += compute_ns;
    }
    for (size_t i = 0; i < series->count && table->is_serving; i++)
        series->values[i] *= sum / (double)series->count;
    return series;
}

/* Periods add up all models, so where the mix of those varies their mean says nothing. */
static bool rule_mix_is_unknown(const struct step_table *table) {
    return table->group->is_coarse && (table->is_serving || table->is_mixed);
}

static enum part find_host_part(const struct slowdown *slowdown) {
    enum part worst = PART_CODE;
    double most = 0;

    for (enum part part = PART_COMPUTE + 1; part < PART_COUNT; part++) {
        double ns = rise_inside(table_extreme(slowdown->table, (enum measure)part, 1), slowdown->columns);

        worst = ns > most ? part : worst;
        most = fmax(most, ns);
    }
    return worst;
}

/* A step is as long as its busiest rank's own time and the transfers. In a pipeline, the time in which that
 * rank waits for the others' work grows with its own. */
static void find_cause(struct slowdown *slowdown) {
    const struct step_table *table = slowdown->table;
    double device_ns = rise_inside(table_extreme(table, MEASURE_COMPUTE, 1), slowdown->columns);
    double host_ns =
        table->is_serving ? 0 : rise_inside(table_extreme(table, MEASURE_HOST, 1), slowdown->columns);
    double network_ns = rise_inside(list_transfers(table), slowdown->columns);

    if (table->sets > 1)
        device_ns *= mean_outside(table_busy(table), slowdown->columns) /
                     fmax(mean_outside(table_extreme(table, MEASURE_COMPUTE, 1), slowdown->columns), 1);
    if (network_ns > fmax(device_ns, host_ns) ||
        (fmax(device_ns, host_ns) < slowdown->loss_ns / 4 && !table->is_serving))
        *slowdown = (struct slowdown){slowdown->table, slowdown->columns, slowdown->loss_ns, CAUSE_NETWORK,
                                      PART_COLLECTIVES};
    else if (device_ns > host_ns || table->is_serving)
        *slowdown = (struct slowdown){slowdown->table, slowdown->columns, slowdown->loss_ns, CAUSE_DEVICE,
                                      PART_COMPUTE};
    else
        *slowdown = (struct slowdown){slowdown->table, slowdown->columns, slowdown->loss_ns, CAUSE_UNKNOWN,
                                      find_host_part(slowdown)};
}

/* One name may stand for graphs of many sizes, and a server's work grows with its contexts. Then longer
 * executions may just be larger ones. */
static bool rule_work_varies(const struct slowdown *slowdown) {
    const struct step_table *table = slowdown->table;
    double squares = 0, sum = 0, last = 0, count = 0;

    for (size_t column = 0; column < table->group->column_count; column++) {
        const float *ns = table->group->columns[column].ns;
        double overrun = ns[MEASURE_COMPUTE] + ns[MEASURE_WAIT] - ns[MEASURE_USUAL_DEVICE];

        if (column > 1 && !table->explained[column]) {
            squares += column == slowdown->columns.from || column == slowdown->columns.to
                           ? 0
                           : pow(overrun - last, 2) / 2;
            sum += ns[MEASURE_COMPUTE] + ns[MEASURE_WAIT];
            count++;
        }
        last = overrun;
    }
    if (table->is_serving)
        return slowdown->loss_ns < WORK_TIMES_SPREAD * sqrt(squares / count) ||
               sqrt(squares * count) > WORK_SPREAD_MAX * sum;
    return first_row(table)->rank.length == 1 && sqrt(squares * count) > WORK_SPREAD_MAX * sum;
}

static double growth_of(const struct slowdown *slowdown, enum measure measure) {
    const struct series *least = table_extreme(slowdown->table, measure, -1);

    return rise_inside(least, slowdown->columns) / fmax(mean_outside(least, slowdown->columns), 1);
}

/* A larger batch also has more to send. A slow device has not. */
static bool rule_transfers_grew_too(const struct slowdown *slowdown) {
    return first_row(slowdown->table)->rank.length == 1 && slowdown->table->sets == 1 &&
           growth_of(slowdown, MEASURE_WAIT) > growth_of(slowdown, MEASURE_COMPUTE) / 2;
}

/* A server that had a backlog, and now waits for requests: its gaps are of all lengths, in nothing that is
 * traced. */
static bool rule_may_be_idle(const struct slowdown *slowdown) {
    const struct step_table *table = slowdown->table;
    const struct rank_steps *first = &first_row(table)->rank;
    struct series *gaps = table_extreme(table, MEASURE_HOST, -1);
    double usual_ns = mean_outside(gaps, slowdown->columns);
    size_t count = TAKE(gaps->count, 0);

    for (size_t i = 0; i < count; i++)
        if (gaps->columns[i] >= slowdown->columns.from && gaps->columns[i] < slowdown->columns.to &&
            gaps->values[i] > usual_ns + slowdown->loss_ns / 10)
            series_add(gaps, gaps->columns[i], gaps->values[i] - usual_ns);

    struct estimate longer = series_estimate(gaps);
    return slowdown->part == PART_CODE && first->length == 1 && !first->pattern->is_marked &&
           sqrt(longer.variance) > ARRIVALS_SPREAD_MIN * longer.mean;
}

/* A rank that was slow all along has become slower still, and the others only wait. */
static bool rule_is_the_straggler(const struct slowdown *slowdown) {
    return slowdown->table->has_straggler && slowdown->cause != CAUSE_NETWORK &&
           rise_inside(table_extreme(slowdown->table, MEASURE_OWN, -1), slowdown->columns) <
               slowdown->loss_ns / 2;
}

/* It has left the others, who are not there to wait for it. */
static bool rule_runs_by_itself(const struct slowdown *slowdown) {
    const struct series *collectives = table_extreme(slowdown->table, MEASURE_COLLECTIVES, 1);

    return slowdown->table->group->count == 1 &&
           mean_inside(collectives, slowdown->columns) < mean_outside(collectives, slowdown->columns) / 2;
}

/* A few new graphs are compiled late, as for the first evaluation. */
static bool rule_compiles_a_few(const struct slowdown *slowdown) {
    return !slowdown->table->is_serving && rise_inside(table_extreme(slowdown->table, MEASURE_FRESH, 1),
                                                       slowdown->columns) > slowdown->loss_ns / 2;
}

static bool is_fault(const struct slowdown *slowdown) {
    if (rule_compiles_a_few(slowdown) || rule_runs_by_itself(slowdown))
        return false;
    if (slowdown->cause == CAUSE_DEVICE && (rule_work_varies(slowdown) || rule_transfers_grew_too(slowdown)))
        table_doubt(slowdown->table, SLOW_WORK_VARIES, NULL);
    else if (rule_may_be_idle(slowdown))
        table_doubt(slowdown->table, SLOW_MAY_BE_IDLE, NULL);
    else
        return !rule_is_the_straggler(slowdown);
    return false;
}

/* Takes the series' stretch if that is surer than `*chance`. */
static void consider(struct slowdown *slowdown, const struct series *series, double *chance) {
    struct stretch stretch = series_find_stretch(series);

    if (stretch.chance > *chance || !table_stretch_matters(slowdown->table, series, &stretch))
        return;

    struct columns columns = series_columns(series, &stretch);
    double loss_ns = stretch.inside - stretch.outside;
    if (loss_ns < SLOWDOWN_MIN * (mean_inside(table_busy(slowdown->table), columns) - loss_ns))
        return;
    *slowdown = (struct slowdown){slowdown->table, columns, .loss_ns = loss_ns};
    *chance = stretch.chance;
}

/* Where the work varies from step to step, the network is far steadier than the whole. But transfers may also
 * have grown at the cost of something else. */
static bool rule_transfers_are_slower(struct slowdown *slowdown, double *chance) {
    const struct step_table *table = slowdown->table;

    consider(slowdown, list_transfers(table), chance);
    return slowdown->loss_ns > 0 &&
           rise_inside(list_overruns(table), slowdown->columns) > slowdown->loss_ns / 4;
}

static bool find_slow_stretch(struct slowdown *slowdown) {
    double chance = SLOWDOWN_CHANCE_MAX;

    slowdown->loss_ns = 0;
    consider(slowdown, list_overruns(slowdown->table), &chance);
    return slowdown->loss_ns > 0 || rule_transfers_are_slower(slowdown, &chance);
}

/* Suspects */

/* Sets each row's rise in a measure, times `sign`. Returns the level between the highest and the lowest, if
 * those lie apart by a good part of the loss, and otherwise -INFINITY. */
static double split_rises(const struct slowdown *slowdown, enum measure measure, double sign, double *rises) {
    const struct group *group = slowdown->table->group;
    double least = INFINITY, most = -INFINITY;

    for (size_t i = 0; i < group->count; i++) {
        rises[i] = sign * rise_inside(table_row(slowdown->table, group->rows[i], measure), slowdown->columns);
        least = fmin(least, rises[i]);
        most = fmax(most, rises[i]);
    }
    return most - least > HOSTS_APART_SHARE_MIN * slowdown->loss_ns ? (least + most) / 2 : -INFINITY;
}

/* Whether all ranks' steps end in one collective, which makes them equally long far beyond their own
 * steadiness. */
static bool rule_end_together(const struct step_table *table) {
    const struct step *columns = table->group->columns;
    double apart_ns = 0, change_ns = 0;

    TABLE_FOREACH(row, table)
        for (size_t column = 1; column < table->group->column_count; column++)
            if (row->cells[column]) {
                apart_ns += (double)distance(interval_length(row->cells[column]->time),
                                             interval_length(columns[column].time));
                change_ns += (double)distance(interval_length(columns[column - 1].time),
                                              interval_length(columns[column].time));
            }
    return apart_ns <= TOGETHER_SHARE_MAX * change_ns;
}

/* Transfers that overlap computing grow only where the link is slow. Otherwise all ranks spend as much longer
 * in collectives, but those behind the slow link come last to the one that all share. */
static void find_suspect_hosts(const struct slowdown *slowdown, struct finding *finding) {
    struct step_table *table = slowdown->table;
    CLEANUP(freep) double *rises = calloc(table->group->count, sizeof(*rises));

    table->job->failed |= !rises;
    if (!rises)
        return;

    double bar = split_rises(slowdown, MEASURE_WAIT, 1, rises);
    if (isinf(bar) && !table->group->is_coarse && rule_end_together(table))
        bar = split_rises(slowdown, MEASURE_CLOSING, -1, rises);
    finding->slow.all_hosts = isinf(bar);
    for (size_t i = 0; i < table->group->count; i++)
        if (rises[i] > bar)
            job_list_host(table->job, &finding->hosts, table->group->rows[i]->rank.member->core);
}

/* The whole */

/* Compiling comes in spikes, which the table's mean step leaves out. */
static void add_compiling_to_step(const struct slowdown *slowdown, struct finding *finding) {
    const struct step_table *table = slowdown->table;
    double step_ns = sum_busy(table, slowdown->columns) / table_count_steps(table, slowdown->columns);
    double usual_ns = slowdown->columns.from >= COLUMNS_MIN
                          ? mean_outside(table_busy(table), slowdown->columns)
                          : step_ns - slowdown->loss_ns;
    finding->slow.step_ns = whole_ns(step_ns);
    finding->slow.usual_step_ns = whole_ns(fmax(usual_ns, 1));
    finding->slowdown = step_ns / fmax(usual_ns, 1) - 1;
}

static void report(const struct slowdown *slowdown) {
    struct step_table *table = slowdown->table;
    const struct row *row = first_row(table);
    struct finding *finding =
        table_add_finding(table, FINDING_SLOWDOWN, row, slowdown->columns, slowdown->loss_ns);

    if (!finding)
        return;
    finding->cause = slowdown->cause;
    finding->side = slowdown->part == PART_COMPUTE  ? SIDE_DEVICE
                    : slowdown->part > PART_COMPUTE ? SIDE_HOST
                                                    : SIDE_UNKNOWN;
    finding->slow.reason = SLOW_THAN_BEFORE;
    finding->slow.delays[finding->slow.delay_count++] = (struct delay){
        .part = slowdown->part,
        .call = finding->side == SIDE_HOST ? table_find_call(table, row, slowdown->part, slowdown->columns)
                                           : (struct text){0},
        .excess_ns = whole_ns(slowdown->loss_ns),
    };
    TABLE_FOREACH(each, table)
        job_list(table->job, &finding->waiting, each->rank.member->core);
    if (slowdown->cause == CAUSE_NETWORK)
        find_suspect_hosts(slowdown, finding);
    else if (slowdown->cause == CAUSE_RECOMPILE)
        add_compiling_to_step(slowdown, finding);
}

/* Any job is slower while it warms up. */
static bool rule_has_no_past(const struct slowdown *slowdown) {
    return slowdown->columns.from <= COLUMNS_MIN;
}

bool find_recompiling(struct step_table *table, struct columns *ret) {
    struct slowdown slowdown = {.table = table};

    if (!rule_recompiles(&slowdown))
        return false;
    report(&slowdown);
    *ret = slowdown.columns;
    return true;
}

static bool settle(struct slowdown *slowdown, struct columns *ret) {
    find_cause(slowdown);
    if (!rule_has_no_past(slowdown) && is_fault(slowdown))
        report(slowdown);
    *ret = slowdown->columns;
    return true;
}

/* Hosts that are all slow, and run ahead of their devices, fall behind each other by chance for many steps at
 * a time. So this comes before any rank is blamed. */
static bool rule_all_hosts_stall(struct slowdown *slowdown) {
    const struct step_table *table = slowdown->table;
    double chance = SLOWDOWN_CHANCE_MAX;

    if (table->is_serving)
        return false;
    consider(slowdown, table_extreme(table, MEASURE_HOST, -1), &chance);

    double step_ns = rise_inside(list_overruns(table), slowdown->columns);
    if (slowdown->loss_ns == 0 || rule_has_no_past(slowdown) || slowdown->loss_ns < step_ns / 3 ||
        step_ns < slowdown->loss_ns / 4)
        return false;
    slowdown->loss_ns = fmax(slowdown->loss_ns, step_ns);
    return true;
}

bool find_stall(struct step_table *table, struct columns *ret) {
    struct slowdown slowdown = {.table = table};

    if (!rule_all_hosts_stall(&slowdown) ||
        rise_inside(table_extreme(table, MEASURE_COMPUTE, 1), slowdown.columns) > slowdown.loss_ns / 3)
        return false;
    return settle(&slowdown, ret);
}

bool find_slowdown(struct step_table *table, struct columns *ret) {
    struct slowdown slowdown = {.table = table};

    return !rule_mix_is_unknown(table) && find_slow_stretch(&slowdown) && settle(&slowdown, ret);
}

/* Long steps that no rule accounts for */

/* Each step beyond its models' usual time. The first are left out, as are those that compile or save. */
static struct series *list_plain_overruns(const struct step_table *table) {
    struct series *series = &table->scratch->series;

    series->count = 0;
    for (size_t column = table->group->is_coarse ? 1 : COLUMNS_MIN; column < table->group->column_count;
         column++) {
        const struct step *step = &table->group->columns[column];
        double ns = table->busy_ns[column] - step->ns[MEASURE_USUAL_DEVICE] - step->ns[MEASURE_USUAL_HOST];
        bool has_reason = step->is_odd;
        size_t present = 0;

        TABLE_FOREACH(row, table)
            if (row->cells[column]) {
                const float *own = row->cells[column]->ns;

                has_reason |= own[MEASURE_FRESH] > 0 || (own[MEASURE_HOST] > table->usual_ns &&
                                                         own[PART_COPIES] > own[MEASURE_HOST] / 16);
                present++;
            }
        if (!has_reason && (present > 1 || table->group->count == 1))
            series_add(series, column, ns);
    }
    return series;
}

static void note_long_steps(struct step_table *table, const struct slowness *slow, struct interval time,
                            double lost_ns, double share) {
    struct finding *finding =
        job_add_finding(table->job, FINDING_UNDECIDED, first_row(table)->rank.member->core);

    if (!finding)
        return;
    finding->slow = *slow;
    finding->since_ns = time.start_ns;
    finding->until_ns = time.stop_ns;
    finding->duration_ns = whole_ns(lost_ns);
    finding->slowdown = share;
}

double find_long_steps(struct step_table *table, bool is_wanted) {
    const struct series *overruns = list_plain_overruns(table);
    /* A period is a mean already, so luck does not make it quick. */
    double quick_ns = series_quantile(overruns, 0, overruns->count, table->group->is_coarse ? 0.05 : 0.25);
    double steps = 0, lost_ns = 0, all_ns = 0, long_ns = 0;
    struct interval time = {0};

    for (size_t i = 0; i < overruns->count && !table->is_serving && !table->is_mixed; i++) {
        const struct step *step = &table->group->columns[overruns->columns[i]];
        double step_ns = table->busy_ns[overruns->columns[i]], over_ns = overruns->values[i] - quick_ns;

        all_ns += step->count * step_ns;
        if (over_ns > UNEXPLAINED_SHARE_MAX * (step_ns - over_ns)) {
            steps += step->count;
            long_ns += step->count * step_ns;
            lost_ns += step->count * over_ns;
            interval_widen(&time, step->time);
        }
    }

    double share = lost_ns > UNEXPLAINED_NS_MAX ? lost_ns / fmax(all_ns - lost_ns, 1) : 0;
    if (is_wanted)
        note_long_steps(table,
                        &(struct slowness){SLOW_UNEXPLAINED, .is_dated = true, .steps = whole_ns(ceil(steps)),
                                           .step_ns = whole_ns(long_ns / steps),
                                           .usual_step_ns = whole_ns((long_ns - lost_ns) / steps)},
                        time, lost_ns, share);
    return share;
}
