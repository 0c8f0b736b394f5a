/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps a history small and within its bounds. Only the daemon that writes it may call these. */
#pragma once

#include "common/base/macro.h"

struct history_bounds {
    uint64_t size;
    uint64_t age_ns;
};

/* Removes what is too old, and then the oldest until the rest fits. Executions go first, down to an eighth of
 * the size. Then packs some finished files: a roll-up becomes one row, and after a day it spans a minute.
 * Returns 1 if more are waiting to be packed. */
int history_upkeep(const char *root, struct history_bounds bounds, uint64_t now_ns);

/* After a crash: repairs the files that were still growing. */
int history_repair(const char *root);
