/* SPDX-License-Identifier: Apache-2.0 */
/* A blocking connection to client.sock, or to user.sock for whoever may use only that. It prints nothing and
 * raises no signal. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

struct connection {
    int fd;
    struct buffer in;
    size_t taken;  /* bytes of `in` that have been handed out */
    bool in_reply; /* some of a reply has been handed out, but not its end */
};

#define CONNECTION_INIT ((struct connection){.fd = -1})

/* Whether a connection would go to user.sock, and so show only the caller's own processes. */
bool connection_is_confined(void);

/* On failure the message tells a missing daemon from a missing permission, and says what to do. */
int connection_open(struct connection *connection, struct error *error);
void connection_close(struct connection *connection);

/* For a caller that gives up on a daemon that is stopped. The first does not wait for room in its queue of
 * connections. The second waits a few seconds for a reply to begin. */
int connection_open_now(struct connection *connection, struct error *error);
int connection_await(struct connection *connection, struct error *error);

/* Sends one JSON object, and the NUL that ends it. */
int connection_send(struct connection *connection, const struct buffer *request, struct error *error);

/* Gives the next part of a reply, which lasts until the next call and never holds the NUL. Returns 1
 * if more follows and 0 for the last part. An error reply gives -EREMOTEIO and the daemon's message. */
int connection_read(struct connection *connection, struct text *ret, struct error *error);

/* Replaces the contents of `reply` with a whole reply. A NUL follows it, outside its size. */
int connection_receive(struct connection *connection, struct buffer *reply, struct error *error);

/* Opens, sends and awaits, giving up on a daemon that is stopped. */
int connection_ask(struct connection *connection, const struct buffer *request, struct error *error);

/* For bytes that follow a reply and are not JSON: those that have come, and then more after the end of them
 * that is left in `*bytes`. */
struct text connection_unread(const struct connection *connection);
int connection_read_more(struct connection *connection, struct text *bytes, struct error *error);
