/* SPDX-License-Identifier: Apache-2.0 */
/* The connections to producer.sock: the handshake, and then the wait for the producer's end. */
#pragma once

#include "daemon/server/daemon.h"

extern const struct listener_handlers link_handlers;

/* Retires each producer that has ended by now, which the loop and the timer may have yet to tell. */
void links_settle(struct daemon *daemon);

/* The producers stay live, for the next daemon. */
void links_close(struct daemon *daemon);
