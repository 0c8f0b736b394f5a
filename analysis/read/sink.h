/* SPDX-License-Identifier: Apache-2.0 */
/* Where a verb takes the executions in its window. Those of a history stream past and are not kept, so that
 * memory does not grow with it. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/rollup.h"

/* Each gives a negative errno to end the reading. Texts last as long as the source. */
struct sink {
    int (*execution)(struct sink *sink, const struct core *core, const struct execution *execution);
    /* In place of executions that have aged out, or that are too many to read quickly. */
    int (*rollup)(struct sink *sink, const struct core *core, const struct rollup *rollup);
    /* May be NULL, and then a notice tells of it. */
    int (*gap)(struct sink *sink, const char *host, struct interval gap, const char *reason);
    /* Cores of jobs that are over are about to be freed: it calls source_hold() for each that it still refers
     * to. May be NULL. */
    void (*hold)(struct sink *sink);
    /* Gets those cores, once they have been judged. May be NULL. */
    int (*retire)(struct sink *sink, const struct core *const *cores, size_t count);
    bool wants_all;     /* however many there are */
    bool wants_history; /* the daemon's, even without a window */
    bool wants_periods; /* a history's rows are to be kept in their cores too, for the judge */
};
