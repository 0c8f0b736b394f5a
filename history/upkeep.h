/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps a history small and within its bounds. Only the daemon that writes it may call these. */
#pragma once

#include "history/pack.h"
#include "history/prune.h"

/* Prunes, and then packs some finished files: a roll-up becomes one row, and after a day it spans a minute.
 * Where that would leave no room for two weeks, it spans more.
 * New rows wait meanwhile, so it returns 1 to be called again, and may leave a file half done in `packer`. */
int history_upkeep(const char *root, struct history_bounds bounds, struct shortage *shortage,
                   struct packer **packer);

/* After a crash: repairs the files that were still growing. */
int history_repair(const char *root);
