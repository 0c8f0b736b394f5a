/* SPDX-License-Identifier: Apache-2.0 */
/* The stretches that the history lacks, until they go into a batch. A zeroed list is empty. */
#pragma once

#include "history/batch.h"

struct gap_list {
    struct gap *items;
    size_t count;
    size_t capacity;
};

/* Neighbours with one reason become one gap, so that all the cores of a job give one row. */
void gap_list_add(struct gap_list *list, const char *host, struct owner owner, const char *job_id,
                  struct interval time, const char *reason);

/* Empties the list into the batch. Returns the earliest start, or UINT64_MAX. */
uint64_t gap_list_put(struct gap_list *list, struct batch *batch);
void gap_list_release(struct gap_list *list);
