/* SPDX-License-Identifier: Apache-2.0 */
/* Whom the ranks of a job that hangs are waiting for. */
#pragma once

#include "analysis/judge/job.h"

/* Adds a hang, or a pause. */
void judge_hang(struct job *job, const struct member *overdue);
