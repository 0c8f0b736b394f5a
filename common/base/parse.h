/* SPDX-License-Identifier: Apache-2.0 */
/* Numbers, sizes, durations and core lists as people write them. Each parser returns 0, -EINVAL or
 * -ERANGE, and leaves its result alone on failure. */
#pragma once

#include "common/base/text.h"

#include <stdint.h>

#define CORES_MAX 256U

struct core_set {
    uint64_t bits[CORES_MAX / 64];
};

#define CORE_SET_ALL ((struct core_set){{UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}})

static inline bool core_set_has(const struct core_set *set, uint32_t core) {
    return core < CORES_MAX && (set->bits[core / 64] >> core % 64 & 1);
}

static inline void core_set_add(struct core_set *set, uint32_t core) {
    set->bits[core / 64] |= UINT64_C(1) << core % 64;
}

/* The one at that position, from 0, or -1. */
static inline int32_t core_set_at(const struct core_set *set, uint32_t position) {
    for (uint32_t word = 0; word < CORES_MAX / 64; word++)
        for (uint64_t bits = set->bits[word]; bits != 0; bits &= bits - 1)
            if (position-- == 0)
                return (int32_t)word * 64 + __builtin_ctzll(bits);
    return -1;
}

/* Decimal digits and nothing else. */
int parse_u64(struct text text, uint64_t *ret);
int parse_i64(struct text text, int64_t *ret);
/* Takes up to `max` numbers, with commas between them, off the front of a text. Returns how many. */
size_t parse_leading_i64s(struct text *list, int64_t *ret, size_t max);

/* "512", "64K", "1.5G": powers of 1,024. */
int parse_size(struct text text, uint64_t *ret);

/* "250ms", "30s", "5min", "1.5h", "5h20min", "2 days", into nanoseconds. A bare number is seconds. */
int parse_duration(struct text text, uint64_t *ret);

/* "0,2,4-7" */
int parse_cores(struct text text, struct core_set *ret);

/* "yes", "true", "on" or "1", and their opposites, in any case. */
int parse_switch(struct text text, bool *ret);
