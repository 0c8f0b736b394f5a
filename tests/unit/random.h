/* SPDX-License-Identifier: Apache-2.0 */
/* Seeded random numbers, the same on every machine. */
#pragma once

#include <stdint.h>

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *seed) {
    uint64_t value = *seed += 0x9e3779b97f4a7c15;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit) {
    return random_next(seed) % limit;
}
