/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/schedule.h"
#include "tests/unit/unit.h"

#define TICK_NS (50 * NS_PER_MS)

struct job {
    struct schedule schedule;
    uint64_t now_ns;
    uint64_t look_cost_ns;
    unsigned looks, first_looks;
};

static struct job new_job(uint64_t look_cost_ns) {
    return (struct job){{.began_ns = NS_PER_HOUR}, NS_PER_HOUR, .look_cost_ns = look_cost_ns};
}

/* Returns how many looks there were, while the first `active` cores executed. */
static unsigned run(struct job *job, uint64_t duration_ns, unsigned active) {
    job->looks = job->first_looks = 0;
    for (uint64_t end_ns = job->now_ns + duration_ns; job->now_ns < end_ns;) {
        job->now_ns += TICK_NS;
        for (unsigned core = 0; core < active; core++)
            job->schedule.active_ns[core] = job->now_ns;

        enum look_due due = schedule_next_look(&job->schedule, job->now_ns);
        job->looks += due != LOOK_NOT_DUE;
        job->first_looks += due == LOOK_FIRST;
        schedule_charge(&job->schedule, due == LOOK_NOT_DUE ? 0 : job->look_cost_ns, job->now_ns);
    }
    return job->looks;
}

TEST(a_job_is_looked_at_only_once_it_has_stopped) {
    struct job job = new_job(NS_PER_MS);

    assert_int_equal(run(&job, NS_PER_MINUTE, 2), 0);
    assert_int_equal(run(&job, QUIET_NS - TICK_NS, 0), 0);
    assert_int_equal(run(&job, TICK_NS, 0), 1);
    assert_int_equal(job.first_looks, 1);
    assert_int_equal(run(&job, 4 * NS_PER_SEC, 0), 3);
    assert_int_equal(job.first_looks, 0);
    assert_int_equal(run(&job, NS_PER_MINUTE, 2), 0);
}

TEST(so_is_one_that_never_began_or_of_which_one_core_stopped) {
    struct job job = new_job(NS_PER_MS);

    assert_int_equal(run(&job, QUIET_NS, 0), 1);
    run(&job, NS_PER_SEC, 2);
    assert_int_equal(run(&job, QUIET_NS, 1), 1);
    assert_int_equal(job.first_looks, 1);
}

TEST(an_old_stop_stays_fresh) {
    struct job job = new_job(NS_PER_MS);

    run(&job, NS_PER_MINUTE, 0);
    assert_int_equal(run(&job, 10 * LOOK_INTERVAL_MAX_NS, 0), 10);
}

TEST(dear_looks_keep_to_their_share_and_leave_room_for_the_next_stop) {
    struct job job = new_job(40 * NS_PER_MS);

    run(&job, 10 * NS_PER_MINUTE, 0);
    assert_int_equal(run(&job, 400 * NS_PER_SEC, 0), 10);
    run(&job, NS_PER_SEC, 1);
    assert_int_equal(run(&job, 5 * NS_PER_SEC, 0), 4);
}

TEST(a_server_that_stops_all_the_time_keeps_to_it_too) {
    struct job job = new_job(40 * NS_PER_MS);
    uint64_t spent_ns = 0;

    for (int i = 0; i < 200; i++)
        spent_ns += (run(&job, NS_PER_SEC, 1) + run(&job, 4 * NS_PER_SEC, 0)) * job.look_cost_ns;
    assert_in_range(spent_ns, NS_PER_SEC, NS_PER_SEC + LOOK_CREDIT_NS + job.look_cost_ns);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_looked_at_only_once_it_has_stopped),
        cmocka_unit_test(so_is_one_that_never_began_or_of_which_one_core_stopped),
        cmocka_unit_test(an_old_stop_stays_fresh),
        cmocka_unit_test(dear_looks_keep_to_their_share_and_leave_room_for_the_next_stop),
        cmocka_unit_test(a_server_that_stops_all_the_time_keeps_to_it_too),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
