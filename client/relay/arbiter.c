/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/arbiter.h"

#include "client/relay/audit.h"
#include "client/relay/capture.h"
#include "client/relay/failures.h"
#include "client/relay/guard.h"
#include "client/relay/outbox.h"
#include "client/relay/readings.h"
#include "client/relay/session.h"

#include <errno.h>

struct workload workload;

static struct {
    const struct libnrt *libnrt;
    struct session session;
    bool capturing; /* the capture is the relay's; in the child of a fork, the copy of its parent's */
} arbiter;

/* Without a daemon there is nowhere to put events, so libnrt is not made to record any. */
bool arbiter_has_daemon(void) {
    return arbiter.session.forwarder && !arbiter.session.failed && nrtt_enabled(arbiter.session.producer);
}

static struct gap_rules gap_rules(void) {
    const struct relay_settings *settings = &arbiter.session.settings;

    if (arbiter.capturing)
        return (struct gap_rules){.full = settings->libnrt_ring_size, .sparse = settings->filter.has_types};
    if (workload.traces && !workload.filters_types)
        return (struct gap_rules){.full = LIBNRT_RING_MIN};
    /* With a filter and a ring of unknown size, no gap proves a loss. */
    return (struct gap_rules){.full = UINT64_MAX, .sparse = true};
}

static void hide_rings(bool hidden) {
    if (!arbiter.session.producer || TAKE(arbiter.session.hidden, hidden) == hidden)
        return;
    outbox_set(arbiter.session.producer, true);
    producer_hide_rings(arbiter.session.producer, hidden);
    outbox_set(arbiter.session.producer, hidden);
}

static void drain(void) {
    struct session *session = &arbiter.session;
    struct gap_rules rules = gap_rules();
    struct error error;

    if (!arbiter_has_daemon())
        return;
    hide_rings(false);

    int r = capture_drain(arbiter.libnrt, session->forwarder, &rules,
                          arbiter.capturing ? session->settings.libnrt_ring_size : LIBNRT_RING_MAX, &error);
    session->fetched = true;
    /* The workload's capture may have ended in a way that the relay did not see. */
    if (r < 0 && (arbiter.capturing || r != -ENODATA))
        session_fail(session, &error);
}

static void pass_on_marks(uint64_t until_ns) {
    if (!arbiter.session.forwarder)
        return;
    hide_rings(false);
    forward_marks(arbiter.session.forwarder, until_ns);
}

/* A call of the workload's that may end libnrt waits for the settling that follows it, so this one is safe.
 */
static void pass_on_facts(void) {
    const struct session *session = &arbiter.session;

    if (!arbiter_has_daemon() || workload.locking > 0)
        return;
    hide_rings(false);
    failures_send();
    if (arbiter.capturing || (workload.libnrt && workload.calls == 0 && !workload.exiting))
        readings_send(arbiter.libnrt, session->producer->hello.geometry.core_count,
                      &session->settings.filter.cores);
}

/* Here, so that events reach the rings in the order in which they were fetched. */
static void run_errand(struct errand *errand) {
    struct gap_rules rules = gap_rules();
    struct error error;

    hide_rings(false);
    errand->status = errand->fetch(errand->buffer, errand->size, errand->options);
    if (errand->status == NRT_SUCCESS && arbiter_has_daemon() && *errand->buffer &&
        forward_document(arbiter.session.forwarder, (struct text){*errand->buffer, *errand->size}, &rules,
                         &error) < 0)
        session_fail(&arbiter.session, &error);
    errand->done = true;
}

static void end_capture(void) {
    if (arbiter.session.forwarder)
        forward_end_capture(arbiter.session.forwarder);
}

static void take_capture(void) {
    struct error error;

    if (!guard_enter())
        return;
    arbiter.capturing = capture_start(arbiter.libnrt, &arbiter.session.settings, &error) == 0;
    guard_leave();
    arbiter.session.refused = !arbiter.capturing;
    if (arbiter.session.refused)
        session_complain(&arbiter.session, &error);
}

static void release_capture(void) {
    drain();
    end_capture();

    bool allowed = guard_enter();
    arbiter.capturing = false;
    if (allowed) {
        arbiter.libnrt->stop();
        guard_leave();
    }
}

static bool wants_capture(void) {
    return arbiter_has_daemon() && !arbiter.session.refused && workload.libnrt && !workload.exiting &&
           workload.calls == 0 && !workload.traces && !workload.inspects;
}

static enum relay_state current_state(void) {
    if (arbiter.session.failed)
        return RELAY_FAILED;
    if (!arbiter.session.forwarder)
        return RELAY_STAYING_OUT;
    if (arbiter.capturing)
        return RELAY_CAPTURING;
    if (workload.traces)
        return RELAY_COPYING;
    if (workload.inspects || workload.calls > 0)
        return RELAY_STANDING_BY;
    return arbiter.session.refused ? RELAY_FAILED : RELAY_NONE;
}

/* The end of the process interrupts nothing: a span that is open then was open to the last. */
static void publish(bool ending) {
    struct session *session = &arbiter.session;

    if (!session->producer)
        return;
    if (!workload.exiting)
        session_show(session, current_state());
    if (TAKE(session->ending, ending) != ending)
        producer_set_exiting(session->producer, ending);
}

static void end_session(void) {
    if (arbiter.capturing)
        release_capture();
    hide_rings(false);
    session_close(&arbiter.session);
    guard_forbid(workload.exiting);
}

static void begin_session(const struct libnrt *libnrt) {
    /* What a forked child has inherited is its parent's to pass on. */
    if (arbiter.capturing)
        release_capture();
    arbiter.libnrt = libnrt;
    failures_clear();
    readings_begin();
    session_open(&arbiter.session, libnrt);
}

static void do_chores(unsigned chores) {
    if (chores & CHORE_DRAIN_WORKLOAD && workload.traces && !workload.inspects && !workload.exiting)
        drain();
    if (chores & CHORE_NEW_CAPTURE) {
        arbiter.session.refused = false;
        end_capture();
    }
    if (chores & CHORE_END_SESSION)
        end_session();
}

void arbiter_settle(void) {
    /* Read first, so that the end is announced only after a drain that began after it. */
    bool leaving = workload.leaving > 0, exiting = workload.exiting;
    uint64_t began_ns = clock_ns(CLOCK_REALTIME);
    unsigned chores = atomic_exchange(&workload.chores, 0);
    struct errand *errand = atomic_exchange(&workload.errand, NULL);

    if (errand)
        run_errand(errand);
    do_chores(chores);
    if (arbiter.capturing && (leaving || (chores & CHORE_DRAIN && workload.locking == 0)))
        drain();
    if (leaving)
        end_capture();
    pass_on_facts();

    const struct libnrt *libnrt = workload.libnrt;
    if (libnrt && !arbiter.session.open && !exiting)
        begin_session(libnrt);
    if (arbiter.capturing && !wants_capture())
        release_capture();
    else if (!arbiter.capturing && wants_capture())
        take_capture();
    if (leaving || exiting || (chores & CHORE_DRAIN && workload.locking == 0))
        pass_on_marks(leaving || exiting ? UINT64_MAX : began_ns);
    if (!arbiter.capturing)
        session_check_daemon(&arbiter.session);
    hide_rings(workload.locking > 0);
    publish(leaving || exiting);
}

bool arbiter_has_session(void) {
    return arbiter.session.producer;
}

const struct relay_settings *arbiter_settings(void) {
    return arbiter.session.forwarder ? &arbiter.session.settings : NULL;
}

uint64_t arbiter_poll_ns(void) {
    return arbiter.session.forwarder ? arbiter.session.settings.poll_ns : THREAD_TICK_NS;
}

bool arbiter_take_first_fetch(void) {
    return arbiter.session.fetched && !TAKE(arbiter.session.fetch_told, true);
}

void arbiter_set_cpu_time(uint64_t cpu_ns) {
    if (arbiter.session.producer)
        producer_set_relay_cpu(arbiter.session.producer, cpu_ns);
}

void arbiter_give_up(int r) {
    struct error error;

    error_set(&error, r, "cannot start a thread: %s", strerror(-r));
    session_fail(&arbiter.session, &error);
    publish(false);
    end_session();
    arbiter.session = (struct session){.open = true, .failed = true};
}

void arbiter_forget_session(void) {
    arbiter.session = (struct session){0};
    outbox_forget();
    failures_forget();
    audit_forget();
}
