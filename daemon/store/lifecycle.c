/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/lifecycle.h"

#include "daemon/base/log.h"
#include "daemon/store/cursor.h"
#include "daemon/store/ending.h"
#include "daemon/store/evict.h"
#include "daemon/store/origin.h"
#include "daemon/store/presence.h"
#include "daemon/store/quota.h"
#include "daemon/store/refresh.h"
#include "daemon/store/worth.h"

#include <sys/mman.h>

/* A live producer calls again within a fraction of this. */
#define DETACHED_WAIT_NS (10 * NS_PER_SEC)
/* The kernel may take this long to free a large process, after it has closed the process's connection. */
#define DYING_NS (10 * NS_PER_SEC)

int store_open(struct store *store, int table_fd) {
    CLEANUP(closep)
    int created = table_fd < 0 ? state_create("nrt-trace-cursors", sizeof(*store->table)) : -1;

    if (table_fd < 0 && created < 0)
        return created;

    int r = state_map(table_fd < 0 ? created : table_fd, sizeof(*store->table), &store->table);
    if (r < 0)
        return r;
    host_identify(&store->host);
    cursors_open(store);
    if (created >= 0)
        state_keep(STATE_NAME_CURSORS, 0, created);
    return 0;
}

void store_release(struct store *store) {
    struct producer *producer, *next;

    DL_FOREACH_SAFE(store->producers, producer, next)
        producer_unref(producer);
    store->producers = NULL;
    if (store->table)
        munmap(TAKE_PTR(store->table), sizeof(*store->table));
}

static int by_arrival(const struct producer *a, const struct producer *b) {
    return a->ledger->arrival < b->ledger->arrival ? -1 : 1;
}

void store_insert(struct store *store, struct producer *producer, uint64_t now_ns) {
    DL_INSERT_INORDER(store->producers, producer, by_arrival);
    ending_watch(store, producer);
    store_refresh_producer(store, producer, now_ns);
    producer_measure(producer);
}

static bool is_failed_import(const struct producer *producer) {
    return producer->ledger->hello.source == SOURCE_IMPORT && !producer_has_closed(producer);
}

static uint64_t count_events(const struct producer *producer) {
    uint64_t count = 0;

    for (uint32_t core = 0; core < producer_core_count(producer); core++)
        count += producer_head(producer, core);
    return count;
}

/* A dying process loses its connection first, and is seen to be gone at some later look. So it ended when it
 * was detached, unless it has shown since that it lived on. */
static uint64_t time_of_end(const struct producer *producer, uint64_t now_ns) {
    uint64_t detached_ns = producer->ledger->since_ns;
    bool lived_on = count_events(producer) != producer->events_at_hang_up || now_ns - detached_ns > DYING_NS;

    return producer_state(producer) == PRODUCER_DETACHED && !lived_on ? detached_ns : now_ns;
}

void store_retire(struct store *store, struct producer *producer, uint64_t now_ns) {
    store_refresh_producer(store, producer, now_ns);
    producer_set_state(producer, PRODUCER_EXITED, time_of_end(producer, now_ns));
    producer->worth = producer_worth(producer);
    if (producer_has_only_marks(producer) && producer->region.header->closed == CLOSED_BY_CALL) {
        producer->withdrawn = true;
        store_remove(store, producer);
        return;
    }
    if (is_failed_import(producer)) {
        LOG(LOG_NOTICE, "import-discarded", PRODUCER_PEER(producer),
            "discarded " PRODUCER_FORMAT ", whose import did not finish", PRODUCER_ARG(producer));
        store_remove(store, producer);
        return;
    }
    LOG(LOG_INFO, "producer-exited", PRODUCER_PEER(producer), PRODUCER_FORMAT " has exited",
        PRODUCER_ARG(producer));
    quota_trim_exited(store, producer);
}

/* Memory that an older daemon handed out has no mark, so its producer is given time to call instead. */
static bool has_departed(struct producer *producer, uint64_t now_ns) {
    if (producer->region.header->closed == CLOSED_BY_CALL || presence_process_ended(producer))
        return true;
    if (!presence_holds_memory(producer))
        return producer->marked || now_ns - producer->ledger->since_ns > DETACHED_WAIT_NS;
    producer->marked = true;
    return false;
}

void store_detach(struct store *store, struct producer *producer, uint64_t now_ns) {
    producer->marked = true;
    if (has_departed(producer, now_ns)) {
        store_retire(store, producer, now_ns);
        return;
    }
    store_refresh_producer(store, producer, now_ns);
    producer->events_at_hang_up = count_events(producer);
    producer_set_state(producer, PRODUCER_DETACHED, now_ns);
}

void store_retire_departed(struct store *store, uint64_t now_ns) {
    /* Retiring one either evicts others or discards that one alone, so its `next` is good afterwards. */
    for (struct producer *producer = store->producers; producer;) {
        CLEANUP(producer_unrefp) struct producer *held = producer_ref(producer);

        if (producer_state(held) == PRODUCER_DETACHED && has_departed(held, now_ns))
            store_retire(store, held, now_ns);
        producer = held->next;
    }
}

bool store_refresh(struct store *store, uint64_t now_ns) {
    struct producer *producer;
    bool active = false;

    store_retire_departed(store, now_ns);
    DL_FOREACH(store->producers, producer) {
        store_refresh_producer(store, producer, now_ns);
        active |= !producer_is_gone(producer) || producer->pidfd >= 0;
    }
    return active;
}
