/* SPDX-License-Identifier: Apache-2.0 */
/* Makes the facts of how each process ended: FACT_EXIT and FACT_KILL. */
#pragma once

#include "analysis/model/measure.h"
#include "common/shm/layout.h"

struct monitor;
struct watched;

/* The kernel tells a daemon without privileges only how many processes the OOM killer has killed. Zeroed,
 * nothing is known. */
struct oom_kills {
    uint64_t total;
    uint64_t read_ns; /* Unix time, as is the next; 0 while no process is watched */
    /* The latest rises, as long as they follow closely on each other. */
    struct interval time;
    uint64_t count;
};

/* What the facts of one process were last made from. */
struct known_exit {
    struct process_end ending;
    bool oom_killed;
};

/* Once in each pass, when it is known which processes have ended. */
void exits_count_oom_kills(struct monitor *monitor, bool any_has_just_ended);

/* Returns whether its facts have changed. A parent may tell long after the end. */
bool exits_update(struct monitor *monitor, struct watched *process);
