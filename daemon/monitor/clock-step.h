/* SPDX-License-Identifier: Apache-2.0 */
/* Carries the monitor over a step of the host's clock. Every time that it holds is restated on the new clock,
 * so a span that is open across the step keeps its age: a hang is neither made up nor missed. */
#pragma once

#include "daemon/monitor/state.h"

/* Once a pass has settled which events it will read, and before it reads any. */
void clock_step_follow(struct monitor *monitor);

/* While `size_ns` is set: restates an event if it was stamped before the step. */
void clock_step_restate(const struct monitor *monitor, struct event *event);
