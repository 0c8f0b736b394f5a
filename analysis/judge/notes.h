/* SPDX-License-Identifier: Apache-2.0 */
/* What is worth a word in a job that is not known to have stopped. */
#pragma once

#include "analysis/judge/job.h"

void note_unfinished(struct job *job);
void note_missing_events(struct job *job);
void note_memory_growth(struct job *job);
