/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the timeouts that no core can tell by itself. A device may report an execution that timed out like
 * any other, and NEURON_RT_EXEC_TIMEOUT may be of any length. What shows is that the job went no further. */
#pragma once

#include "analysis/judge/job.h"

/* Changes the states of those whose last execution has timed out, though only the whole job shows that. */
void job_presume_timeouts(struct job *job);
