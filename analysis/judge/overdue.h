/* SPDX-License-Identifier: Apache-2.0 */
/* Whether a job hangs. */
#pragma once

#include "analysis/judge/job.h"

/* The member that shows best that the job hangs, or NULL if it does not. */
const struct member *job_find_overdue(const struct job *job);

/* How long it has been held up, by its own evidence or by that of the job. */
uint64_t job_overdue_for(const struct job *job, const struct member *overdue);
