/* SPDX-License-Identifier: Apache-2.0 */
/* A group as the rules for slow jobs read it: a row for each rank, and a column for each step or period. */
#pragma once

#include "analysis/judge/peers.h"
#include "analysis/judge/series.h"

/* From the first up to the second. */
struct columns {
    size_t from;
    size_t to;
};

/* The tables of a job share it, so nothing in it outlasts a rule. */
struct scratch {
    struct series series;
    struct series other;
    double *sums;
    double *weights;
};

struct step_table {
    struct job *job;
    struct group *group;
    struct scratch *scratch;
    size_t sets;   /* of peers */
    bool is_mixed; /* its steps are single executions, of many sizes */
    bool is_serving;
    double *busy_ns; /* each column's step, less the time in which all ranks had nothing to do */
    double usual_ns; /* the median of those */
    bool *explained; /* columns that a finding has accounted for, and that the rules pass over */

    /* What the rules leave for each other. */
    bool has_straggler; /* in all columns */
    bool wanders;       /* from rank to rank */
    bool has_slow_link;
    enum slow_reason doubt;
    const struct row *doubted; /* may be NULL */
};

#define ROWS_FOREACH(each, rows, count)                \
    for (struct row *const *each##_at = (rows), *each; \
         each##_at < (rows) + (count) && ((each) = *each##_at); each##_at++)
#define TABLE_FOREACH(each, table) ROWS_FOREACH(each, (table)->group->rows, (table)->group->count)

int scratch_init(struct scratch *scratch, size_t columns);
void scratch_release(struct scratch *scratch);

/* Set the job, the group and the scratch first, and for periods `is_mixed`. Fails only with -ENOMEM.
 */
int step_table_init(struct step_table *table);
void step_table_release(struct step_table *table);

static inline struct columns all_columns(const struct step_table *table) {
    return (struct columns){0, table->group->column_count};
}

static inline size_t columns_overlap(struct columns a, struct columns b) {
    return saturating_sub(MIN(a.to, b.to), MAX(a.from, b.from));
}

/* NULL unless the row has a step there that fits its pattern and is not yet explained. */
static inline const struct step *table_cell(const struct step_table *table, const struct row *row,
                                            size_t column) {
    const struct step *step = row->cells[column];

    return step && !step->is_odd && !table->explained[column] ? step : NULL;
}

/* What tells the ranks' work on the device best. Stages that wait for each other unseen do so inside an
 * execution. */
static inline enum measure table_work(const struct step_table *table) {
    return table->sets > 1 ? MEASURE_WORK : MEASURE_COMPUTE;
}

/* The steps in those of the columns that are not yet explained. */
double table_count_steps(const struct step_table *table, struct columns columns);
struct interval table_time(const struct step_table *table, struct columns columns);
struct columns series_columns(const struct series *series, const struct stretch *stretch);

/* Each fills the scratch's `other`, with spikes clipped, and returns it. */
struct series *table_row(const struct step_table *table, const struct row *row, enum measure measure);
struct series *table_busy(const struct step_table *table);
/* The least or, with a `sign` of 1, the greatest of each column. */
struct series *table_extreme(const struct step_table *table, enum measure measure, float sign);

/* Means of a series, over the values from those columns, or from all others. */
double mean_inside(const struct series *series, struct columns columns);
double mean_outside(const struct series *series, struct columns columns);

static inline double rise_inside(const struct series *series, struct columns columns) {
    return mean_inside(series, columns) - mean_outside(series, columns);
}

/* Whether a stretch is long enough, has enough beside it and has lost enough time to be worth a finding. */
bool table_stretch_matters(const struct step_table *table, const struct series *series,
                           const struct stretch *stretch);

void table_doubt(struct step_table *table, enum slow_reason reason, const struct row *row);

/* Adds a finding that the job lost `loss_ns` in each step of those columns. NULL when memory runs out. */
struct finding *table_add_finding(struct step_table *table, enum finding_kind kind, const struct row *subject,
                                  struct columns columns, double loss_ns);

/* The name that most of a part's time goes by there. Empty if it has none. */
struct text table_find_call(const struct step_table *table, const struct row *row, enum part part,
                            struct columns columns);

/* Adds the core to a list unless that has one of its host. */
void job_list_host(struct job *job, struct core_list *list, const struct core *core);
