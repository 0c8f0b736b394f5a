/* SPDX-License-Identifier: Apache-2.0 */
/* The strict walker of compact JSON. */
#include "common/base/macro.h"
#include "common/json/scan.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <yajl/yajl_parse.h>

#define SAMPLE "{\"a\":[1,-0.5e+3,true,false,null,{}],\"\\u00e9\\n\":\"é\\ud83d\\ude42\",\"\":{\"b\":[[]]}}"

/* It scans a copy of just that size, so that ASan sees a read past the end. */
static bool accepts(struct text json) {
    CLEANUP(freep) char *copy = calloc(1, MAX(json.size, 1));
    const char *end = mempcpy(copy, json.data, json.size);

    return json_skip_value(copy, end) == end;
}

static bool yajl_accepts(struct text json) {
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    bool accepted = yajl_parse(parser, (const uint8_t *)json.data, json.size) == yajl_status_ok &&
                    yajl_complete_parse(parser) == yajl_status_ok;

    yajl_free(parser);
    return accepted;
}

TEST(a_value_is_accepted_only_when_whole) {
    assert_true(accepts(TEXT(SAMPLE)));
    for (size_t size = 0; size < strlen(SAMPLE); size++)
        assert_false(accepts((struct text){SAMPLE, size}));
}

TEST(what_must_not_reach_a_document_is_refused) {
    static const char *const refused[] = {
        "[1, 2]",      "[1,]",        "{\"a\":1,}",
        "{a:1}",       "{\"a\"}",     "01",
        "1.",          "1e",          "-",
        "+1",          "NaN",         "\"\n\"",
        "\"\\x\"",     "\"\\u12g4\"", "\"\\ud83d\"",
        "\"\xff\"",    "[}",          "\"\xed\xa0\x80\"",
        "\"\\ude42\"", "tru",         "\"\\ud83d\\u0041\"",
        "\"\\\"",
    };

    for (size_t i = 0; i < ELEMENTSOF(refused); i++)
        if (accepts(text_of(refused[i])))
            fail_msg("accepted %s", refused[i]);
    assert_false(accepts(TEXT("\"\0\"")));
    assert_false(accepts(TEXT("\"\\\0\"")));
}

TEST(depth_is_bounded) {
    char json[2 * (JSON_DEPTH_MAX + 1)];

    memset(json, '[', sizeof(json) / 2);
    memset(json + sizeof(json) / 2, ']', sizeof(json) / 2);
    assert_false(accepts((struct text){json, sizeof(json)}));
    assert_true(accepts((struct text){json + 1, sizeof(json) - 2}));
}

TEST(nothing_is_accepted_that_yajl_refuses) {
    static const char alphabet[] = "{}[]\",:\\-+.019eEtrufalsn/";
    uint64_t seed = 1, accepted = 0;

    for (int i = 0; i < 50000; i++) {
        char json[] = "{\"a\":[10,-0.5e+3,true,false,null,{}],\"\\u0019\\n\":\"text\",\"\":{\"b\":[[]]}}";

        for (uint64_t changes = 1 + random_below(&seed, 2); changes > 0; changes--)
            json[1 + random_below(&seed, sizeof(json) - 3)] =
                alphabet[random_below(&seed, sizeof(alphabet) - 1)];
        if (accepts(text_of(json)) && !yajl_accepts(text_of(json)))
            fail_msg("accepted %s", json);
        accepted += accepts(text_of(json));
    }
    assert_in_range(accepted, 1000, 25000);
}

static void expect_member(struct json_members *members, const char *expected_key,
                          const char *expected_value) {
    struct text key, value;

    assert_int_equal(json_members_next(members, &key, &value), 1);
    assert_true(text_equal(key, text_of(expected_key)));
    assert_true(text_equal(value, text_of(expected_value)));
}

static int walk(struct text object) {
    struct json_members members = json_members(object);
    struct text key, value;
    int r;

    while ((r = json_members_next(&members, &key, &value)) > 0)
        continue;
    return r;
}

TEST(members_come_in_order) {
    struct json_members members = json_members(TEXT("{\"a\":[1,2],\"b\\\"\":{\"c\":\"}\"}}"));

    expect_member(&members, "\"a\"", "[1,2]");
    expect_member(&members, "\"b\\\"\"", "{\"c\":\"}\"}");
    assert_int_equal(walk(TEXT(SAMPLE)), 0);
    assert_int_equal(walk(TEXT("{}")), 0);
    assert_int_equal(walk(TEXT("{}{}")), -EINVAL);
    assert_int_equal(walk(TEXT("{\"a\":1,}")), -EINVAL);
    assert_int_equal(walk(TEXT("[]")), -EINVAL);
    assert_int_equal(walk((struct text){0}), -EINVAL);
}

TEST(strings_are_decoded) {
    const struct text plain = TEXT("\"modèle\"");
    char scratch[64];

    assert_ptr_equal(json_unquote(plain, scratch).data, plain.data + 1);
    assert_true(
        text_equal(json_unquote(TEXT("\"\\\"\\\\\\/\\b\\f\\n\\r\\té\""), scratch), TEXT("\"\\/\b\f\n\r\té")));
    assert_true(text_equal(json_unquote(TEXT("\"\\u0000\\u00E9\\u6a21\\ud83d\\uDE42\""), scratch),
                           TEXT("\0é模🙂")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_is_accepted_only_when_whole),
        cmocka_unit_test(what_must_not_reach_a_document_is_refused),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(nothing_is_accepted_that_yajl_refuses),
        cmocka_unit_test(members_come_in_order),
        cmocka_unit_test(strings_are_decoded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
