/* SPDX-License-Identifier: Apache-2.0 */
/* The durations of an execution, by the names that CSV, JSON and --by give them. */
#pragma once

#include "analysis/model/execution.h"

enum duration {
    /* The parts of a step come first. */
    DURATION_DEVICE = PART_COUNT,
    DURATION_TOTAL,
    DURATION_LATENCY,
    DURATION_STEP,
    DURATION_WAIT,
    DURATION_GAP,
    DURATION_COLUMNS, /* listings have those so far together, and the next among the details */
    DURATION_LOAD = DURATION_COLUMNS,
    DURATION_COUNT,
};

const char *duration_key(unsigned duration);
uint64_t duration_of(const struct execution *execution, unsigned duration);
