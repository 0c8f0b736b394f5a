/* SPDX-License-Identifier: Apache-2.0 */
/* Moves the device events of one ring to host time. A sync point follows its execution, so this reads ahead
 * in the ring, and back for the start of a stop. A zeroed one is ready for use. */
#pragma once

#include "analysis/trace/clock.h"
#include "daemon/store/scan.h"

struct host_time {
    struct core_clock clock;
    bool begun;
    uint64_t ahead;       /* the ticket up to which sync points have been taken */
    uint64_t looked_back; /* how many slots that has cost */
};

/* Also readies it for another ring. */
void host_time_release(struct host_time *time);

/* `event` is the one at `ticket`. Fails only with -ENOMEM. */
int host_time_apply(struct host_time *time, struct scan *scan, const struct scan_ring *ring, uint64_t ticket,
                    struct event *event);
