/* SPDX-License-Identifier: Apache-2.0 */
/* A case on each side of every rule and threshold for jobs that stop. */
#include "tests/unit/stopped-job.h"

#include <signal.h>

#define OWN_STACK "read_shard\t/work/data.py\t88\nmain\t/work/train.py\t9\n"
#define LIBRARY "/usr/lib/python3.11/"
#define PARENT_STACK \
    "_get_data\t" LIBRARY "site-packages/torch/utils/data/dataloader.py\t1\nmain\t/work/train.py\t9\n"
#define WORKER_FRAMES                                             \
    "_worker_loop\t" LIBRARY "worker.py\t1\n_bootstrap\t" LIBRARY \
    "multiprocessing/process.py\t1\nmain\t/work/train.py\t9\n"

static void one_absent(void) {
    usual_job(4);
    all_wait_but(1);
}

/* When a wait is a hang */

TEST(a_wait_is_overdue_after_five_seconds) {
    one_absent();
    EXPECT(800, "nothing");
    EXPECT(1200, "unfinished");
    EXPECT(4500, "unfinished");
    EXPECT(5500, "hang absent 1");
}

TEST(and_after_three_usual_executions_and_more_than_the_longest) {
    new_job(4);
    run_all(20, 4000);
    all_wait_but(1);
    EXPECT(11000, "unfinished");
    EXPECT(13000, "hang absent 1");

    usual_job(4);
    EACH(r)
    execute(r, USUAL_MODEL, 13000, 1), execute(r, USUAL_MODEL, STEP_MS, 1);
    all_wait_but(1);
    EXPECT(13100 + 18000, "unfinished");
    EXPECT(13100 + 21000, "hang absent 1");
}

TEST(a_new_graph_is_given_longer) {
    BOTH(all) {
        usual_job(4);
        for (int r = !all; r < 4; r++)
            opens(r, NRTT_KBL_EXEC_WAIT, 0, 9);
        EXPECT(all ? 55000 : 27000, "unfinished");
        EXPECT(all ? 65000 : 33000, all ? "hang" : "hang absent 0");
    }
}

TEST(a_call_that_nobody_waits_for) {
    usual_job(1);
    opens(0, NRTT_NRT_TENSOR_WRITE, 0, 0);
    EXPECT(55000, "silent");
    EXPECT(65000, "hang absent 0");
}

TEST(later_events_date_a_plain_trace_only_beyond_any_skew) {
    new_job(3);
    on_host_b(2, 0);
    run_until(0, 20, STEP_MS, 0), run_until(1, 20, STEP_MS, 0), run_until(2, 20, STEP_MS, 70000);
    waits(0), waits(1), waits(2);
    make_plain();
    EXPECT(62000, "unfinished");
    EXPECT(70000, "hang");
}

/* Timeouts */

static void last_step_takes(double ms, double wait_ms, int past) {
    new_job(2);
    run_all(past, STEP_MS);
    EACH(r)
    execute(r, USUAL_MODEL, ms, wait_ms);
}

TEST(a_round_wait_seems_to_be_a_timeout) {
    static const struct {
        double ms;
        bool is_timeout;
    } cases[] = {{5100, false}, {9930, false}, {9960, true}, {10400, true}, {10520, false}, {30100, true}};

    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        last_step_takes(cases[i].ms, cases[i].ms - 80, 20);
        EXPECT(cases[i].ms + 1700, "nothing");
        EXPECT(cases[i].ms + 2300, cases[i].is_timeout ? "hang" : "nothing");
    }
    EXPECT_SAID("seems to have timed out");
}

TEST(but_not_if_it_computed_or_exited_or_has_no_past) {
    last_step_takes(30100, 20, 20);
    EACH(r)
    ranks[r].core.executions[20].timed_out = true;
    EXPECT(33000, "nothing");
    last_step_takes(20100, 20000, 20);
    ends(0, PROCESS_CLOSED, 20200), ends(1, PROCESS_CLOSED, 20200);
    EXPECT(23000, "nothing");
    BOTH(enough) {
        last_step_takes(20100, 20000, 3 + enough);
        EXPECT(23000, enough ? "hang" : "nothing");
    }
}

TEST(the_setting_and_the_status_come_before_any_guess) {
    BOTH(matches) {
        last_step_takes(matches ? 7100 : 10100, 7000, 20);
        EACH(r)
        add_fact(r, -9000, 0,
                 (struct fact){.kind = FACT_TIMEOUT, .timeout.timeout_ns = (matches ? 7 : 600) * NS_PER_SEC});
        EXPECT(13000, matches ? "hang" : "nothing");
    }
    BOTH(soon) {
        last_step_takes(7100, 7000, 2);
        returns(0, FAILED_EXECUTION, 1206, soon ? 7900 : 8300);
        returns(1, FAILED_EXECUTION, 1200, soon ? 7900 : 8300);
        EXPECT(9000, soon ? "hang network" : "nothing");
    }
}

TEST(a_long_last_wait_is_a_timeout_if_a_rank_never_began_it) {
    static const struct {
        double usual_ms, ms;
        bool is_timeout;
    } cases[] = {{50, 900, false},    {50, 1100, true},   {200, 1800, false}, {200, 2200, true},
                 {1000, 4500, false}, {1000, 5500, true}, {2000, 6100, true}};

    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        new_job(3);
        run_all(20, cases[i].usual_ms);
        execute(0, USUAL_MODEL, cases[i].ms, cases[i].ms), execute(2, USUAL_MODEL, cases[i].ms, cases[i].ms);
        EXPECT(cases[i].ms + 2500, cases[i].is_timeout ? "hang absent 1" : "nothing");
    }
    BOTH(longer) {
        usual_job(3);
        EACH(r)
        execute(r, USUAL_MODEL, 5000, 4900), execute(r, USUAL_MODEL, STEP_MS, 20);
        execute(0, USUAL_MODEL, longer ? 8000 : 7000, 6900),
            execute(2, USUAL_MODEL, longer ? 8000 : 7000, 6900);
        EXPECT(15500, longer ? "hang absent 1" : "nothing");
    }
}

TEST(ranks_that_exit_after_one_computed_for_long_did_not_time_out) {
    BOTH(exited) {
        usual_job(3);
        execute(0, USUAL_MODEL, 30100, 20);
        execute(1, USUAL_MODEL, 30100, 30000)->timed_out = true;
        for (int r = 0; r < 3 && exited; r++)
            ends(r, PROCESS_CLOSED, 30500);
        EXPECT(33000, exited ? "nothing" : "hang absent 2");
    }
}

TEST(unless_their_waits_were_equally_long_and_ended_apart) {
    BOTH(apart) {
        usual_job(3);
        execute(0, USUAL_MODEL, 30000, 20);
        for (int r = 1; r < 3; r++) {
            execute(r, USUAL_MODEL, STEP_MS, 20);
            execute(r, USUAL_MODEL, apart ? 30000 : 30000 - STEP_MS, 29800)->timed_out = true;
        }
        EACH(r)
        ends(r, PROCESS_CLOSED, 30500);
        EXPECT(33000, apart ? "hang hardware 0" : "nothing");
    }
}

TEST(nor_did_they_if_that_one_went_on) {
    BOTH(went_on) {
        usual_job(3);
        execute(0, USUAL_MODEL, 30100, 20);
        execute(1, USUAL_MODEL, 30100, 30000)->timed_out = true;
        if (went_on)
            execute(0, USUAL_MODEL, STEP_MS, 20);
        make_plain();
        EXPECT(33000, went_on ? "nothing" : "hang absent 2");
    }
}

TEST(a_rank_that_came_at_last_is_not_absent) {
    new_job(3);
    run_all(3, STEP_MS);
    times_out(0, 2000), times_out(1, 2000);
    execute(2, USUAL_MODEL, 2000, 1900);
    EXPECT(9000, "hang");
}

/* Who is awaited */

TEST(it_stopped_when_the_others_did) {
    BOTH(near) {
        new_job(3);
        run_until(0, 20, STEP_MS, 0), run_until(1, 20, STEP_MS, near ? -2900 : -3600),
            run_until(2, 20, STEP_MS, 0);
        all_wait_but(1);
        EXPECT(9000, near ? "hang absent 1" : "hang");
    }
}

TEST(the_clocks_of_hosts_may_differ) {
    static const double skews_ms[] = {20000, -20000, 31000, 38000, 3600000};

    for (size_t i = 0; i < ELEMENTSOF(skews_ms); i++) {
        new_job(3);
        on_host_b(1, skews_ms[i]);
        run_all(20, STEP_MS);
        all_wait_but(1);
        EXPECT(9000, "hang absent 1");
        ends(1, PROCESS_CLOSED, 500);
        EXPECT(9000, skews_ms[i] < 35000 ? "hang exited 1" : "hang");
    }
}

TEST(in_a_plain_trace_the_closer_match_excludes_the_other) {
    new_job(4);
    on_host_b(3, 0);
    EACH(r)
    run_until(r, 20, STEP_MS, r == 3 ? 15000 : 0);
    times_out(0, 30000), times_out(2, 30000);
    make_plain();
    EXPECT(30000, "hang absent 1");
}

TEST(most_ranks_may_be_waiting_on_the_host_unless_they_have_left) {
    usual_job(4);
    waits(0);
    EXPECT(9000, "hang");
    looks(1, 7000, OWN_STACK, (struct thread_fact){.wait = THREAD_WAIT_LOCK});
    for (int r = 2; r < 4; r++)
        looks(r, 7000, "barrier\t" LIBRARY "torch/distributed/distributed_c10d.py\t1\n",
              (struct thread_fact){0});
    EXPECT(9000, "hang absent 1");
    for (int r = 1; r < 4; r++)
        exits(r, 0, 0, 8000);
    EXPECT(9000, "hang exited 1 2 3");
}

TEST(idle_ranks_that_ended_with_the_waiter_are_not_waiting) {
    BOTH(together) {
        new_job(4);
        EACH(r) {
            run_until(r, 20, STEP_MS, r == 0 ? 0 : together ? 0.08 : 0.13);
            r == 0 ? waits(r) : (void)opens(r, NRTT_NRT_ASYNC_SEMA_WAIT, 1, 0);
        }
        EXPECT(9000, together ? "hang idle 1 2 3" : "hang");
    }
}

TEST(ranks_that_kept_other_company_are_left_out) {
    static const struct {
        double third_ms, fourth_ms;
        const char *found;
    } cases[] = {
        {1.6, 1.6, "hang"}, {2.5, 2.5, "hang absent 1"}, {10, 12, "hang absent 1"}, {10, 14, "hang"}};

    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        usual_job(4);
        EACH(r)
        for (int step = 0; step < 4; step++)
            execute(r, USUAL_MODEL,
                    STEP_MS + (step % 2 ? 1 : -1) * (r == 2   ? cases[i].third_ms
                                                     : r == 3 ? cases[i].fourth_ms
                                                              : 0),
                    20);
        waits(0);
        EXPECT(9000, cases[i].found);
    }
}

TEST(an_idle_replica_of_one_process_is_left_out) {
    new_job(4);
    ranks[3].core.process = &ranks[2].process;
    ranks[3].core.worker_gid = 3;
    EACH(r)
    run_until(r, 40, r < 2 ? STEP_MS : 37, 0);
    waits(0);
    EXPECT(9000, "hang absent 1");
}

TEST(of_two_namesakes_the_nearer_is_awaited) {
    new_job(3);
    ranks[2].process.origin.rank = 1;
    EACH(r) {
        ranks[r].process.origin.world_size = 2;
        run_until(r, 20, STEP_MS, r == 2 ? -1000 : 0);
    }
    waits(0);
    EXPECT(9000, "hang absent 1");
    assert_ptr_equal(first_found()->subject, &ranks[1].core);
}

TEST(a_namesake_without_events_is_a_worker_only_beside_the_rank) {
    BOTH(beside) {
        new_job(3);
        ranks[2].process.origin.rank = 1;
        ranks[2].process.origin.first_core = beside ? 0 : 2;
        EACH(r)
        ranks[r].process.origin.world_size = 2;
        opens(0, NRTT_NRT_LOAD_COLLECTIVES, 0, 0);
        ranks[0].core.world_size = ranks[1].core.world_size = 2;
        run_until(1, 20, STEP_MS, -50000);
        judge_at(40000);
        assert_int_equal(first_found()->subject == &ranks[2].core, !beside);
    }
}

TEST(users_and_namespaces_have_jobs_of_their_own) {
    BOTH(by_user) {
        one_absent();
        ranks[1].process.origin.uid = (uint32_t)by_user;
        ranks[1].process.origin.namespace[0] = by_user ? '\0' : 'n';
        EXPECT(9000, "hang");
        assert_int_equal(verdict.jobs, 2);
    }
}

/* The rank that differs */

TEST(another_graph) {
    one_absent();
    opens(1, NRTT_KBL_EXEC_WAIT, 0, 9);
    EXPECT(9000, "hang desync 1");
    EXPECT_SAID("Ranks 0 and 2-3 have waited for 9.00 s in kbl_exec_wait, model 7.");

    usual_job(4);
    execute(1, USUAL_MODEL, STEP_MS, 20);
    all_wait_but(1);
    opens(1, NRTT_KBL_EXEC_WAIT, STEP_MS, 9);
    EXPECT(9000, "hang");
}

TEST(another_graph_where_each_rank_has_its_own_names) {
    BOTH(whole_stage) {
        new_job(4);
        EACH(r) {
            for (int step = 0; step < 20; step++)
                execute(r, 10 + (uint64_t)r, STEP_MS, 20);
            opens(r, NRTT_KBL_EXEC_WAIT, 2000, (r == 0 || (r == 1 && whole_stage) ? 20 : 10) + (uint64_t)r);
        }
        EXPECT(12000, whole_stage ? "hang" : "hang desync 0");
    }
}

TEST(another_graph_at_a_place_that_only_the_rhythm_shows) {
    BOTH(is_ahead) {
        new_job(3);
        on_host_b(0, 3000);
        EACH(r) {
            for (int step = r == 0 ? 5 : 0; step < 20 + (r == 0 && is_ahead); step++)
                execute(r, USUAL_MODEL, STEP_MS + step * step % 7, 20);
            opens(r, NRTT_KBL_EXEC_WAIT, 2500, r == 0 ? 9 : USUAL_MODEL);
        }
        EXPECT(12000, is_ahead ? "hang" : "hang desync 0");
    }
}

TEST(another_graph_behind_a_barrier) {
    usual_job(3);
    EACH(r)
    opens(r, NRTT_NRT_EXECUTE, 0, r == 1 ? 9 : USUAL_MODEL), opens(r, NRTT_ENC_BARRIER, 1, 0);
    EXPECT(9000, "hang desync 1");
}

TEST(a_rank_that_timed_out_has_not_crashed_though_replicas_go_on) {
    new_job(3);
    run_until(0, 20, STEP_MS, 0), run_until(1, 20, STEP_MS, 0), run_until(2, 20, 37, 60000);
    times_out(0, 30000);
    opens(0, NRTT_NC_EXEC_RUNNING, 0, USUAL_MODEL);
    ends(0, PROCESS_DIED, 30500);
    EXPECT(60000, "hang absent 1");
}

TEST(a_load_of_its_own) {
    one_absent();
    opens(1, NRTT_NRT_LOAD_COLLECTIVES, 8000, 0);
    EXPECT(9700, "pause load");
    EXPECT(10300, "hang desync 1");
    ends(1, PROCESS_DIED, 8500);
    EXPECT(10300, "hang desync 1");
}

TEST(executions_of_its_own) {
    BOTH(alone) {
        one_absent();
        for (int step = 0; step < 90; step++)
            execute(1, 9, STEP_MS, alone ? 0 : 20);
        EXPECT(9000, alone ? "hang desync 1" : "hang");
    }
}

/* Hardware */

TEST(on_the_device_outside_a_collective) {
    usual_job(3);
    EACH(r)
    opens(r, r == 1 ? NRTT_NC_EXEC_RUNNING : NRTT_CC_RUNNING, 0, USUAL_MODEL);
    EXPECT(9000, "hang hardware 1");

    new_job(2);
    for (int step = 0; step < 100; step++)
        execute(0, USUAL_MODEL, STEP_MS, 0), step < 10 ? (void)execute(1, USUAL_MODEL, STEP_MS, 0) : (void)0;
    waits(1);
    EXPECT(10000, "hang hardware 1");
}

TEST(a_type_that_is_named_like_a_collective_is_a_wait) {
    BOTH(collective) {
        one_absent();

        struct open_span *span = opens(1, NRTT_NRT_TENSOR_WRITE, 0, 0);
        span->code = EVENT_TYPE_FOREIGN;
        span->role = ROLE_OTHER;
        span->type = text_of(collective ? "nrt_cc_exchange" : "nrt_exchange");
        EXPECT(9000, collective ? "hang" : "hang absent 1");
    }
}

static void one_stuck_and_one_absent(bool absent_ran_on) {
    usual_job(4);
    opens(1, NRTT_NC_EXEC_RUNNING, 0, USUAL_MODEL);
    if (absent_ran_on)
        execute(3, USUAL_MODEL, STEP_MS, 20);
    opens(0, NRTT_CC_RUNNING, 0, USUAL_MODEL);
    opens(2, NRTT_CC_RUNNING, 0, USUAL_MODEL);
}

TEST(a_rank_that_stopped_after_the_stuck_one_is_not_blamed) {
    BOTH(later) {
        one_stuck_and_one_absent(later);
        EXPECT(9000, later ? "hang hardware 1" : "hang absent 3");
    }
    BOTH(in_gloo) {
        one_stuck_and_one_absent(!in_gloo);
        looks(3, 8500,
              in_gloo ? "all_reduce\t" LIBRARY
                        "site-packages/torch/distributed/distributed_c10d.py\t1\n" OWN_STACK
                      : OWN_STACK,
              (struct thread_fact){.wait = THREAD_WAIT_PIPE});
        EXPECT(9000, in_gloo ? "hang hardware 1" : "hang absent 3");
    }
}

static void add_errors(int r, double ms) {
    struct fact fact = {.kind = FACT_DRIVER,
                        .time = {ns(r, ms), ns(r, ms)},
                        .driver = {.hw_errors = 1, .rose_ns = ns(r, ms)}};

    assert_int_equal(fact_list_add(&ranks[r].process.facts, &fact), 0);
}

TEST(recent_errors_come_before_old_ones) {
    BOTH(recent) {
        usual_job(4);
        all_wait_but(-1);
        add_errors(1, 0);
        add_errors(2, recent ? -50000 : -70000);
        EXPECT(9000, recent ? "hang hardware 1 2" : "hang hardware 1");
    }
}

TEST(status_1202_names_a_rank_and_1200_does_not) {
    BOTH(own) {
        usual_job(3);
        EACH(r) {
            times_out(r, 3000);
            returns(r, FAILED_EXECUTION, r == 1 && own ? 1202 : 1200, 3000);
            exits(r, 0, 1, 3100 + 200 * r);
        }
        EXPECT(9000, own ? "crash hardware 1" : "hang");
    }
}

/* Pauses and stacks */

TEST(a_load_is_a_pause_for_ten_minutes) {
    one_absent();
    opens(1, NRTT_NRT_LOAD, 0, 0);
    EXPECT(550000, "pause load");
    EXPECT(650000, "hang absent 1");
}

TEST(a_checkpoint_by_its_copies) {
    BOTH(is_long) {
        one_absent();
        called(1, NRTT_NRT_TENSOR_READ, is_long ? 2300 : 1700);
        EXPECT(550000, is_long ? "pause checkpoint" : "hang absent 1");
        EXPECT(650000, "hang absent 1");
        called(1, NRTT_NRT_TENSOR_READ, 100);
        ranks[1].core.read_bytes = (is_long ? 1200 : 850) * MIB;
        EXPECT(9000, is_long ? "pause checkpoint" : "hang absent 1");
    }
    one_absent();
    opens(1, NRTT_NRT_TENSOR_READ, 4000, 0);
    EXPECT(8500, "pause checkpoint");
    EXPECT(9500, "hang absent 1");
}

TEST(a_checkpoint_by_its_writing) {
    BOTH(writes) {
        one_absent();
        looks(1, 7000, "save\t/work/train.py\t5\n",
              (struct thread_fact){.written_bytes = (writes ? 75 : 55) * KIB});
        EXPECT(9000, writes ? "pause checkpoint" : "hang absent 1");
    }
}

static void compiles(double until_ms, uint64_t cpu_ms) {
    one_absent();
    looks(1, until_ms, OWN_STACK, (struct thread_fact){.wait = THREAD_WAIT_CHILD});
    looks(1, until_ms, "",
          (struct thread_fact){
              .pid = 200, .parent_pid = 100, .program = "neuronx-cc", .cpu_ns = cpu_ms * NS_PER_MS});
}

TEST(a_compiler_is_a_pause_until_it_stops_working_or_a_rank_times_out) {
    BOTH(works) {
        compiles(8000, works ? 60 : 40);
        EXPECT(9000, works ? "pause compile" : "hang absent 1");
        compiles(works ? 5500 : 6500, 0);
        EXPECT(9000, works ? "pause compile" : "hang absent 1");
    }
    compiles(8000, 900);
    times_out(0, 8000);
    EXPECT(9000, "hang absent 1");
}

TEST(a_declared_pause_lasts_as_long_as_it_said) {
    one_absent();
    add_fact(1, 10, 10, (struct fact){.kind = FACT_PAUSE, .pause = {"eval", 20 * NS_PER_SEC, false}});
    EXPECT(19000, "pause declared");
    EXPECT(21000, "hang absent 1");
}

TEST(the_stuck_worker_is_named_with_its_line) {
    one_absent();
    looks(1, 5500, PARENT_STACK, (struct thread_fact){.wait = THREAD_WAIT_PIPE});
    looks(1, 5500, WORKER_FRAMES,
          (struct thread_fact){.pid = 14032, .parent_pid = 100, .wait = THREAD_WAIT_PIPE});
    looks(1, 5500, "read_shard\t/work/data.py\t88\n" WORKER_FRAMES,
          (struct thread_fact){.pid = 14033, .parent_pid = 100, .wait = THREAD_WAIT_OPEN});
    EXPECT(6000, "hang absent 1");
    EXPECT_SAID(
        "Rank 1 (host a, core 0) has been blocked for 6.00 s in read_shard (data.py:88), opening a file, in its loader worker 14033.");
}

TEST(the_thread_that_holds_the_gil_is_named) {
    one_absent();
    looks(1, 5500, OWN_STACK, (struct thread_fact){.wait = THREAD_WAIT_GIL});
    looks(1, 5500, "spin\t/work/x.py\t3\n",
          (struct thread_fact){.tid = 101, .holds_gil = true, .state = THREAD_RUNNING});
    EXPECT(6000, "hang absent 1");
    EXPECT_SAID("busy for 6.00 s in spin (x.py:3), holding the GIL, in its thread 101.");
}

TEST(silence_is_a_hang_only_on_a_file) {
    usual_job(2);
    EXPECT(4500, "nothing");
    EXPECT(5500, "silent");
    looks(0, 3600, OWN_STACK, (struct thread_fact){.wait = THREAD_WAIT_READ});
    EXPECT(6000, "silent");
    looks(0, 4400, OWN_STACK, (struct thread_fact){.wait = THREAD_WAIT_READ});
    EXPECT(6000, "hang absent 0");
    looks(1, 4400, OWN_STACK, (struct thread_fact){.wait = THREAD_WAIT_READ});
    EXPECT(6000, "hang");
    EXPECT_SAID("Ranks 0-1 are in read_shard (data.py:88), reading a file.");
    opens(1, NRTT_NRT_LOAD, 10, 0);
    EXPECT(6000, "pause load");
}

TEST(missing_events_give_no_all_clear) {
    usual_job(1);
    ranks[0].process.origin.interrupted_ns = UINT64_MAX;
    EXPECT(4000, "nothing");
    EXPECT(6000, "undecided");
}

/* Ends that were observed */

TEST(the_rank_that_failed_by_itself) {
    usual_job(3);
    all_wait_but(-1);
    EACH(r)
    r == 1 ? exits(r, SIGSEGV, 0, 60000) : is_killed(r, SENDER_LAUNCHER, 50);
    EXPECT(70000, "crash signal 1");
    EXPECT_SAID("died of SIGSEGV, and its last moments were not recorded");

    one_absent();
    is_killed(1, SENDER_OOM_KILLER, 10);
    EXPECT(100, "crash oom_kill 1");
    EXPECT_SAID("seems to have been killed by the kernel");
}

TEST(a_cancelled_job_is_no_crash) {
    static const uint32_t signals[] = {0, SIGTERM, SIGKILL};

    for (size_t i = 0; i < ELEMENTSOF(signals); i++) {
        usual_job(3);
        all_wait_but(-1);
        EACH(r)
        signals[i] != 0 ? exits(r, signals[i], 0, 10 + 30 * r) : is_killed(r, SENDER_LAUNCHER, 10 + 200 * r);
        EXPECT(9000, signals[i] == SIGKILL ? "undecided signal" : "nothing");
    }
    one_absent();
    EACH(r)
    r == 1 ? exits(r, SIGTERM, 0, 10) : is_killed(r, SENDER_LAUNCHER, 90);
    EXPECT(9000, "crash signal 1");
}

TEST(the_time_that_a_cancelled_job_takes_to_end_is_no_wait) {
    BOTH(to_end) {
        usual_job(2);
        all_wait_but(-1);
        EACH(r)
        add_fact(r, 50, 50,
                 (struct fact){.kind = FACT_KILL, .kill = {to_end ? SIGINT : SIGUSR1, SENDER_LAUNCHER}});
        EXPECT(9000, to_end ? "unfinished" : "hang");
    }
}

TEST(errors_may_follow_from_a_kill_that_is_seen_later) {
    BOTH(soon) {
        usual_job(2);
        exits(0, 0, 1, 10), exits(1, SIGKILL, 0, soon ? 1700 : 2400);
        EXPECT(9000, soon ? "crash signal 1" : "crash exit_status 0");
    }
}

TEST(a_scheduler_may_answer_an_error_with_sigkill) {
    BOTH(several) {
        usual_job(4);
        exits(0, 0, 1, 10), exits(1, SIGKILL, 0, 300);
        if (several)
            exits(2, SIGKILL, 0, 300);
        EXPECT(900, several ? "crash exit_status 0" : "crash signal 1");
    }
    usual_job(2);
    run_all(20, 2000), waits(1);
    exits(0, 0, 1, 1000), exits(1, SIGKILL, 0, 1500);
    EXPECT(9000, "crash exit_status 0");
}

TEST(most_of_a_job_is_not_blamed_for_being_killed) {
    BOTH(most) {
        usual_job(4);
        for (int r = 0; r < 2 + most; r++)
            exits(r, SIGKILL, 0, 10);
        EXPECT(900, most ? "crash signal" : "crash signal 0 1");
    }
}

TEST(a_hang_that_is_cancelled_is_still_a_hang) {
    BOTH(crashes) {
        usual_job(4);
        all_wait_but(1);
        EACH(r)
        exits(r, !crashes ? SIGKILL : r == 2 ? SIGSEGV : SIGTERM, 0, 20000 + 10 * r);
        EXPECT(30000, "hang absent 1");
    }
    usual_job(4);
    all_wait_but(-1);
    EACH(r)
    exits(r, r == 2 ? SIGSEGV : SIGTERM, 0, 20000 + 10 * r);
    EXPECT(30000, "crash signal 2");
}

TEST(of_two_errors_the_first_raised_is_the_cause) {
    BOTH(apart) {
        usual_job(2);
        add_fact(1, apart ? 475 : 484, apart ? 475 : 484,
                 (struct fact){
                     .kind = FACT_STACK, .stack = TEXT(OWN_STACK), .last_stack.occasion = STACK_EXCEPTION});
        exits(0, 0, 1, 500), exits(1, 0, 1, 900);
        EXPECT(9000, apart ? "crash exit_status 1" : "crash exit_status");
        EXPECT_SAID("exited with status 1, after an exception in read_shard (data.py:88)");
    }
}

TEST(one_that_gives_up_is_no_culprit) {
    usual_job(3);
    times_out(0, 3000), times_out(2, 3000);
    exits(0, SIGABRT, 0, 3100), exits(2, 0, 1, 3500);
    EXPECT(9000, "hang absent 1");

    usual_job(2);
    exits(0, 0, 1, 60000), is_killed(1, SENDER_LAUNCHER, 60100);
    EXPECT(70000, "crash exit_status");
}

TEST(an_earlier_death_without_facts_comes_before_an_error) {
    one_absent();
    ends(1, PROCESS_DIED, 10), exits(0, 0, 1, 300);
    EXPECT(900, "crash 1");
}

TEST(a_failed_allocation) {
    BOTH(on_device) {
        usual_job(2);
        returns(1, on_device ? FAILED_ALLOCATION : FAILED_OTHER, 4, 10);
        exits(1, 0, 1, 500);
        EXPECT(900, on_device ? "out_of_memory 1" : "crash exit_status 1");
    }
}

/* Ends that were not */

static void all_die(int count, const double *ms) {
    usual_job(count);
    all_wait_but(-1);
    for (int r = 0; r < count; r++)
        ends(r, PROCESS_DIED, ms[r]);
}

TEST(the_first_death_needs_a_lead) {
    all_die(2, (double[]){5, 90});
    EXPECT(9000, "undecided");
    all_die(2, (double[]){5, 120});
    EXPECT(9000, "crash 0");
    all_die(4, (double[]){5, 65, 66, 66.5});
    EXPECT(9000, "crash 0");
    all_die(4, (double[]){5, 65, 66, 67.4});
    EXPECT(9000, "undecided");
    all_die(2, (double[]){1500, 1900});
    EXPECT(9000, "crash");

    one_absent();
    EACH(r)
    ends(r, PROCESS_DIED, r == 1 ? 5 : 40 + 15 * r);
    EXPECT(9000, "crash 1");

    new_job(2);
    on_host_b(1, 5000);
    run_all(20, 10);
    waits(0);
    ends(0, PROCESS_DIED, 60), ends(1, PROCESS_DIED, 5);
    EXPECT(9000, "undecided");
}

TEST(idle_replicas_of_a_cancelled_job_did_not_die_later) {
    new_job(2);
    on_host_b(1, 0);
    run_until(0, 20, STEP_MS, 0), run_until(1, 20, STEP_MS, -2000);
    waits(0);
    ends(0, PROCESS_DIED, 5), ends(1, PROCESS_DIED, 8);
    EXPECT(9000, "undecided");
}

TEST(on_another_clock_a_lead_must_outlast_any_execution) {
    BOTH(steady) {
        new_job(2);
        on_host_b(1, 5000);
        run_all(20, 10);
        EACH(r)
        execute(r, USUAL_MODEL, steady ? 10 : 300, 1), execute(r, USUAL_MODEL, 10, 1);
        opens(0, NRTT_KBL_EXEC_WAIT, 400, USUAL_MODEL);
        ends(0, PROCESS_DIED, 700), ends(1, PROCESS_DIED, steady ? 25 : 315);
        EXPECT(9000, steady ? "crash 1" : "undecided");
    }
}

TEST(what_may_have_ended_unseen_is_not_named) {
    BOTH(is_long) {
        usual_job(1);
        opens(0, NRTT_NRT_TENSOR_WRITE, 0, 0);
        ends(0, PROCESS_DIED, is_long ? 1200 : 800);
        EXPECT(9000, "crash 0");
        EXPECT_SAID(is_long ? "died in nrt_tensor_write" : "not recorded");
    }
}

TEST(one_process_alone_did_not_time_out) {
    BOTH(late) {
        usual_job(3);
        times_out(0, 30000), times_out(2, 30000);
        opens(1, NRTT_KBL_EXEC_WAIT, late ? 120 : 80, USUAL_MODEL);
        make_plain();
        EXPECT(30000, late ? "hang" : "hang 1");
    }
}

/* Numbers and memory */

static void errs(int r, double ms, uint64_t count) {
    ranks[r].core.first_error_ns = ns(r, ms);
    ranks[r].core.numerical_errors = count;
}

TEST(the_first_numerical_error) {
    BOTH(earlier) {
        usual_job(2);
        errs(0, -500, 5), errs(1, earlier ? -560 : -540, 5);
        EXPECT(0, earlier ? "numerical_error 1" : "numerical_error 0 1");
    }
    new_job(4);
    on_host_b(2, -20000), on_host_b(3, -20000);
    run_all(20, STEP_MS);
    EACH(r)
    errs(r, r == 1 ? -600 : -500, 1);
    EXPECT(0, "numerical_error 1");
}

TEST(without_a_common_clock_the_source_has_the_most_errors) {
    usual_job(3);
    EACH(r)
    ranks[r].process.origin.host[0] = '\0';
    errs(0, -700, 4), errs(1, -600, 5), errs(2, -500, 5);
    errs(0, -700, 5);
    EXPECT(0, "numerical_error");
    errs(0, -700, 4), errs(2, -500, 4);
    EXPECT(0, "numerical_error 1");
}

TEST(memory_that_grows_steadily) {
    static const struct {
        double later_pace, limit_days;
        int readings;
        bool grows;
    } cases[] = {{1, 1, 4, false},  {1, 1, 5, true},  {0.4, 1, 9, false},
                 {0.6, 1, 9, true}, {1, 25, 9, true}, {1, 35, 9, false}};

    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        uint64_t used = 0, limit = (uint64_t)(cases[i].limit_days * 864000 * 1000);

        usual_job(1);
        for (int n = 0; n < cases[i].readings; n++) {
            double ms = STEP_MS * (n + 1 - cases[i].readings);

            used += (uint64_t)(1000 * (n > cases[i].readings / 2 ? cases[i].later_pace : 1));
            add_fact(0, ms, ms, (struct fact){.kind = FACT_MEMORY, .memory = {used, limit}});
        }
        EXPECT(0, cases[i].grows ? "memory_growth" : "nothing");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_is_overdue_after_five_seconds),
        cmocka_unit_test(and_after_three_usual_executions_and_more_than_the_longest),
        cmocka_unit_test(a_new_graph_is_given_longer),
        cmocka_unit_test(a_call_that_nobody_waits_for),
        cmocka_unit_test(later_events_date_a_plain_trace_only_beyond_any_skew),
        cmocka_unit_test(a_round_wait_seems_to_be_a_timeout),
        cmocka_unit_test(but_not_if_it_computed_or_exited_or_has_no_past),
        cmocka_unit_test(the_setting_and_the_status_come_before_any_guess),
        cmocka_unit_test(a_long_last_wait_is_a_timeout_if_a_rank_never_began_it),
        cmocka_unit_test(ranks_that_exit_after_one_computed_for_long_did_not_time_out),
        cmocka_unit_test(unless_their_waits_were_equally_long_and_ended_apart),
        cmocka_unit_test(nor_did_they_if_that_one_went_on),
        cmocka_unit_test(a_rank_that_came_at_last_is_not_absent),
        cmocka_unit_test(it_stopped_when_the_others_did),
        cmocka_unit_test(the_clocks_of_hosts_may_differ),
        cmocka_unit_test(in_a_plain_trace_the_closer_match_excludes_the_other),
        cmocka_unit_test(most_ranks_may_be_waiting_on_the_host_unless_they_have_left),
        cmocka_unit_test(idle_ranks_that_ended_with_the_waiter_are_not_waiting),
        cmocka_unit_test(ranks_that_kept_other_company_are_left_out),
        cmocka_unit_test(an_idle_replica_of_one_process_is_left_out),
        cmocka_unit_test(of_two_namesakes_the_nearer_is_awaited),
        cmocka_unit_test(a_namesake_without_events_is_a_worker_only_beside_the_rank),
        cmocka_unit_test(users_and_namespaces_have_jobs_of_their_own),
        cmocka_unit_test(another_graph),
        cmocka_unit_test(another_graph_where_each_rank_has_its_own_names),
        cmocka_unit_test(another_graph_at_a_place_that_only_the_rhythm_shows),
        cmocka_unit_test(another_graph_behind_a_barrier),
        cmocka_unit_test(a_rank_that_timed_out_has_not_crashed_though_replicas_go_on),
        cmocka_unit_test(a_load_of_its_own),
        cmocka_unit_test(executions_of_its_own),
        cmocka_unit_test(on_the_device_outside_a_collective),
        cmocka_unit_test(a_type_that_is_named_like_a_collective_is_a_wait),
        cmocka_unit_test(a_rank_that_stopped_after_the_stuck_one_is_not_blamed),
        cmocka_unit_test(recent_errors_come_before_old_ones),
        cmocka_unit_test(status_1202_names_a_rank_and_1200_does_not),
        cmocka_unit_test(a_load_is_a_pause_for_ten_minutes),
        cmocka_unit_test(a_checkpoint_by_its_copies),
        cmocka_unit_test(a_checkpoint_by_its_writing),
        cmocka_unit_test(a_compiler_is_a_pause_until_it_stops_working_or_a_rank_times_out),
        cmocka_unit_test(a_declared_pause_lasts_as_long_as_it_said),
        cmocka_unit_test(the_stuck_worker_is_named_with_its_line),
        cmocka_unit_test(the_thread_that_holds_the_gil_is_named),
        cmocka_unit_test(silence_is_a_hang_only_on_a_file),
        cmocka_unit_test(missing_events_give_no_all_clear),
        cmocka_unit_test(the_rank_that_failed_by_itself),
        cmocka_unit_test(a_cancelled_job_is_no_crash),
        cmocka_unit_test(the_time_that_a_cancelled_job_takes_to_end_is_no_wait),
        cmocka_unit_test(errors_may_follow_from_a_kill_that_is_seen_later),
        cmocka_unit_test(a_scheduler_may_answer_an_error_with_sigkill),
        cmocka_unit_test(most_of_a_job_is_not_blamed_for_being_killed),
        cmocka_unit_test(a_hang_that_is_cancelled_is_still_a_hang),
        cmocka_unit_test(of_two_errors_the_first_raised_is_the_cause),
        cmocka_unit_test(one_that_gives_up_is_no_culprit),
        cmocka_unit_test(an_earlier_death_without_facts_comes_before_an_error),
        cmocka_unit_test(a_failed_allocation),
        cmocka_unit_test(the_first_death_needs_a_lead),
        cmocka_unit_test(idle_replicas_of_a_cancelled_job_did_not_die_later),
        cmocka_unit_test(on_another_clock_a_lead_must_outlast_any_execution),
        cmocka_unit_test(what_may_have_ended_unseen_is_not_named),
        cmocka_unit_test(one_process_alone_did_not_time_out),
        cmocka_unit_test(the_first_numerical_error),
        cmocka_unit_test(without_a_common_clock_the_source_has_the_most_errors),
        cmocka_unit_test(memory_that_grows_steadily),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    clear_job();
    return failures;
}
