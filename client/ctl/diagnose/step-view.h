/* SPDX-License-Identifier: Apache-2.0 */
/* The judge's table of steps, laid out for one finding: its stretch, and whom to set beside whom. */
#pragma once

#include "analysis/judge/step-table.h"
#include "client/ctl/chart.h"

/* Executions, and periods. Zeroed, it is empty. */
struct job_steps {
    struct job *job;
    struct groups fine, coarse;
    struct scratch scratch;
};

struct step_view {
    const struct job_steps *steps;
    const struct groups *groups;
    const struct finding *finding; /* NULL for a job in which nothing was found */
    struct step_table table;
    const struct row *subject;
    struct columns stretch;       /* empty if the finding's time is not in the table */
    struct scale scale;           /* on the subject's clock */
    uint64_t shift_ns;            /* from the columns' clock to that, modulo 2^64 */
    const struct core_list *slow; /* the culprits or the bottleneck; may be empty */
    bool *is_slow;                /* for each member of the job */
};

/* Both fail only with -ENOMEM. The second returns 1, or 0 if the subject has no steps. */
int job_steps_init(struct job_steps *steps, struct job *job);
int step_view_init(struct step_view *view, struct job_steps *steps, const struct finding *finding);
void job_steps_release(struct job_steps *steps);
void step_view_release(struct step_view *view);

static inline bool view_is_slow(const struct step_view *view, const struct row *row) {
    return view->is_slow[row->rank.member - view->steps->job->members];
}

/* A drawing puts neighbouring columns together, in at most `max` runs. */
size_t view_count_runs(const struct step_view *view, size_t max);
struct columns view_run(const struct step_view *view, size_t max, size_t index);
/* On the subject's clock. There must be a column. */
struct interval view_time(const struct step_view *view, struct columns columns);
void put_view_axis(struct buffer *out, const struct step_view *view);

/* What a column is of. */
static inline const char *view_unit(const struct step_view *view) {
    return view->table.is_serving ? "execution" : "step";
}

/* Each adds a figure, with its heading. */
void put_steps_over_time(struct buffer *out, const struct step_view *view);
void put_heat_map(struct buffer *out, const struct step_view *view);
void put_beside_peers(struct buffer *out, const struct step_view *view);
