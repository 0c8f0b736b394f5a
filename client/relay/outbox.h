/* SPDX-License-Identifier: Apache-2.0 */
/* Lets any thread send facts through the session's producer, which the arbiter may close at any time. */
#pragma once

#include "analysis/model/fact.h"
#include "client/producer/producer.h"

/* The fact is in shared memory on return. Without a session or a daemon this does nothing, so send again what
 * still holds. It allocates, so it is not for a signal handler. */
void outbox_send(const struct fact *fact);

/* The same, with the caller's scratch space. It allocates nothing while that has room. */
void outbox_send_through(const struct fact *fact, struct buffer *text);

/* For exit() and _exit(), and safe in a signal handler. False if there is no session to tell it through. */
bool outbox_send_exit(int wait_status);

/* For the arbiter. `producer` may be NULL. While its rings are hidden, facts are counted as lost. */
void outbox_set(struct nrtt_producer *producer, bool hidden);

/* In the child of a fork. */
void outbox_forget(void);
