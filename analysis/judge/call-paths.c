/* SPDX-License-Identifier: Apache-2.0 */
/* Sorted from their outermost frames in, the paths are a call tree: a node is a run of them. Functions
 * and their lines take turns as its levels, since time may be spread over one function's lines, or lie in one
 * line of a function that all ranks spend their whole step in. */
#include "analysis/judge/call-paths.h"

#include "analysis/judge/thresholds.h"

#include <math.h>

struct node {
    struct path *first, *end;
    uint32_t depth;
    bool is_function; /* or else one line of it */
    double counts[VIEW_COUNT];
};

static uint32_t depth_of(const struct call_path *call) {
    return call ? call->depth : 0;
}

static const struct call_path *caller_at(const struct call_path *call, uint32_t depth) {
    while (depth_of(call) > depth)
        call = call->caller;
    return call;
}

static int compare_texts(struct text a, struct text b) {
    return a.size != b.size || a.size == 0 ? COMPARE(a.size, b.size) : memcmp(a.data, b.data, a.size);
}

static int compare_functions(const struct call_path *a, const struct call_path *b) {
    int order = compare_texts(a->frame.function, b->frame.function);

    return order != 0 ? order : compare_texts(a->frame.file, b->frame.file);
}

static int by_callers(const void *left, const void *right) {
    const struct path *a = left, *b = right;
    const struct call_path *x = caller_at(a->call, depth_of(b->call)),
                           *y = caller_at(b->call, depth_of(a->call));

    if (a->occupation != b->occupation)
        return COMPARE(a->occupation, b->occupation);
    if (x == y || !x || !y)
        return COMPARE(depth_of(a->call), depth_of(b->call));
    while (x->caller != y->caller) {
        x = x->caller;
        y = y->caller;
    }

    int order = compare_functions(x, y);
    return order != 0 ? order : COMPARE(x->frame.line, y->frame.line);
}

static const struct call_path *node_call(const struct node *node) {
    return caller_at(node->first->call, node->depth);
}

/* Begin with a zeroed child. */
static bool next_child(const struct node *parent, struct node *child) {
    const uint32_t depth = parent->depth + !parent->is_function;
    struct path *path = child->end ? child->end : parent->first;

    while (path < parent->end && depth_of(path->call) < depth)
        path++;
    if (path == parent->end)
        return false;
    *child = (struct node){path, path, depth, .is_function = !parent->is_function};
    for (const struct call_path *own = node_call(child); child->end < parent->end; child->end++) {
        const struct call_path *call = caller_at(child->end->call, depth);

        if (call != own && (!child->is_function || compare_functions(call, own) != 0))
            break;
        child->counts[child->end->view] += child->end->count;
    }
    return true;
}

struct search {
    const struct spending *spending;
    double least_ns;
    ptrdiff_t path_count;
    struct node best;
    struct evidence evidence;
    bool departs; /* the best does */
};

/* Callers that all ranks share have the excess too, but it is only a part of their time. One that every path
 * goes through sets none apart, as in workers whose idle samples are left out. */
static bool rule_departs(const struct search *search, const struct node *node, struct evidence evidence) {
    return node->end - node->first < search->path_count &&
           evidence.usual_ns <= DEPARTURE_USUAL_SHARE_MAX * evidence.ns;
}

/* A call that a thread never leaves, such as a loop or a wait for another thread, grows with the step
 * whatever the cause. Workers that are always busy do set the pace. */
static bool rule_only_grows_with_the_step(const struct spending *spending, struct evidence evidence) {
    double usual_share = evidence.usual_ns / spending->step_ns[VIEW_PAST];

    return spending->role == ROLE_FEEDER && evidence.by_past && usual_share >= WHOLE_STEP_SHARE_MIN &&
           WHOLE_STEP_SHARE_MIN * evidence.ns / spending->step_ns[VIEW_OWN] <= usual_share;
}

/* If nothing departs, the innermost call that has the excess will do: one that has become a little slower. */
static void search_below(struct search *search, const struct node *parent) {
    for (struct node child = {0}; next_child(parent, &child);) {
        struct evidence evidence = weigh_samples(search->spending, child.counts);
        bool is_enough = evidence_excess(evidence) >= search->least_ns &&
                         !rule_only_grows_with_the_step(search->spending, evidence);
        bool departs = is_enough && rule_departs(search, &child, evidence);

        if (departs ? !search->departs || evidence_excess(evidence) > evidence_excess(search->evidence)
                    : is_enough && !search->departs &&
                          (!search->best.first || evidence.ns <= search->evidence.ns))
            *search = (struct search){search->spending, search->least_ns, search->path_count, child,
                                      evidence,         departs};
        if (!departs && evidence.ns >= search->least_ns)
            search_below(search, &child);
    }
}

/* Down by the greatest excess, for as long as that is more than stays behind. */
static const struct call_path *follow(const struct spending *spending, struct node node) {
    for (;;) {
        struct node best = {0};
        double most = 0, rest = node.counts[VIEW_OWN];

        for (struct node child = {0}; next_child(&node, &child);) {
            double ns = evidence_excess(weigh_samples(spending, child.counts));

            best = ns > most ? child : best;
            most = fmax(most, ns);
            rest -= child.counts[VIEW_OWN];
        }
        if (!best.first || (!node.is_function && best.counts[VIEW_OWN] < rest))
            return node_call(&node);
        node = best;
    }
}

/* It stands for the frames that were left out of a deep stack. */
static bool is_gap(const struct call_path *call) {
    return call->frame.file.size == 0;
}

struct departure find_departure(struct spending *spending, enum occupation occupation, double least_ns) {
    struct search search = {spending, .least_ns = fmax(least_ns, 1)};
    struct path *first = spending->paths, *end;

    if (spending->path_count == 0)
        return (struct departure){0};
    qsort(first, spending->path_count, sizeof(*first), by_callers);
    for (end = first; end < spending->paths + spending->path_count && end->occupation <= occupation; end++)
        first += end->occupation < occupation;
    search.path_count = end - first;
    search_below(&search, &(struct node){.first = first, .end = end});
    if (!search.best.first)
        return (struct departure){0};

    const struct call_path *call = follow(spending, search.best);
    if (is_gap(call) && call->caller)
        call = call->caller;

    /* A line that departs is where the function that does is called. */
    const struct call_path *from = caller_at(call, search.best.depth + !search.best.is_function);
    return (struct departure){search.evidence, call, is_gap(from) ? caller_at(call, from->depth + 1) : from};
}
