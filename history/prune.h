/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps a history within its bounds, at the cost of those who have the most in it. */
#pragma once

#include "history/layout.h"

struct history_bounds {
    uint64_t size;
    uint64_t age_ns;
    uint64_t now_ns;
    /* How far a clock that has just been stepped forward may be ahead. Nothing ages by that. */
    uint64_t doubt_ns;
};

/* What the disk lacks. Executions make way for all of it. The rest makes way only for what the history itself
 * adds, or a program that keeps the disk full would wipe out weeks in minutes. */
struct shortage {
    uint64_t all;
    int64_t own; /* pruning takes off what it has used, which may be more, since files go whole */
};

/* Removes what is too old. Then executions, down to an eighth of the size; and then the oldest of any kind. A
 * file that has been removed has no `path`. It does all that it can before it fails. */
int history_prune(struct history_files *files, struct history_bounds bounds, struct shortage *shortage);
