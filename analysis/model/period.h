/* SPDX-License-Identifier: Apache-2.0 */
/* The roll-up that the judge reads: the sums of one core's executions, of all models, over a stretch of time.
 * Periods reach much further back than the executions that a core keeps. */
#pragma once

#include "analysis/model/execution.h"
#include "analysis/model/measure.h"
#include "common/base/clock.h"

#define PERIOD_MIN_NS (10 * NS_PER_SEC)

struct period {
    struct interval time; /* in which its executions began; both ends are multiples of its length */
    uint64_t count;       /* of executions whose whole step is known; the sums are of those */
    uint64_t rarest; /* the count of the model that ran least often, if history's roll-ups tell; else 0 */
    uint64_t parts_ns[PART_COUNT];
    uint64_t details[DETAIL_COUNT];
    bool has_details; /* all of its executions had them */
};

/* Periods of one length, in order. The lengths are 10 s, 20 s, a minute and its doublings, so a period of one
 * series lies whole within a period of any series that has longer ones. Zeroed, it is empty. */
struct period_series {
    struct period *items;
    size_t count;
    size_t capacity;
    uint64_t length_ns;
};

void period_series_release(struct period_series *series);

/* Each fails only with -ENOMEM. The first passes over one whose step or host time is not known. */
int period_series_add_execution(struct period_series *series, const struct execution *execution);
/* For executions that the series does not have yet. */
int period_series_add(struct period_series *series, const struct period *period);
/* For executions that it may have: in each period, whichever of the two has counted more stands. */
int period_series_overlay(struct period_series *series, struct period_series *other);

/* Each merges neighbours: into periods of at least that length, or until there are no more than `max`. */
void period_series_lengthen(struct period_series *series, uint64_t length_ns);
void period_series_limit(struct period_series *series, size_t max);

/* NULL if none holds that moment. */
struct period *period_series_find(const struct period_series *series, uint64_t time_ns);
