/* SPDX-License-Identifier: Apache-2.0 */
/* Lists of event types. */
#include "common/base/buffer.h"
#include "common/event/type-filter.h"
#include "tests/unit/unit.h"

#include <errno.h>

enum probe {
    LOAD = 1,
    CC = 2,
    EXEC = 4,
    NEW_SOFTWARE = 8,
    NEW_HARDWARE = 16,
};

static int wanted_by(const char *list) {
    struct type_filter filter;
    struct error error;

    assert_int_equal(type_filter_parse(text_of(list), &filter, &error), 0);
    return LOAD * type_filter_wants_name(&filter, TEXT("nrt_load"), false) |
           CC * type_filter_wants_name(&filter, TEXT("cc_running"), true) |
           EXEC * type_filter_wants(&filter, &(struct event){.record.event_type = NRTT_NC_EXEC_RUNNING}) |
           NEW_SOFTWARE * type_filter_wants_name(&filter, TEXT("new_call"), false) |
           NEW_HARDWARE * type_filter_wants_name(&filter, TEXT("new_engine"), true);
}

TEST(items_apply_from_left_to_right) {
    assert_int_equal(wanted_by("nrt_load"), LOAD);
    assert_int_equal(wanted_by("hardware,^cc_running"), EXEC | NEW_HARDWARE);
    assert_int_equal(wanted_by("software, nc_exec_running"), LOAD | EXEC | NEW_SOFTWARE);
    assert_int_equal(wanted_by("cc_running,^hardware"), 0);
    assert_int_equal(wanted_by("all,^software,nrt_load"), LOAD | CC | EXEC | NEW_HARDWARE);
}

TEST(a_list_that_starts_by_taking_away_starts_from_all) {
    assert_int_equal(wanted_by("^hardware"), LOAD | NEW_SOFTWARE);
    assert_int_equal(wanted_by("^nrt_load,^cc_running"), EXEC | NEW_SOFTWARE | NEW_HARDWARE);
}

TEST(types_of_a_newer_runtime_are_matched_by_name) {
    assert_int_equal(wanted_by("new_call"), NEW_SOFTWARE);
    assert_int_equal(wanted_by("hardware,^new_engine"), CC | EXEC);
    assert_int_equal(wanted_by("new_call,new_engine,^hardware"), NEW_SOFTWARE);
    assert_int_equal(wanted_by("new_call,^new_call"), 0);
}

TEST(steps_has_every_type_that_is_not_known_to_be_needless) {
    struct type_filter filter;

    assert_int_equal(wanted_by("steps"), LOAD | CC | EXEC | NEW_SOFTWARE | NEW_HARDWARE);
    assert_int_equal(wanted_by("steps,^new_call"), LOAD | CC | EXEC | NEW_HARDWARE);
    assert_int_equal(wanted_by("steps,^hardware"), LOAD | NEW_SOFTWARE);
    assert_int_equal(wanted_by("^steps"), 0);
    assert_int_equal(type_filter_parse(TEXT("steps"), &filter, &(struct error){0}), 0);
    assert_false(type_filter_wants_name(&filter, TEXT("nrt_profile_add_node_info"), false));
    assert_false(type_filter_wants_name(&filter, TEXT("nrt_tensor_free"), false));
}

static void expect_refusal(struct text list, int code, const char *words) {
    struct type_filter filter;
    struct error error;

    assert_int_equal(type_filter_parse(list, &filter, &error), code);
    assert_non_null(strstr(error.message, words));
}

TEST(bad_lists_are_refused_with_the_limit) {
    CLEANUP(buffer_release) struct buffer list = {0};

    expect_refusal(TEXT(""), -EINVAL, "1 to 127 bytes");
    expect_refusal(TEXT("nrt_load,^"), -EINVAL, "1 to 127 bytes");
    buffer_printf(&list, "%0128d", 0);
    expect_refusal(buffer_text(&list), -EINVAL, "1 to 127 bytes");

    buffer_clear(&list);
    for (int i = 0; i <= TYPE_FILTER_FOREIGN_MAX; i++)
        buffer_printf(&list, "new_%d,", i);
    expect_refusal(buffer_text(&list), -E2BIG, "at most 32");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_apply_from_left_to_right),
        cmocka_unit_test(a_list_that_starts_by_taking_away_starts_from_all),
        cmocka_unit_test(types_of_a_newer_runtime_are_matched_by_name),
        cmocka_unit_test(steps_has_every_type_that_is_not_known_to_be_needless),
        cmocka_unit_test(bad_lists_are_refused_with_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
