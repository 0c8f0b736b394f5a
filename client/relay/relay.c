/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/relay.h"

#include "client/relay/capture.h"
#include "client/relay/session.h"
#include "common/base/clock.h"

#include <errno.h>

/* The longest that exit() waits for a poll that libnrt does not return from. */
#define EXIT_WAIT_NS (5 * NS_PER_SEC)
/* However far behind the polls are, the workload's threads get a turn at the lock. */
#define PAUSE_MIN_NS NS_PER_MS

_Thread_local bool relay_inside;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    const struct libnrt *libnrt;
    struct session session;

    bool capturing; /* the capture is the relay's; in the child of a fork, the copy of its parent's */
    bool refused;   /* libnrt would not start it, and is not asked again until a profiler has stopped */
    bool polling;   /* the thread exists */
    bool exiting;
    bool forked; /* the session is the parent's */

    unsigned calls; /* of the workload's, that the relay has stepped aside for and are still running */
    bool workload_traces;
    bool workload_filters_types;
    bool workload_inspects;
} relay = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static bool is_working(void) {
    return relay.session.forwarder && !relay.session.failed && !relay.forked;
}

/* Without a daemon there is nowhere to put events, so libnrt is not made to record any. */
static bool has_daemon(void) {
    return is_working() && nrtt_enabled(relay.session.producer);
}

static struct gap_rules gap_rules(void) {
    const struct relay_settings *settings = &relay.session.settings;

    if (relay.capturing)
        return (struct gap_rules){settings->libnrt_ring_size, settings->filter.has_types};
    if (relay.workload_traces && !relay.workload_filters_types)
        return (struct gap_rules){.full = LIBNRT_RING_MIN};
    /* With a filter and a ring of unknown size, no gap proves a loss. */
    return (struct gap_rules){.full = UINT64_MAX, .sparse = true};
}

static void drain(void) {
    struct gap_rules rules = gap_rules();
    struct error error;
    int r = has_daemon() ? capture_drain(relay.libnrt, relay.session.forwarder, &rules, &error) : 0;

    /* The workload's capture may have ended in a way that the relay did not see. */
    if (r < 0 && (relay.capturing || r != -ENODATA))
        session_fail(&relay.session, &error);
}

static void end_capture(void) {
    if (relay.session.forwarder && !relay.forked)
        forward_end_capture(relay.session.forwarder);
}

static void take_capture(void) {
    struct error error;

    relay.capturing = capture_start(relay.libnrt, &relay.session.settings, &error) == 0;
    relay.refused = !relay.capturing;
    if (relay.refused)
        session_complain(&error);
}

static void release_capture(void) {
    drain();
    end_capture();
    relay.libnrt->stop();
    relay.capturing = false;
}

static bool wants_capture(void) {
    return has_daemon() && !relay.refused && relay.calls == 0 && !relay.workload_traces &&
           !relay.workload_inspects;
}

static enum relay_state current_state(void) {
    if (relay.session.failed)
        return RELAY_FAILED;
    if (!relay.session.forwarder)
        return RELAY_STAYING_OUT;
    if (relay.capturing)
        return RELAY_CAPTURING;
    if (relay.workload_traces)
        return RELAY_COPYING;
    if (relay.workload_inspects || relay.calls > 0)
        return RELAY_STANDING_BY;
    return relay.refused ? RELAY_FAILED : RELAY_NONE;
}

/* Brings libnrt, and what `status` shows, into line with the facts above. */
static void settle(void) {
    if (relay.capturing && !wants_capture())
        release_capture();
    else if (!relay.capturing && wants_capture() && !relay.exiting)
        take_capture();
    if (relay.session.producer)
        producer_set_relay_state(relay.session.producer, current_state());
}

static void poll_once(void) {
    if (relay.capturing)
        drain();
    settle();
}

static void *keep_polling(void *unused) {
    relay_inside = true;
    pthread_detach(pthread_self());
    pthread_setname_np(pthread_self(), "nrt-trace-relay");
    pthread_mutex_lock(&relay.lock);
    for (uint64_t began = clock_ns(CLOCK_MONOTONIC); is_working() && !relay.exiting;) {
        struct timespec due = timespec_from_ns(
            MAX(began + relay.session.settings.poll_ns, clock_ns(CLOCK_MONOTONIC) + PAUSE_MIN_NS));

        if (pthread_cond_clockwait(&relay.changed, &relay.lock, CLOCK_MONOTONIC, &due) == ETIMEDOUT &&
            !relay.exiting) {
            began = clock_ns(CLOCK_MONOTONIC);
            poll_once();
        }
    }
    relay.polling = false;
    pthread_mutex_unlock(&relay.lock);
    return unused;
}

static void start_polling(void) {
    struct error error;
    pthread_t thread;
    int r = relay.polling ? 0 : thread_start(&thread, keep_polling, NULL);

    relay.polling = r == 0;
    if (r < 0) {
        error_set(&error, r, "cannot start a thread: %s", strerror(-r));
        session_fail(&relay.session, &error);
    }
}

/* libnrt's destructors follow, so polling must end. The capture stays on for an nrt_close() from a
 * later exit handler. A capture of the workload's is left alone, because such a handler may fetch. */
static void at_exit(void) {
    struct timespec deadline = timespec_from_ns(clock_ns(CLOCK_REALTIME) + EXIT_WAIT_NS);

    if (relay_inside || pthread_mutex_timedlock(&relay.lock, &deadline) != 0)
        return;
    relay_inside = true;
    relay.exiting = true;
    if (relay.capturing)
        drain();
    end_capture();
    relay_inside = false;
    pthread_mutex_unlock(&relay.lock);
}

/* A child must not inherit one of libnrt's locks from the middle of a poll. */
static void before_fork(void) {
    if (!relay_inside)
        pthread_mutex_lock(&relay.lock);
}

static void after_fork_in_parent(void) {
    if (!relay_inside)
        pthread_mutex_unlock(&relay.lock);
}

/* The events that the child inherits are its parent's to pass on. */
static void after_fork_in_child(void) {
    relay.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    relay.changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    relay.forked = true;
    relay.polling = false;
    if (!relay_inside)
        relay.calls = 0;
}

static void watch_children(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* Handlers run last first. These come after the producer's and libnrt's, so that the relay's lock is
 * taken before theirs, and libnrt is still whole at exit. */
static void watch_fork_and_exit(void) {
    pthread_atfork(before_fork, after_fork_in_parent, NULL);
    atexit(at_exit);
}

static void lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_children);
    pthread_mutex_lock(&relay.lock);
}

static void end_session(void) {
    session_close(&relay.session);
    relay.forked = relay.refused = false;
    pthread_cond_signal(&relay.changed);
}

static void begin_session(const struct libnrt *libnrt) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    relay.libnrt = libnrt;
    session_open(&relay.session, libnrt);
    if (is_working())
        start_polling();
    settle();
    /* What libnrt builds for its first fetch must be there before the exit handler, to outlive it. */
    poll_once();
    if (is_working())
        pthread_once(&once, watch_fork_and_exit);
}

void relay_begin(const struct libnrt *libnrt) {
    lock();
    if (relay.forked) {
        settle();
        end_session();
    }
    if (!relay.session.open)
        begin_session(libnrt);
    pthread_mutex_unlock(&relay.lock);
}

void relay_step_aside(bool discards) {
    lock();
    relay.calls++;
    if (discards && relay.workload_traces && !relay.workload_inspects)
        drain();
    settle();
    pthread_mutex_unlock(&relay.lock);
}

static void note_outcome(enum outcome outcome, struct nrt_sys_trace_config *config) {
    switch (outcome) {
    case OUTCOME_NOTHING:
        return;
    case OUTCOME_TRACE_STARTED:
        relay.workload_traces = true;
        relay.workload_filters_types = !is_working() || capture_filters_types(relay.libnrt, config);
        break;
    case OUTCOME_TRACE_STOPPED:
        relay.workload_traces = false;
        break;
    case OUTCOME_INSPECT_STARTED:
    case OUTCOME_INSPECT_STOPPED:
        relay.workload_inspects = outcome == OUTCOME_INSPECT_STARTED;
        break;
    case OUTCOME_CLOSED:
        relay.workload_traces = relay.workload_inspects = false;
        break;
    }
    relay.refused = false;
    end_capture();
}

void relay_step_back(enum outcome outcome, struct nrt_sys_trace_config *config) {
    lock();
    relay.calls--;
    note_outcome(outcome, config);
    if (outcome == OUTCOME_CLOSED)
        end_session();
    settle();
    pthread_mutex_unlock(&relay.lock);
}

/* The lock is held throughout, so that events reach the rings in the order in which they were fetched. */
int relay_fetch(__typeof__(nrt_sys_trace_fetch_events) *fetch, char **buffer, size_t *size,
                const void *options) {
    struct error error;

    lock();
    struct gap_rules rules = gap_rules();
    int status = fetch(buffer, size, options);
    if (status == NRT_SUCCESS && has_daemon() && *buffer &&
        forward_document(relay.session.forwarder, (struct text){*buffer, *size}, &rules, &error) < 0) {
        session_fail(&relay.session, &error);
        settle();
    }
    pthread_mutex_unlock(&relay.lock);
    return status;
}
