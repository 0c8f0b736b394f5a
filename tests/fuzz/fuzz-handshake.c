/* SPDX-License-Identifier: Apache-2.0 */
/* A run of hellos from a few users, some of whom offer an earlier producer's memory, or leave at once. */
#include "daemon/store/ending.h"
#include "daemon/store/lifecycle.h"
#include "tests/fuzz/store.h"

#define HELLOS_MAX 12

enum {
    USER_BITS = 3,
    OFFERS = 4,
    LEAVES = 8,
    WELL_FORMED = 16
};

static void make_well_formed(struct hello *hello) {
    hello->magic = LAYOUT_MAGIC;
    hello->version = LAYOUT_VERSION;
    hello->source %= SOURCE_COUNT;
    hello->geometry = (struct geometry){1 + hello->geometry.core_count % 8,
                                        RING_SIZE_MIN << hello->geometry.core_slots % 4, RING_SIZE_MIN, 0};
}

/* The limits hold only once no import is under way. */
static void fail_imports(struct store *store) {
    struct producer *producer, *next;

    DL_FOREACH_SAFE(store->producers, producer, next)
        if (producer->ledger->hello.source == SOURCE_IMPORT)
            store_retire(store, producer, clock_ns(CLOCK_MONOTONIC));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct text input = {(const char *)data, size};
    struct store *store = fuzz_store();

    for (int i = 0; i < HELLOS_MAX && input.size > 0; i++) {
        struct producer *producer;
        struct hello hello = {0};
        uint8_t choice = 0;

        fuzz_take(&input, &choice, 1);
        fuzz_take(&input, &hello, sizeof(hello));
        if (choice & WELL_FORMED)
            make_well_formed(&hello);

        if (hello.flags & HELLO_NOTICE) {
            ending_take_notice(store, &(struct ucred){1, choice & USER_BITS, 0}, &hello);
            continue;
        }

        CLEANUP(closep) int offered = choice & OFFERS && store->producers ? dup(store->producers->fd) : -1;
        if (store_admit(store, &(struct ucred){1, choice & USER_BITS, 0}, &hello, offered, &producer,
                        &(struct error){0}) == 0 &&
            choice & LEAVES)
            store_retire(store, producer, clock_ns(CLOCK_MONOTONIC));
    }
    fail_imports(store);
    check_and_release(store);
    return 0;
}
