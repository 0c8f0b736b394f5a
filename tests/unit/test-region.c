/* SPDX-License-Identifier: Apache-2.0 */
/* A producer's shared memory: its geometry, its names and its annex. */
#include "common/shm/region.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

static const struct geometry small = {2, 1024, 1024, 1024};
static struct verbatim_storage storage;

static struct region new_region(const struct geometry *geometry) {
    CLEANUP(closep) int fd = region_create(geometry);
    struct region region;

    assert_int_equal(region_map(&region, fd, geometry, PROT_READ | PROT_WRITE), 0);
    return region;
}

TEST(ring_sizes_round_up_within_their_limits) {
    assert_int_equal(ring_size_for(1), 1024);
    assert_int_equal(ring_size_for(1025), 2048);
    assert_int_equal(ring_size_for(16777216), 16777216);
    assert_int_equal(ring_size_for(16777217), 0);
    assert_true(geometry_valid(&(struct geometry){256, 1024, 1024, 0}));
    assert_false(geometry_valid(&(struct geometry){257, 1024, 1024, 0}));
    assert_false(geometry_valid(&(struct geometry){0, 1024, 1024, 0}));
    assert_false(geometry_valid(&(struct geometry){1, 1025, 1024, 0}));
    assert_false(geometry_valid(&(struct geometry){1, 1024, 0, 0}));
}

TEST(rings_fill_the_file_without_overlap) {
    CLEANUP(region_unmap) struct region region = new_region(&small);

    assert_ptr_equal(region.cores[0].slots, (char *)region.header + LAYOUT_SLOTS_OFFSET);
    assert_ptr_equal(region.cores[1].slots, region.cores[0].slots + 1024);
    assert_ptr_equal(region.costs.slots, region.cores[1].slots + 1024);
    assert_ptr_equal(region.annex.slots, region.costs.slots + 1024);
    assert_ptr_equal(region.annex.slots + 1024, (char *)region.header + geometry_bytes(&small));
}

TEST(only_a_sealed_region_of_that_geometry_is_mapped) {
    CLEANUP(closep) int fd = region_create(&small);
    CLEANUP(closep) int blank = sealed_memfd("blank", geometry_bytes(&small));
    struct region region;

    assert_int_equal(ftruncate(fd, 0), -1);
    assert_int_equal(region_map(&region, fd, &(struct geometry){1, 2048, 1024, 1024}, PROT_READ), -EBADF);
    assert_int_equal(region_map(&region, blank, &small, PROT_READ), -EBADF);
}

TEST(names_are_collected_as_they_are_published) {
    CLEANUP(region_unmap) struct region region = new_region(&small);
    CLEANUP(names_release) struct names names = {0};

    region_publish_name(&region, TEXT(""));
    assert_int_equal(region_collect_names(&region, &names), 0);
    assert_int_equal(names.count, 1);
    region_publish_name(&region, TEXT("file.neff"));
    assert_int_equal(region_collect_names(&region, &names), 0);
    assert_true(text_equal(names_find(&names, 605291374318702), TEXT("file.neff")));

    region_publish_name(&region, TEXT("\xff"));
    assert_int_equal(region_collect_names(&region, &names), -EBADMSG);
    assert_int_equal(names.count, 2);
}

/* Valid until the next call. */
static struct text event_of_size(size_t size) {
    static char json[VERBATIM_SIZE_MAX + 1];

    snprintf(json, sizeof(json), "{\"event_type\":\"%0*zu\"}", (int)size - 17, size);
    return (struct text){json, size};
}

TEST(the_annex_gives_back_events_of_any_size) {
    CLEANUP(region_unmap) struct region region = new_region(&small);

    for (size_t size = 20; size <= VERBATIM_SIZE_MAX; size = size < 400 ? size + 1 : size * 2 | 511) {
        struct text json = event_of_size(size);
        struct event event;

        assert_int_equal(region_read_annex(&region, region_write_annex(&region, json), &storage, &event), 0);
        assert_true(text_equal(event.verbatim.json, json));
    }
}

TEST(an_event_is_stale_once_any_of_it_is_overwritten) {
    CLEANUP(region_unmap) struct region region = new_region(&small);
    uint64_t tag = region_write_annex(&region, event_of_size(2 * ANNEX_SLOT_BYTES));
    struct event event;

    for (int i = 0; i < 1022; i++)
        region_write_annex(&region, event_of_size(20));
    assert_int_equal(region_read_annex(&region, tag, &storage, &event), 0);
    region_write_annex(&region, event_of_size(20));
    assert_int_equal(region_read_annex(&region, tag, &storage, &event), -ESTALE);
}

TEST(a_tag_that_leads_to_no_event_is_invalid) {
    CLEANUP(region_unmap) struct region region = new_region(&small);
    CLEANUP(region_unmap) struct region without_annex = new_region(&(struct geometry){1, 1024, 1024, 0});
    uint64_t tag = region_write_annex(&region, TEXT("{\"event_type\":"));
    struct event event;

    assert_int_equal(region_read_annex(&region, tag, &storage, &event), -EINVAL);
    assert_int_equal(region_read_annex(&region, TAG_VERBATIM, &storage, &event), -EINVAL);
    assert_int_equal(region_read_annex(&without_annex, tag, &storage, &event), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ring_sizes_round_up_within_their_limits),
        cmocka_unit_test(rings_fill_the_file_without_overlap),
        cmocka_unit_test(only_a_sealed_region_of_that_geometry_is_mapped),
        cmocka_unit_test(names_are_collected_as_they_are_published),
        cmocka_unit_test(the_annex_gives_back_events_of_any_size),
        cmocka_unit_test(an_event_is_stale_once_any_of_it_is_overwritten),
        cmocka_unit_test(a_tag_that_leads_to_no_event_is_invalid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
