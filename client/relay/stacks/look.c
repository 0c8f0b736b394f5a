/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/look.h"

#include "client/producer/thread.h"
#include "client/relay/stacks/proc.h"
#include "common/base/hash.h"

#include <stdio.h>

/* A major thread is one that a verdict would name first. Of the others, a process has room for so many, and
 * for as many again that are busy. */
#define OWN_THREADS_MAX 32U
#define CHILD_THREADS_MAX 4U
#define MINOR_STACK_SIZE (2 * KIB)

/* The look at one process. */
struct visit {
    struct look *look;
    struct workspace *workspace;
    size_t index;
    struct fact blank; /* with what all its threads share */
    struct python_gil gil;
    size_t minor_count, minor_max;
};

static const struct seen_thread *seen_before(const struct look *look, uint32_t tid) {
    for (size_t i = 0; i < look->before->count; i++)
        if (look->before->threads[i].tid == tid)
            return &look->before->threads[i];
    return NULL;
}

/* A thread that the last look did not find has begun since, unless that look had no room for it. */
static void measure(const struct look *look, const struct seen_thread *before, const struct task_usage *usage,
                    struct thread_fact *thread) {
    struct task_usage then = before ? before->usage : (struct task_usage){.has_io = true};

    if (look->before->monotonic_ns == 0 || (!before && look->before->is_partial))
        return;
    thread->measured_ns = look->now->monotonic_ns - look->before->monotonic_ns;
    thread->cpu_ns = saturating_sub(usage->cpu_ns, then.cpu_ns);
    thread->has_io = usage->has_io && then.has_io;
    if (!thread->has_io)
        return;
    thread->written_bytes = saturating_sub(usage->written_bytes, then.written_bytes);
    thread->io_bytes = thread->written_bytes + saturating_sub(usage->read_bytes, then.read_bytes);
}

static bool is_executing(const struct look *look, uint32_t tid) {
    for (size_t core = 0; core < CORES_MAX; core++)
        if (look->request->executing[core] == tid)
            return true;
    return false;
}

static bool holds_gil(const struct visit *visit, uint64_t state) {
    return state && state == visit->gil.holder;
}

static bool is_busy(const struct thread_fact *thread) {
    return thread->state == THREAD_RUNNING || thread->state == THREAD_UNINTERRUPTIBLE || thread->cpu_ns > 0 ||
           thread->io_bytes > 0;
}

static void add_stack(struct visit *visit, uint64_t state, size_t size, struct fact *fact) {
    struct subject *subject = &visit->workspace->subject;
    struct buffer *stack = &visit->workspace->stack;
    struct look *look = visit->look;
    const char *reason = subject->no_stack;

    buffer_clear(stack);
    if (state && !python_stack(&subject->python, state, size, stack))
        reason = "its stack kept changing";
    else if (stack->size > sizeof(look->stacks) - look->stack_bytes)
        reason = "there are too many stacks";
    else if (stack->size == 0 && !reason)
        reason = "it runs no Python";
    if (reason) {
        snprintf(fact->thread.no_stack, sizeof(fact->thread.no_stack), "%s", reason);
        return;
    }
    fact->stack =
        (struct text){memcpy(look->stacks + look->stack_bytes, stack->data, stack->size), stack->size};
    look->stack_bytes += stack->size;
}

static void add_wait(const struct visit *visit, int folder, struct thread_fact *thread) {
    uint64_t lock = task_read_wait(folder, thread);

    if (thread->state == THREAD_SLEEPING || thread->state == THREAD_UNINTERRUPTIBLE)
        task_read_wchan(folder, thread);
    if (visit->gil.address && lock - visit->gil.address < GIL_SIZE)
        thread->wait = THREAD_WAIT_GIL;
}

/* A thread with a stack stays in its place though it wakes now and then. */
static void add_since(struct fact *fact, const struct seen_thread *before, struct seen_thread *now) {
    static const uint64_t key[2];

    now->place =
        fact->stack.size > 0 ? siphash13(key, fact->stack.data, fact->stack.size) : fact->thread.wait + 1;
    now->since_ns = before && before->place == now->place ? before->since_ns : fact->time.stop_ns;
    fact->time.start_ns = MIN(now->since_ns, fact->time.stop_ns);
}

/* This one included. */
static size_t processes_left(const struct visit *visit) {
    return visit->look->process_count - visit->index;
}

/* A Python process may have hundreds of idle threads in its libraries' pools, which say nothing. And none may
 * crowd out the main thread of a later process, which may be the very worker that is stuck. */
static bool wants_minor(const struct visit *visit, const struct thread_fact *thread, bool has_python) {
    const struct look *look = visit->look;

    if (look->fact_count + processes_left(visit) >= LOOK_FACTS_MAX ||
        sizeof(look->stacks) - look->stack_bytes < processes_left(visit) * STACK_SIZE_MAX / 2)
        return false;
    if (is_busy(thread))
        return visit->minor_count < 2 * visit->minor_max;
    return visit->minor_count < visit->minor_max && (has_python || visit->workspace->subject.no_stack);
}

static size_t major_stack_size(const struct visit *visit) {
    return MIN((sizeof(visit->look->stacks) - visit->look->stack_bytes) / processes_left(visit),
               STACK_SIZE_MAX);
}

static void report_thread(struct visit *visit, int folder, struct fact *fact, struct seen_thread *now) {
    struct look *look = visit->look;
    struct thread_fact *thread = &fact->thread;
    const struct seen_thread *before = seen_before(look, thread->tid);
    uint64_t state = subject_python_state(&visit->workspace->subject, thread->tid);

    measure(look, before, &now->usage, thread);
    thread->executes = is_executing(look, thread->tid);
    thread->holds_gil = holds_gil(visit, state);

    bool is_major = thread->tid == thread->pid || thread->executes || thread->holds_gil;
    if (is_major ? look->fact_count == LOOK_FACTS_MAX : !wants_minor(visit, thread, state != 0))
        return;
    visit->minor_count += !is_major;
    add_wait(visit, folder, thread);
    add_stack(visit, state, is_major ? major_stack_size(visit) : MINOR_STACK_SIZE, fact);
    add_since(fact, before, now);
    look->facts[look->fact_count++] = *fact;
}

static void note_children(struct look *look, int folder, uint32_t parent) {
    size_t count =
        proc_children(folder, look->pids + look->process_count, LOOK_PROCESSES_MAX - look->process_count);

    while (count-- > 0)
        look->parents[look->process_count++] = parent;
}

static void visit_thread(struct visit *visit, uint32_t tid) {
    struct look_memory *memory = visit->look->now;
    struct seen_thread *now = &memory->threads[memory->count];
    struct fact fact = visit->blank;
    CLEANUP(closep) int folder = proc_open_folder(visit->workspace->subject.folder, "task/", tid);

    *now = (struct seen_thread){.tid = fact.thread.tid = tid};
    if (!task_read(folder, &fact.thread, &now->usage) || thread_is_ours(fact.thread.name))
        return;
    memory->count++;
    note_children(visit->look, folder, fact.thread.pid);
    report_thread(visit, folder, &fact, now);
}

static void name_program(int folder, struct thread_fact *thread) {
    proc_read(folder, "comm", thread->program, sizeof(thread->program));
    thread->program[strcspn(thread->program, "\n")] = '\0';
}

static int visit_process(struct look *look, size_t index, struct workspace *workspace) {
    struct subject *subject = &workspace->subject;
    struct visit visit = {look, workspace, index, fact_at(FACT_THREAD, look->time_ns),
                          .minor_max = index == 0 ? OWN_THREADS_MAX : CHILD_THREADS_MAX};
    uint32_t tids[LOOK_THREADS_MAX];
    int r = subject_open(subject, look->pids[index], look->request->with_stacks);

    if (r < 0)
        return r;
    visit.blank.thread.pid = subject->pid;
    visit.blank.thread.parent_pid = look->parents[index];
    name_program(subject->folder, &visit.blank.thread);
    if (!subject->no_stack)
        visit.gil = python_gil(&subject->python);
    for (size_t i = 0, count = proc_threads(subject->folder, tids, LOOK_THREADS_MAX - look->now->count);
         i < count; i++)
        visit_thread(&visit, tids[i]);
    subject_close(subject);
    return 0;
}

static void begin(struct look *look, const struct look_request *request) {
    look->request = request;
    look->time_ns = clock_ns(CLOCK_REALTIME);
    look->before = look->now ? look->now : &look->memories[0];
    look->now = &look->memories[look->before == &look->memories[0]];
    if (!request->continues)
        look->before->monotonic_ns = look->before->count = 0;
    look->now->monotonic_ns = clock_ns(CLOCK_MONOTONIC);
    look->now->count = look->fact_count = look->stack_bytes = 0;
    look->pids[0] = (uint32_t)getpid();
    look->process_count = 1;
}

static void send_facts(struct look *look, struct workspace *workspace) {
    for (size_t i = 0; i < look->fact_count; i++)
        workspace->send(&look->facts[i], &workspace->json);
}

/* The facts go out together, so that a reader hardly ever finds half a look. But a child's memory may lie on
 * a dead mount, and the look then never ends, so the first at a stop sends this process's part ahead. */
void look_take(struct look *look, const struct look_request *request, struct workspace *workspace) {
    begin(look, request);
    if (visit_process(look, 0, workspace) < 0) {
        look_send_excuse("the job has no /proc of its own", workspace);
        return;
    }
    if (!request->continues && look->process_count > 1)
        send_facts(look, workspace);
    for (size_t i = 1; i < look->process_count; i++)
        visit_process(look, i, workspace);
    look->now->is_partial = look->now->count == LOOK_THREADS_MAX || look->process_count == LOOK_PROCESSES_MAX;
    send_facts(look, workspace);
}

void look_send_excuse(const char *reason, struct workspace *workspace) {
    struct fact fact = fact_at(FACT_THREAD, clock_ns(CLOCK_REALTIME));

    fact.thread.pid = fact.thread.tid = (uint32_t)getpid();
    snprintf(fact.thread.no_stack, sizeof(fact.thread.no_stack), "%s", reason);
    workspace->send(&fact, &workspace->json);
}
