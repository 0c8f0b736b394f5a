/* SPDX-License-Identifier: Apache-2.0 */
/* Reads text eight bytes at a time. The first byte is the lowest of its word. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>
#include <string.h>

#define WORD_SIZE 8
#define BYTES(byte) (UINT64_C(0x0101010101010101) * (byte))

static ALWAYS_INLINE uint64_t load_word(const char *at) {
    uint64_t word;

    memcpy(&word, at, sizeof(word));
    return word;
}

/* A byte is marked by its top bit. */
static ALWAYS_INLINE unsigned bytes_before_mark(uint64_t marks) {
    return marks ? (unsigned)__builtin_ctzll(marks) / 8 : WORD_SIZE;
}

/* Marks the bytes above 9. A carry out of one can only spoil those after it, and it is marked itself. */
static ALWAYS_INLINE uint64_t non_digits(uint64_t word) {
    return ((word + BYTES(0x80 - 10)) | word) & BYTES(0x80);
}

/* The value of eight digits, each from 0 to 9. */
static ALWAYS_INLINE uint64_t eight_digits(uint64_t digits) {
    digits = digits * (10 << 8 | 1) >> 8 & 0x00ff00ff00ff00ff;
    digits = digits * (100 << 16 | 1) >> 16 & 0x0000ffff0000ffff;
    return digits * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Reads up to eight digits, and returns how many there were. */
static ALWAYS_INLINE unsigned load_digits(const char *at, uint64_t *ret) {
    uint64_t word = load_word(at) ^ BYTES('0');
    unsigned count = bytes_before_mark(non_digits(word));

    *ret = count > 0 ? eight_digits(word << 8 * (8 - count)) : 0;
    return count;
}

/* Writes up to eight more digits after those of a number. False if it overflows. */
static ALWAYS_INLINE bool append_digits(uint64_t *value, uint64_t more, unsigned count) {
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};

    return !__builtin_mul_overflow(*value, scales[count], value) &&
           !__builtin_add_overflow(*value, more, value);
}
