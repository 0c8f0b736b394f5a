/* SPDX-License-Identifier: Apache-2.0 */
/* Sorts cores into the attempts of jobs. */
#pragma once

#include "analysis/judge/job.h"

/* Calls `visit` for each. Jobs differ by their id, namespace and user, and attempts by their restart count,
 * or else by time. */
int jobs_visit(const struct core *const *cores, size_t count, void (*visit)(struct job *job, void *context),
               void *context);
