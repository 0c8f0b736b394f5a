/* SPDX-License-Identifier: Apache-2.0 */
/* Guesses whether a job's trouble began with a death, and whose, where nothing says how its processes ended.
 */
#pragma once

#include "analysis/judge/job.h"

/* Returns whether a crash explains why the job has stopped. */
bool judge_crash(struct job *job, bool is_hung);
