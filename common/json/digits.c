/* SPDX-License-Identifier: Apache-2.0 */
#include "common/json/digits.h"

uint32_t digit_quads[10000];
struct digit_bound digit_bounds[64];
struct digit_groups digit_groups[DIGITS_MAX + 1];

/* The bits to drop from a group of `width` digits, of which the number reaches into `used`. */
static uint8_t shift_for(int width, int used) {
    return (uint8_t)(8 * (width - MAX(MIN(used, width), 1)));
}

static struct digit_bound bound_for(uint64_t value) {
    struct digit_bound bound = {9, 1};

    while (value > bound.largest)
        bound = (struct digit_bound){10 * bound.largest + 9, bound.count + 1};
    return bound;
}

/* The priority puts this ahead of any constructor that formats a number. */
__attribute__((constructor(101))) static void fill_tables(void) {
    for (uint32_t i = 0; i < ELEMENTSOF(digit_quads); i++)
        digit_quads[i] = 0x30303030 | i / 1000 | i / 100 % 10 << 8 | i / 10 % 10 << 16 | i % 10 << 24;
    for (unsigned bit = 0; bit < ELEMENTSOF(digit_bounds); bit++)
        digit_bounds[bit] = bound_for(UINT64_C(1) << bit);
    for (int size = 1; size <= DIGITS_MAX; size++)
        digit_groups[size] = (struct digit_groups){
            .top_shift = shift_for(4, size - 16),
            .middle_shift = shift_for(8, size - 8),
            .middle_at = (uint8_t)MAX(size - 16, 0),
            .low_shift = shift_for(8, size),
            .low_at = (uint8_t)MAX(size - 8, 0),
        };
}
