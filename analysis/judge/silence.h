/* SPDX-License-Identifier: Apache-2.0 */
/* A job in which every rank has stopped executing, and none waits in libnrt. */
#pragma once

#include "analysis/judge/job.h"

/* Returns whether it has added a hang, a pause or a note. */
bool judge_silence(struct job *job);
