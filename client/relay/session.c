/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/session.h"

#include "client/relay/capture.h"
#include "common/base/io.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

static const struct geometry smallest = {1, RING_SIZE_MIN, RING_SIZE_MIN, 0};

void session_complain(const struct error *error) {
    sigset_t pipe_signal, before;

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
        session_complain(error);
    session->failed = true;
}

static bool inspect_is_enabled(void) {
    const char *value = getenv("NEURON_RT_INSPECT_ENABLE");

    return value && value[0] && !streq(value, "0");
}

static int open_producer(struct session *session, const struct geometry *geometry, struct error *error) {
    int r = producer_open(&session->producer, geometry, SOURCE_RELAY, NULL);

    if (r == -EDQUOT || r == -ENOSPC || r == -EUSERS)
        return error_set(
            error, r,
            "nrt-traced has no room; lower NRT_TRACE_RING_SIZE, or raise the limit that its log names");
    if (r < 0)
        return error_set(error, r, "cannot attach to nrt-traced in %s: %s", PRINTABLE(text_of(runtime_dir())),
                         strerror(-r));
    return 0;
}

/* A newer runtime may have many events that are kept verbatim, so the annex is as large as the rings. */
static struct geometry geometry_for(uint32_t cores, uint32_t ring_size) {
    return (struct geometry){cores, ring_size, RING_SIZE_MIN,
                             ring_size_for(MIN((uint64_t)cores * ring_size, RING_SIZE_MAX))};
}

static int prepare(struct session *session, const struct libnrt *libnrt, struct error *error) {
    if (libnrt->missing)
        return error_set(error, -ENOSYS, "this libnrt has no %s", libnrt->missing);

    int r = relay_settings_load(&session->settings, error);
    if (r < 0)
        return r;

    struct geometry geometry = geometry_for(capture_core_count(libnrt), session->settings.ring_size);
    r = open_producer(session, &geometry, error);
    if (r < 0)
        return r;
    session->forwarder = forwarder_new(session->producer, &session->settings.filter);
    return session->forwarder ? 0 : error_set(error, -ENOMEM, "out of memory");
}

void session_open(struct session *session, const struct libnrt *libnrt) {
    struct error error;

    session->open = true;
    if (!inspect_is_enabled() && prepare(session, libnrt, &error) < 0)
        session_fail(session, &error);
    if (!session->producer)
        open_producer(session, &smallest, &error);
}

void session_close(struct session *session) {
    if (session->forwarder && !session->failed)
        producer_set_relay_state(session->producer, RELAY_CLOSED);
    forwarder_free(session->forwarder);
    nrtt_close(session->producer);
    *session = (struct session){0};
}
