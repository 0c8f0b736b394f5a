/* SPDX-License-Identifier: Apache-2.0 */
#include "client/tree/spans.h"

#include "analysis/explain/wording.h"

#include <utlist.h>

/* An open host span. Its node is loose, because its stop may bring the model's name, or may never come. */
struct open_call {
    struct node *node;
    struct thread *thread; /* NULL once it has been taken off the stack */
    uint64_t children_ns;
    uint64_t gaps; /* the core's count when it was opened */
    bool outlived_caller;
    struct open_call *prev, *next;
};

/* It exists while it has a span open, or was the last to open one. */
struct thread {
    uint64_t id;
    struct open_call *stack; /* the innermost first */
    UT_hash_handle hh;
};

struct core_state {
    struct thread *threads;
    struct thread *current;
    struct open_call *set_aside; /* open, but taken off their stacks */
    struct device_track device;
};

static struct span_folder *folder_of(struct core *core) {
    return source_context(core);
}

/* Frames */

static const struct label *built_name(struct span_folder *folder) {
    return folder->name.failed ? tree_out_of_memory(folder->tree)
                               : tree_label(folder->tree, buffer_text(&folder->name));
}

static const struct label *build_frame_name(struct span_folder *folder, const struct span *span) {
    struct text type = event_type_name(span->start);

    if (!span->model.name.data)
        return tree_label(folder->tree, type);
    buffer_clear(&folder->name);
    buffer_append(&folder->name, type);
    buffer_append(&folder->name, TEXT(" ("));
    buffer_append(&folder->name, span->model.name);
    buffer_append_char(&folder->name, ')');
    return built_name(folder);
}

static const struct label *frame_name(struct span_folder *folder, const struct span *span) {
    uint32_t type = span_type(span);

    if (span->model.name.data || type >= EVENT_TYPE_COUNT)
        return build_frame_name(folder, span);
    if (!folder->type_labels[type])
        folder->type_labels[type] = build_frame_name(folder, span);
    return folder->type_labels[type];
}

static const struct label *core_name(struct span_folder *folder, const struct core *core, bool with_process) {
    const struct origin *origin = &core->process->origin;

    buffer_clear(&folder->name);
    buffer_printf(&folder->name, "NeuronCore %u", core_neuroncore(core));
    if (with_process) {
        buffer_printf(&folder->name, origin->host[0] ? " (host %s, " : " (", origin->host);
        if (core_rank(core) >= 0)
            buffer_printf(&folder->name, "rank %d, ", core_rank(core));
        buffer_printf(&folder->name, "%s)", PROCESS_LABEL(core->process));
    }
    return built_name(folder);
}

static uint64_t bytes_allocated(const struct span *span) {
    uint64_t bytes = 0, status = 0, on_device = true;

    if (span_type(span) != NRTT_NRT_DMA_MEM_ALLOC)
        return 0;
    span_number(span, KEY_ALLOCATED_BYTES, &bytes);
    span_number(span, KEY_RETURN_CODE, &status);
    span_number(span, KEY_IS_NC_HBM, &on_device);
    return status == 0 && on_device ? bytes : 0;
}

/* Each thread's stack */

static void drop_if_idle(struct core_state *state, struct thread *thread) {
    if (thread && !thread->stack && thread != state->current) {
        HASH_DEL(state->threads, thread);
        free(thread);
    }
}

static struct thread *select_thread(struct core_state *state, uint64_t id) {
    struct thread *thread;

    if (state->current && state->current->id == id)
        return state->current;
    drop_if_idle(state, TAKE_PTR(state->current));
    HASH_FIND(hh, state->threads, &id, sizeof(id), thread);
    if (!thread && (thread = calloc(1, sizeof(*thread)))) {
        thread->id = id;
        HASH_ADD(hh, state->threads, id, sizeof(id), thread);
        if (!HASH_ADDED(thread))
            free(TAKE_PTR(thread));
    }
    return state->current = thread;
}

static struct open_call *caller_of(const struct open_call *call) {
    return call->thread ? call->next : NULL;
}

static struct open_call *callee_of(const struct open_call *call) {
    return call->thread && call != call->thread->stack ? call->prev : NULL;
}

static struct node *parent_node(struct tree *tree, const struct open_call *call) {
    return caller_of(call) ? caller_of(call)->node : &tree->all;
}

static void unlink_call(struct core_state *state, struct open_call *call) {
    struct open_call **list = call->thread ? &call->thread->stack : &state->set_aside;

    DL_DELETE(*list, call);
    drop_if_idle(state, TAKE_PTR(call->thread));
}

/* A span that is still open when its caller stops, with events lost meanwhile, has most likely lost its
 * stop. What seemed to be its children are the caller's, and it must collect no more. */
static void set_aside_doubtful(struct core *core, struct open_call *caller) {
    struct tree *tree = folder_of(core)->tree;
    struct core_state *state = core->user;
    struct open_call *call;

    while ((call = callee_of(caller)) && call->gaps != core->tracer->spans.gaps) {
        tree_dissolve(tree, caller->node, TAKE_PTR(call->node));
        caller->children_ns = saturating_add(caller->children_ns, TAKE(call->children_ns, 0));
        unlink_call(state, call);
        DL_PREPEND(state->set_aside, call);
    }
    if (call)
        call->outlived_caller = true;
}

/* Spans */

static void on_opened(struct core *core, struct span *span) {
    if (span->on_device)
        return;

    struct tree *tree = folder_of(core)->tree;
    struct thread *thread = select_thread(core->user, span->start->record.thread_id);
    struct node *node = tree_loose_node(tree);
    struct open_call *call = thread && node ? malloc(sizeof(*call)) : NULL;
    if (!call) {
        tree_out_of_memory(tree);
        return;
    }
    *call = (struct open_call){.node = node, .thread = thread, .gaps = core->tracer->spans.gaps};
    DL_PREPEND(thread->stack, call);
    span->user = call;
}

static void close_on_host(struct core *core, const struct span *span, struct open_call *call) {
    struct span_folder *folder = folder_of(core);
    struct node *node = call->node ? call->node : tree_loose_node(folder->tree);
    struct open_call *caller = caller_of(call);

    set_aside_doubtful(core, call);
    if (caller)
        caller->children_ns =
            saturating_add(caller->children_ns, MAX(span_duration(span), call->children_ns));
    if (node) {
        node->calls++;
        node_charge(node, METRIC_CPU, saturating_sub(span_duration(span), call->children_ns));
        node_charge(node, METRIC_MEM, bytes_allocated(span));
        tree_graft(folder->tree, parent_node(folder->tree, call), node,
                   &(struct frame){.function = frame_name(folder, span)});
    }
    unlink_call(core->user, call);
    free(call);
}

/* Only the part of a span that lies in the window counts. */
static struct span clip(const struct core *core, const struct span *whole) {
    struct span span = *whole;

    if (!span.unsynced) {
        span.start_ns = MAX(span.start_ns, core->window.start_ns);
        span.stop_ns = MIN(span.stop_ns, core->window.stop_ns);
    }
    return span;
}

static void on_closed(struct core *core, const struct span *whole) {
    struct span_folder *folder = folder_of(core);
    struct core_state *state = core->user;
    const struct span clipped = clip(core, whole), *span = &clipped;
    struct error ignored;

    source_fail(core, tree_check(folder->tree, &ignored));
    folder->folded++;
    folder->has_device |= span->on_device;
    folder->has_host |= !span->on_device;
    if (span->user)
        close_on_host(core, span, span->user);
    else if (span->on_device)
        device_track_add(&state->device, &folder->windows,
                         &(struct device_span){frame_name(folder, span), span->start_ns, span->stop_ns,
                                               span->exec_id, span_type(span) == NRTT_NC_EXEC_RUNNING});
}

/* Its length is unknown, so it has no time of its own. It keeps its children only if it was really
 * still running when the trace ended. */
static void on_abandoned(struct core *core, const struct span *span) {
    struct span_folder *folder = folder_of(core);
    struct tree *tree = folder->tree;
    struct open_call *call = span->user;

    folder->unfinished++;
    if (!call)
        return;
    if (call->node && call->node->first_child && core->tracer->finishing && !span->doubtful &&
        !call->outlived_caller) {
        call->node->calls++;
        tree_graft(tree, parent_node(tree, call), call->node,
                   &(struct frame){.function = frame_name(folder, span)});
    } else if (call->node)
        tree_dissolve(tree, &tree->all, call->node);
    unlink_call(core->user, call);
    free(call);
}

static void on_skipped(struct core *core, const struct span *span) {
    struct tree *tree = folder_of(core)->tree;
    struct open_call *call = span->user;

    if (!call)
        return;
    if (call->node)
        tree_dissolve(tree, parent_node(tree, call), call->node);
    unlink_call(core->user, call);
    free(call);
}

static void on_stray_stop(struct core *core, const struct event *stop) {
    (void)stop;
    folder_of(core)->stray_stops++;
}

struct source_options span_folder_init(struct span_folder *folder, struct tree *tree) {
    static const struct core_handlers handlers = {
        .opened = on_opened,
        .closed = on_closed,
        .abandoned = on_abandoned,
        .stray_stop = on_stray_stop,
        .skipped = on_skipped,
    };

    *folder = (struct span_folder){.tree = tree, .windows = {.tree = tree}};
    return (struct source_options){
        .handlers = &handlers, .context = folder, .user_size = sizeof(struct core_state)};
}

static void free_calls(struct open_call *list) {
    while (list)
        free(TAKE(list, list->next));
}

static void thread_free(struct thread *thread) {
    free_calls(thread->stack);
    free(thread);
}

void span_folder_release(struct span_folder *folder) {
    struct core *core;

    SOURCE_FOREACH(core, folder->source) {
        struct core_state *state = core->user;

        HASH_RELEASE(state->threads, thread_free);
        free_calls(state->set_aside);
        device_track_release(&state->device);
    }
    source_free(folder->source);
    buffer_release(&folder->name);
}

void span_folder_finish(struct span_folder *folder) {
    const struct process *first = NULL;
    bool with_process = false;
    struct core *core;

    SOURCE_FOREACH(core, folder->source) {
        first = first ? first : core->process;
        with_process |= core->process != first;
    }
    SOURCE_FOREACH(core, folder->source) {
        struct device_track *device = &((struct core_state *)core->user)->device;

        device_track_finish(device, folder->tree);
        if (device->core)
            tree_graft(folder->tree, &folder->tree->all, TAKE_PTR(device->core),
                       &(struct frame){.function = core_name(folder, core, with_process)});
    }
}
