/* SPDX-License-Identifier: Apache-2.0 */
/* How a relayed process ended, from three witnesses: itself, its parent, and from Linux 6.15 its pidfd. What
 * they say is kept in the producer's header, so the next daemon has it too. */
#pragma once

#include "daemon/store/store.h"

/* For a new producer. Takes a pidfd of a process that is still there, if the kernel will tell its end. */
void ending_watch(struct store *store, struct producer *producer);

/* Asks the pidfd of one that has gone, and closes it once there is no more to wait for. */
void ending_poll(struct producer *producer, uint64_t now_ns);

/* For a hello with HELLO_NOTICE, which any local user may send. Returns whether it was of any producer. */
bool ending_take_notice(struct store *store, const struct ucred *peer, const struct hello *hello);

/* Zeros if the producer has been evicted. */
struct process_end ending_of(const struct producer *producer);

static inline bool producer_is_relayed(const struct producer *producer) {
    return producer->ledger->hello.source == SOURCE_RELAY && producer->ledger->hello.lineage.pid != 0;
}
