/* SPDX-License-Identifier: Apache-2.0 */
/* The rules for slow jobs. Each adds at most one finding of its own kind. */
#pragma once

#include "analysis/judge/step-table.h"

/* Each returns whether it has accounted for some columns, so that it is worth another try on the others. */
bool find_recompiling(struct step_table *table, struct columns *ret);
bool find_stall(struct step_table *table, struct columns *ret);
bool find_straggler(struct step_table *table, struct columns *ret);
bool find_slowdown(struct step_table *table, struct columns *ret);

/* As a share of the step without it. It adds the note only if `is_wanted`. */
double find_imbalance(struct step_table *table, bool is_wanted);

/* The same of long steps, for a job of which the other rules say nothing. */
double find_long_steps(struct step_table *table, bool is_wanted);
