/* SPDX-License-Identifier: Apache-2.0 */
/* Sampled Python stacks, from snapshots, a history or the daemon. */
#include "client/ctl/input.h"
#include "client/ctl/selection.h"
#include "client/ctl/tree/source.h"
#include "client/ctl/verb.h"
#include "common/base/show.h"

#include <stdio.h>

/* A function is one node whatever its line, but two files' functions of one name are two. `doing` may be
 * NULL.
 */
static struct node *child_for(struct tree *tree, struct node *parent, const struct stack_frame *frame,
                              const char *doing) {
    const char *slash = frame->file.size > 0 ? memrchr(frame->file.data, '/', frame->file.size) : NULL;
    struct text file = slash ? text_between(slash + 1, frame->file.data + frame->file.size) : frame->file;
    char name[1024];

    if (!parent)
        return NULL;
    snprintf(name, sizeof(name), "%.*s%s%.*s%s%s%s", TEXT_ARG(frame->function), file.size > 0 ? " (" : "",
             TEXT_ARG(file), file.size > 0 ? ")" : "", doing ? " " : "", doing ? doing : "");
    return tree_child(tree, parent,
                      &(struct frame){tree_label(tree, text_of(name)),
                                      file.size > 0 ? tree_label(tree, frame->file) : NULL, frame->line,
                                      false});
}

/* NULL for a thread that simply runs. */
static const char *name_of(struct thread_activity activity) {
    static const char *const waits[] = {
        [THREAD_WAIT_UNKNOWN] = "waits",
        [THREAD_WAIT_OPEN] = "opens a file",
        [THREAD_WAIT_READ] = "reads a file",
        [THREAD_WAIT_WRITE] = "writes a file",
        [THREAD_WAIT_PAGE] = "waits for a page",
        [THREAD_WAIT_FILE_LOCK] = "waits for a file lock",
        [THREAD_WAIT_LOCK] = "waits for a lock",
        [THREAD_WAIT_GIL] = "waits for the GIL",
        [THREAD_WAIT_SLEEP] = "sleeps",
        [THREAD_WAIT_PIPE] = "waits for a pipe or socket",
        [THREAD_WAIT_CHILD] = "waits for a child",
        [THREAD_WAIT_DEVICE] = "waits for a device",
    };

    if (activity.state == THREAD_RUNNING)
        return activity.collecting ? "collects garbage" : NULL;
    return activity.state == THREAD_STOPPED ? "is stopped" : waits[activity.wait];
}

static void add_sample(struct tree *tree, const struct stack_sample *sample) {
    static const struct stack_frame workers = {TEXT_INIT("(workers)"), TEXT_INIT(""), 0},
                                    no_stack = {TEXT_INIT("(no Python stack)"), TEXT_INIT(""), 0};
    const struct stack_frame *path[STACK_FRAMES_MAX] = {&no_stack};
    struct node *node =
        sample->activity.role == ROLE_WORKER ? child_for(tree, &tree->all, &workers, NULL) : &tree->all;
    const char *doing = name_of(sample->activity);
    size_t depth = 0;

    for (const struct call_path *call = sample->call; call && depth < ELEMENTSOF(path); call = call->caller)
        path[depth++] = &call->frame;
    for (depth = MAX(depth, 1U); depth-- > 0;)
        node = child_for(tree, node, path[depth], NULL);
    if ((node = doing ? child_for(tree, node, path[0], doing) : node))
        node_charge(node, METRIC_CPU, whole_ns(sample->seconds * 1e9));
}

static int by_address(const void *left, const void *right) {
    return COMPARE(*(const uintptr_t *)left, *(const uintptr_t *)right);
}

static int add_process(struct sample_set *set, const struct process *process) {
    CLEANUP(sample_set_release) struct sample_set own = {0};
    int r = samples_over(&process->facts.usage, selection_window(), &own);

    return r < 0 ? r : sample_set_add_all(set, &own, 1);
}

/* A process counts once, though it has several cores. */
static int gather(const struct trace_source *source, uint64_t rank, struct sample_set *set) {
    size_t total, count = 0;
    struct core *const *cores = source_cores(source, &total);
    CLEANUP(freep) const struct process **processes = calloc(total + 1, sizeof(void *));
    int r = 0;

    if (!processes)
        return -ENOMEM;
    for (size_t i = 0; i < total; i++)
        if (rank == UINT64_MAX || (core_rank(cores[i]) >= 0 && (uint64_t)core_rank(cores[i]) == rank))
            processes[count++] = cores[i]->process;
    qsort(processes, count, sizeof(void *), by_address);
    for (size_t i = 0; i < count && r == 0; i++)
        r = i > 0 && processes[i] == processes[i - 1] ? 0 : add_process(set, processes[i]);
    sample_set_fold(set, SIZE_MAX);
    return r;
}

/* A node has the line of the first path through it. */
static int heaviest_first(const void *left, const void *right) {
    return COMPARE(((const struct stack_sample *)right)->seconds,
                   ((const struct stack_sample *)left)->seconds);
}

int read_samples(struct tree *tree, char **paths, uint64_t rank, struct error *error) {
    CLEANUP(source_freep) struct trace_source *source = NULL;
    CLEANUP(sample_set_release) struct sample_set set = {0};
    double count = 0;
    int r = input_read(paths, &(struct input){.records_suffice = true, .wants_usage = USAGE_WHOLE}, &source,
                       error);

    if (r < 0 || (r = source_explain(gather(source, rank, &set), error)) < 0)
        return r;
    if (set.count == 0) {
        notice(
            "no stacks were sampled of those ranks in that time; snapshots, a history and the daemon have them "
            "for a job with the relay, unless NRT_TRACE_STACKS is off");
        return 0;
    }
    qsort(set.items, set.count, sizeof(*set.items), heaviest_first);
    for (size_t i = 0; i < set.count; i++) {
        add_sample(tree, &set.items[i]);
        count += set.items[i].count;
    }
    notice("these times are estimated from %s samples", SHOW_COUNT(whole_ns(count + 0.5)));
    return tree_check(tree, error);
}
