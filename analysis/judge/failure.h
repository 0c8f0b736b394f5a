/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the ranks that were seen to fail by themselves: by a status of libnrt's, a signal or an exit status.
 */
#pragma once

#include "analysis/judge/job.h"

/* Returns whether that explains why the job has stopped. `overdue` may be NULL. */
bool judge_failures(struct job *job, const struct member *overdue);
