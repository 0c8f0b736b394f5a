/* SPDX-License-Identifier: Apache-2.0 */
#include "client/tree/costs.h"

#include "client/wasm/probe.h"
#include "common/base/buffer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define KNOWN_PC_BITS 14

struct thread_key {
    struct cost_process process;
    uint64_t thread_id;
};

/* A thread exists while it has frames open, or is current. */
struct cost_thread {
    struct thread_key key;
    struct node *top;
    struct node **callers; /* a node's parent may be an inlined function, which is no frame to return to */
    size_t depth, capacity;
    struct node *call_site; /* the inlined function that the last event named as the next to call, or NULL */
    uint64_t last_gap;      /* that its stack started afresh from, or 0 */
    UT_hash_handle hh;
};

struct lossy_process {
    struct cost_process key;
    uint64_t last_gap; /* numbered from 1 */
    UT_hash_handle hh;
};

/* An entry of a cache of fixed size, because one function can have any number of pcs. */
struct known_pc {
    uint64_t pc;
    struct frame frame;
    bool resolved;
};

static void thread_free(struct cost_thread *thread) {
    free(thread->callers);
    free(thread);
}

void cost_folder_release(struct cost_folder *folder) {
    HASH_RELEASE(folder->threads, thread_free);
    free(TAKE_PTR(folder->paths));
    HASH_RELEASE(folder->lossy, free);
    free(TAKE_PTR(folder->known_pcs));
    folder->current = NULL;
}

/* Frames */

static struct known_pc *cache_entry(struct cost_folder *folder, uint64_t pc) {
    return &folder->known_pcs[pc * 0x9e3779b97f4a7c15 >> (64 - KNOWN_PC_BITS)];
}

/* The entry's function is NULL unless the pc is resolved or has been called. */
static struct known_pc *look_up(struct cost_folder *folder, uint64_t pc) {
    struct known_pc *known = cache_entry(folder, pc);

    if (!known->frame.function || known->pc != pc) {
        *known = (struct known_pc){.pc = pc};
        known->resolved = folder->resolver &&
                          folder->resolver->function_at(folder->context, folder->tree, pc, &known->frame);
    }
    return known;
}

static const struct frame *frame_of_call(struct cost_folder *folder, uint64_t pc) {
    struct known_pc *known = look_up(folder, pc);

    if (!known->frame.function) {
        char hex[sizeof("0x") + 16];

        snprintf(hex, sizeof(hex), "0x%" PRIx64, pc);
        known->frame.function = tree_label(folder->tree, text_of(hex));
    }
    folder->unresolved += folder->resolver && !known->resolved;
    return &known->frame;
}

static bool is_full(const struct cost_folder *folder) {
    return folder->tree->node_count >= (folder->paths_max > 0 ? folder->paths_max : COST_PATHS_MAX);
}

static struct node *others(struct cost_folder *folder) {
    struct tree *tree = folder->tree;

    if (!folder->others)
        folder->others = tree_child(tree, folder->top,
                                    &(struct frame){.function = tree_label(tree, TEXT(COST_OTHER_PATHS))});
    return folder->others;
}

static struct node *among_others(struct cost_folder *folder, const struct frame *frame) {
    return others(folder) ? tree_child(folder->tree, folder->others, frame) : NULL;
}

static struct node *inlined_in(struct cost_folder *folder, struct node *node, uint64_t pc) {
    if (!folder->resolver)
        return node;
    if (UNLIKELY(is_full(folder)) && node != folder->top && !(node = among_others(folder, &node->frame)))
        return NULL;
    return folder->resolver->descend(folder->context, folder->tree, node, pc & WASM_OFFSET_MASK);
}

/* A function that is both inlined and called in one place has one frame, whichever came first. */
static struct node *called_from(struct cost_folder *folder, struct node *caller, uint64_t pc) {
    const struct frame *frame = frame_of_call(folder, pc);
    bool fits = LIKELY(!is_full(folder)) || tree_find_child(folder->tree, caller, frame->function);
    struct node *node = fits ? tree_child(folder->tree, caller, frame) : among_others(folder, frame);

    if (node && node->frame.inlined)
        node->frame = *frame;
    return node;
}

static void charge(struct node *node, const struct cost_event *event) {
    node_charge(node, METRIC_CPU, event->cpu_cost);
    node_charge(node, METRIC_MEM, event->mem_cost);
}

/* Threads */

static int refuse_threads(struct error *error) {
    return error_set(error, -E2BIG,
                     "more than %u threads have frames open or events lost, which is the limit",
                     COST_THREADS_MAX);
}

static int out_of_memory(struct cost_folder *folder, struct error *error) {
    tree_out_of_memory(folder->tree);
    return tree_check(folder->tree, error);
}

static void leave_thread(struct cost_folder *folder) {
    struct cost_thread *thread = TAKE_PTR(folder->current);

    if (thread && thread->depth == 0) {
        HASH_DEL(folder->threads, thread);
        thread_free(thread);
    }
}

static struct cost_thread *add_thread(struct cost_folder *folder, const struct thread_key *key) {
    struct cost_thread *thread = malloc(sizeof(*thread));

    if (!thread)
        return NULL;
    *thread = (struct cost_thread){.key = *key, .top = folder->top};
    HASH_ADD(hh, folder->threads, key, sizeof(*key), thread);
    if (!HASH_ADDED(thread))
        free(TAKE_PTR(thread));
    return thread;
}

static struct lossy_process *find_lossy(const struct cost_folder *folder, const struct cost_process *key) {
    struct lossy_process *process;

    HASH_FIND(hh, folder->lossy, key, sizeof(*key), process);
    return process;
}

/* Any number of Calls and Returns may have been in the gap, so nothing is known of the stack. */
static void heed_gaps(struct cost_folder *folder, struct cost_thread *thread) {
    const struct lossy_process *process = find_lossy(folder, &thread->key.process);
    struct tree *tree = folder->tree;

    if (!process || process->last_gap == thread->last_gap)
        return;
    thread->top = tree_child(tree, folder->top,
                             &(struct frame){.function = tree_label(tree, TEXT("(after lost events)"))});
    thread->depth = 0;
    thread->call_site = NULL;
    thread->last_gap = process->last_gap;
}

static NOINLINE int enter_thread(struct cost_folder *folder, const struct thread_key *key,
                                 struct error *error) {
    struct cost_thread *thread;

    leave_thread(folder);
    HASH_FIND(hh, folder->threads, key, sizeof(*key), thread);
    if (!thread && HASH_COUNT(folder->threads) == COST_THREADS_MAX)
        return refuse_threads(error);
    if (!folder->known_pcs)
        folder->known_pcs = calloc(1U << KNOWN_PC_BITS, sizeof(*folder->known_pcs));
    if (!folder->known_pcs || (!thread && !(thread = add_thread(folder, key))))
        return out_of_memory(folder, error);
    heed_gaps(folder, thread);
    folder->current = thread;
    return tree_check(folder->tree, error);
}

/* Events */

static int add_gap(struct cost_folder *folder, const struct cost_event *event, struct error *error) {
    struct lossy_process *process = find_lossy(folder, &event->process);

    if (!process && HASH_COUNT(folder->lossy) == COST_THREADS_MAX)
        return refuse_threads(error);
    if (!process && (process = calloc(1, sizeof(*process)))) {
        process->key = event->process;
        HASH_ADD(hh, folder->lossy, key, sizeof(process->key), process);
        if (!HASH_ADDED(process))
            free(TAKE_PTR(process));
    }
    if (!process)
        return out_of_memory(folder, error);
    process->last_gap = ++folder->gaps;
    folder->lost = saturating_add(folder->lost, event->count);
    leave_thread(folder);
    return 0;
}

/* The bytes are what the caller asks of an allocator. Inlined code has reported its instructions already. */
static int add_call(struct cost_folder *folder, struct cost_thread *thread, struct node *caller,
                    const struct cost_event *event, struct error *error) {
    node_charge(thread->top, METRIC_CPU, event->cpu_cost);
    node_charge(caller, METRIC_MEM, event->mem_cost);
    if (thread->depth == TREE_DEPTH_MAX)
        return error_set(
            error, -E2BIG,
            "calls nest more than %u deep, which is the limit; does the tracer leave out Returns?",
            TREE_DEPTH_MAX);
    if (thread->depth == thread->capacity &&
        ARRAY_RESERVE(thread->callers, thread->capacity, thread->depth + 1) < 0)
        return out_of_memory(folder, error);
    thread->callers[thread->depth++] = thread->top;
    thread->top = called_from(folder, caller, event->pc);
    if (thread->top)
        thread->top->calls++;
    return tree_check(folder->tree, error);
}

static void add_return(struct cost_folder *folder, struct cost_thread *thread, uint64_t pc) {
    if (thread->depth == 0) {
        /* After a gap, it leaves one of the frames that are not known. */
        folder->stray_returns += thread->last_gap == 0;
        return;
    }
    if (folder->resolver) {
        const struct known_pc *known = look_up(folder, pc);

        folder->foreign_returns += known->resolved && known->frame.function != thread->top->frame.function;
    }
    thread->top = thread->callers[--thread->depth];
}

static int add_inlined_step(struct cost_folder *folder, struct cost_thread *thread,
                            const struct cost_event *event, struct error *error) {
    struct node *node = inlined_in(folder, thread->top, event->pc);

    if (node)
        charge(node, event);
    if (wasm_pc_is_call_site(event->pc))
        thread->call_site = node;
    return tree_check(folder->tree, error);
}

/* The numbering may start again, so that profiles can be joined with cat. */
static int check_path(struct cost_folder *folder, const struct cost_event *event, struct error *error) {
    if (event->path_id == 1)
        folder->path_count = 0;
    if (event->path_id != folder->path_count + 1)
        return error_set(error, -EBADMSG,
                         "path %" PRIu64 " stands where path %zu should; were lines sorted or left out?",
                         event->path_id, folder->path_count + 1);
    if (event->caller_path_id >= event->path_id)
        return error_set(error, -EBADMSG, "the caller of path %" PRIu64 " is not an earlier path",
                         event->path_id);
    if (folder->path_count == TREE_NODES_MAX)
        return error_set(error, -E2BIG, "there are more than %u paths, which is the limit", TREE_NODES_MAX);
    if (ARRAY_RESERVE(folder->paths, folder->path_capacity, folder->path_count + 1) < 0)
        return out_of_memory(folder, error);
    return 0;
}

static int add_path(struct cost_folder *folder, const struct cost_event *event, struct error *error) {
    int r = check_path(folder, event, error);

    if (r < 0)
        return r;

    struct node *caller = event->caller_path_id > 0 ? folder->paths[event->caller_path_id - 1] : folder->top;
    struct node *node = event->pc == WASM_OTHER_PATHS_PC ? others(folder)
                        : wasm_pc_is_inlined(event->pc)  ? inlined_in(folder, caller, event->pc)
                                                         : called_from(folder, caller, event->pc);
    if (!node)
        return tree_check(folder->tree, error);
    charge(node, event);
    node->calls = saturating_add(node->calls, event->count);
    folder->paths[folder->path_count++] = node;
    return 0;
}

int cost_folder_add(struct cost_folder *folder, const struct cost_event *event, struct error *error) {
    struct thread_key key = {event->process, event->thread_id};

    if (event->type == COST_LOST)
        return add_gap(folder, event, error);
    if (!folder->current || memcmp(&folder->current->key, &key, sizeof(key)) != 0) {
        int r = enter_thread(folder, &key, error);
        if (r < 0 || !folder->current)
            return r;
    }

    struct cost_thread *thread = folder->current;
    struct node *call_site = TAKE_PTR(thread->call_site);
    folder->events++;
    if (event->type == COST_CALL)
        return add_call(folder, thread, call_site ? call_site : thread->top, event, error);
    if (event->type == COST_PATH)
        return add_path(folder, event, error);
    if (event->type == COST_STEP && wasm_pc_is_inlined(event->pc) && thread->depth > 0)
        return add_inlined_step(folder, thread, event, error);
    charge(thread->top, event);
    if (event->type == COST_RETURN)
        add_return(folder, thread, event->pc);
    return 0;
}

uint64_t cost_folder_open_frames(const struct cost_folder *folder) {
    uint64_t count = 0;

    for (const struct cost_thread *thread = folder->threads; thread; thread = thread->hh.next)
        count += thread->depth;
    return count;
}
