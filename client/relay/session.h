/* SPDX-License-Identifier: Apache-2.0 */
/* What the relay holds from nrt_init() to nrt_close(). A zeroed session is closed. */
#pragma once

#include "client/relay/forward.h"
#include "client/relay/libnrt.h"
#include "client/relay/settings.h"

struct session {
    bool open;
    bool failed;
    bool refused; /* libnrt would not start a capture, and is not asked again until a profiler has stopped */
    bool hidden;  /* the rings, from mlockall() */
    bool ending;  /* the daemon has been told that the process is */
    bool fetched;
    bool fetch_told;
    bool obstacle_told;
    enum relay_state shown;
    struct error reason; /* why nothing is recorded */
    struct relay_settings settings;
    struct nrtt_producer *producer; /* NULL if the daemon refused */
    struct forwarder *forwarder;    /* NULL if the relay stays out, or failed to begin */
};

/* Even a session that relays nothing has a producer if it can, so that `status` shows why. */
void session_open(struct session *session, const struct libnrt *libnrt);
void session_close(struct session *session);

/* Fails the session if a daemon that was slow or absent has since refused it. */
void session_check_daemon(struct session *session);

void session_show(struct session *session, enum relay_state state);

/* Keeps the reason for `status`, and writes it to stderr, which is the only output of the relay's. */
void session_complain(struct session *session, const struct error *error);

/* The same, once, for a failure that lasts as long as the session. */
void session_fail(struct session *session, const struct error *error);

/* Gives `status` a reason for a process that has no session. */
void session_leave_note(const struct error *reason);
