/* SPDX-License-Identifier: Apache-2.0 */
/* Makes the facts of how each process ended: FACT_EXIT and FACT_KILL. */
#pragma once

#include "daemon/monitor/state.h"

/* Once in each pass, when it is known which processes have ended. */
void exits_count_oom_kills(struct monitor *monitor, bool any_has_just_ended);

/* Returns whether its facts have changed. A parent may tell long after the end. */
bool exits_update(struct monitor *monitor, struct watched *process);
