/* SPDX-License-Identifier: Apache-2.0 */
/* The usual execution of each model of each job, and what made another slower than that. "Usual" is the
 * median of each duration, over a fair sample of bounded size, with no time for loading the model. NULL is an
 * empty table. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/rollup.h"
#include "client/ctl/history/columns.h"

struct usual;

struct reason {
    uint64_t usual_ns;  /* of the duration that was asked about */
    const char *part;   /* the key of what grew the most, or NULL */
    uint64_t excess_ns; /* of that part */
    char text[512];     /* the same in words, safe to print */
};

void usual_release(struct usual **table);
int usual_add(struct usual **table, const struct core *core, const struct execution *execution);
int usual_add_rollup(struct usual **table, const struct core *core, const struct rollup *rollup);

/* Once all have been added. */
void usual_explain(struct usual *table, const struct core *core, const struct execution *execution,
                   unsigned duration, struct reason *ret);
