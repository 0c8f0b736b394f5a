/* SPDX-License-Identifier: Apache-2.0 */
/* What the daemon does with a verdict: it logs, counts and stores what is new, tells the meters their parts,
 * and closes the stops that a job has come back from. */
#pragma once

#include "analysis/judge/judge.h"
#include "daemon/monitor/state.h"

void verdicts_release(struct verdicts *verdicts);
void verdicts_take(struct monitor *monitor, const struct verdict *verdict, enum judge_scope scope);
