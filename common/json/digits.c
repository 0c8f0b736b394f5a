/* SPDX-License-Identifier: Apache-2.0 */
#include "common/json/digits.h"

uint32_t digit_quads[10000];

/* The priority puts this ahead of any constructor that formats a number. */
__attribute__((constructor(101))) static void fill_digit_quads(void) {
    for (uint32_t i = 0; i < ELEMENTSOF(digit_quads); i++)
        digit_quads[i] = 0x30303030 | i / 1000 | i / 100 % 10 << 8 | i / 10 % 10 << 16 | i % 10 << 24;
}
