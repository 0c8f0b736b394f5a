/* SPDX-License-Identifier: Apache-2.0 */
/* Which ranks of a group do the same work, so that one can be slower than another. In a pipeline they are a
 * stage. */
#pragma once

#include "analysis/judge/groups.h"

/* Numbers each row's `peers` from 0, and sorts the rows by that. Returns how many sets of peers there are. */
size_t group_find_peers(struct group *group);

/* How many rows, from that one on, are its peers. */
static inline size_t group_count_peers(const struct group *group, size_t first) {
    size_t end = first + 1;

    while (end < group->count && group->rows[end]->peers == group->rows[first]->peers)
        end++;
    return end - first;
}
