/* SPDX-License-Identifier: Apache-2.0 */
/* Whether a job hangs, and whom its ranks wait for. */
#pragma once

#include "analysis/judge/job.h"

/* The member that shows best that the job hangs, or NULL if it does not. */
const struct member *job_find_overdue(const struct job *job);

/* Returns whether it is a fault. */
bool judge_hang(struct job *job, const struct member *overdue);
