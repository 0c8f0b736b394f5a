/* SPDX-License-Identifier: Apache-2.0 */
/* What one core is doing at its last known moment, by its own evidence alone. */
#pragma once

#include "analysis/judge/activity.h"

/* Of those that began within `began`, the one that says the most: the host waits for the device, and an outer
 * span for an inner one. NULL if there is none. */
const struct open_span *judge_innermost(const struct core *core, struct interval began);

struct rank_state judge_rank_state(const struct core *core);

/* As judge_rank_state(), if that execution has timed out. It may be NULL. */
struct rank_state rank_state_presuming(const struct core *core, const struct execution *timeout);

/* As judge_rank_state(), if its last execution has finished after all. It must have one. */
struct rank_state rank_state_finished(const struct core *core);

/* NEURON_RT_EXEC_TIMEOUT, or 0 if it is not known. */
uint64_t known_timeout(const struct core *core);
