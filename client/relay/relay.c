/* SPDX-License-Identifier: Apache-2.0 */
/* The relay's thread, and how a hook asks it to act.
 *
 * Whoever sets `busy` may call the arbiter. The relay's thread has it for as long as there is a session. When
 * there is none, a hook takes it and does the little that there is to do, such as to open one. No hook ever
 * waits for `busy` without a deadline, and none holds it where a signal handler could run. */
#include "client/relay/relay.h"

#include "client/producer/thread.h"
#include "client/relay/capture.h"
#include "client/relay/guard.h"
#include "client/relay/notice.h"
#include "client/relay/outbox.h"
#include "client/relay/readings.h"
#include "client/relay/watcher.h"

#include <sys/wait.h>

/* However far behind the polls are, the workload's threads get a turn at libnrt's locks. */
#define PAUSE_MIN_NS NS_PER_MS
/* nrt_init() may be called with the loader's lock held, which libnrt may need for a first fetch. */
#define FIRST_FETCH_PATIENCE_NS (100 * NS_PER_MS)

_Thread_local bool relay_inside;
static _Thread_local bool is_serving __attribute__((tls_model("initial-exec")));
static _Thread_local unsigned own_calls __attribute__((tls_model("initial-exec")));

static struct {
    _Atomic pid_t process; /* that has called nrt_init(): the child of vfork() shares all this */
    _Atomic bool busy;
    _Atomic uint64_t asked;
    _Atomic uint64_t answered;
    struct bell question;
    struct bell answer;
} relay;

static void at_exit(void);

static void serve(void) {
    uint64_t asked = relay.asked;

    arbiter_settle();
    /* What libnrt builds for its first fetch is destroyed at exit, and must outlive our handler. */
    if (arbiter_take_first_fetch())
        atexit(at_exit);
    if (atomic_exchange(&relay.answered, asked) != asked)
        bell_ring(&relay.answer);
}

static void let_go(void) {
    is_serving = false;
    relay.busy = false;
    bell_ring(&relay.answer);
}

static void *keep_serving(void *unused) {
    relay_inside = is_serving = true;
    pthread_detach(pthread_self());
    thread_begin(THREAD_NAME_RELAY);
    if (arbiter_settings())
        watcher_start(arbiter_settings());
    for (uint64_t due = deadline_in(arbiter_poll_ns()); arbiter_has_session();) {
        uint32_t read = bell_read(&relay.question);
        uint64_t began = clock_ns(CLOCK_MONOTONIC);
        bool last = job_has_ended();

        if (last)
            workload.exiting = true;
        if (began >= due)
            workload.chores |= CHORE_DRAIN;
        serve();
        arbiter_set_cpu_time(clock_ns(CLOCK_THREAD_CPUTIME_ID) + watcher_cpu_ns());
        if (last || !arbiter_has_session())
            break;
        if (arbiter_has_daemon())
            watcher_tick();
        if (began >= due)
            due = MAX(began + arbiter_poll_ns(), deadline_in(PAUSE_MIN_NS));
        bell_wait(&relay.question, read, MIN(due, deadline_in(THREAD_TICK_NS)));
    }
    watcher_stop();
    /* If this is the process's last thread, the workload's exit handlers run on it. */
    relay_inside = false;
    let_go();
    thread_end();
    job_restore_signals();
    return unused;
}

static void serve_here(void) {
    bool was_inside = TAKE(relay_inside, true);
    pthread_t thread;
    int r = 0;

    is_serving = true;
    serve();

    bool needs_thread = arbiter_has_session() && !job_has_ended();
    if (needs_thread && (r = thread_start(&thread, keep_serving, NULL)) < 0)
        arbiter_give_up(r);
    if (needs_thread && r == 0)
        is_serving = false;
    else
        let_go();
    relay_inside = was_inside;
}

/* Returns once the relay has acted, or false after `patience_ns` without progress. */
static bool ask_within(uint64_t patience_ns) {
    SHELTER_UNTIL_RETURN();
    uint64_t ticket = ++relay.asked, progress = guard_progress(), deadline = deadline_in(patience_ns);

    bell_ring(&relay.question);
    while (!is_serving) {
        uint32_t read = bell_read(&relay.answer);

        if (relay.answered >= ticket)
            return true;
        if (!atomic_exchange(&relay.busy, true))
            serve_here();
        else if (!bell_wait(&relay.answer, read, deadline)) {
            if (TAKE(progress, guard_progress()) == guard_progress())
                break;
            deadline = deadline_in(patience_ns);
        }
    }
    return relay.answered >= ticket;
}

static bool ask(void) {
    return ask_within(GUARD_PATIENCE_NS);
}

static bool is_this_process(void) {
    return relay.process == getpid();
}

/* libnrt's destructors follow, so the relay ends its capture and never calls libnrt again. A capture of the
 * workload's is left alone, because a later exit handler may fetch from it. */
static void at_exit(void) {
    if (!is_this_process() || atomic_exchange(&workload.exiting, true))
        return;
    watcher_take_last_stack(STACK_EXIT);
    ask();
    guard_forbid(true);
}

void relay_tell_status(int status) {
    int wait_status = W_EXITCODE(status & 0xff, 0);

    if (is_this_process() && !outbox_send_exit(wait_status))
        notice_send(NOTICE_END, getpid(), wait_status);
}

static void on_exit_status(int status, void *unused) {
    (void)unused;
    relay_tell_status(status);
}

static void at_quick(void) {
    relay_leave(true);
}

static void in_child(void) {
    arbiter_forget_session();
    workload.libnrt = NULL;
    workload.errand = NULL;
    workload.chores = workload.leaving = workload.locking = 0;
    workload.calls = own_calls;
    relay.busy = false;
}

static void watch_process(void) {
    guard_watch_fork(in_child);
    at_quick_exit(at_quick);
    on_exit(on_exit_status, NULL);
}

void relay_begin(const struct libnrt *libnrt) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    job_note_signals();
    SHELTER_UNTIL_RETURN();
    pthread_once(&once, watch_process);
    relay.process = getpid();
    notice_find_daemon();
    readings_note_timeout();
    workload.libnrt = libnrt;
    ask();
    workload.chores |= CHORE_DRAIN;
    ask_within(FIRST_FETCH_PATIENCE_NS);
    /* Handlers run last first, and libnrt may register its own at each nrt_init(). */
    atexit(at_exit);
}

void relay_step_aside(enum intent intent) {
    own_calls++;
    workload.calls++;
    if (intent != INTENT_OTHER)
        workload.chores |= CHORE_DRAIN_WORKLOAD;
    if (!ask() && intent == INTENT_CLOSE)
        guard_forbid(true);
}

static void note_outcome(enum outcome outcome, struct nrt_sys_trace_config *config) {
    const struct libnrt *libnrt = workload.libnrt;

    switch (outcome) {
    case OUTCOME_NOTHING:
        return;
    case OUTCOME_TRACE_STARTED:
        workload.filters_types = !libnrt || libnrt->missing || capture_filters_types(libnrt, config);
        workload.traces = true;
        break;
    case OUTCOME_TRACE_STOPPED:
        workload.traces = false;
        break;
    case OUTCOME_INSPECT_STARTED:
    case OUTCOME_INSPECT_STOPPED:
        workload.inspects = outcome == OUTCOME_INSPECT_STARTED;
        break;
    case OUTCOME_CLOSED:
        workload.libnrt = NULL;
        workload.traces = workload.inspects = false;
        workload.chores |= CHORE_END_SESSION;
        break;
    }
    workload.chores |= CHORE_NEW_CAPTURE;
}

void relay_step_back(enum outcome outcome, struct nrt_sys_trace_config *config) {
    note_outcome(outcome, config);
    workload.calls--;
    own_calls--;
    ask();
}

/* Once the errand has been taken, it is waited for as the workload's own call would be. */
static bool send_errand(struct errand *errand) {
    SHELTER_UNTIL_RETURN();
    for (bool posted = false; !errand->done;) {
        struct errand *none = NULL, *ours = errand;

        posted = posted || atomic_compare_exchange_strong(&workload.errand, &none, errand);
        if (!ask() && (!posted || atomic_compare_exchange_strong(&workload.errand, &ours, NULL)))
            return false;
    }
    return true;
}

int relay_fetch(__typeof__(nrt_sys_trace_fetch_events) *fetch, char **buffer, size_t *size,
                const void *options) {
    struct errand errand = {fetch, buffer, size, options, .done = false};

    return is_this_process() && send_errand(&errand) ? errand.status : fetch(buffer, size, options);
}

void relay_leave(bool for_good) {
    if (!is_this_process())
        return;
    if (for_good) {
        watcher_take_last_stack(STACK_EXIT);
        workload.chores |= CHORE_DRAIN_WORKLOAD;
    }
    workload.leaving++;
    ask();
}

void relay_stay(void) {
    if (!is_this_process())
        return;
    workload.leaving--;
    ask();
}

void relay_hide_rings(bool hidden) {
    if (!is_this_process())
        return;
    if (hidden)
        workload.locking++;
    else
        workload.locking--;
    ask();
}

bool relay_was_reached(void) {
    return relay.process != 0;
}
