/* SPDX-License-Identifier: Apache-2.0 */
/* SipHash-1-3, and uthash set up to use it. Include this header in place of <uthash.h>. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t siphash13(const uint64_t key[2], const void *data, size_t size);

/* Keyed at random for each process, so that input cannot be chosen to collide. */
uint64_t hash_bytes(const void *data, size_t size);

/* The same for a word that is itself a hash, though of a known key. It is one multiplication. */
uint64_t hash_again(uint64_t word);

#define HASH_FUNCTION(key, size, result) ((result) = (unsigned)hash_bytes(key, size))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* False after a HASH_ADD that ran out of memory. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

/* For a table that is searched much more often than added to, after each addition. By itself uthash waits for
 * a chain of ten, and each link is a miss of the cache. */
#define HASH_KEEP_SPARSE(table)                                        \
    do {                                                               \
        int failed_ __attribute__((unused)) = 0;                       \
        if ((table)->hh.tbl->num_items > (table)->hh.tbl->num_buckets) \
            HASH_EXPAND_BUCKETS(hh, (table)->hh.tbl, failed_);         \
    } while (0)

/* Empties a table and passes each of its items to `release`. */
#define HASH_RELEASE(table, release)              \
    do {                                          \
        __typeof__(table) item_ = (table), next_; \
        HASH_CLEAR(hh, table);                    \
        for (; item_; item_ = next_) {            \
            next_ = item_->hh.next;               \
            release(item_);                       \
        }                                         \
    } while (0)
