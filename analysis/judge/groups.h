/* SPDX-License-Identifier: Apache-2.0 */
/* Which ranks of a job wait for each other, and their steps side by side.
 *
 * Ranks that wait for each other stay in step: none gets a whole step ahead. That needs no names and no
 * common clock. Replicas that never meet, and happen to keep one pace, may be taken for one group. */
#pragma once

#include "analysis/judge/steps.h"

/* A rank in its group. */
struct row {
    struct rank_steps rank;
    const struct step **cells; /* for each column; NULL where it has no step */
    size_t group;
    double trait;                 /* by which peers.c sorts */
    size_t peers;                 /* a number that peers.h gives to the ranks that do the same work */
    const struct excess *culprit; /* the first of its excesses, while straggler.c reports some */
};

/* Its columns are the steps of the rank that began it. */
struct group {
    struct row **rows;
    size_t count;
    const struct step *columns;
    size_t column_count;
    bool is_coarse; /* a column is a period, and not a step */
};

/* Zeroed, it is empty. */
struct groups {
    struct group *items;
    size_t count;
    struct row *rows; /* for each member of the job; one that has no steps has no cells, and is in no group */
    size_t row_count;
    struct row **order;
    struct pattern *patterns;
    bool knows_more; /* of periods: they reach further back than the executions */
};

/* Both fail only with -ENOMEM. The second leaves it empty if the periods are few, and add nothing. */
int groups_from_executions(struct groups *groups, const struct job *job);
int groups_from_periods(struct groups *groups, const struct groups *fine);
void groups_release(struct groups *groups);

/* NULL for a member that has no steps. */
static inline const struct group *groups_find(const struct groups *groups, const struct job *job,
                                              const struct member *member) {
    const struct row *row = groups->count > 0 ? &groups->rows[member - job->members] : NULL;

    return row && row->cells ? &groups->items[row->group] : NULL;
}
