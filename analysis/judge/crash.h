/* SPDX-License-Identifier: Apache-2.0 */
/* Whether a job's trouble began with a death, and whose. */
#pragma once

#include "analysis/judge/job.h"

/* Returns whether a crash explains why the job has stopped. */
bool judge_crash(struct job *job, bool is_hung);
