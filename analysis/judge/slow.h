/* SPDX-License-Identifier: Apache-2.0 */
/* Whether a job is slow, when, and for whom. Slow means slower than its peers, or than its own past. */
#pragma once

#include "analysis/judge/job.h"

/* Of a job that has stopped it gives the findings alone, and no notes. */
void judge_slow(struct job *job, bool has_stopped);
