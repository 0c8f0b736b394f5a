/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/usage-table.h"
#include "client/relay/stacks/cgroup.h"
#include "common/base/clock.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#define BASE_NS (UINT64_C(1798156800) * NS_PER_SEC)
#define CPU (USAGE_FEEDERS + THREADS_CPU)

static const struct interval ever = {0, UINT64_MAX};

static struct interval seconds(uint64_t from, uint64_t to) {
    return (struct interval){BASE_NS + from * NS_PER_SEC, BASE_NS + to * NS_PER_SEC};
}

static void assert_near(double value, double wanted) {
    if (!(fabs(value - wanted) <= 0.005 * wanted + 0.002))
        fail_msg("%g is not %g", value, wanted);
}

/* The first `shared` frames from the outside are the same in all, and the others depend on `variant`. */
static void add_sample(struct sample_set *set, unsigned shared, uint64_t variant, double length) {
    CLEANUP(buffer_release) struct buffer stack = {0};
    struct stack_sample sample = {.count = (float)(length * 20), .seconds = (float)length};

    for (unsigned depth = 40; depth-- > 0;)
        stack_append(&stack,
                     &(struct stack_frame){TEXT("forward"),
                                           TEXT("/venv/lib/python3.12/site-packages/torch/nn/module.py"),
                                           depth < shared ? depth : (uint32_t)(100 + variant)});
    assert_int_equal(call_from_stack(buffer_text(&stack), &sample.call), 0);
    assert_int_equal(sample_set_add(set, &sample, 1), 0);
    call_unref(sample.call);
}

/* With a seed, a fifth of its time is in one place, and the rest anywhere. */
static void add_slice(struct usage_log *log, struct interval time, double cpu, uint64_t *seed) {
    double length = (double)interval_length(time) / NS_PER_SEC;
    struct usage_slice slice = {.time = time};

    usage_note(&slice.usage, CPU, cpu, length);
    add_sample(&slice.samples, 40, 0, seed ? length / 5 : length);
    for (int i = 0; seed && i < 16; i++)
        add_sample(&slice.samples, 36, random_below(seed, 500), length / 20);
    assert_int_equal(usage_log_add(log, FACT_NO_CORE, &slice), 0);
    sample_set_release(&slice.samples);
}

static double cpu_over(const struct usage_log *log, struct interval time) {
    struct usage usage = usage_over(log, FACT_NO_CORE, time);
    double mean = NAN;

    usage_get(&usage, CPU, &mean);
    return mean;
}

/* No time is lost, and the common place is whole. */
static void check_samples(const struct usage_log *log, double length) {
    CLEANUP(sample_set_release) struct sample_set set = {0};
    double all = 0, common = 0;

    assert_int_equal(samples_over(log, ever, &set), 0);
    for (size_t i = 0; i < set.count; i++) {
        all += set.items[i].seconds;
        common += set.items[i].call && set.items[i].call->frame.line == 39 ? set.items[i].seconds : 0;
    }
    assert_near(all, length);
    assert_near(common, length / 5);
}

TEST(a_long_life_stays_small_and_its_last_seconds_stay_apart) {
    CLEANUP(usage_log_release) struct usage_log log = {0};
    uint64_t seed = 1;

    for (uint64_t i = 0; i < 2000; i++)
        add_slice(&log, seconds(i, i + 1), i < 1990 ? 0.25 : 0.75, &seed);
    assert_int_equal(log.series->count, SLICES_MAX);
    for (size_t i = 0; i < log.series->count; i++)
        assert_true(log.series->items[i].samples.count <= SLICE_SAMPLES_MAX);
    assert_near(cpu_over(&log, seconds(1990, 2000)), 0.75);
    assert_near(cpu_over(&log, seconds(0, 1990)), 0.25);
    assert_true(isnan(cpu_over(&log, seconds(2000, 2001))));
    check_samples(&log, 2000);
}

TEST(the_finest_slice_wins_in_any_order) {
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        CLEANUP(usage_log_release) struct usage_log log = {0};
        uint64_t finest[128] = {0};

        for (int i = 0; i < 8; i++) {
            uint64_t from = random_below(&seed, 64), length = 1 + random_below(&seed, 64);

            add_slice(&log, seconds(from, from + length), (double)length, NULL);
            for (uint64_t at = from; at < from + length; at++)
                finest[at] = finest[at] ? MIN(finest[at], length) : length;
        }
        for (uint64_t at = 0; at < ELEMENTSOF(finest); at++)
            assert_near(fmax(cpu_over(&log, seconds(at, at + 1)), 0), (double)finest[at]);
    }
}

static struct usage_log *log_of(void *logs, uint64_t producer) {
    return (struct usage_log *)logs + producer;
}

TEST(a_full_host_fits_any_room_and_keeps_its_sums) {
    static struct usage_log logs[128], again[128];
    struct usage_owner owners[128];
    uint64_t seed = 1;

    for (size_t i = 0; i < 128; i++) {
        for (uint64_t at = 0; at < 20; at++)
            add_slice(&logs[i], seconds(at, at + 1), (double)i / 128, &seed);
        owners[i] = (struct usage_owner){i, &logs[i], ever};
    }
    for (uint64_t room = 40 * KIB; room <= 2560 * KIB; room *= 4) {
        CLEANUP(buffer_release) struct buffer out = {0};
        struct json json = {.out = &out};
        struct usage_row row;

        json_object(&json, NULL);
        assert_true(usage_table_put(&json, owners, 128, (struct usage_limits){room, SLICES_MAX, false}));
        json_end_object(&json);
        assert_in_range(out.size, room / 4, room + 64);
        assert_int_equal(usage_row_read(buffer_text(&out), &row), 0);
        assert_int_equal(usage_row_apply(&row, ever, log_of, again), 0);
        for (size_t i = 0; i < 128; i++) {
            assert_near(cpu_over(&again[i], ever), (double)i / 128);
            check_samples(&again[i], 20);
            usage_log_release(&again[i]);
        }
    }
    for (size_t i = 0; i < 128; i++)
        usage_log_release(&logs[i]);
}

/* Cgroups, in a made-up tree */

static void write_stat(const char *root, const char *folder, const char *text) {
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s%s", root, folder);
    mkdir(path, 0700);
    snprintf(path, sizeof(path), "%s%s/cpu.stat", root, folder);

    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int64_t throttled_ns(struct quota *quota) {
    uint64_t ns;

    return quota_take(quota, &ns) ? (int64_t)ns : -1;
}

TEST(a_quota_is_found_in_either_version_and_at_any_level) {
    char root[] = "/tmp/nrtt-cgroup-XXXXXX";
    struct quota quota = {0};

    assert_non_null(mkdtemp(root));
    write_stat(root, "", "usage_usec 5\n");
    write_stat(root, "/pod", "usage_usec 5\nnr_periods 9\nnr_throttled 1\nthrottled_usec 100\n");
    write_stat(root, "/pod/rank", "usage_usec 5\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0\n");
    write_stat(root, "/cpu", "nr_periods 9\nnr_throttled 1\nthrottled_time 100\n");

    quota_open(&quota, root, TEXT("0::/pod/rank\n"));
    write_stat(root, "/pod", "usage_usec 5\nnr_periods 10\nnr_throttled 2\nthrottled_usec 130\n");
    assert_int_equal(throttled_ns(&quota), 30000);
    assert_int_equal(throttled_ns(&quota), 0);

    /* As in a container, whose path is the host's. */
    quota_open(&quota, root, TEXT("3:cpuset:/pod\n2:cpu,cpuacct:/docker/1\n0::/pod\n"));
    write_stat(root, "/cpu", "nr_periods 9\nnr_throttled 1\nthrottled_time 170\n");
    assert_int_equal(throttled_ns(&quota), 70);

    for (const char *const *lines = (const char *const[]){"0::/\n", "0::/other", "0::", "::::\n\n", "", NULL};
         *lines; lines++) {
        quota_open(&quota, root, text_of(*lines));
        assert_int_equal(throttled_ns(&quota), -1);
    }
    assert_int_equal(nftw(root, remove_one, 4, FTW_DEPTH), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_life_stays_small_and_its_last_seconds_stay_apart),
        cmocka_unit_test(the_finest_slice_wins_in_any_order),
        cmocka_unit_test(a_full_host_fits_any_room_and_keeps_its_sums),
        cmocka_unit_test(a_quota_is_found_in_either_version_and_at_any_level),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
