/* SPDX-License-Identifier: Apache-2.0 */
/* An overwriting ring with any number of writers and readers, none of whom ever waits.
 *
 * Ticket t owns slot t mod N. Its stamp is 2t+1 while it is being written and 2t+2 once complete.
 * Nobody takes over a slot whose stamp is odd: a writer that stalled there may resume at any time, and
 * would then write under someone else's stamp. The newer writer drops its event instead, and readers
 * count that ticket as lost.
 *
 * Writing is four steps, kept apart so that tests can stop between them: ring_reserve(), ring_claim(),
 * slot_store() for each word, slot_publish(). */
#pragma once

#include "common/base/macro.h"

#include <stdatomic.h>
#include <stdbool.h>

#define SLOT_WORDS 15U
/* How many slots ahead to ask the cache for. */
#define RING_LOOKAHEAD 6

struct slot {
    _Atomic uint64_t stamp;
    _Atomic uint64_t words[SLOT_WORDS];
};

/* A private view of a ring in shared memory, which cannot change the size under it. */
struct ring {
    _Atomic uint64_t *head; /* the next ticket */
    struct slot *slots;
    uint64_t size; /* a power of two */
};

enum slot_state {
    SLOT_COMPLETE,
    SLOT_OVERWRITTEN,
    SLOT_UNFINISHED, /* being written, or dropped: a reader cannot tell which */
};

static ALWAYS_INLINE struct slot *ring_slot(const struct ring *ring, uint64_t ticket) {
    return &ring->slots[ticket & (ring->size - 1)];
}

/* The first ticket that a ring with this head can still hold. */
static inline uint64_t ring_oldest(const struct ring *ring, uint64_t head) {
    return saturating_sub(head, ring->size);
}

/* Returns the first of `count` tickets. */
static ALWAYS_INLINE uint64_t ring_reserve(const struct ring *ring, uint64_t count) {
    /* Release pairs with ring_head(): whoever sees the ticket sees the names interned before it. */
    return atomic_fetch_add_explicit(ring->head, count, memory_order_release);
}

static inline uint64_t ring_head(const struct ring *ring) {
    return atomic_load_explicit(ring->head, memory_order_acquire);
}

/* Returns NULL if the event must be dropped. */
static ALWAYS_INLINE struct slot *ring_claim(const struct ring *ring, uint64_t ticket) {
    struct slot *slot = ring_slot(ring, ticket);
    uint64_t stamp = atomic_load_explicit(&slot->stamp, memory_order_relaxed);

    if (UNLIKELY((stamp & 1) || stamp > 2 * ticket))
        return NULL;
    /* Acquire pairs with slot_publish() a lap earlier, so that our words land after that writer's. */
    if (UNLIKELY(!atomic_compare_exchange_strong_explicit(&slot->stamp, &stamp, 2 * ticket + 1,
                                                          memory_order_acquire, memory_order_relaxed)))
        return NULL;
    /* Pairs with the fence in ring_read(): a reader that sees one of our words sees the odd stamp too. */
    atomic_thread_fence(memory_order_release);
    return slot;
}

static ALWAYS_INLINE void slot_store(struct slot *slot, size_t index, uint64_t word) {
    atomic_store_explicit(&slot->words[index], word, memory_order_relaxed);
}

static ALWAYS_INLINE void slot_publish(struct slot *slot, uint64_t ticket) {
    /* Release pairs with the first load of the stamp in ring_read(). */
    atomic_store_explicit(&slot->stamp, 2 * ticket + 2, memory_order_release);
}

/* The last three steps. A slot carries a record of SLOT_WORDS - 1 words and a tag. */
static ALWAYS_INLINE void ring_write(const struct ring *ring, uint64_t ticket, const uint64_t *record,
                                     uint64_t tag) {
    struct slot *slot = ring_claim(ring, ticket);
    const char *ahead = (const char *)ring_slot(ring, ticket + RING_LOOKAHEAD);

    if (!slot)
        return;
#pragma GCC unroll 16
    for (size_t i = 0; i < SLOT_WORDS - 1; i++)
        slot_store(slot, i, record[i]);
    slot_store(slot, SLOT_WORDS - 1, tag);
    slot_publish(slot, ticket);
    __builtin_prefetch(ahead, 1);
    __builtin_prefetch(ahead + 64, 1);
}

/* `record` and `tag` mean something only if the result is SLOT_COMPLETE. */
static ALWAYS_INLINE enum slot_state ring_read(const struct ring *ring, uint64_t ticket, uint64_t *record,
                                               uint64_t *tag) {
    const struct slot *slot = ring_slot(ring, ticket);
    uint64_t stamp = atomic_load_explicit(&slot->stamp, memory_order_acquire);

    if (UNLIKELY(stamp != 2 * ticket + 2))
        return stamp > 2 * ticket + 2 ? SLOT_OVERWRITTEN : SLOT_UNFINISHED;
#pragma GCC unroll 16
    for (size_t i = 0; i < SLOT_WORDS - 1; i++)
        record[i] = atomic_load_explicit(&slot->words[i], memory_order_relaxed);
    *tag = atomic_load_explicit(&slot->words[SLOT_WORDS - 1], memory_order_relaxed);
    /* Pairs with the fence in ring_claim(). */
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&slot->stamp, memory_order_relaxed) == stamp ? SLOT_COMPLETE
                                                                             : SLOT_OVERWRITTEN;
}
