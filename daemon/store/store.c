/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/store.h"

static_assert(COUNTER_COUNT <= COUNTER_SLOTS, "the table holds every counter");

uint64_t store_bytes(const struct store *store) {
    const struct producer *producer;
    uint64_t bytes = 0;

    DL_FOREACH(store->producers, producer)
        bytes += producer->bytes;
    return bytes;
}

uint64_t store_misses(const struct store *store, enum miss kind) {
    uint64_t count = store->table->retired_misses[kind];
    const struct producer *producer;

    DL_FOREACH(store->producers, producer)
        count = saturating_add(count, producer_misses(producer, kind));
    return count;
}

const char *miss_name(enum miss kind) {
    static const char *const names[MISS_COUNT] = {
        [MISS_BAD_CORE] = "bad_core", [MISS_AFTER_FORK] = "after_fork", [MISS_UPSTREAM] = "upstream",
        [MISS_NAME] = "names",        [MISS_REFUSED] = "refused",
    };

    return names[kind];
}
