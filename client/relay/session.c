/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/session.h"

#include "client/relay/audit.h"
#include "client/relay/capture.h"
#include "client/relay/outbox.h"
#include "common/base/io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static const struct geometry smallest = {1, RING_SIZE_MIN, RING_SIZE_MIN, 0};

void session_complain(struct session *session, const struct error *error) {
    sigset_t pipe_signal, before;

    session->reason = *error;
    /* A closed stderr must not kill the workload. */
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    if (dprintf(STDERR_FILENO, "nrt-trace relay: %s; process %d runs on untraced\n", error->message,
                getpid()) < 0 &&
        errno == EPIPE)
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void session_fail(struct session *session, const struct error *error) {
    if (!session->failed)
        session_complain(session, error);
    session->failed = true;
}

static int explain_refusal(int r, const struct geometry *geometry, struct error *error) {
    if (r == -EDQUOT || r == -ENOSPC || r == -EUSERS)
        return error_set(
            error, r,
            "nrt-traced has no room; lower NRT_TRACE_RING_SIZE, or raise the limit that its log names");
    if (r == -ENOMEM)
        return error_set(
            error, r, "cannot map %" PRIu64 " MiB of rings; lower NRT_TRACE_RING_SIZE, or raise 'ulimit -v'",
            howmany(geometry_bytes(geometry), MIB));
    if (r == -EMFILE)
        return error_set(
            error, r, "this process or nrt-traced has no descriptor left for the rings; raise 'ulimit -n'");
    if (r == -EAGAIN)
        return error_set(error, r, "cannot start a thread; raise 'ulimit -u' or 'ulimit -v'");

    bool is_forbidden = r == -EPERM || r == -EACCES || r == -ENOSYS || r == -EAFNOSUPPORT;
    return error_set(
        error, r, "cannot attach to nrt-traced in %s: %s%s", PRINTABLE(text_of(runtime_dir())), strerror(-r),
        is_forbidden ? "; let the job's sandbox (seccomp, SELinux, AppArmor) allow threads and Unix "
                       "sockets, and check the folder's permissions"
                     : "");
}

static struct nrtt_producer *open_smallest(void) {
    struct nrtt_producer *producer = NULL;

    producer_open_as(&producer, &smallest, SOURCE_RELAY, NULL);
    return producer;
}

/* A newer runtime may have many events that are kept verbatim, so the annex is as large as the rings. */
static struct geometry geometry_for(uint32_t cores, uint32_t ring_size) {
    return (struct geometry){cores, ring_size, FACT_SLOTS,
                             ring_size_for(MIN((uint64_t)cores * ring_size, RING_SIZE_MAX))};
}

static int prepare(struct session *session, const struct libnrt *libnrt, struct error *error) {
    if (libnrt->missing)
        return error_set(error, -ENOSYS, "this libnrt has no %s", libnrt->missing);

    int r = relay_settings_load(&session->settings, error);
    if (r < 0)
        return r;

    struct geometry geometry = geometry_for(capture_core_count(libnrt), session->settings.ring_size);
    r = producer_open_as(&session->producer, &geometry, SOURCE_RELAY, NULL);
    if (r < 0)
        return explain_refusal(r, &geometry, error);
    audit_begin(geometry.core_count);
    session->forwarder = forwarder_new(session->producer, &session->settings.filter);
    return session->forwarder ? 0 : error_set(error, -ENOMEM, "out of memory");
}

void session_open(struct session *session, const struct libnrt *libnrt) {
    struct error error;

    session->open = true;
    if (inspect_is_enabled())
        error_set(&session->reason, 0, INSPECT_REASON);
    else if (prepare(session, libnrt, &error) < 0)
        session_fail(session, &error);
    if (!session->producer)
        session->producer = open_smallest();
    outbox_set(session->producer, false);
}

/* No daemon can show this in `status`. The link goes on trying, since a folder's mode may yet be mended. */
static void mention_obstacle(struct session *session) {
    int r = link_obstacle(&session->producer->link);
    struct error error;

    if (r == 0 || session->producer->link.failure || TAKE(session->obstacle_told, true))
        return;
    explain_refusal(r, &session->producer->hello.geometry, &error);
    session_complain(session, &error);
}

void session_check_daemon(struct session *session) {
    struct error error;

    if (!session->forwarder || nrtt_enabled(session->producer))
        return;
    mention_obstacle(session);

    int r = session->producer->link.failure;
    if (r == 0)
        return;
    explain_refusal(r, &session->producer->hello.geometry, &error);
    session_fail(session, &error);
    forwarder_free(TAKE_PTR(session->forwarder));
    outbox_set(NULL, false);
    nrtt_close(session->producer);
    session->producer = open_smallest();
    session->shown = RELAY_NONE;
}

void session_show(struct session *session, enum relay_state state) {
    bool has_reason = state == RELAY_FAILED || state == RELAY_STAYING_OUT;

    if (TAKE(session->shown, state) != state)
        producer_set_relay_state(session->producer, state, has_reason ? session->reason.message : "");
}

void session_close(struct session *session) {
    if (session->forwarder && !session->failed)
        session_show(session, RELAY_CLOSED);
    forwarder_free(session->forwarder);
    outbox_set(NULL, false);
    nrtt_close(session->producer);
    *session = (struct session){0};
}

/* The producer lasts as long as the process, whose end the relay will not see either. */
void session_leave_note(const struct error *reason) {
    struct nrtt_producer *producer = open_smallest();

    if (!producer)
        return;
    producer_set_relay_state(producer, RELAY_STAYING_OUT, reason->message);
    producer_set_exiting(producer, true);
}
