/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/restore.h"

#include "daemon/base/log.h"
#include "daemon/store/lifecycle.h"
#include "daemon/store/worth.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static int find(const struct inherited *inherited, size_t count, const char *prefix, uint64_t id) {
    char name[64];

    snprintf(name, sizeof(name), "%s%.0" PRIu64, prefix, id);
    for (size_t i = 0; i < count; i++)
        if (streq(inherited[i].name, name))
            return inherited[i].fd;
    return -1;
}

/* 0 unless the name is the prefix and an id. */
static uint64_t id_after(const char *name, const char *prefix) {
    uint64_t id = 0;

    if (strncmp(name, prefix, strlen(prefix)) == 0)
        parse_u64(text_of(name + strlen(prefix)), &id);
    return id;
}

static int restore_producer(struct store *store, int rings_fd, int ledger_fd) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct producer *producer;
    struct ledger ledger;

    if (pread(ledger_fd, &ledger, sizeof(ledger), 0) != sizeof(ledger) || ledger.state >= PRODUCER_EVICTED ||
        !geometry_valid(&ledger.hello.geometry))
        return -EBADF;

    int r = producer_new(&producer, rings_fd, ledger_fd, &ledger.hello.geometry);
    if (r < 0)
        return r;
    if (producer_is_gone(producer)) {
        producer_set_state(producer, PRODUCER_EXITED, ledger.since_ns);
        producer->worth = producer_worth(producer);
    } else
        producer_set_state(producer, PRODUCER_DETACHED, now);
    store_insert(store, producer, now);
    return 0;
}

static void discard(uint64_t id, int r) {
    LOG(LOG_WARNING, "restore-failed", NULL, "cannot take over the rings of producer %" PRIu64 ": %s", id,
        strerror(-r));
    state_forget(STATE_NAME_RINGS, id);
    state_forget(STATE_NAME_LEDGER, id);
}

int store_restore(struct store *store, const struct inherited *inherited, size_t count) {
    int table = find(inherited, count, STATE_NAME_CURSORS, 0);
    int r = store_open(store, table);

    if (table >= 0 && r == -EBADF) {
        LOG(LOG_WARNING, "restore-failed", NULL,
            "the stored cursors are those of a newer release; starting anew");
        state_forget(STATE_NAME_CURSORS, 0);
        r = store_open(store, table = -1);
    }
    for (size_t i = 0; r == 0 && i < count; i++) {
        uint64_t id = id_after(inherited[i].name, STATE_NAME_LEDGER);
        int rings = find(inherited, id ? count : 0, STATE_NAME_RINGS, id);
        /* A ledger's positions mean nothing without the table that they were made for. */
        int restored = table >= 0 && rings >= 0 ? restore_producer(store, rings, inherited[i].fd) : -EBADF;

        if (id && restored < 0)
            discard(id, restored);
        id = id_after(inherited[i].name, STATE_NAME_RINGS);
        if (id && find(inherited, count, STATE_NAME_LEDGER, id) < 0)
            discard(id, -EBADF);
    }
    return r;
}
