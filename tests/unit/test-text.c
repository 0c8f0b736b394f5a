/* SPDX-License-Identifier: Apache-2.0 */
/* Lists, UTF-8, and text for terminals. */
#include "common/base/macro.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

TEST(a_list_splits_into_trimmed_items) {
    static const char *const expected[] = {"a", "", "b c", ""};
    struct text list = TEXT(" a ,, b c,"), item;

    for (size_t i = 0; i < ELEMENTSOF(expected); i++) {
        assert_true(text_split(&list, ',', &item));
        assert_true(text_equal(item, text_of(expected[i])));
    }
    assert_false(text_split(&list, ',', &item));
}

/* The well-formed sequences as the Unicode standard tabulates them, by ranges of bytes. */
static size_t size_by_table(const uint8_t *bytes) {
    static const struct {
        uint8_t first_min, first_max, second_min, second_max, size;
    } rows[] = {
        {0x00, 0x7f, 0x00, 0xff, 1}, {0xc2, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3},
        {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3}, {0xee, 0xef, 0x80, 0xbf, 3},
        {0xf0, 0xf0, 0x90, 0xbf, 4}, {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4},
    };
    size_t size = 0;

    for (size_t i = 0; i < ELEMENTSOF(rows); i++)
        if (bytes[0] >= rows[i].first_min && bytes[0] <= rows[i].first_max &&
            bytes[1] >= rows[i].second_min && bytes[1] <= rows[i].second_max)
            size = rows[i].size;
    for (size_t i = 2; i < size; i++)
        if (bytes[i] < 0x80 || bytes[i] > 0xbf)
            return 0;
    return size;
}

TEST(utf8_is_what_the_standard_says) {
    static const uint8_t edges[] = {0x7f, 0x80, 0xbf, 0xc0};

    for (uint32_t i = 0; i < 1U << 20; i++) {
        const uint8_t bytes[] = {(uint8_t)i, (uint8_t)(i >> 8), edges[i >> 16 & 3], edges[i >> 18]};
        size_t size = size_by_table(bytes);

        assert_int_equal(utf8_char_size((struct text){(const char *)bytes, 4}), size);
        if (size > 0)
            assert_int_equal(utf8_char_size((struct text){(const char *)bytes, size - 1}), 0);
    }
    assert_true(utf8_valid(TEXT("")));
    assert_true(utf8_valid(TEXT("a\0é模🙂")));
    assert_false(utf8_valid(TEXT("caf\xe9")));
}

TEST(controls_and_stray_bytes_are_spelled_out) {
    assert_string_equal(PRINTABLE(TEXT("modèle 🙂")), "modèle 🙂");
    assert_string_equal(PRINTABLE(TEXT("\x1b[2J\n\0\x7f")), "\\x1b[2J\\x0a\\x00\\x7f");
    assert_string_equal(PRINTABLE(TEXT("\xc2\x9b\xff")), "\\xc2\\x9b\\xff");
}

TEST(long_text_is_cut_between_characters) {
    const struct text text = TEXT("🙂\x01模é🙂\x02模é🙂\x03模é🙂\x04模é");

    for (size_t capacity = 8; capacity < text.size; capacity++) {
        CLEANUP(freep) char *out = malloc(capacity);
        size_t size = strlen(text_printable(out, capacity, text));

        assert_true(size < capacity);
        assert_true(utf8_valid(text_of(out)));
        assert_string_equal(out + size - 3, "...");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_splits_into_trimmed_items),
        cmocka_unit_test(utf8_is_what_the_standard_says),
        cmocka_unit_test(controls_and_stray_bytes_are_spelled_out),
        cmocka_unit_test(long_text_is_cut_between_characters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
