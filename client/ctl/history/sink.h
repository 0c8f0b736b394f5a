/* SPDX-License-Identifier: Apache-2.0 */
/* Where a verb takes the executions in its window. Those of a history stream past and are not kept, so that
 * memory does not grow with it. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/rollup.h"

/* Each gives a negative errno to end the reading. Cores and texts last as long as the source. */
struct sink {
    int (*execution)(struct sink *sink, const struct core *core, const struct execution *execution);
    /* In place of executions that have aged out, or that are too many to read quickly. */
    int (*rollup)(struct sink *sink, const struct core *core, const struct rollup *rollup);
    /* May be NULL, and then a notice tells of it. */
    int (*gap)(struct sink *sink, const char *host, struct interval gap, const char *reason);
    bool wants_all;     /* however many there are */
    bool wants_history; /* the daemon's, even without a window */
};
