/* SPDX-License-Identifier: Apache-2.0 */
/* What a job loses to ranks that take longer, which is less than their excess if others have as much to do.
 */
#pragma once

#include "analysis/judge/excess.h"

/* In a pipeline of M microbatches, every stage is on the path of the first one, and the longest stage sets
 * the pace of the rest. So a step takes 1/M of any stage's time and all of the longest's. This gives 1/M, or
 * 0 for a job that is no pipeline. The step's transfers make it somewhat too large. */
double table_fill_share(const struct step_table *table, struct columns columns);

/* For each step in the columns of the first culprit. Each row must know its own. */
double table_find_loss(const struct step_table *table, const struct excess *culprits, size_t count,
                       bool *ret_is_bound);
