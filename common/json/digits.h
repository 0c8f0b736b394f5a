/* SPDX-License-Identifier: Apache-2.0 */
/* Decimal numbers, four digits to a table look-up. Each put_ function returns the end of its number,
 * and may scribble on up to DIGITS_ROOM bytes from where it began. */
#pragma once

#include "common/base/macro.h"

#include <string.h>

#define DIGITS_ROOM 24
#define TEN_TO_THE_8 UINT64_C(100000000)

/* "0000" to "9999", filled in before main(). */
extern uint32_t digit_quads[10000];

static ALWAYS_INLINE uint64_t eight_digits(uint32_t value) {
    return digit_quads[value / 10000] | (uint64_t)digit_quads[value % 10000] << 32;
}

/* Exactly eight digits of a value below 10^8. */
static ALWAYS_INLINE char *put_padded(char *out, uint32_t value) {
    uint64_t digits = eight_digits(value);

    memcpy(out, &digits, 8);
    return out + 8;
}

/* A value below 10^8. Leading zeros are shifted out, so there is no branch on its length. */
static ALWAYS_INLINE char *put_short(char *out, uint32_t value) {
    uint64_t digits = eight_digits(value);
    unsigned zero_bits = (unsigned)__builtin_ctzll((digits & 0x0f0f0f0f0f0f0f0f) | UINT64_C(1) << 56) & 56;

    digits >>= zero_bits;
    memcpy(out, &digits, 8);
    return out + 8 - zero_bits / 8;
}

static ALWAYS_INLINE char *put_u64(char *out, uint64_t value) {
    if (value < TEN_TO_THE_8)
        return put_short(out, (uint32_t)value);

    uint64_t high = value / TEN_TO_THE_8;
    if (high < TEN_TO_THE_8)
        out = put_short(out, (uint32_t)high);
    else
        out = put_padded(put_short(out, (uint32_t)(high / TEN_TO_THE_8)), (uint32_t)(high % TEN_TO_THE_8));
    return put_padded(out, (uint32_t)(value % TEN_TO_THE_8));
}

static ALWAYS_INLINE char *put_i64(char *out, int64_t value) {
    *out = '-';
    return put_u64(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* Timestamps and ids change only in their low digits from one event to the next. A zeroed cache is empty. */
struct digit_cache {
    uint64_t high; /* value / 10^8 */
    size_t size;
    char digits[DIGITS_ROOM];
};

static ALWAYS_INLINE char *put_cached(char *out, uint64_t value, struct digit_cache *cache) {
    if (value < TEN_TO_THE_8)
        return put_short(out, (uint32_t)value);

    uint64_t high = value / TEN_TO_THE_8;
    if (LIKELY(high == cache->high)) {
        memcpy(out, cache->digits, 16);
        out += cache->size;
    } else {
        /* Formatting twice is cheaper than loading bytes that were only just stored in pieces. */
        cache->high = high;
        cache->size = (size_t)(put_u64(cache->digits, high) - cache->digits);
        out = put_u64(out, high);
    }
    return put_padded(out, (uint32_t)(value - high * TEN_TO_THE_8));
}
