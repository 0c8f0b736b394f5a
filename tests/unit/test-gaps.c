/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/gaps.h"
#include "common/base/macro.h"
#include "tests/unit/unit.h"

static const struct gap_rules dense = {.full = 4}, sparse = {.full = 4, .sparse = true};

static uint64_t batch(struct gaps *gaps, const struct gap_rules *rules, const uint64_t *ids) {
    for (; *ids; ids++)
        gaps_add(gaps, *ids);
    return gaps_end_batch(gaps, rules);
}

#define BATCH(rules, ...) batch(&gaps, &(rules), (const uint64_t[]){__VA_ARGS__, 0})

static void a_gap_is_loss_once_the_next_batch_has_not_filled_it(void **state) {
    struct gaps gaps = {0};

    (void)state;
    assert_int_equal(BATCH(dense, 1, 2, 5), 0);
    assert_int_equal(BATCH(dense, 3, 6, 8), 1);
    assert_int_equal(BATCH(dense, 7, 12), 0);
    assert_int_equal(gaps_end_batch(&gaps, &dense), 3);
    assert_int_equal(gaps_end_capture(&gaps), 0);
}

static void a_new_capture_may_start_its_ids_anywhere(void **state) {
    struct gaps gaps = {0};

    (void)state;
    assert_int_equal(BATCH(dense, 100, 101) + gaps_end_capture(&gaps), 0);
    assert_int_equal(BATCH(dense, 500, 501) + gaps_end_capture(&gaps), 0);
    assert_int_equal(BATCH(dense, 504, 505, 506, 507) + gaps_end_capture(&gaps), 2);
    assert_int_equal(BATCH(dense, 8, 9, 10, 11) + gaps_end_capture(&gaps), 7);
}

static void a_first_batch_that_was_cut_short_goes_on(void **state) {
    const struct gap_rules cut = {.full = 4, .is_cut = true};
    struct gaps gaps = {0};

    (void)state;
    assert_int_equal(BATCH(cut, 101, 102, 103) + BATCH(dense, 104) + gaps_end_capture(&gaps), 100);
    assert_int_equal(BATCH(cut, 201, 202) + BATCH(dense, 203) + gaps_end_capture(&gaps), 0);
}

static void under_a_filter_only_a_full_ring_loses_events(void **state) {
    struct gaps gaps = {0};

    (void)state;
    assert_int_equal(BATCH(sparse, 10, 50, 90), 0);
    assert_int_equal(BATCH(sparse, 200), 0);
    assert_int_equal(BATCH(sparse, 301, 303, 306, 308), 0);
    assert_int_equal(gaps_end_capture(&gaps), 50);
}

static void ids_at_the_limit_do_not_wrap(void **state) {
    struct gaps gaps = {0};

    (void)state;
    assert_int_equal(BATCH(dense, UINT64_MAX, UINT64_MAX) + gaps_end_capture(&gaps), 0);
    gaps_add(&gaps, 0);
    assert_int_equal(BATCH(sparse, 1, 2, UINT64_MAX) + gaps_end_capture(&gaps), 0);
}

/* Ids are dropped at random, and others are held back for the next batch, as by a preempted thread. */
static void exactly_the_dropped_ids_are_counted(void **state) {
    unsigned seed = 1;

    (void)state;
    for (int round = 0; round < 200; round++) {
        uint64_t id = 1, dropped = 0, counted = 0, held[64], held_count = 0;
        struct gaps gaps = {0};

        gaps_add(&gaps, id);
        for (int batches = 0; batches < 50; batches++) {
            gaps_add(&gaps, ++id);
            while (held_count > 0)
                gaps_add(&gaps, held[--held_count]);
            for (int left = batches == 49 ? 0 : rand_r(&seed) % 64; left > 0; left--) {
                int fate = rand_r(&seed) % 8;

                id++;
                if (fate == 0)
                    dropped++;
                else if (fate == 1)
                    held[held_count++] = id;
                else
                    gaps_add(&gaps, id);
            }
            counted += gaps_end_batch(&gaps, &dense);
        }
        assert_int_equal(counted + gaps_end_capture(&gaps), dropped);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_is_loss_once_the_next_batch_has_not_filled_it),
        cmocka_unit_test(a_new_capture_may_start_its_ids_anywhere),
        cmocka_unit_test(a_first_batch_that_was_cut_short_goes_on),
        cmocka_unit_test(under_a_filter_only_a_full_ring_loses_events),
        cmocka_unit_test(ids_at_the_limit_do_not_wrap),
        cmocka_unit_test(exactly_the_dropped_ids_are_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
