/* SPDX-License-Identifier: Apache-2.0 */
#include "client/tree/device.h"

#include "analysis/trace/clock.h"

#define WINDOW_SPANS 256U
#define EXTRA_SPANS_MAX (1024U * 1024U)

/* A folded span, which those that follow it may lie within. */
struct device_call {
    struct node *node;
    uint64_t start_ns;
    uint64_t stop_ns;
    uint64_t children_ns;
};

void device_track_release(struct device_track *track) {
    free(track->window);
    free(track->stack);
    *track = (struct device_track){0};
}

/* An outer span comes before those within it. */
static int compare_spans(const void *left, const void *right) {
    const struct device_span *a = left, *b = right;

    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->stop_ns != b->stop_ns)
        return a->stop_ns > b->stop_ns ? -1 : 1;
    return b->is_execution - a->is_execution;
}

/* An execution has a span on each physical core, and its time is their union. */
static void join_executions(struct device_track *track) {
    struct device_span *last = NULL, *out = track->window;

    for (const struct device_span *span = track->window; span < track->window + track->count; span++) {
        if (span->is_execution && last && exec_id_equal(last->exec_id, span->exec_id) &&
            span->start_ns <= last->stop_ns) {
            last->stop_ns = MAX(last->stop_ns, span->stop_ns);
            continue;
        }
        if (span->is_execution)
            last = out;
        *out++ = *span;
    }
    track->count = (size_t)(out - track->window);
}

static void put_in_order(struct device_track *track) {
    qsort(track->window, track->count, sizeof(*track->window), compare_spans);
    join_executions(track);
    /* An execution that grew may now hold a span that starts with it. */
    qsort(track->window, track->count, sizeof(*track->window), compare_spans);
}

static void pop(struct device_track *track) {
    const struct device_call *call = &track->stack[--track->depth];

    node_charge(call->node, METRIC_CPU, saturating_sub(call->stop_ns - call->start_ns, call->children_ns));
}

/* Returns the innermost call that holds the span, or NULL. */
static struct device_call *unwind_to(struct device_track *track, const struct device_span *span) {
    for (; track->depth > 0; pop(track)) {
        struct device_call *call = &track->stack[track->depth - 1];

        if (call->start_ns <= span->start_ns && span->start_ns < call->stop_ns &&
            span->stop_ns <= call->stop_ns)
            return call;
    }
    return NULL;
}

static void fold_one(struct device_track *track, struct tree *tree, const struct device_span *span) {
    if (ARRAY_RESERVE(track->stack, track->stack_capacity, track->depth + 1) < 0) {
        tree_out_of_memory(tree);
        return;
    }

    struct device_call *caller = unwind_to(track, span);
    struct node *node =
        tree_child(tree, caller ? caller->node : track->core, &(struct frame){.function = span->name});
    if (caller)
        caller->children_ns = saturating_add(caller->children_ns, span->stop_ns - span->start_ns);
    if (!node)
        return;
    node->calls++;
    track->stack[track->depth++] = (struct device_call){node, span->start_ns, span->stop_ns, 0};
}

static void fold_oldest(struct device_track *track, struct tree *tree, size_t count) {
    for (size_t i = 0; i < count; i++)
        fold_one(track, tree, &track->window[i]);
    track->count -= count;
    memmove(track->window, track->window + count, track->count * sizeof(*track->window));
}

/* How many spans come before the last execution but one, so that no more can belong among them. */
static size_t count_settled(const struct device_track *track) {
    size_t index = track->count;

    for (int executions = 0; index > 0 && executions < 2;)
        executions += track->window[--index].is_execution;
    return index;
}

/* Frees at least half of the window, or doubles it, so that each span is sorted only a few times. */
static void make_room(struct device_track *track, struct device_windows *windows) {
    size_t size = WINDOW_SPANS + track->extra;

    put_in_order(track);

    size_t settled = count_settled(track);
    if (settled < track->count / 2 && windows->extra_spans + size <= EXTRA_SPANS_MAX) {
        windows->extra_spans += size;
        track->extra += size;
    } else
        fold_oldest(track, windows->tree, MAX(settled, track->count / 2));
}

void device_track_add(struct device_track *track, struct device_windows *windows,
                      const struct device_span *span) {
    if (!track->core && !(track->core = tree_loose_node(windows->tree)))
        return;
    if (track->count == WINDOW_SPANS + track->extra)
        make_room(track, windows);
    if (ARRAY_RESERVE(track->window, track->capacity, track->count + 1) < 0)
        tree_out_of_memory(windows->tree);
    else
        track->window[track->count++] = *span;
}

void device_track_finish(struct device_track *track, struct tree *tree) {
    if (track->count > 0) {
        put_in_order(track);
        fold_oldest(track, tree, track->count);
    }
    while (track->depth > 0)
        pop(track);
}
