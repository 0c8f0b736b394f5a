/* SPDX-License-Identifier: Apache-2.0 */
/* The facts of one process, in bounded space.
 *
 * Two reports are of the same fact if they agree in their kind, core, start and subject, such as the thread.
 * The one that reaches further is kept, so a fact may be reported again and again, and in any order. */
#pragma once

#include "analysis/model/usage-log.h"

/* By kind, then by core, then by the end of their intervals. It owns their stacks. Zeroed, it is empty. */
struct fact_list {
    struct fact *items;
    size_t count;
    size_t capacity;
    uint64_t lost; /* facts that the process reported, and that are not here */
    struct usage_log usage;
};

void fact_list_release(struct fact_list *list);

/* Copies the fact. Past a limit for each kind the oldest goes, but readings of memory are thinned out, so
 * that they span the process's life. Fails only with -ENOMEM. */
int fact_list_add(struct fact_list *list, const struct fact *fact);

/* Gives back spare room, and shares the stacks that another process has too. One thread must own both. */
void fact_list_compact(struct fact_list *list, const struct fact_list *neighbour);

void fact_list_forget(struct fact_list *list, enum fact_kind kind);

/* The one of that kind and core, which may be FACT_NO_CORE, that ends last. NULL if there is none. */
const struct fact *fact_list_last(const struct fact_list *list, enum fact_kind kind, int32_t nc_idx);

#define FACT_FOREACH(fact, list, of_kind)                                                               \
    for (const struct fact *fact = (list)->items; fact && fact < (list)->items + (list)->count; fact++) \
        if (fact->kind == (of_kind))
