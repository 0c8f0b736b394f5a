/* SPDX-License-Identifier: Apache-2.0 */
/* Gathers one core's executions from inputs that may overlap, and come in any order.
 *
 * There is one rule: for each stretch of time, the most detailed source wins. An execution that several
 * inputs have is taken from the best of them (enum execution_source), and sums stand in only where they have
 * counted more than the executions do. The core keeps the latest executions. Of the others only their periods
 * remain, and the time that they covered, so memory does not grow with the input. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/rollup.h"

/* Of each core. They may fall while it is read. */
struct store_limits {
    size_t executions;
    size_t periods;
};

/* Set the first two members, and zero the rest. */
struct core_store {
    struct core *core;
    const struct store_limits *limits;

    size_t settled;              /* so many of the core's executions are in order, and there once */
    struct period_series stated; /* by snapshots */
    struct interval *covered;    /* by the forgotten executions: apart, and in order */
    size_t covered_count;
    size_t covered_capacity;
    bool has_own; /* executions that are not a history's */
};

void core_store_release(struct core_store *store);
/* Frees the core's executions and periods too. More may then be added. */
void core_store_clear(struct core_store *store);

/* Gives back the room for more, after an input that is likely to be the last. */
void core_store_shrink(struct core_store *store);

/* Each of these fails only with -ENOMEM. */
int core_store_add(struct core_store *store, const struct execution *execution);
/* For one that the store does not have. Where it would push out another input's, it is only counted. */
int core_store_offer(struct core_store *store, const struct execution *execution);
/* Of executions that were not added. */
int core_store_add_rollup(struct core_store *store, const struct rollup *rollup);
/* All that a snapshot has of the core, whichever of their executions are added too. */
int core_store_add_periods(struct core_store *store, struct period_series *periods);
/* Puts the core's executions in order, each once, and within the limits. */
int core_store_settle(struct core_store *store);
/* Nothing more will be added. Gives the core its periods. */
int core_store_finish(struct core_store *store);

/* Both look only among the settled executions. The first gives how many began before that moment. */
size_t core_store_count_before(const struct core_store *store, uint64_t time_ns);
bool core_store_has(const struct core_store *store, const struct execution *execution);
