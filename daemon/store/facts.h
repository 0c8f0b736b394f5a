/* SPDX-License-Identifier: Apache-2.0 */
/* Takes facts out of a producer's memory, which may hold anything. */
#pragma once

#include "analysis/model/fact-list.h"
#include "common/shm/region.h"

/* Adds those that have come since the last call, with at most a ring's worth of work. Returns how many more
 * were overwritten, malformed or had no room, which is added to the list's `lost` too. */
uint64_t facts_collect(const struct region *region, struct fact_reader *reader, struct fact_list *list);
