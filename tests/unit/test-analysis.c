/* SPDX-License-Identifier: Apache-2.0 */
/* The small pieces under the reports: times as people write them, the clock rule, coverage and selection. */
#include "analysis/model/measure.h"
#include "analysis/trace/clock.h"
#include "analysis/trace/coverage.h"
#include "common/base/clock.h"
#include "common/base/timestamp.h"
#include "tests/unit/unit.h"

/* 2026-12-26 09:00:00 UTC, which is 10:00 in the test's zone. */
#define NOW (UINT64_C(1798275600) * NS_PER_SEC)

TEST(times_are_read_as_journalctl_reads_them) {
    static const struct {
        const char *text;
        int64_t seconds; /* from now */
    } rows[] = {
        {"now", 0},
        {"30s", -30},
        {"30", -30},
        {"5h20min", -19200},
        {"5h 20min", -19200},
        {"-1h", -3600},
        {"2 days ago", -172800},
        {"+5min", 300},
        {"03:12", -24480},
        {"03:12:30", -24450},
        {"today", -36000},
        {"yesterday", -122400},
        {"tomorrow", 50400},
        {"yesterday 03:12", -110880},
        {"2026-12-25", -122400},
        {"2026-12-25 03:12", -110880},
        {"Fri 2026-12-25 03:12", -110880},
        {"2026-12-25T03:12:00", -110880},
        {"2026-12-26T09:00:00Z", 0},
        {"2026-12-26T11:30:00+02:30", 0},
        {"2026-12-26 09:00 UTC", 0},
        {"2026-07-01 02:00", -15411600},
        {"@1798275601", 1},
    };
    static const char *const refused[] = {"",         "soon", "25:00",      "2026-02-31", "2026-12-25T",
                                          "03:12 pm", "@",    "1969-01-01", "5 parsecs"};
    uint64_t ns;

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    for (size_t i = 0; i < ELEMENTSOF(rows); i++)
        if (parse_timestamp(rows[i].text, NOW, &ns) < 0 || ns != NOW + (uint64_t)rows[i].seconds * NS_PER_SEC)
            fail_msg("'%s' was misread", rows[i].text);
    for (size_t i = 0; i < ELEMENTSOF(refused); i++)
        if (parse_timestamp(refused[i], NOW, &ns) == 0)
            fail_msg("'%s' was accepted", refused[i]);
    assert_int_equal(parse_timestamp("2026-12-26T09:00:00.000000007Z", 0, &ns), 0);
    assert_int_equal(ns, NOW + 7);
}

static void add_point(struct core_clock *clock, uint64_t exec_id, uint64_t device_ns, uint64_t host_ns) {
    const struct event event = {.record = {.event_type = NRTT_TIMESTAMP_SYNC_POINT,
                                           .phase = NRTT_PHASE_INSTANT,
                                           .data.timestamp_sync_point = {exec_id, device_ns, host_ns}}};

    assert_true(core_clock_add(clock, &event));
}

TEST(each_physical_core_goes_by_its_own_sync_point) {
    const uint64_t clocks[] = {400 * NS_PER_SEC, 7 * NS_PER_SEC};
    struct core_clock clock = {0};

    for (uint64_t exec_id = 0, ns = 0; exec_id < 3 * SYNC_POINTS_MAX; exec_id++, ns += 10 * NS_PER_MS) {
        for (size_t core = 0; core < 2; core++) {
            assert_false(core_clock_is_final(&clock, clocks[1] + ns, exec_id));
            add_point(&clock, exec_id, clocks[core] + ns + 9 * NS_PER_MS, NOW + ns + 9 * NS_PER_MS);
        }
        for (size_t core = 0; core < 2; core++) {
            assert_true(core_clock_is_final(&clock, clocks[core] + ns, exec_id));
            assert_int_equal(core_clock_host_time(&clock, clocks[core] + ns, exec_id, 0), NOW + ns);
            assert_int_equal(core_clock_host_time(&clock, clocks[core] + ns, EXEC_ID_NONE, 0), NOW + ns);
        }
    }
}

TEST(coverage_gives_each_moment_to_its_first_layer) {
    for (uint64_t round = 1; round < 300; round++) {
        uint64_t seed = round, expected[COVERAGE_LAYERS + 1] = {0}, found[COVERAGE_LAYERS], first[256];
        struct coverage coverage = {0};

        for (size_t i = 0; i < ELEMENTSOF(first); i++)
            first[i] = COVERAGE_LAYERS;
        for (uint64_t count = random_below(&seed, round); count > 0; count--) {
            uint64_t layer = random_below(&seed, COVERAGE_LAYERS), start = random_below(&seed, 200),
                     stop = start + random_below(&seed, 56);

            assert_int_equal(coverage_add(&coverage, layer, start, stop), 0);
            for (; start < stop; start++)
                first[start] = MIN(first[start], layer);
        }
        for (size_t i = 0; i < ELEMENTSOF(first); i++)
            expected[first[i]]++;
        coverage_fold(&coverage, coverage.count / 2);
        coverage_finish(&coverage, found);
        coverage_release(&coverage);
        assert_memory_equal(found, expected, sizeof(found));
    }
}

TEST(selection_agrees_with_counting) {
    for (uint64_t count = 1, seed = 1; count < 200; count++) {
        uint64_t values[200], index = random_below(&seed, count), smaller = 0, larger = 0;

        for (size_t i = 0; i < count; i++)
            values[i] = random_below(&seed, 1 + count / 3);

        uint64_t chosen = select_nth(values, count, index);
        for (size_t i = 0; i < count; i++) {
            smaller += values[i] < chosen;
            larger += values[i] > chosen;
        }
        assert_true(smaller <= index && index < count - larger);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_journalctl_reads_them),
        cmocka_unit_test(each_physical_core_goes_by_its_own_sync_point),
        cmocka_unit_test(coverage_gives_each_moment_to_its_first_layer),
        cmocka_unit_test(selection_agrees_with_counting),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
