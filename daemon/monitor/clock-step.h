/* SPDX-License-Identifier: Apache-2.0 */
/* Carries the monitor over a step of the host's clock. Every time that it holds is restated on the new clock,
 * so a span that is open across the step keeps its age: a hang is neither made up nor missed. */
#pragma once

#include "common/event/event.h"

struct monitor;

/* Zero it. */
struct clock_step {
    int64_t known_ns; /* the sum of the steps that have been followed */
    int64_t size_ns;  /* of the last, while events from before it may still come; otherwise 0 */
    uint64_t seen_ns; /* monotonic */
};

/* Once a pass has settled which events it will read, and before it reads any. */
void clock_step_follow(struct monitor *monitor);

/* While `size_ns` is set: restates an event if it was stamped before the step. */
void clock_step_restate(const struct monitor *monitor, struct event *event);
