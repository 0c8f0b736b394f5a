/* SPDX-License-Identifier: Apache-2.0 */
/* Decimal numbers, against printf. */
#include "common/json/digits.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

static void expect_digits(uint64_t value, struct digit_cache *cache) {
    char expected[32], out[DIGITS_ROOM];

    snprintf(expected, sizeof(expected), "%" PRIu64, value);
    *put_u64(out, value) = '\0';
    assert_string_equal(out, expected);
    *put_cached(out, value, cache) = '\0';
    assert_string_equal(out, expected);

    snprintf(expected, sizeof(expected), "%" PRId64, (int64_t)value);
    *put_i64(out, (int64_t)value) = '\0';
    assert_string_equal(out, expected);
}

static void expect_digits_around(uint64_t value, struct digit_cache *cache) {
    for (uint64_t step = 0; step < 5; step++) {
        expect_digits(value + step - 2, cache);
        expect_digits(2 - step - value, cache);
    }
}

TEST(every_small_number) {
    for (uint64_t value = 0; value <= 100000; value++)
        expect_digits(value, &(struct digit_cache){0});
}

TEST(around_each_power_of_two_and_of_ten) {
    struct digit_cache cache = {0};

    for (unsigned bit = 0; bit < 64; bit++)
        expect_digits_around(UINT64_C(1) << bit, &cache);
    for (uint64_t digits = 0, power = 1; digits < 20; digits++, power *= 10)
        expect_digits_around(power, &cache);
}

TEST(a_cache_follows_values_that_creep_and_jump) {
    struct digit_cache cache = {0};
    uint64_t seed = 1, value = 0;

    for (int i = 0; i < 100000; i++) {
        if (i % 20 == 0)
            value = random_next(&seed) >> random_below(&seed, 64);
        value += random_below(&seed, 60000000) - 20000000;
        expect_digits(value, &cache);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_small_number),
        cmocka_unit_test(around_each_power_of_two_and_of_ten),
        cmocka_unit_test(a_cache_follows_values_that_creep_and_jump),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
