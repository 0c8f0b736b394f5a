/* SPDX-License-Identifier: Apache-2.0 */
#include "client/tree/tree.h"

#include <assert.h>
#include <errno.h>

#define BLOCK_NODES 256U

struct node_key {
    const struct node *parent;
    const struct label *function;
};

static_assert(offsetof(struct node, parent) == offsetof(struct node_key, parent) &&
                  offsetof(struct node, frame.function) == offsetof(struct node_key, function),
              "a node begins with its key");

struct node_block {
    struct node_block *next;
    struct node nodes[BLOCK_NODES];
};

void tree_release(struct tree *tree) {
    HASH_CLEAR(hh, tree->nodes);
    HASH_RELEASE(tree->labels, free);
    while (tree->blocks)
        free(TAKE(tree->blocks, tree->blocks->next));
    *tree = (struct tree){0};
}

static void *fail(struct tree *tree, int r) {
    if (tree->failure == 0)
        tree->failure = r;
    return NULL;
}

void *tree_out_of_memory(struct tree *tree) {
    return fail(tree, -ENOMEM);
}

int tree_check(const struct tree *tree, struct error *error) {
    if (LIKELY(tree->failure == 0))
        return 0;
    if (tree->failure == -E2BIG)
        return error_set(error, -E2BIG,
                         "the tree has more than %u distinct call paths, which is the limit; "
                         "profile a shorter run",
                         TREE_NODES_MAX);
    return error_set(error, tree->failure, "cannot build the tree: %s", strerror(-tree->failure));
}

/* Labels */

static const struct label *intern(struct tree *tree, struct text text) {
    struct label *label;

    HASH_FIND(hh, tree->labels, text.data, text.size, label);
    if (label)
        return label;
    label = malloc(sizeof(*label) + text.size);
    if (!label)
        return tree_out_of_memory(tree);
    label->text = (struct text){memcpy(label + 1, text.data, text.size), text.size};
    HASH_ADD_KEYPTR(hh, tree->labels, label->text.data, text.size, label);
    if (HASH_ADDED(label))
        return label;
    free(label);
    return tree_out_of_memory(tree);
}

const struct label *tree_label(struct tree *tree, struct text text) {
    if (utf8_valid(text))
        return intern(tree, text);

    /* Left to the JSON writer, two such names could become one key, twice. */
    size_t capacity = PRINTABLE_MAX(text.size);
    CLEANUP(freep) char *escaped = malloc(capacity);
    return escaped ? intern(tree, text_of(text_printable(escaped, capacity, text)))
                   : tree_out_of_memory(tree);
}

int label_compare(const struct label *a, const struct label *b) {
    struct text x = a->text, y = b->text;
    int order = memcmp(x.data, y.data, MIN(x.size, y.size));

    return order != 0 ? order : (x.size > y.size) - (x.size < y.size);
}

/* Nodes */

static void keep_spare(struct tree *tree, struct node *node) {
    node->next_sibling = tree->spare;
    tree->spare = node;
}

static bool add_block(struct tree *tree) {
    struct node_block *block = malloc(sizeof(*block));

    if (!block)
        return false;
    block->next = tree->blocks;
    tree->blocks = block;
    for (size_t i = BLOCK_NODES; i-- > 0;)
        keep_spare(tree, &block->nodes[i]);
    return true;
}

struct node *tree_loose_node(struct tree *tree) {
    if (tree->node_count == TREE_NODES_MAX)
        return fail(tree, -E2BIG);
    if (!tree->spare && !add_block(tree))
        return tree_out_of_memory(tree);

    struct node *node = TAKE(tree->spare, tree->spare->next_sibling);
    memset(node, 0, offsetof(struct node, hh));
    tree->node_count++;
    return node;
}

/* The key is two addresses, which input cannot choose, so it needs no keyed hash. */
static unsigned hash_of(const struct node *parent, const struct label *function) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t mixed = ((uintptr_t)parent * odd + (uintptr_t)function) * odd;

    return (unsigned)((mixed ^ mixed >> 32) * odd >> 32);
}

struct node *tree_find_child(struct tree *tree, struct node *parent, const struct label *function) {
    struct node_key key = {parent, function};
    struct node *child = parent->last_found;

    if (!child || child->frame.function == function)
        return child;
    HASH_FIND_BYHASHVALUE(hh, tree->nodes, &key, sizeof(key), hash_of(parent, function), child);
    if (child)
        parent->last_found = child;
    return child;
}

static struct node *attach(struct tree *tree, struct node *parent, struct node *child) {
    unsigned hash = hash_of(parent, child->frame.function);

    child->parent = parent;
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, tree->nodes, child, sizeof(struct node_key), hash, child);
    if (!HASH_ADDED(child))
        return tree_out_of_memory(tree);
    child->next_sibling = parent->first_child;
    return parent->first_child = parent->last_found = child;
}

struct node *tree_child(struct tree *tree, struct node *parent, const struct frame *frame) {
    if (!frame->function)
        return NULL;

    struct node *child = tree_find_child(tree, parent, frame->function);
    if (child || !(child = tree_loose_node(tree)))
        return child;
    child->frame = *frame;
    return attach(tree, parent, child);
}

/* Merging. Each step moves a whole subtree or frees a node, so it costs no more than building did. */

static struct node *detach_first_child(struct tree *tree, struct node *parent) {
    struct node *child = TAKE(parent->first_child, parent->first_child->next_sibling);

    assert(tree->nodes); /* it has this child */
    HASH_DEL(tree->nodes, child);
    return child;
}

static void absorb(struct tree *tree, struct node *heir, struct node *node) {
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        node_charge(heir, metric, node->exclusive[metric]);
    heir->calls = saturating_add(heir->calls, node->calls);
    tree->node_count--;
    keep_spare(tree, node);
}

void tree_dissolve(struct tree *tree, struct node *heir, struct node *loose) {
    /* The two go down in step, and come back up by their parents. */
    for (struct node *node = loose; node;) {
        if (!node->first_child) {
            absorb(tree, TAKE(heir, heir->parent), TAKE(node, node->parent));
            continue;
        }

        struct node *child = detach_first_child(tree, node);
        struct node *twin = tree_find_child(tree, heir, child->frame.function);
        if (twin) {
            heir = twin;
            node = child;
        } else
            attach(tree, heir, child);
    }
}

void tree_graft(struct tree *tree, struct node *parent, struct node *loose, const struct frame *frame) {
    if (!frame->function)
        return;

    struct node *twin = tree_find_child(tree, parent, frame->function);
    loose->frame = *frame;
    if (twin)
        tree_dissolve(tree, twin, loose);
    else
        attach(tree, parent, loose);
}

/* The finished tree */

void tree_walk_next(struct tree_walk *walk) {
    struct node *node = walk->node;

    if (!walk->leaving && node->first_child)
        *walk = (struct tree_walk){node->first_child, walk->depth + 1, false};
    else if (!walk->leaving)
        walk->leaving = true;
    else if (walk->depth == 0)
        walk->node = NULL;
    else if (node->next_sibling)
        *walk = (struct tree_walk){node->next_sibling, walk->depth, false};
    else
        *walk = (struct tree_walk){node->parent, walk->depth - 1, true};
}

/* By the weight of `*metric` if there is one, and then by name. */
static int compare_nodes(const void *left, const void *right, void *metric) {
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
    const enum metric *by = metric;

    if (by && a->inclusive[*by] != b->inclusive[*by])
        return a->inclusive[*by] > b->inclusive[*by] ? -1 : 1;
    return label_compare(a->frame.function, b->frame.function);
}

static void sort_children(struct node *parent, struct node **scratch, enum metric *metric) {
    size_t count = 0;

    while (parent->first_child)
        scratch[count++] = TAKE(parent->first_child, parent->first_child->next_sibling);
    qsort_r(scratch, count, sizeof(struct node *), compare_nodes, metric);
    while (count-- > 0)
        scratch[count]->next_sibling = TAKE(parent->first_child, scratch[count]);
}

static int sort(struct tree *tree, enum metric *metric, struct error *error) {
    CLEANUP(freep) struct node **scratch = calloc(tree->node_count + 1, sizeof(struct node *));

    if (!scratch)
        tree_out_of_memory(tree);
    else
        TREE_WALK(walk, tree->root)
            if (!walk.leaving)
                sort_children(walk.node, scratch, metric);
    return tree_check(tree, error);
}

int tree_sort_by_weight(struct tree *tree, enum metric metric, struct error *error) {
    return sort(tree, &metric, error);
}

static void add_up(struct node *node) {
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        node->inclusive[metric] = node->exclusive[metric];
        for (const struct node *child = node->first_child; child; child = child->next_sibling)
            node->inclusive[metric] = saturating_add(node->inclusive[metric], child->inclusive[metric]);
    }
}

static struct node *choose_root(struct node *all) {
    bool has_cost = all->exclusive[METRIC_CPU] > 0 || all->exclusive[METRIC_MEM] > 0;

    return all->first_child && !all->first_child->next_sibling && !has_cost ? all->first_child : all;
}

int tree_finish(struct tree *tree, struct error *error) {
    tree->all.frame.function = tree_label(tree, TEXT("(all)"));
    if (tree->failure < 0)
        return tree_check(tree, error);

    tree->root = choose_root(&tree->all);
    TREE_WALK(walk, tree->root)
        if (walk.leaving) {
            add_up(walk.node);
            tree->depth = MAX(tree->depth, walk.depth);
        }
    if (tree->depth > TREE_DEPTH_MAX)
        return error_set(error, -E2BIG, "calls nest more than %u deep, which is the limit", TREE_DEPTH_MAX);
    return sort(tree, NULL, error);
}

static void prune_children(struct node *parent, bool all, enum metric metric, uint64_t least) {
    for (struct node **link = &parent->first_child; *link;)
        if (all || (*link)->inclusive[metric] < least)
            parent->pruned =
                saturating_add(parent->pruned, TAKE(*link, (*link)->next_sibling)->inclusive[metric]);
        else
            link = &(*link)->next_sibling;
}

size_t tree_prune(struct tree *tree, uint64_t depth, enum metric metric, uint64_t least) {
    size_t left = 0;

    TREE_WALK(walk, tree->root)
        if (!walk.leaving) {
            prune_children(walk.node, walk.depth >= depth, metric, least);
            left++;
        }
    return left;
}
