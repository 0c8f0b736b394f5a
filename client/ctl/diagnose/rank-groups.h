/* SPDX-License-Identifier: Apache-2.0 */
/* The judge's table of a stopped job, with the ranks that do the same put together. */
#pragma once

#include "analysis/model/finding.h"

#define RANK_GROUPS_MAX 10U

struct rank_group {
    const struct stop_row *row; /* of its first rank */
    struct core_list cores;     /* borrowed from the groups */
    bool has_one_stack;         /* all its ranks have the same */
};

/* Culprits first, then those that are waited for, and within each the largest first. Zeroed, it is empty. */
struct rank_groups {
    struct rank_group *items;
    size_t count;
    const struct core **cores;
};

/* Ranks differ by their model and their stack only if that leaves at most RANK_GROUPS_MAX groups. There may
 * yet be more. Fails only with -ENOMEM. */
int rank_groups_make(struct rank_groups *groups, const struct stop *stop);
void rank_groups_release(struct rank_groups *groups);
