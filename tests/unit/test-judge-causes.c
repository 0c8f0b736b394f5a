/* SPDX-License-Identifier: Apache-2.0 */
/* A case on each side of every rule and threshold for the cause of a slow job. Unless a test says otherwise,
 * rank 2 loses 20 ms in each step of 100 ms. */
#include "analysis/explain/explain.h"
#include "analysis/model/finding-json.h"
#include "tests/unit/slow-job.h"

#include <limits.h>

#define LIBRARY "/usr/lib/python3.11/"
#define TRAIN(line) "train\t/job/train.py\t" #line "\n<module>\t/job/train.py\t99\n"
#define AUGMENT "resize\t" LIBRARY "site-packages/PIL/Image.py\t7\naugment\t/job/data.py\t41\n"
#define QUEUE "poll\t" LIBRARY "selectors.py\t1\nget\t" LIBRARY "multiprocessing/queues.py\t2\n"
#define JOIN "join\t" LIBRARY "threading.py\t4\n<module>\t/job/train.py\t100\n"
#define WORKER "work\t/job/data.py\t5\n_bootstrap\t" LIBRARY "multiprocessing/process.py\t3\n" TRAIN(1)

/* In one step, in milliseconds. NAN is not known. */
struct use {
    double cpu, cpu_wait, system, quota, faults, throttled;
    double gc, file, page, code, queue, stopped;
    bool has_idle_thread; /* a main thread that waits for the one that feeds */
    const char *stack;    /* of the code, if not AUGMENT */
    double more_code;
    const char *more_stack;
    double worker_code, worker_file;
};

static struct setting {
    int onset, steps, slice_steps;
    bool are_all_slow, is_on_device, pauses;
    double hz;
    struct use slow, peers, past;
} set;
static struct verdict verdict;

static bool is_slow(int rank, int step) {
    return (rank == 2 || set.are_all_slow) && step >= set.onset;
}

static void lose_time(struct work *w) {
    if (is_slow(w->rank, w->step))
        *(set.is_on_device ? &w->compute : &w->host) += !set.pauses ? 20 : w->step % 10 == 5 ? 200 : 0;
}

static void add_sample(struct usage_slice *slice, const char *stack, struct thread_activity activity,
                       double seconds) {
    struct stack_sample sample = {
        .activity = activity, .count = (float)(seconds * set.hz), .seconds = (float)seconds};

    assert_int_equal(call_from_stack(text_of(stack), &sample.call), 0);
    if (seconds > 0)
        assert_int_equal(sample_set_add(&slice->samples, &sample, 1), 0);
    call_unref(sample.call);
}

static void add_samples(struct usage_slice *slice, const struct use *use, double step) {
    const struct thread_activity worker = {.role = ROLE_WORKER}, feeder = {.role = ROLE_FEEDER};

    add_sample(slice, TRAIN(10), (struct thread_activity){.collecting = true}, use->gc / 1e3);
    add_sample(slice, "read\t/job/data.py\t8\n" TRAIN(11), (struct thread_activity){.wait = THREAD_WAIT_READ},
               use->file / 1e3);
    add_sample(slice, TRAIN(12), (struct thread_activity){.wait = THREAD_WAIT_PAGE}, use->page / 1e3);
    add_sample(slice, use->stack ? use->stack : AUGMENT TRAIN(13), feeder, use->code / 1e3);
    add_sample(slice, use->more_stack ? use->more_stack : "", feeder, use->more_code / 1e3);
    add_sample(slice, QUEUE TRAIN(14), feeder, use->queue / 1e3);
    add_sample(
        slice, TRAIN(20), feeder,
        (step - use->gc - use->file - use->page - use->code - use->more_code - use->queue - use->stopped) /
            1e3);
    add_sample(slice, AUGMENT TRAIN(13), (struct thread_activity){.state = THREAD_STOPPED},
               use->stopped / 1e3);
    if (use->has_idle_thread) {
        add_sample(slice, JOIN, (struct thread_activity){.collecting = true}, use->gc / 1e3);
        add_sample(slice, JOIN, feeder, (step - use->gc) / 1e3);
    }
    add_sample(slice, AUGMENT WORKER, worker, use->worker_code / 1e3);
    add_sample(slice, WORKER, (struct thread_activity){ROLE_WORKER, .wait = THREAD_WAIT_READ},
               use->worker_file / 1e3);
    add_sample(slice, QUEUE WORKER, worker, (step - use->worker_code - use->worker_file) / 1e3);
}

static void note(struct usage_slice *slice, enum usage_figure figure, double amount, double step) {
    if (!isnan(amount))
        usage_note(&slice->usage, figure, amount / step, step / 1e3);
}

static void add_step(struct usage_slice *slice, struct usage_slice *of_core, const struct use *use,
                     double step) {
    note(slice, USAGE_FEEDERS + THREADS_CPU, 5 + use->cpu, step);
    note(slice, USAGE_FEEDERS + THREADS_CPU_WAIT, use->cpu_wait, step);
    note(slice, USAGE_FEEDERS + THREADS_SYSTEM, use->system, step);
    note(slice, USAGE_FEEDERS + THREADS_MINOR_FAULTS, use->faults * 1e3, step);
    note(slice, USAGE_WORKERS + THREADS_CPU_WAIT, 0, step);
    note(slice, USAGE_WORKERS + THREADS_SYSTEM, 0, step);
    note(slice, USAGE_WORKERS + THREADS_MINOR_FAULTS, 0, step);
    note(slice, USAGE_QUOTA, use->quota, step);
    note(of_core, USAGE_THROTTLED, use->throttled * step, step);
    add_samples(slice, use, step);
}

static void add_slice(int rank, int from, int to) {
    struct usage_log *log = &made.processes[rank].facts.usage;
    struct usage_slice slice = {
        .time = {time_of(rank, from ? made.step_ends[from - 1] : 0), time_of(rank, made.step_ends[to - 1])}};
    struct usage_slice of_core = slice;

    for (int step = from; step < to; step++)
        add_step(&slice, &of_core,
                 is_slow(rank, step)      ? &set.slow
                 : is_slow(rank, INT_MAX) ? &set.past
                                          : &set.peers,
                 (made.step_ends[step] - (step ? made.step_ends[step - 1] : 0)) * !set.pauses +
                     120 * set.pauses);
    sample_set_fold(&slice.samples, SLICE_SAMPLES_MAX);
    assert_int_equal(usage_log_add(log, FACT_NO_CORE, &slice), 0);
    assert_int_equal(usage_log_add(log, 0, &of_core), 0);
    sample_set_release(&slice.samples);
}

static int clear(void **state __attribute__((unused))) {
    verdict_release(&verdict);
    for (int r = 0; r < made.shape.ranks; r++) {
        core_release(&made.cores[r]);
        fact_list_release(&made.processes[r].facts);
    }
    made.shape.ranks = 0;
    return 0;
}

/* As "gc", "seems gc" or "unknown". Whatever the facts are, the culprit is the same. */
static const char *cause_of(struct setting setting) {
    const struct core *cores[] = {&made.cores[0], &made.cores[1], &made.cores[2], &made.cores[3]};
    static char words[64];

    clear(NULL);
    set = setting;
    set.steps = set.steps ? set.steps : 200;
    set.slice_steps = set.slice_steps ? set.slice_steps : 10;
    set.hz = set.hz > 0 ? set.hz : 100;
    make_job((struct shape){.steps = set.steps}, lose_time, 0);
    for (int r = 0; r < 4; r++)
        for (int step = 0; step < set.steps && set.slice_steps > 0; step += set.slice_steps)
            add_slice(r, step, MIN(step + set.slice_steps, set.steps));
    assert_int_equal(judge(cores, 4, JUDGE_ALL, &verdict), 0);
    assert_int_equal(explain(&verdict), 0);
    assert_int_equal(verdict.count, 1);

    const struct finding *finding = verdict.findings;
    assert_int_equal(finding->culprits.count, !set.are_all_slow);
    assert_true(set.are_all_slow || finding->culprits.items[0] == cores[2]);
    sprintf(words, "%s%s",
            finding->slow.delays->why.cause && !finding->slow.delays->why.is_certain ? "seems " : "",
            finding->cause ? cause_names[finding->cause] : "unknown");
    return words;
}

#define EXPECT(words, ...) assert_string_equal(cause_of((struct setting){__VA_ARGS__}), words)
#define EXPECT_IN(text, words) assert_string_equal(strstr(text, words) ? words : (text), words)
#define EXPECT_SAID(words) EXPECT_IN(verdict.findings->message.data, words)

TEST(a_cause_accounts_for_half_of_the_time) {
    EXPECT("cpu_wait", .slow.cpu_wait = 10.5);
    EXPECT_SAID("a step. It spends 10.5 ms a step waiting for a CPU, where its peers spend none.");
    EXPECT_IN(verdict.findings->advice.data, "taskset");
    EXPECT("unknown", .slow.cpu_wait = 9.5);
    EXPECT_SAID("The cause is not known");
    EXPECT("unknown", .slow = {.cpu_wait = 7, .gc = 7, .code = 6});
}

TEST(each_cause_has_its_source) {
    EXPECT("gc", .slow.gc = 20);
    EXPECT("io", .slow.file = 20);
    EXPECT_SAID("waiting for files in read (data.py:8), where");
    EXPECT("page_faults", .slow.page = 20);
    EXPECT("page_faults", .slow = {.cpu = 20, .system = 18, .faults = 9000, .code = 20});
    EXPECT_SAID("in page faults (9,040 of them) in augment (data.py:41)");
    EXPECT("gc", .pauses = true, .slow.gc = 20);
}

TEST(what_peers_or_the_past_have_too_is_no_cause) {
    EXPECT("unknown", .slow.gc = 20, .peers.gc = 15);
    EXPECT("gc", .slow.gc = 20, .peers.gc = 5);
    EXPECT("unknown", .onset = 100, .slow.cpu_wait = 20, .past.cpu_wait = 15);
    EXPECT("cpu_wait", .onset = 100, .slow.cpu_wait = 20, .past.cpu_wait = 5);
    EXPECT("seems code", .onset = 100, .slow = {.cpu_wait = 20, .code = 20}, .past.cpu_wait = 15);
}

TEST(a_slowdown_is_compared_with_the_time_before) {
    EXPECT("io", .are_all_slow = true, .onset = 100, .slow.file = 22, .past.file = 2);
    EXPECT_SAID("ms before.");
    EXPECT("code", .are_all_slow = true, .onset = 100, .slow.code = 20);
    EXPECT_SAID("in augment (data.py:41): 20");
    EXPECT("code", .are_all_slow = true, .onset = 100, .slow.file = 22, .past.file = 20);
}

TEST(an_unknown_source_is_not_zero) {
    EXPECT("unknown", .slow.cpu_wait = 20, .peers.cpu_wait = NAN);
    EXPECT("code", .slow.code = 20);
    EXPECT("seems code", .slow = {.code = 20, .cpu_wait = NAN});
    EXPECT("seems code", .slow = {.code = 20, .faults = NAN});
    EXPECT("unknown", .slice_steps = -1);
    assert_null(strstr(verdict.findings->message.data, "cause"));
}

TEST(few_samples_give_a_doubt_or_nothing) {
    EXPECT("gc", .hz = 2, .slow.gc = 20);
    EXPECT("seems gc", .hz = 0.8, .slow.gc = 30, .steps = 140);
    EXPECT_SAID("It seems to spend");
    EXPECT("seems gc", .hz = 0.7, .slow.gc = 20);
    EXPECT("unknown", .hz = 0.5, .slow.gc = 20);
    EXPECT("seems gc", .hz = 0.45, .slow.gc = 40);
    EXPECT("unknown", .hz = 0.38, .slow.gc = 40);
    EXPECT("gc", .hz = 1.15, .slow.gc = 40, .peers.gc = 5);
    EXPECT("seems gc", .hz = 1, .slow.gc = 40, .peers.gc = 5);
    EXPECT("seems gc", .hz = 1.15, .slow.gc = 60, .peers.gc = 30);
    EXPECT("gc", .hz = 20, .slow.gc = 12.5);
    EXPECT("seems gc", .hz = 20, .slow.gc = 11);
}

TEST(facts_may_reach_beyond_the_stretch) {
    EXPECT("cpu_wait", .slice_steps = 200, .onset = 100, .slow.cpu_wait = 20);
    EXPECT("seems cpu_wait", .slice_steps = 200, .onset = 115, .slow.cpu_wait = 20);
    EXPECT("seems cpu_wait", .slice_steps = 200, .onset = 162, .slow.cpu_wait = 20);
    EXPECT("unknown", .slice_steps = 200, .onset = 169, .slow.cpu_wait = 20);
}

TEST(a_quota_is_a_wait_for_a_cpu_too) {
    EXPECT("cpu_quota", .slow = {.cpu_wait = 20, .quota = 11});
    EXPECT("cpu_wait", .slow = {.cpu_wait = 20, .quota = 9});
    EXPECT("cpu_wait", .slow = {.cpu_wait = 20, .quota = NAN});
}

TEST(more_work_waits_more) {
    EXPECT("cpu_wait", .slow = {.cpu = 2.7, .cpu_wait = 12, .code = 20});
    EXPECT("code", .slow = {.cpu = 3.3, .cpu_wait = 12, .code = 20});
    EXPECT("cpu_wait", .slow = {.cpu = 4.5, .cpu_wait = 25, .code = 20});
    EXPECT("seems cpu_wait", .slow = {.cpu = 5.5, .cpu_wait = 25, .code = 20});
}

TEST(time_in_the_kernel_needs_enough_faults) {
    EXPECT("page_faults", .slow = {.cpu = 7.5, .system = 7, .faults = 4000, .cpu_wait = 12.5, .code = 20});
    EXPECT("code", .slow = {.cpu = 7.5, .system = 1, .faults = 4000, .cpu_wait = 12.5, .code = 20});
    EXPECT("page_faults", .slow = {.system = 18, .faults = 1100, .code = 20});
    EXPECT("seems code", .slow = {.system = 18, .faults = 900, .code = 20});
    EXPECT("code", .slow = {.system = 1, .faults = 9000, .code = 20});
}

TEST(a_rival_leaves_a_doubt) {
    EXPECT("gc", .slow = {.gc = 20, .cpu_wait = 12.5});
    EXPECT("seems gc", .slow = {.gc = 20, .cpu_wait = 14.5});
    EXPECT("code", .slow = {.code = 20, .cpu_wait = 7.5});
    EXPECT("seems code", .slow = {.code = 20, .cpu_wait = 8.5});
}

TEST(code_is_named_where_it_departs) {
    CLEANUP(buffer_release) struct buffer out = {0};
    CLEANUP(finding_release) struct finding copy = {0};

    EXPECT("code", .slow.code = 20.4, .peers.code = 0.4);
    EXPECT_SAID(" a step, in augment (data.py:41), where its peers spend 400 ");
    assert_int_equal(finding_copy(&copy, verdict.findings, NULL, NULL), 0);
    finding_put(&(struct json){.out = &out}, &copy);
    buffer_append_char(&out, '\0');
    EXPECT_IN(out.data, "\"stack\":[{\"function\":\"resize\"");
    EXPECT_IN(out.data, "\"cause_is_certain\":true");

    EXPECT("code", .slow = {.code = 20, .stack = TRAIN(15)});
    EXPECT_SAID(", in train (train.py:15), where");
    EXPECT("code", .slow = {.code = 9,
                            .stack = "f\t/job/a.py\t1\n" TRAIN(15),
                            .more_code = 8,
                            .more_stack = "f\t/job/a.py\t2\n" TRAIN(15)});
    EXPECT_SAID(", in f (a.py:1), where");
}

TEST(a_caller_that_all_share_does_not_depart) {
#define LOAD "load\t/job/data.py\t3\n" TRAIN(13)
    for (int usual = 6; usual <= 7; usual++) {
        struct use peers = {.more_code = usual, .more_stack = LOAD}, slow = peers;

        slow.code = 20;
        slow.stack = AUGMENT LOAD;
        EXPECT("code", .slow = slow, .peers = peers);
        EXPECT_SAID((usual == 6 ? "(data.py:41) under load, where" : "in augment (data.py:41), where"));
    }
    EXPECT("code", .slow.code = 50, .peers.code = 30);
    EXPECT_SAID("augment (data.py:41), where its peers spend 30");
}

TEST(a_wait_for_workers_leads_to_theirs) {
    EXPECT("code", .slow = {.queue = 20, .worker_code = 115}, .peers.worker_code = 10);
    EXPECT_SAID(
        "waiting for its loader workers. They spend 115 ms a step in resize, called in augment (data.py:41), where");
    EXPECT("io", .slow = {.queue = 20, .worker_file = 100, .worker_code = 15});
    EXPECT("code", .slow = {.queue = 20, .worker_file = 15, .worker_code = 100});
    EXPECT("seems code", .slow.queue = 20);
    EXPECT("unknown", .slow.worker_code = 100);
}

TEST(a_collection_counts_once_however_many_threads_see_it) {
    const struct use usual = {.has_idle_thread = true};

    EXPECT("gc", .slow = {.gc = 20, .has_idle_thread = true}, .peers = usual);
    EXPECT_SAID("It spends 20.");
    EXPECT("code", .slow = {.gc = 7, .code = 13, .has_idle_thread = true}, .peers = usual);
}

TEST(a_call_that_is_never_left_is_no_cause) {
    struct use past = {.has_idle_thread = true}, slow = past;

    slow.code = slow.more_code = slow.file = 7;
    slow.more_stack = TRAIN(15);
    EXPECT("unknown", .are_all_slow = true, .onset = 100, .slow = slow, .past = past);
    EXPECT("code", .are_all_slow = true, .onset = 100, .slow.code = 105, .past.code = 85);
    EXPECT("unknown", .are_all_slow = true, .onset = 100, .slow.code = 115, .past.code = 95);
}

TEST(a_pools_idle_thread_is_no_cause) {
    EXPECT("code", .slow = {.code = 20,
                            .more_code = 50,
                            .more_stack = "_worker\t" LIBRARY "concurrent/futures/thread.py\t81\n"});
    EXPECT_SAID(", in augment (data.py:41), where");
}

TEST(a_stopped_thread_is_not_slow_code) {
    EXPECT("unknown", .slow.stopped = 20);
}

TEST(frames_that_were_left_out_are_not_named) {
#define GAP "(more frames)\t\t0\n"
#define IN_LIBRARY(name) #name "\t" LIBRARY "site-packages/a.py\t1\n"
    const struct use peers = {.more_code = 30, .more_stack = IN_LIBRARY(outer) TRAIN(13)};
    struct use slow = peers;

    slow.code = 20;
    slow.stack = IN_LIBRARY(inner) GAP IN_LIBRARY(outer) TRAIN(13);
    EXPECT("code", .slow = slow, .peers = peers);
    EXPECT_SAID(", in inner, called in train (train.py:13), where");
    slow.stack = GAP IN_LIBRARY(outer) TRAIN(13);
    EXPECT("code", .slow = slow, .peers = peers);
    EXPECT_SAID(", in outer, called in train (train.py:13), where");
}

TEST(an_unknown_cause_says_what_could_not_be_checked) {
    EXPECT("unknown", .slow.code = 0);
    EXPECT_SAID("not known: nothing that was measured");
    EXPECT("unknown", .hz = 0.38, .slow.gc = 40);
    EXPECT_SAID("not known: there are few samples");
    EXPECT("unknown", .slice_steps = 200, .onset = 169, .slow.cpu_wait = 20);
    EXPECT_SAID("too coarse");
}

TEST(a_slow_device_may_be_throttled) {
    EXPECT("throttled", .is_on_device = true, .slow.throttled = 0.11);
    EXPECT_SAID("to 89% of full speed");
    EXPECT("device", .is_on_device = true, .slow = {.throttled = 0.09, .gc = 20});
    EXPECT("device", .is_on_device = true, .slow.throttled = 0.2, .peers.throttled = 0.2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cause_accounts_for_half_of_the_time),
        cmocka_unit_test(each_cause_has_its_source),
        cmocka_unit_test(what_peers_or_the_past_have_too_is_no_cause),
        cmocka_unit_test(a_slowdown_is_compared_with_the_time_before),
        cmocka_unit_test(an_unknown_source_is_not_zero),
        cmocka_unit_test(few_samples_give_a_doubt_or_nothing),
        cmocka_unit_test(facts_may_reach_beyond_the_stretch),
        cmocka_unit_test(a_quota_is_a_wait_for_a_cpu_too),
        cmocka_unit_test(more_work_waits_more),
        cmocka_unit_test(time_in_the_kernel_needs_enough_faults),
        cmocka_unit_test(a_rival_leaves_a_doubt),
        cmocka_unit_test(code_is_named_where_it_departs),
        cmocka_unit_test(a_caller_that_all_share_does_not_depart),
        cmocka_unit_test(a_wait_for_workers_leads_to_theirs),
        cmocka_unit_test(a_collection_counts_once_however_many_threads_see_it),
        cmocka_unit_test(a_call_that_is_never_left_is_no_cause),
        cmocka_unit_test(a_pools_idle_thread_is_no_cause),
        cmocka_unit_test(a_stopped_thread_is_not_slow_code),
        cmocka_unit_test(frames_that_were_left_out_are_not_named),
        cmocka_unit_test(an_unknown_cause_says_what_could_not_be_checked),
        cmocka_unit_test(a_slow_device_may_be_throttled),
    };

    return cmocka_run_group_tests(tests, NULL, clear);
}
