/* SPDX-License-Identifier: Apache-2.0 */
/* The thread that finds the daemon, and finds it again.
 *
 * It has a table of descriptors of its own. So the workload cannot close its socket or its memory, a child
 * does not inherit them, and the workload's own descriptors get the numbers that they would get anyway. */
#pragma once

#include "client/producer/state.h"

void link_init(struct link *link);

/* Under producers_lock. Does nothing if the thread is running. */
int link_start(struct nrtt_producer *producer);

/* Has the thread try now, and returns 0 or the reason why there is no daemon: -ETIMEDOUT if it has yet to
 * answer. */
int link_ask(struct link *link);

/* Why the last attempt could not reach a daemon, if that is no absence and will hardly pass by itself, or 0.
 */
int link_obstacle(const struct link *link);

void link_stop(struct link *link);

/* In the child of a fork. */
void link_forget(struct link *link);
