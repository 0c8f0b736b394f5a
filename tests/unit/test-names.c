/* SPDX-License-Identifier: Apache-2.0 */
/* Interned names: their ids, and the limits of a table. */
#include "common/event/names.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>

TEST(a_name_has_the_id_that_libnrt_gives_it) {
    CLEANUP(names_release) struct names names = {0};
    uint64_t id = 0, again = 0;

    assert_int_equal(names_add(&names, TEXT("file.neff"), &id), 1);
    assert_int_equal(id, 605291374318702);
    assert_int_equal(names_add(&names, TEXT("file.neff"), &again), 0);
    assert_int_equal(again, id);
    assert_true(text_equal(names_find(&names, id), TEXT("file.neff")));
    assert_null(names_find(&names, id + 1).data);
    assert_null(names_find(NULL, id).data);
}

TEST(the_empty_name_is_a_name) {
    CLEANUP(names_release) struct names names = {0};
    uint64_t id = 0;

    assert_int_equal(names_add(&names, TEXT(""), &id), 1);
    assert_non_null(names_find(&names, id).data);
}

TEST(bad_names_are_refused) {
    static char long_name[NAME_SIZE_MAX + 1];
    CLEANUP(names_release) struct names names = {0};
    uint64_t id = 0;

    assert_int_equal(names_add(&names, TEXT("caf\xe9"), &id), -EILSEQ);
    assert_int_equal(names_add(&names, (struct text){long_name, NAME_SIZE_MAX + 1}, &id), -ENAMETOOLONG);
    assert_int_equal(id, 0);
    assert_int_equal(names_add(&names, (struct text){long_name, NAME_SIZE_MAX}, &id), 1);
}

static int add_numbered(struct names *names, int size, size_t number) {
    char name[NAME_SIZE_MAX + 1];
    uint64_t id;

    snprintf(name, sizeof(name), "%0*zu", size, number);
    return names_add(names, text_of(name), &id);
}

static void expect_room_for(size_t count, int size) {
    CLEANUP(names_release) struct names names = {0};

    for (size_t i = 0; i < count; i++)
        assert_int_equal(add_numbered(&names, size, i), 1);
    assert_int_equal(add_numbered(&names, size, count), -ENOSPC);
    assert_int_equal(add_numbered(&names, size, 0), 0);
}

TEST(a_full_table_refuses_new_names_and_keeps_the_old) {
    expect_room_for(16384, 8);
    expect_room_for(256, 4092);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_has_the_id_that_libnrt_gives_it),
        cmocka_unit_test(the_empty_name_is_a_name),
        cmocka_unit_test(bad_names_are_refused),
        cmocka_unit_test(a_full_table_refuses_new_names_and_keeps_the_old),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
