/* SPDX-License-Identifier: Apache-2.0 */
/* Notices when the host's clock is stepped. Slewing moves the monotonic clock too, so only a step, or a
 * suspend, changes the distance between the two. A zeroed watch takes the clock as it finds it. */
#pragma once

#include <stdint.h>

struct clock_watch {
    uint64_t offset_ns; /* the real clock less the monotonic one */
    int64_t steps_ns;   /* the sum of all so far */
    uint64_t doubt_ns;
    uint64_t doubted_ns; /* monotonic */
};

/* Returns `steps_ns`, brought up to date. */
int64_t clock_watch_steps(struct clock_watch *watch);

/* How far the clock may be ahead. A step forward is believed once it has stood for a day. */
uint64_t clock_watch_doubt(struct clock_watch *watch);

/* Takes a step that was seen in another way. */
void clock_watch_suspect(struct clock_watch *watch, int64_t step_ns);
