/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/step-table.h"

#include <math.h>

int scratch_init(struct scratch *scratch, size_t columns) {
    scratch->sums = calloc(columns + 1, sizeof(*scratch->sums));
    scratch->weights = calloc(columns + 1, sizeof(*scratch->weights));
    if (!scratch->sums || !scratch->weights || series_init(&scratch->series, columns) < 0)
        return -ENOMEM;
    return series_init(&scratch->other, columns);
}

void scratch_release(struct scratch *scratch) {
    series_release(&scratch->series);
    series_release(&scratch->other);
    free(scratch->sums);
    free(scratch->weights);
}

/* Series */

static struct series *begin_series(const struct step_table *table) {
    table->scratch->other.count = 0;
    return &table->scratch->other;
}

struct series *table_row(const struct step_table *table, const struct row *row, enum measure measure) {
    struct series *series = begin_series(table);

    for (size_t column = 0; column < table->group->column_count; column++)
        if (table_cell(table, row, column))
            series_add(series, column, row->cells[column]->ns[measure]);
    /* A server's longest executions are its ordinary work. */
    if (!table->is_serving)
        series_clip_spikes(series);
    return series;
}

struct series *table_busy(const struct step_table *table) {
    struct series *series = begin_series(table);

    for (size_t column = 0; column < table->group->column_count; column++)
        if (!table->explained[column])
            series_add(series, column, table->busy_ns[column]);
    if (!table->is_serving)
        series_clip_spikes(series);
    return series;
}

static double extreme_of(const struct step_table *table, size_t column, enum measure measure, float sign) {
    float most = -INFINITY;

    TABLE_FOREACH(row, table)
        if (row->cells[column])
            most = MAX(most, sign * row->cells[column]->ns[measure]);
    return sign * most;
}

struct series *table_extreme(const struct step_table *table, enum measure measure, float sign) {
    struct series *series = begin_series(table);

    for (size_t column = 0; column < table->group->column_count; column++)
        if (!table->explained[column])
            series_add(series, column, extreme_of(table, column, measure, sign));
    if (!table->is_serving)
        series_clip_spikes(series);
    return series;
}

static double mean_where(const struct series *series, struct columns columns, bool inside) {
    double sum = 0, count = 0;

    for (size_t i = 0; i < series->count; i++)
        if ((series->columns[i] >= columns.from && series->columns[i] < columns.to) == inside) {
            sum += series->values[i];
            count++;
        }
    return sum / fmax(count, 1);
}

double mean_inside(const struct series *series, struct columns columns) {
    return mean_where(series, columns, true);
}

double mean_outside(const struct series *series, struct columns columns) {
    return mean_where(series, columns, false);
}

struct columns series_columns(const struct series *series, const struct stretch *stretch) {
    return (struct columns){series->columns[stretch->from], series->columns[stretch->to - 1] + 1};
}

/* Telling a server from a training job */

/* Of the first `count` gaps, those that are longer than the least by a good part of a step: whether there are
 * `least_count` of them, and they are a good part of the time. */
static bool are_irregular(const struct step_table *table, const struct series *gaps, size_t count,
                          double least_count) {
    double least = series_quantile(gaps, 0, count, 0.1), all = 0, extra = 0, long_ones = 0;

    for (size_t i = 0; i < count; i++) {
        double step_ns = table->group->columns[i].ns[MEASURE_STEP];

        all += step_ns;
        extra += fmax(gaps->values[i] - least, 0);
        long_ones += gaps->values[i] - least > IDLE_SHARE_MIN * step_ns;
    }
    return long_ones >= least_count && extra > IDLE_SHARE_MIN * all;
}

/* As prompts and single tokens are. What one slow rank adds does not count, and nor does a lasting change. */
static bool does_uneven_work(const struct step_table *table) {
    double squares = 0, sum = 0, last = extreme_of(table, 0, MEASURE_COMPUTE, -1);

    for (size_t column = 0; column < table->group->column_count; column++) {
        double ns = extreme_of(table, column, MEASURE_COMPUTE, -1);

        squares += pow(ns - last, 2) / 2;
        last = ns;
        sum += ns;
    }
    return sqrt(squares * (double)table->group->column_count) > WORK_SPREAD_MAX * sum;
}

/* Requests come when they like. A training job whose gaps have turned irregular had regular ones before, and
 * does the same work in each step. */
static bool rule_is_serving(const struct step_table *table) {
    const struct rank_steps *first = &table->group->rows[0]->rank;
    struct series *gaps = begin_series(table);

    if (first->length > 1)
        return false;
    for (size_t column = 0; column < table->group->column_count; column++) {
        const struct step *step = &table->group->columns[column];

        double gap_ns = fmax(extreme_of(table, column, MEASURE_HOST, -1) - step->ns[MEASURE_FRESH], 0);

        /* A long gap in which much is copied is a checkpoint. */
        bool saves = gap_ns > first->usual_ns &&
                     extreme_of(table, column, (enum measure)PART_COPIES, 1) > IDLE_SHARE_MIN / 2 * gap_ns;

        series_add(gaps, column, saves ? 0 : gap_ns);
    }
    return are_irregular(table, gaps, gaps->count / 4,
                         fmax((double)gaps->count / 4 / SPIKE_REACH, PAUSES_MIN)) ||
           (are_irregular(table, gaps, gaps->count, 2) && table->is_mixed);
}

/* The rank whose steps are the columns may have gone on by itself, or have kept more than the others. */
static bool rule_is_alone(const struct step_table *table, size_t column) {
    size_t present = 0;

    TABLE_FOREACH(row, table)
        present += row->cells[column] != NULL;
    return present == 1 && table->group->count > 1;
}

int step_table_init(struct step_table *table) {
    const size_t count = table->group->column_count;

    table->busy_ns = calloc(count + 1, sizeof(*table->busy_ns));
    table->explained = calloc(count + 1, sizeof(*table->explained));
    if (!table->busy_ns || !table->explained)
        return -ENOMEM;
    table->sets = group_find_peers(table->group);
    table->is_mixed |=
        !table->group->is_coarse && table->group->rows[0]->rank.length == 1 && does_uneven_work(table);
    table->is_serving = rule_is_serving(table);
    for (size_t column = 0; column < count; column++) {
        const float *ns = table->group->columns[column].ns;
        double idle = table->is_serving ? extreme_of(table, column, MEASURE_HOST, -1) - ns[MEASURE_LOAD] : 0;

        table->busy_ns[column] = ns[MEASURE_STEP] - fmax(idle, 0);
        table->explained[column] = rule_is_alone(table, column);
    }
    table->usual_ns = series_median(table_busy(table));
    return 0;
}

void step_table_release(struct step_table *table) {
    free(table->busy_ns);
    free(table->explained);
}

/* Findings */

double table_count_steps(const struct step_table *table, struct columns columns) {
    double steps = 0;

    for (size_t column = columns.from; column < columns.to; column++)
        steps += table->explained[column] ? 0 : table->group->columns[column].count;
    return steps;
}

struct interval table_time(const struct step_table *table, struct columns columns) {
    return (struct interval){table->group->columns[columns.from].time.start_ns,
                             table->group->columns[columns.to - 1].time.stop_ns};
}

bool table_stretch_matters(const struct step_table *table, const struct series *series,
                           const struct stretch *stretch) {
    size_t length = stretch->to - stretch->from;

    if (length < COLUMNS_MIN || series->count - length < COLUMNS_MIN)
        return false;

    double steps = table_count_steps(table, series_columns(series, stretch));
    double all_ns = table->usual_ns * table_count_steps(table, all_columns(table));
    return steps >= STEPS_MIN &&
           steps * (stretch->inside - stretch->outside) >= fmin(LOST_SHARE_MIN * all_ns, LOST_ENOUGH_NS);
}

void table_doubt(struct step_table *table, enum slow_reason reason, const struct row *row) {
    if (reason > table->doubt) {
        table->doubt = reason;
        table->doubted = row;
    }
}

struct finding *table_add_finding(struct step_table *table, enum finding_kind kind, const struct row *subject,
                                  struct columns columns, double loss_ns) {
    struct finding *finding = job_add_finding(table->job, kind, subject->rank.member->core);
    double step_ns = mean_inside(table_busy(table), columns), steps = table_count_steps(table, columns);
    struct interval time = table_time(table, columns);

    if (!finding)
        return NULL;
    /* The columns are on the clock of the rank that began the group. */
    for (size_t column = columns.from; column < columns.to; column++)
        if (subject->cells[column]) {
            uint64_t shift =
                subject->cells[column]->time.stop_ns - table->group->columns[column].time.stop_ns;

            time = (struct interval){time.start_ns + shift, time.stop_ns + shift};
            break;
        }
    finding->since_ns = time.start_ns;
    finding->until_ns = table->group->column_count - columns.to >= COLUMNS_MIN ? time.stop_ns : 0;
    finding->duration_ns = whole_ns(loss_ns * steps);
    finding->slow = (struct slowness){
        .is_dated = columns.from > 0,
        .is_serving = table->is_serving,
        .is_partial = job_has_replicas(table->job) || 2 * table->group->count <= table->job->ranks,
        .steps = whole_ns(round(steps)),
        .step_ns = whole_ns(step_ns),
        .usual_step_ns = whole_ns(fmax(step_ns - loss_ns, 1)),
    };
    finding->slowdown = loss_ns / (double)finding->slow.usual_step_ns;
    return finding;
}

/* A majority vote of the steps, weighted by time, in which none counts for more than a usual step. */
struct text table_find_call(const struct step_table *table, const struct row *row, enum part part,
                            struct columns columns) {
    struct text name = {0};
    double lead = 0;

    for (size_t column = columns.from; column < columns.to; column++) {
        struct text call = row->cells[column] ? step_find_call(row->cells[column], part) : (struct text){0};

        if (call.size == 0)
            continue;
        lead += (text_equal(name, call) ? 1 : -1) * fmin(row->cells[column]->ns[part], table->usual_ns);
        name = lead < 0 ? call : name;
        lead = fabs(lead);
    }
    return name;
}

void job_list_host(struct job *job, struct core_list *list, const struct core *core) {
    for (size_t i = list->count; i-- > 0;)
        if (streq(list->items[i]->process->origin.host, core->process->origin.host))
            return;
    job_list(job, list, core);
}
