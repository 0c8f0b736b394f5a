/* SPDX-License-Identifier: Apache-2.0 */
/* All that the daemon holds: the producers, oldest first, and the cursors that read them. Nothing in this
 * folder knows of sockets or of the loop. */
#pragma once

#include "daemon/base/config.h"
#include "daemon/base/counters.h"
#include "daemon/store/producer.h"

#include <utlist.h>

struct host {
    char name[256];
    char boot[40];
};

/* See cursor.h. */
struct cursor {
    struct store *store;
    struct cursor_record *record;
    uint32_t slot;
    struct claim *claims; /* the clients that use it, or wait to */
    /* Another that has read further on its behalf, so that what lies between them is not lost. */
    struct cursor *readahead;
};

/* Set `config` and zero the rest. */
struct store {
    const struct config *config;
    struct host host;
    struct cursor_table *table;
    struct producer *producers;
    struct cursor cursors[CURSOR_SLOTS];
};

static inline void store_count(struct store *store, enum counter counter) {
    store->table->counters[counter]++;
}

uint64_t store_bytes(const struct store *store);

/* Over all the producers that there have been. */
uint64_t store_misses(const struct store *store, enum miss kind);
const char *miss_name(enum miss kind);
