/* SPDX-License-Identifier: Apache-2.0 */
/* The call tree: what each path of calls has cost. costs.h and spans.h fill it, and formats walk it.
 *
 * Repeated calls merge, so memory follows the number of distinct paths. Nothing here recurses.
 *
 * A function that cannot do its job returns NULL and leaves the reason in the tree, so that a source
 * calls tree_check() once for each event. A zeroed tree is empty, and must not move once it is in use. */
#pragma once

#include "common/base/error.h"
#include "common/base/hash.h"
#include "common/base/text.h"

#define TREE_DEPTH_MAX 100000U
#define TREE_NODES_MAX 5000000U

enum metric {
    METRIC_CPU,
    METRIC_MEM,
    METRIC_COUNT,
};

/* A name or a path, in UTF-8, which the tree holds once: equal labels are the same pointer. */
struct label {
    struct text text;
    UT_hash_handle hh;
};

/* By their bytes. */
int label_compare(const struct label *a, const struct label *b);

struct frame {
    const struct label *function;
    const struct label *file; /* NULL if it is not known */
    uint64_t line;            /* 0 if it is not known */
    bool inlined;             /* so it has no calls to count */
};

struct node {
    /* The parent and the function are the node's key. Its file and line are those of the first call. */
    struct node *parent;
    struct frame frame;
    struct node *first_child;
    struct node *next_sibling;
    struct node *last_found; /* the child that is the likeliest to be wanted next */
    uint64_t calls;          /* the source counts them; a frame that only groups others has none */
    uint64_t exclusive[METRIC_COUNT];
    uint64_t inclusive[METRIC_COUNT]; /* set by tree_finish() */
    uint64_t pruned;                  /* the weight of the children that tree_prune() took away */
    UT_hash_handle hh;
};

struct tree {
    struct node all;   /* above the top-level functions */
    struct node *root; /* set by tree_finish(): `all`, or its only child if that has all the cost */
    size_t depth;      /* set by tree_finish(): of the deepest node, below `root` */

    int failure;
    size_t node_count;
    struct node *nodes;
    struct node *spare;
    struct node_block *blocks;
    struct label *labels;
};

void tree_release(struct tree *tree);

/* -ENOMEM, or -E2BIG if the tree has passed a limit. */
int tree_check(const struct tree *tree, struct error *error);

/* For a source whose own allocation failed. Returns NULL. */
void *tree_out_of_memory(struct tree *tree);

/* Bytes that are not UTF-8 become \xNN. */
const struct label *tree_label(struct tree *tree, struct text text);

/* NULL if there is none. */
struct node *tree_find_child(struct tree *tree, struct node *parent, const struct label *function);

/* Finds or adds the node for a call from `parent`. `frame->function` may be the NULL of a failure. */
struct node *tree_child(struct tree *tree, struct node *parent, const struct frame *frame);

static inline void node_charge(struct node *node, enum metric metric, uint64_t cost) {
    node->exclusive[metric] = saturating_add(node->exclusive[metric], cost);
}

/* A node that has no place yet, for a call whose name or caller is known only when it ends. It can
 * take cost and children meanwhile. Either function below uses it up; otherwise the tree frees it. */
struct node *tree_loose_node(struct tree *tree);

/* Makes it a call from `parent`, and merges it with an earlier one. */
void tree_graft(struct tree *tree, struct node *parent, struct node *loose, const struct frame *frame);

/* Gives its cost and its children to `heir`. */
void tree_dissolve(struct tree *tree, struct node *heir, struct node *loose);

/* Adds up the inclusive costs, chooses the root, and sorts children by name. */
int tree_finish(struct tree *tree, struct error *error);

/* Sorts a finished tree's children by inclusive cost instead, the greatest first. */
int tree_sort_by_weight(struct tree *tree, enum metric metric, struct error *error);

/* Takes out of a finished tree the nodes that lie more than `depth` below the root, or whose inclusive
 * cost is below `least`. The costs of the others stay as they are. Returns how many are left. */
size_t tree_prune(struct tree *tree, uint64_t depth, enum metric metric, uint64_t least);

/* Comes to each node twice, depth first: before its children, and again with `leaving` set. Setting
 * `leaving` on the first visit passes over the children and the second visit. */
struct tree_walk {
    struct node *node; /* NULL at the end */
    size_t depth;
    bool leaving;
};

void tree_walk_next(struct tree_walk *walk);

#define TREE_WALK(walk, from) \
    for (struct tree_walk walk = {.node = (from)}; (walk).node; tree_walk_next(&(walk)))
