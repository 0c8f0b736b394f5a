/* SPDX-License-Identifier: Apache-2.0 */
/* A verdict as one HTML page. For each job it has the findings, a heat map, and the usual step. */
#pragma once

#include "analysis/judge/job.h"
#include "analysis/read/source.h"

int page_print(const struct verdict *verdict, const struct trace_source *source);

/* Its parts. `culprits` says, for each member of the job, whether it is one. */
void put_heat_map(struct buffer *out, const struct job *job, const bool *culprits);
void put_usual_steps(struct buffer *out, const struct job *job, const bool *culprits);

/* The executions of a core that are in the window. */
static inline const struct execution *shown_executions(const struct core *core, size_t *ret_count) {
    size_t first = 0;

    while (first < core->execution_count && core->executions[first].start_ns < core->window.start_ns)
        first++;
    *ret_count = core->execution_count - first;
    return *ret_count > 0 ? core->executions + first : NULL;
}
