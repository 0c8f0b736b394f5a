/* SPDX-License-Identifier: Apache-2.0 */
/* Numbers, sizes, durations and core lists as people write them. */
#include "common/base/clock.h"
#include "common/base/macro.h"
#include "common/base/parse.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <inttypes.h>

#define UNTOUCHED 77

typedef int parser(struct text text, uint64_t *ret);

static void expect(parser *parse, const char *text, int result, uint64_t expected) {
    uint64_t value = UNTOUCHED;
    int r = parse(text_of(text), &value);

    if (r != result || value != expected)
        fail_msg("'%s' gave %d and %" PRIu64, text, r, value);
}

#define ACCEPTS(parse, text, value) expect(parse, text, 0, (uint64_t)(value))
#define REFUSES(parse, code, ...)                                                \
    for (const char **text = (const char *[]){__VA_ARGS__, NULL}; *text; text++) \
    expect(parse, *text, code, UNTOUCHED)

static int parse_signed(struct text text, uint64_t *ret) {
    return parse_i64(text, (int64_t *)ret);
}

/* Gives the last 64 cores if the list has any of them, and otherwise the first. */
static int parse_core_bits(struct text text, uint64_t *ret) {
    struct core_set set = {{*ret}};
    int r = parse_cores(text, &set);

    *ret = set.bits[3] ? set.bits[3] : set.bits[0];
    return r;
}

TEST(integers) {
    ACCEPTS(parse_u64, "0", 0);
    ACCEPTS(parse_u64, "010", 10);
    ACCEPTS(parse_u64, "18446744073709551615", UINT64_MAX);
    REFUSES(parse_u64, -ERANGE, "18446744073709551616", "99999999999999999999");
    REFUSES(parse_u64, -EINVAL, "", "-1", "+1", " 1", "1 ", "0x10", "1.0", "1e3", "١");

    ACCEPTS(parse_signed, "-1", -1);
    ACCEPTS(parse_signed, "9223372036854775807", INT64_MAX);
    ACCEPTS(parse_signed, "-9223372036854775808", INT64_MIN);
    REFUSES(parse_signed, -ERANGE, "9223372036854775808", "-9223372036854775809");
    REFUSES(parse_signed, -EINVAL, "", "-", "--1", "1-");
}

TEST(integers_of_any_length_agree_with_libc) {
    for (uint64_t round = 0, seed = 1; round < 20000; round++) {
        char text[32] = "", *end;
        uint64_t value = 0;

        for (uint64_t i = random_below(&seed, 26) + 1; i-- > 0;)
            text[i] =
                (char)(random_below(&seed, 50) ? '0' + random_below(&seed, 10) : (uint8_t) "/:\xb0"[i % 3]);
        errno = 0;

        uint64_t expected = strtoull(text, &end, 10);
        int r = *end ? -EINVAL : -errno;
        assert_int_equal(parse_u64(text_of(text), &value), r);
        assert_int_equal(value, r == 0 ? expected : 0);
    }
}

TEST(sizes) {
    ACCEPTS(parse_size, "512", 512);
    ACCEPTS(parse_size, "64K", 65536);
    ACCEPTS(parse_size, "2 MiB", 2097152);
    ACCEPTS(parse_size, "1.5G", 1610612736);
    ACCEPTS(parse_size, "16777215T", UINT64_C(16777215) << 40);
    REFUSES(parse_size, -ERANGE, "16777216T");
    REFUSES(parse_size, -EINVAL, "", "K", "-1K", "1X", "1KK", "1,5G");
}

TEST(durations) {
    ACCEPTS(parse_duration, "7ns", 7);
    ACCEPTS(parse_duration, "250ms", 250000000);
    ACCEPTS(parse_duration, "30", 30 * NS_PER_SEC);
    ACCEPTS(parse_duration, "0.000000001", 1);
    ACCEPTS(parse_duration, "0.1234567891234567891234s", 123456789);
    ACCEPTS(parse_duration, "5min", 300 * NS_PER_SEC);
    ACCEPTS(parse_duration, "1.5h", 5400 * NS_PER_SEC);
    ACCEPTS(parse_duration, "7d", 604800 * NS_PER_SEC);
    REFUSES(parse_duration, -ERANGE, "213504d", "18446744073.8s");
    ACCEPTS(parse_duration, "1h30min", 90 * NS_PER_MINUTE);
    ACCEPTS(parse_duration, "1w 2 days", 9 * NS_PER_DAY);
    REFUSES(parse_duration, -EINVAL, "", "s", "-1s", "1y", "1h min");
}

TEST(core_lists) {
    ACCEPTS(parse_core_bits, "0,2,4-7", 0xf5);
    ACCEPTS(parse_core_bits, " 3 , 1-1,3", 0x0a);
    ACCEPTS(parse_core_bits, "0-255", UINT64_MAX);
    ACCEPTS(parse_core_bits, "255", UINT64_C(1) << 63);
    REFUSES(parse_core_bits, -ERANGE, "256", "0-4294967296");
    REFUSES(parse_core_bits, -EINVAL, "", "1,", ",1", "1,,2", "3-1", "1-", "-1", "1-2-3", "one");
    assert_false(core_set_has(&CORE_SET_ALL, CORES_MAX));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers),   cmocka_unit_test(integers_of_any_length_agree_with_libc),
        cmocka_unit_test(sizes),      cmocka_unit_test(durations),
        cmocka_unit_test(core_lists),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
