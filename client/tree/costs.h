/* SPDX-License-Identifier: Apache-2.0 */
/* Folds cost events into a call tree, with one stack for each thread.
 *
 * Cost is never guessed onto a function. What is spent with no frame open goes to the tree's top, and
 * once events are lost, that process's stacks start afresh under a frame that says so. When the tree is
 * full, each function gets one more node for all its new callers, so its own cost stays exact. */
#pragma once

#include "client/tree/tree.h"
#include "common/event/cost-event.h"

#define COST_THREADS_MAX 65536U
/* The rest of a tree is for one node of each function. */
#define COST_PATHS_MAX 4000000U
#define COST_OTHER_PATHS "(other call paths)"

/* What knows the program's code. */
struct cost_resolver {
    /* Gives the function that holds `pc`, with labels from `tree`, or returns false. */
    bool (*function_at)(void *context, struct tree *tree, uint64_t pc, struct frame *ret);
    /* Goes down from a function's node through those that were inlined at `pc`. NULL if the tree fails. */
    struct node *(*descend)(void *context, struct tree *tree, struct node *node, uint64_t pc);
};

/* Set the first five members and zero the rest. Without a resolver, functions are named by their pc. */
struct cost_folder {
    struct tree *tree;
    struct node *top; /* where the outermost calls go: the tree's `all`, or a node below it */
    size_t paths_max; /* the nodes at which the tree is full; 0 for COST_PATHS_MAX */
    const struct cost_resolver *resolver;
    void *context;

    uint64_t events;
    uint64_t lost;
    uint64_t gaps;
    uint64_t stray_returns;   /* with no frame open */
    uint64_t foreign_returns; /* whose pc is in another function than the one on top */
    uint64_t unresolved;      /* Calls whose pc the resolver does not know */
    struct node *others;      /* above the functions whose paths did not fit, or NULL */

    struct cost_thread *threads;
    struct cost_thread *current;
    struct lossy_process *lossy;
    struct known_pc *known_pcs;
    struct node **paths; /* by id, less 1 */
    size_t path_count, path_capacity;
};

void cost_folder_release(struct cost_folder *folder);

/* After a failure, only cost_folder_release() may follow. */
int cost_folder_add(struct cost_folder *folder, const struct cost_event *event, struct error *error);

/* How many frames have had no Return. Their cost is in the tree already. */
uint64_t cost_folder_open_frames(const struct cost_folder *folder);
