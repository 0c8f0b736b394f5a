/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/followed.h"

#include "client/relay/stacks/proc.h"
#include "common/base/clock.h"

#include <fcntl.h>

#define REOPEN_MAX_NS (64 * NS_PER_SEC)
#define THREADS_SEARCHED_MAX 1024U
#define SEARCHES_AFTER_A_LOSS 2U

static void let_go(struct kept_subject *kept) {
    if (TAKE(kept->is_open, false))
        subject_close(&kept->subject);
}

/* Returns whether it was due. A young process is the likeliest to change. */
static bool reopen(struct kept_subject *kept, uint32_t pid, bool with_stacks, uint64_t now_ns) {
    if (kept->is_open && now_ns < kept->due_ns)
        return false;
    if (!kept->is_open)
        kept->found_ns = now_ns;
    let_go(kept);
    kept->is_open = subject_open(&kept->subject, pid, with_stacks) == 0;
    kept->due_ns = now_ns + MIN(3 * (now_ns - kept->found_ns), REOPEN_MAX_NS);
    return true;
}

/* NULL if it is followed already, or there is no room. */
static struct followed_thread *slot_for(struct followed_thread *threads, size_t count, uint32_t tid) {
    struct followed_thread *vacant = NULL;

    for (size_t i = count; i-- > 0;)
        if (threads[i].tid == tid)
            return NULL;
        else if (threads[i].tid == 0)
            vacant = &threads[i];
    return vacant;
}

static void follow(struct followed_thread *slot, struct kept_subject *process, uint32_t tid) {
    int folder = process->is_open ? proc_open_folder(process->subject.folder, "task/", tid) : -1;

    if (folder < 0)
        return;
    *slot = (struct followed_thread){.tid = tid, .folder = folder, .process = process};
    slot->call = openat(folder, "syscall", O_RDONLY | O_CLOEXEC);
    slot->has_totals = task_read_totals(folder, &slot->totals);
}

/* Python's list of threads may be older than this one. */
static void add_feeder(struct followed *followed, uint32_t tid) {
    struct followed_thread *slot = tid ? slot_for(followed->feeders, FEEDERS_MAX, tid) : NULL;

    if (slot)
        follow(slot, &followed->own, tid);
    if (slot && slot->tid)
        subject_list_threads(&followed->own.subject);
}

void followed_add_feeders(struct followed *followed, const _Atomic uint32_t executing[CORES_MAX]) {
    for (size_t core = 0; core < CORES_MAX; core++)
        add_feeder(followed, executing[core]);
}

static void add_worker(struct followed *followed, uint32_t pid, uint64_t now_ns) {
    struct followed_thread *slot = slot_for(followed->workers, WORKERS_MAX, pid);

    if (!slot)
        return;

    struct kept_subject *kept = &followed->children[slot - followed->workers];
    let_go(kept);
    kept->subject.python_base = followed->own.subject.python_base;
    reopen(kept, pid, followed->with_stacks, now_ns);
    follow(slot, kept, pid);
}

static void add_children(struct followed *followed, int folder, uint64_t now_ns) {
    uint32_t pids[WORKERS_MAX];

    for (size_t i = 0, count = proc_children(folder, pids, WORKERS_MAX); i < count; i++)
        add_worker(followed, pids[i], now_ns);
}

/* A loader may start its workers from a thread of its own, as torch_xla's does. There may be hundreds of
 * threads, so this is done only now and then, and after a worker has gone, as at the end of an epoch. */
static void search_every_thread(struct followed *followed, uint64_t now_ns) {
    uint32_t tids[THREADS_SEARCHED_MAX];
    int process = followed->own.subject.folder;

    for (size_t i = 0, count = proc_threads(process, tids, ELEMENTSOF(tids)); i < count; i++) {
        CLEANUP(closep) int folder = proc_open_folder(process, "task/", tids[i]);

        add_children(followed, folder, now_ns);
    }
}

bool followed_update(struct followed *followed, const _Atomic uint32_t executing[CORES_MAX],
                     uint64_t now_ns) {
    bool is_new = reopen(&followed->own, (uint32_t)getpid(), followed->with_stacks, now_ns);

    if (is_new)
        followed->sees_children = access("/proc/thread-self/children", F_OK) == 0;
    add_feeder(followed, (uint32_t)getpid());
    followed_add_feeders(followed, executing);
    for (struct followed_thread *each = followed->feeders; each < followed->feeders + FEEDERS_MAX; each++)
        if (each->tid)
            add_children(followed, each->folder, now_ns);
    if (followed->own.is_open && (is_new || followed->searches > 0))
        search_every_thread(followed, now_ns);
    followed->searches -= followed->searches > 0;
    for (struct followed_thread *each = followed->workers; each < followed->workers + WORKERS_MAX; each++)
        if (each->tid) {
            reopen(each->process, each->tid, followed->with_stacks, now_ns);
            add_children(followed, each->folder, now_ns);
        }
    return is_new;
}

static void forget(struct followed *followed, struct followed_thread *thread) {
    closep(&thread->folder);
    closep(&thread->call);
    thread->tid = 0;
    if (thread->process == &followed->own)
        return;
    let_go(thread->process);
    if (thread->has_totals)
        followed->searches = SEARCHES_AFTER_A_LOSS;
}

/* A figure that any thread lacks is unknown, which NAN carries through the sums. */
static void add_thread(struct followed_thread *thread, const struct task_totals *now, double seconds,
                       double sums[THREAD_FIGURE_COUNT]) {
    for (size_t i = 0; i < THREAD_FIGURE_COUNT; i++)
        sums[i] += i == THREADS_COUNT || i == THREADS_RESIDENT
                       ? now->figures[i]
                       : (now->figures[i] - thread->totals.figures[i]) / seconds;
    thread->totals = *now;
}

static void measure_role(struct followed *followed, enum thread_role role, double seconds,
                         struct usage *usage) {
    struct followed_thread *threads = role == ROLE_FEEDER ? followed->feeders : followed->workers;
    size_t count = role == ROLE_FEEDER ? FEEDERS_MAX : WORKERS_MAX;
    double sums[THREAD_FIGURE_COUNT] = {0};
    struct task_totals now;

    for (struct followed_thread *each = threads; each < threads + count; each++)
        if (each->tid && each->has_totals && task_read_totals(each->folder, &now))
            add_thread(each, &now, seconds, sums);
        else if (each->tid)
            forget(followed, each);
    if (role == ROLE_FEEDER && sums[THREADS_COUNT] == 0)
        return;
    if (role == ROLE_FEEDER)
        sums[THREADS_RESIDENT] /= sums[THREADS_COUNT];
    for (enum thread_figure i = 0; i < THREAD_FIGURE_COUNT; i++)
        if (sums[i] >= 0)
            usage_note(usage, usage_figure_of(role, i), sums[i], seconds);
}

void followed_measure(struct followed *followed, double seconds, struct usage *usage) {
    measure_role(followed, ROLE_FEEDER, seconds, usage);
    if (followed->sees_children && followed->own.is_open)
        measure_role(followed, ROLE_WORKER, seconds, usage);
}
