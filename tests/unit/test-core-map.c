/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/core-map.h"
#include "tests/unit/unit.h"

#define NOBODY (-1)
#define UNREPORTED UINT32_MAX

/* On a host of four devices, each with four logical cores of two physical ones. */
static const struct row {
    const char *what;
    const char *visible;
    uint64_t devices;
    uint32_t cores_used, nc_idx, device_core;
    int expected;
} rows[] = {
    {"a list with a hole", "2,3,6,7", 0xf, 4, 2, 12, 12},
    {"events that count within the device", "2,3,6,7", 0xf, 4, 3, 6, 14},
    {"events that do not say", "2,3,6,7", 0, 4, 2, UNREPORTED, 12},
    {"only the second half has been seen", "5", 0xf, 1, 0, 11, 10},
    {"past the end of the list", "2", 0xf, 2, 1, 2, NOBODY},
    {"a core that the host lacks", "16", 0xf, 1, 0, UNREPORTED, NOBODY},
    {"a pod's own numbering", "1", 0x4, 1, 0, 2, 18},
    {"a pod with the host's numbering", "9", 0x4, 1, 0, 2, 18},
    {"a pod whose numbers fit both", "4", 0x6, 1, 0, 0, NOBODY},
    {"the same, and the events repeat the list", "4", 0x6, 1, 0, 8, NOBODY},
    {"the same, and the events decide", "4", 0x6, 1, 0, 16, 16},
    {"the events put it on a later device", "0", 0xf, 1, 0, 24, 24},
    {"the events contradict the list, and name no device", "0", 0xf, 1, 0, 4, NOBODY},
    {"the same in a pod with one device", "0", 0x8, 1, 0, 4, 28},
    {"no list", "", 0xf, 1, 0, 0, NOBODY},
    {"no list, but the events say", "", 0xf, 1, 0, 10, 10},
    {"no list, and all of the host", "", 0xf, 16, 5, 2, 10},
    {"no list, and all of a pod", "", 0x6, 8, 5, 2, 18},
};

static int found(struct core_clues clues) {
    uint32_t core;

    return core_map_find(&clues, &core) ? (int)core : NOBODY;
}

static struct core_clues clues_of(const struct row *row) {
    struct core_clues clues = {4,           8, {.devices = row->devices}, row->cores_used,
                               row->nc_idx, 2, row->device_core};

    parse_cores(text_of(row->visible), &clues.placement.visible);
    return clues;
}

TEST(a_core_is_found_only_where_it_is_certain) {
    for (const struct row *row = rows; row < rows + ELEMENTSOF(rows); row++)
        if (found(clues_of(row)) != row->expected)
            fail_msg("%s: %d, and not %d", row->what, found(clues_of(row)), row->expected);
}

TEST(a_list_that_does_not_rise_or_a_core_that_has_not_executed_is_no_clue) {
    struct core_clues clues = clues_of(&rows[1]);

    clues.placement.is_unordered = true;
    assert_int_equal(found(clues), NOBODY);
    clues = clues_of(&rows[0]);
    clues.width = 0;
    assert_int_equal(found(clues), NOBODY);
}

/* However the list and the events count. */
TEST(no_other_core_is_ever_named) {
    for (uint64_t seed = 0, round = 0; round < 20000; round++) {
        struct core_clues clues = {4, 8, {.devices = 1 + random_below(&seed, 15)}, 1, 0, 2, 0};
        uint32_t truth = 2 * (uint32_t)random_below(&seed, 16), device = truth / 8;
        uint32_t own =
            8 * (uint32_t)__builtin_popcountll(clues.placement.devices & ((1U << device) - 1)) + truth % 8;
        uint32_t listed = (random_below(&seed, 2) ? truth : own) / 2;

        clues.placement.devices |= 1U << device;
        clues.placement.visible.bits[0] = random_below(&seed, 4) ? UINT64_C(1) << listed : 0;
        clues.device_core = (uint32_t[]){truth, own, truth % 8, UNREPORTED}[random_below(&seed, 4)];
        if (found(clues) != NOBODY && found(clues) != (int)truth)
            fail_msg("round %d: %d, and not %u", (int)round, found(clues), truth);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_core_is_found_only_where_it_is_certain),
        cmocka_unit_test(a_list_that_does_not_rise_or_a_core_that_has_not_executed_is_no_clue),
        cmocka_unit_test(no_other_core_is_ever_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
