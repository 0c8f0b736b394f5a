/* SPDX-License-Identifier: Apache-2.0 */
/* The rule that gives each moment of a job its use, on random claims. */
#include "analysis/account/claims.h"
#include "tests/unit/unit.h"

#define CORES 4U

struct entry {
    enum claim claim;
    struct interval time;
};

static void sum_uses(struct claim_table *table, struct interval time, uint64_t ret_ns[USE_COUNT]) {
    struct slices slices = {0};
    uint64_t at_ns = time.start_ns;

    assert_int_equal(claim_table_resolve(table, time, &(struct width){0, CORES}, 1, &slices), 0);
    slices_thin_out(&slices);
    assert_in_range(slices.count, 1, TIMELINE_SLICES_MAX);
    for (const struct time_slice *each = slices.items; each < slices.items + slices.count; each++) {
        assert_int_equal(each->time.start_ns, at_ns);
        for (enum use use = 0; use < USE_COUNT; use++)
            at_ns += each->ns[use];
        assert_int_equal(each->time.stop_ns, at_ns);
    }
    assert_int_equal(at_ns, time.stop_ns);
    for (enum use use = 0; use < USE_COUNT; use++)
        ret_ns[use] = slices_sum(&slices, ANY_TIME, use);
    free(slices.items);
    claim_table_release(table);
}

static void shuffle_and_sum(uint64_t *seed, struct entry *entries, size_t count, uint64_t ret_ns[USE_COUNT]) {
    struct claim_table table = {0};

    for (size_t left = count; left > 0; left--) {
        struct entry *drawn = &entries[random_below(seed, left)], entry = *drawn;
        struct claimed claimed = {.time = entry.time};

        *drawn = entries[left - 1];
        entries[left - 1] = entry;
        *(entry.claim == CLAIM_WORK || entry.claim == CLAIM_HANG ? &claimed.job_ns : &claimed.core_ns) =
            interval_length(entry.time);
        assert_int_equal(claims_add(&table.by_claim[entry.claim], claimed), 0);
    }
    sum_uses(&table, (struct interval){0, NS_PER_HOUR}, ret_ns);
}

TEST(the_order_of_claims_does_not_matter) {
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round, first_ns[USE_COUNT], second_ns[USE_COUNT];
        struct entry entries[300];

        for (struct entry *each = entries; each < entries + ELEMENTSOF(entries); each++) {
            uint64_t start_ns = random_below(&seed, 3600) * NS_PER_SEC;

            each->claim = (enum claim)random_below(&seed, CLAIM_COUNT);
            each->time = (struct interval){start_ns, start_ns + random_below(&seed, 90) * NS_PER_SEC};
        }
        shuffle_and_sum(&seed, entries, ELEMENTSOF(entries), first_ns);
        shuffle_and_sum(&seed, entries, ELEMENTSOF(entries), second_ns);
        assert_memory_equal(first_ns, second_ns, sizeof(first_ns));
    }
}

TEST(many_pauses_take_bounded_memory_and_keep_their_sum) {
    const uint64_t count = 200000, every_ns = NS_PER_MINUTE;
    struct claim_table table = {0};
    uint64_t seed = 1, ns[USE_COUNT];

    assert_int_equal(claim_table_add(&table, CLAIM_WORK, (struct interval){0, count * every_ns}), 0);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t start_ns = i * every_ns + random_below(&seed, every_ns / 2);

        assert_int_equal(
            claim_table_add(&table, CLAIM_CHECKPOINT, (struct interval){start_ns, start_ns + NS_PER_SEC}), 0);
    }
    assert_true(table.by_claim[CLAIM_CHECKPOINT].capacity < count / 4);
    sum_uses(&table, (struct interval){0, count * every_ns}, ns);
    assert_in_range(ns[USE_CHECKPOINT], (count - 1) * NS_PER_SEC, (count + 1) * NS_PER_SEC);
    assert_int_equal(ns[USE_UNKNOWN], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_of_claims_does_not_matter),
        cmocka_unit_test(many_pauses_take_bounded_memory_and_keep_their_sum),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
