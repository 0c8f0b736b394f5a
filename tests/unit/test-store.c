/* SPDX-License-Identifier: Apache-2.0 */
/* The store's one rule, with limits so small that it forgets and merges all the time. */
#include "analysis/model/core-rows.h"
#include "analysis/model/store.h"
#include "tests/unit/unit.h"

#define EXECUTIONS 3000U
#define STEP_NS (700 * NS_PER_MS)
#define BASE_NS (UINT64_C(1798156800) * NS_PER_SEC)

static struct execution execution_at(uint64_t index, enum execution_source source, bool has_id) {
    uint64_t start_ns = BASE_NS + index * STEP_NS + 1000, device_ns = STEP_NS - 1000;

    return (struct execution){
        .exec_id = has_id ? index : EXEC_ID_NONE,
        .submit_ns = start_ns,
        .start_ns = start_ns,
        .stop_ns = start_ns + device_ns - (source == FROM_HISTORY ? 400 : 0),
        .finish_ns = start_ns + device_ns,
        .gap_ns = 1000,
        .parts_ns = {[PART_COMPUTE] = device_ns, [PART_CODE] = 1000},
        .details = {[DETAIL_LEAD] = index * NS_PER_US},
        .source = source,
        .has_gap = true,
        .has_details = true,
    };
}

static size_t below(size_t end) {
    return (size_t)lrand48() % end;
}

/* Events are told apart before they reach a store, so only one input has any. */
static void add_some(struct core_store *store, bool has_id, int *best) {
    for (size_t input = 0, inputs = 1 + below(6), traced = below(inputs); input < inputs; input++) {
        enum execution_source source = input == traced ? FROM_EVENTS
                                       : below(2)      ? FROM_HISTORY
                                                       : FROM_SNAPSHOT;

        for (size_t first = below(EXECUTIONS), end = first + 1 + below(EXECUTIONS - first); first < end;
             first++) {
            struct execution execution = execution_at(first, source, has_id);

            assert_int_equal(core_store_add(store, &execution), 0);
            best[first] = MAX(best[first], (int)source - FROM_HISTORY + 1);
        }
    }
}

static void assert_latest_and_best(const struct core *core, const int *best, size_t count, size_t limit) {
    size_t kept = core->execution_count;

    assert_int_equal(kept, MIN(count, limit));
    assert_int_equal(core->executions_forgotten, count - kept);
    for (size_t i = EXECUTIONS; kept > 0 && i-- > 0;)
        if (best[i] > 0) {
            assert_int_equal(core->executions[--kept].start_ns, execution_at(i, FROM_EVENTS, true).start_ns);
            assert_int_equal(core->executions[kept].source - FROM_HISTORY + 1, best[i]);
        }
}

static size_t count_in(const int *best, struct interval time, uint64_t *lead_ns) {
    size_t count = 0;

    for (size_t i = 0; i < EXECUTIONS; i++) {
        struct execution each = execution_at(i, FROM_EVENTS, true);

        if (best[i] > 0 && each.start_ns >= time.start_ns && each.start_ns < time.stop_ns) {
            count++;
            *lead_ns += each.details[DETAIL_LEAD];
        }
    }
    return count;
}

static void test_overlapping_inputs_count_once(void **state) {
    (void)state;
    for (long seed = 0; seed < 200; seed++) {
        srand48(seed);

        struct store_limits limits = {.executions = 1 + below(EXECUTIONS), .periods = 4 + below(250)};
        CLEANUP(core_release) struct core core;
        struct core_store store = {.core = &core, .limits = &limits};
        int best[EXECUTIONS] = {0};
        uint64_t summed = 0;

        core_init(&core, NULL, 0);
        add_some(&store, seed % 2, best);
        assert_int_equal(core_store_finish(&store), 0);
        assert_in_range(core.period_count, 1, limits.periods);
        for (const struct period *each = core.periods; each < core.periods + core.period_count; each++) {
            uint64_t lead_ns = 0;

            assert_int_equal(each->count, count_in(best, each->time, &lead_ns));
            assert_int_equal(each->details[DETAIL_LEAD], lead_ns);
            summed += each->count;
        }
        assert_int_equal(summed, count_in(best, ANY_TIME, &(uint64_t){0}));
        assert_latest_and_best(&core, best, summed, limits.executions);
    }
}

static void go_live(struct core *core, size_t count) {
    core_init(core, NULL, 0);
    for (size_t i = 0; i < count; i++) {
        struct execution execution = execution_at(i, FROM_EVENTS, true);

        assert_int_equal(core_keep_latest(core, &execution), 0);
    }
}

static void test_a_live_core_keeps_twenty_minutes(void **state) {
    CLEANUP(core_release) struct core core;

    (void)state;
    go_live(&core, 100000);
    assert_in_range(core.period_count, 120, 129);
    assert_int_equal(core.periods[0].time.stop_ns - core.periods[0].time.start_ns, PERIOD_MIN_NS);
    assert_true(core.periods[core.period_count - 1].time.stop_ns > BASE_NS + 99999 * STEP_NS);
}

static void test_stated_periods_stand_in_for_what_is_missing(void **state) {
    CLEANUP(core_release) struct core live;
    CLEANUP(core_release) struct core core;
    CLEANUP(buffer_release) struct buffer text = {0};
    CLEANUP(period_series_release) struct period_series stated = {0};
    struct core_store store = {.core = &core, .limits = &(struct store_limits){100, 1000}};

    (void)state;
    go_live(&live, 1000);
    periods_put(&(struct json){.out = &text}, live.periods, live.period_count);
    assert_int_equal(periods_read(text_skip(buffer_text(&text), strlen("\"periods\":")), &stated), 0);
    core_init(&core, NULL, 0);
    assert_int_equal(core_store_add_periods(&store, &stated), 0);
    for (size_t i = 0; i < live.execution_count; i++)
        assert_int_equal(core_store_add(&store, &live.executions[i]), 0);
    assert_int_equal(core_store_finish(&store), 0);
    assert_int_equal(core.period_count, live.period_count);
    for (size_t i = 0; i < core.period_count; i++)
        assert_memory_equal(&core.periods[i], &live.periods[i], offsetof(struct period, has_details) + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_overlapping_inputs_count_once),
        cmocka_unit_test(test_a_live_core_keeps_twenty_minutes),
        cmocka_unit_test(test_stated_periods_stand_in_for_what_is_missing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
