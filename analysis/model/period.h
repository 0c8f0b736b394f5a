/* SPDX-License-Identifier: Apache-2.0 */
/* The roll-up that the judge reads: the sums of one core's executions, of all models, over a stretch of time.
 * Periods reach much further back than the executions that a core keeps. */
#pragma once

#include "analysis/model/execution.h"
#include "analysis/model/measure.h"

struct period {
    struct interval time; /* in which its executions began; both ends are multiples of its length */
    uint64_t count;       /* of executions whose whole step is known; the sums are of those */
    uint64_t rarest; /* the count of the model that ran least often, if history's roll-ups tell; else 0 */
    uint64_t parts_ns[PART_COUNT];
    uint64_t details[DETAIL_COUNT];
    bool has_details; /* all of its executions had them */
};
