/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/evict.h"

#include "daemon/base/log.h"
#include "daemon/store/cursor.h"
#include "daemon/store/origin.h"
#include "daemon/store/refresh.h"

#include <inttypes.h>

void store_remove(struct store *store, struct producer *producer) {
    struct origin last;

    producer_origin(store, producer, &last);
    producer->origin = last;

    /* First, so that a daemon that is killed here does not leave the next one to count it all again. */
    producer->ledger->state = PRODUCER_EVICTED;
    cursors_write_off(store, producer);
    for (enum miss kind = 0; kind < MISS_COUNT; kind++)
        store->table->retired_misses[kind] += producer_misses(producer, kind);

    state_forget(STATE_NAME_RINGS, producer->id);
    state_forget(STATE_NAME_LEDGER, producer->id);
    DL_DELETE(store->producers, producer);
    producer_drop_rings(producer);
    producer_unref(producer);
}

void store_evict(struct store *store, struct producer *producer) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC), unread = 0;

    store_refresh_producer(store, producer, now);
    for (uint32_t core = 0; core < producer_core_count(producer); core++)
        unread += cursor_ring_account(&store->cursors[CURSOR_DEFAULT], producer, core).unread;
    LOG(unread > 0 ? LOG_NOTICE : LOG_INFO, "producer-evicted", PRODUCER_PEER(producer),
        "evicted " PRODUCER_FORMAT " to make room, with %" PRIu64 " events that nobody had fetched",
        PRODUCER_ARG(producer), unread);
    store_count(store, COUNTER_PRODUCERS_EVICTED);
    store_remove(store, producer);
}
