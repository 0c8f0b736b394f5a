/* SPDX-License-Identifier: Apache-2.0 */
/* What the relay holds from nrt_init() to nrt_close(). A zeroed session is closed. */
#pragma once

#include "client/relay/forward.h"
#include "client/relay/libnrt.h"
#include "client/relay/settings.h"

struct session {
    bool open;
    bool failed;
    struct relay_settings settings;
    struct nrtt_producer *producer; /* NULL if the daemon refused */
    struct forwarder *forwarder;    /* NULL if the relay stays out, or failed to begin */
};

/* Even a session that relays nothing has a producer if it can, so that `status` shows why. */
void session_open(struct session *session, const struct libnrt *libnrt);
void session_close(struct session *session);

/* Writes a line to stderr. That is the only place for a reason, and the only output of the relay's. */
void session_complain(const struct error *error);

/* The same, for a failure that lasts as long as the session. */
void session_fail(struct session *session, const struct error *error);
