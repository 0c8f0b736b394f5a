/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the rank that had a numerical error first. Collectives then bring it to the others. */
#pragma once

#include "analysis/judge/job.h"

void judge_numerical_errors(struct job *job);
