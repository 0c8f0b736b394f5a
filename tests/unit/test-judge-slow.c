/* SPDX-License-Identifier: Apache-2.0 */
/* A case on each side of every rule and threshold for slow jobs. Each function changes one execution of a
 * healthy job. */
#include "tests/unit/slow-job.h"

#define LATER (w->step >= made.shape.steps / 2)

/* Steps and groups */

static void slow_device(struct work *w) {
    w->compute *= w->rank == 2 ? 1 + w->x : 1;
}

static void is_slow(struct work *w) {
    w->compute *= w->rank == 2 ? 1.5 : 1;
}

static void has_its_own_names(struct work *w) {
    is_slow(w);
    w->model += 100 * (uint64_t)w->rank;
}

static void marks_steps(struct work *w) {
    is_slow(w);
    w->model = 1;
    w->collectives = 1;
    w->marks_step = w->place == 0 && w->rank == 1;
}

static void another_graph_every_x_steps(struct work *w) {
    is_slow(w);
    w->model = w->step % (int)w->x == 0 ? 9 : 1;
}

static void first_graphs_vary(struct work *w) {
    is_slow(w);
    w->model = uniform(&w->seed) < w->x ? 10 + random_below(&w->seed, 4) : w->model;
}

static void one_of_several_then_the_optimizer(struct work *w) {
    is_slow(w);
    w->collectives = 1;
    w->model = w->place == 0 ? 10 + random_below(&w->seed, 4) : w->model;
}

static void two_graphs_of_one_name(struct work *w) {
    is_slow(w);
    w->model = 1;
    w->collectives = 1;
    w->compute *= w->place == 0 ? 1 + w->x : 1;
}

static void some_steps_have_x_more(struct work *w) {
    if (w->place >= 1 && w->place <= 10) {
        w->model = 1;
        w->compute = w->place > w->x || uniform(&(uint64_t){(uint64_t)w->step}) > 0.15 ? 0
                     : w->rank == 2                                                    ? 400 / w->x
                                                                                       : 1;
    }
}

static void last_replica_is_alone(struct work *w) {
    w->team = w->rank == 2;
    w->compute += w->rank == 2 ? 100 * w->x : 0;
}

static void one_goes_on_alone(struct work *w) {
    w->compute *= w->step < 40 ? 1 : w->rank == 0 ? 2 : 0;
}

/* Peers */

static void logs_too(struct work *w) {
    is_slow(w);
    w->collectives += w->rank == 2 && w->place == 0;
    w->team = w->place + 1 < made.shape.places ? w->rank + 1 : 0;
    w->transfer = w->team ? 0.01 : 10;
}

static void logs_too_in_a_step_of_x(struct work *w) {
    w->compute *= w->place < made.shape.places - w->x ? 0 : w->rank == 1 ? 1.5 : 1;
    w->collectives *= 1 + w->rank;
}

static void stages_by_name(struct work *w) {
    w->compute *= w->rank >= 2 ? 1.5 : 1;
    w->name = w->rank < 2 ? "/a/first.neff" : w->x > 0 ? "/b/first.neff" : "/b/last.neff";
}

static void middle_stages_alike(struct work *w) {
    int stage = w->rank / 2;

    w->collectives = stage == 0 ? 3 : stage == 3 ? 5 : 7;
    w->compute *= w->rank == 2 || (w->rank == 3 && w->x > 1) ? 1.5 : 1;
}

static void ends_alike(struct work *w) {
    w->collectives = w->rank / 2 == 1 ? 7 : 3;
    w->compute *= w->rank == 4 || (w->rank == 5 && w->x > 1) ? 1.5 : 1;
}

static void stages_by_profile(struct work *w) {
    w->compute *= w->rank < 2 ? 1 : 1.5 * (w->place % 2 ? 1 + w->x : 1 - w->x);
}

static void x_ranks_are_slow(struct work *w) {
    w->compute *= w->rank < w->x ? 1.5 : 1;
}

static void most_are_slow_and_none_leads(struct work *w) {
    w->compute *= w->rank < 3 ? 1.5 : 1;
    w->lead = w->x;
}

static void own_graphs_and_one_x_times_as_slow(struct work *w) {
    w->model += 100 * (uint64_t)w->rank;
    w->compute *= w->rank == 3 ? 1 + 0.3 * w->x : w->rank > 0 ? 1.3 : 1;
}

static void most_are_slow_in_noise(struct work *w) {
    w->compute *= w->rank < 12 ? 1 + w->x : 1;
}

static void next_slowest_has_x_of_it(struct work *w) {
    w->compute += w->rank == 2 ? 5.2 : w->rank == 1 ? 5.2 * w->x : 0;
}

/* Time */

static void slow_for_x_steps(struct work *w) {
    w->compute *= w->rank == 2 && w->step >= 20 && w->step < 20 + w->x ? 1.5 : 1;
}

static void slow_for_x_long_steps(struct work *w) {
    w->compute *= 100;
    slow_for_x_steps(w);
}

static void slow_already_by_x_of_it(struct work *w) {
    w->compute += w->rank != 2 ? 0 : LATER ? 10 : 10 * w->x;
}

static void slow_for_a_minute_long_ago(struct work *w) {
    w->host += w->rank == 2 && w->step >= 1000 && w->step < 1400 ? 50 : 0;
}

static void slow_in_turn(struct work *w) {
    w->compute *= w->step / 20 == w->rank + 1 && w->rank < w->x ? 1.5 : 1;
}

static void others_turn_quick(struct work *w) {
    w->compute *= w->rank != 2 && LATER ? 0.6 : 1;
}

static void stage_turns_slow(struct work *w) {
    w->collectives = w->rank < 2 ? 1 : 4;
    w->compute *= !LATER ? 1 : w->rank < 2 ? 1 + w->x : 1.6;
}

static void stage_stalls(struct work *w) {
    w->collectives = w->rank < w->x ? 1 : 4;
    w->host += w->rank < w->x && LATER ? 50 : 0;
}

static void slow_from_half_by_x(struct work *w) {
    w->compute *= w->rank == 2 && LATER ? 1.5 : 1;
    w->transfer = (LATER ? 10 : 30) + 40 * w->x * (uniform(&w->seed) > 0.5);
}

/* Overlap and hidden waits */

static void link_hides_computing(struct work *w) {
    w->hidden = w->rank >= 2 ? 20 : 0;
    w->lead = w->rank >= 2 ? 0.3 : 0.3 * (1 + w->x);
}

static void last_stage_waits_unseen(struct work *w) {
    w->collectives *= w->rank < 2 ? 1 : 4;
    w->compute *= w->rank == (int)w->x ? 1.5 : 1;
    w->waits_unseen = w->collectives > 0 && w->rank >= (w->x < 2 ? 4 : 2);
    w->lead = w->collectives > 0 ? 0 : 1;
}

static void waits_inside_an_execution(struct work *w) {
    w->collectives = 1;
    w->team = w->place + 1 < made.shape.places ? w->rank + 1 : 0;
    w->transfer = w->team ? 0.01 : 50;
    w->lead = 0;
    w->compute += w->rank == 2 && !w->team ? 30 : 0;
}

static void nobody_meets(struct work *w) {
    w->collectives = 0;
    w->compute += w->rank == 2 && w->x > 0 ? 30 : 0;
    w->host += w->rank == 2 && w->x > 0 ? 0 : 30;
}

static void behind_a_stage_of_x(struct work *w) {
    w->collectives = w->rank < 2 ? 1 : 4;
    w->compute = w->rank < 2 ? w->x : w->rank == 2 ? 100 : 60;
    w->transfer = 0.1;
}

static void in_a_pipeline_with_bubbles(struct work *w) {
    behind_a_stage_of_x(w);
    w->transfer = 200;
}

/* The host */

static void late(struct work *w) {
    w->host += w->rank == 2 ? w->x : 0;
}

static void late_in_a_short_stage(struct work *w) {
    w->collectives = w->rank < 2 ? 1 : 4;
    w->compute = w->rank < 2 ? w->x : 40;
    w->host += w->rank == 2 ? 40 : 0;
    w->transfer = 200;
}

static void two_are_late_with_x_in_common(struct work *w) {
    w->host += w->rank < 2 ? 30 + 20 * (w->x * uniform(&w->seed) + (1 - w->x) * uniform(&made.seed)) : 0;
}

static void meets_a_rank_that_has_more_to_do(struct work *w) {
    w->meets = w->place == 1 && w->rank >= 2;
    w->compute += w->rank == 3 ? (w->place == 0 ? 30 : -30) : 0;
}

static void meets_a_slow_device(struct work *w) {
    w->meets = w->place == 1 && w->rank >= 2;
    w->compute *= w->rank == 3 && w->place == 0 ? 2 : 1;
}

static void queues_keep_x_of_their_depth(struct work *w) {
    w->host += w->rank == 2 && LATER ? 100 : 0;
    w->queued = LATER ? 300 * (1 + w->x) : 300;
}

static void takes_its_turn(struct work *w) {
    w->host += w->rank == 2 && w->step >= 45 ? 20 : 0;
    w->transfer += w->step >= 20 ? w->x : 0;
}

static void late_x_steps_after_a_checkpoint(struct work *w) {
    w->host = w->rank != 2 ? 0.1 : w->step >= 80 ? 50 : w->step == 80 - (int)w->x ? 5000 : 0.1;
}

static void late_after_a_checkpoint_with_hosts_of_x(struct work *w) {
    w->host = w->rank != 2 ? w->x : w->step >= 80 ? 50 : w->step == 75 ? 5000 : w->x;
}

static void one_climbs_by_x(struct work *w) {
    w->compute *= w->rank == 2 ? 1 + w->x * w->step / made.shape.steps : 1;
}

static void all_climb_by_x(struct work *w) {
    w->compute *= 1 + w->x * w->step / made.shape.steps;
}

static void one_swings_slowly(struct work *w) {
    w->compute *= w->rank == 2 ? 1 + 0.2 * sin(w->step / 25.0) : 1;
}

static void one_climbs_and_sways_by_x(struct work *w) {
    w->compute *= w->rank == 2 ? 1 + 0.5 * w->step / made.shape.steps + w->x * sin(w->step / 2.0) : 1;
}

static void slow_one_turns_slower_by_x(struct work *w) {
    w->compute *= w->rank == 2 ? 2 + LATER * w->x : 1;
}

static void network_was_slow_at_first_by_x(struct work *w) {
    w->transfer += LATER ? 0 : w->x;
}

static void network_turns_slow_in_step_x(struct work *w) {
    w->transfer += w->step >= w->x ? 30 : 0;
}

static void layers_repeat_and_x_marks(struct work *w) {
    is_slow(w);
    w->model = 1 + (uint64_t)w->place % 4;
    w->collectives = w->place % 4 == 3;
    w->transfer = 1;
    w->marks_step = w->place == 0 && w->rank < w->x;
}

static void one_step_is_longer_by_x(struct work *w) {
    w->host += w->rank == 2 && w->step == 30 ? w->x : 0;
}

static void all_copy_for_x_in_one_step(struct work *w) {
    w->host += w->step == 30 ? w->x : 0;
    w->part = PART_COPIES;
}

static void x_ranks_are_late_at_the_end(struct work *w) {
    w->host += w->step >= 56 && w->rank == w->step % (int)w->x ? 900 : 0;
}

/* Pauses */

static void saves_x_steps_after_rank_0(struct work *w) {
    w->host += w->step % 20 == (w->rank == 0 ? 5 : w->rank == 4 ? 5 + (int)w->x : -1) ? 2000 : 0;
}

static void pauses_x_times(struct work *w) {
    static const int steps[] = {3, 12, 14, 29, 33, 44, 50, 57};

    for (int i = 0; i < w->x; i++)
        w->host += w->rank == 1 && w->step == steps[i] ? 600 : 0;
}

static void pauses_regularly(struct work *w) {
    w->host += w->rank == 1 && w->step % 12 == 5 ? 200 : 0;
}

static void pauses_by_x_in_noise(struct work *w) {
    w->compute += w->rank == 1 && w->step % 12 == 5 ? w->x : 0;
    w->compute += w->rank == 1 && w->step % 12 == 8 ? 40 : w->rank == 1 && w->step % 6 == 0 ? -40 : 0;
}

static void x_ranks_pause(struct work *w) {
    w->host += w->rank < w->x && w->step % 12 == 5 ? 200 : 0;
}

static void pauses_wander(struct work *w) {
    w->host += w->step % 4 == 0 && w->step / 4 % 4 == w->rank ? w->x : 0;
}

static void saves_every_x_steps(struct work *w) {
    if (w->rank == 1 && w->step % (int)w->x == 3) {
        w->host = 300;
        w->part = PART_COPIES;
        w->call = "nrt_tensor_read";
    }
}

static void rank_0_pauses_for_x(struct work *w) {
    w->compute /= 10;
    w->host = w->rank == 0 && w->step % 20 == 3 ? w->x : 1;
}

/* Slowdowns */

static void network_slower_by_x(struct work *w) {
    w->transfer += LATER ? w->x : 0;
}

static void network_slower_from_x(struct work *w) {
    w->transfer += w->step >= w->x ? 50 : 0;
}

static void network_slower_under_noise(struct work *w) {
    w->transfer += LATER ? w->x : 0;
    w->compute += 60 * uniform(&w->seed);
}

static void network_noisy_and_slower_by_x(struct work *w) {
    w->transfer += 40 * uniform(&w->seed) + (LATER ? w->x : 0);
}

static void warms_up(struct work *w) {
    w->transfer += w->step < 20 ? 50 : 0;
}

static void one_link_hides_x(struct work *w) {

    w->transfer += LATER ? 30 : 0;
    w->hidden = LATER && w->rank / 2 == 1 ? 30 * w->x : 0;
}

static void one_host_comes_last(struct work *w) {
    w->transfer += (LATER ? 30 : 0) + 5 * uniform(w->x > 0 ? &made.seed : &w->seed);
    w->closing = LATER && w->rank / 2 != 1 ? 40 : 10;
}

static void all_stall_every_x_steps(struct work *w) {
    w->host += LATER && w->step % (int)w->x == 0 ? 300 : 0;
}

static void all_stall_and_one_falls_behind(struct work *w) {
    w->host += !LATER ? 0 : w->rank == 2 ? 120 : 100;
}

static void gaps_spread_by_x(struct work *w) {
    w->host += LATER ? 100 * (uniform(&w->seed) < 0.5 ? 1 - w->x : 1 + w->x) : 0;
}

static void devices_turn_slow_where_work_spreads_by_x(struct work *w) {
    w->compute *= (LATER ? 2 : 1) + (uniform(&w->seed) < 0.5 ? w->x : -w->x);
}

static void turns_to_a_larger_graph(struct work *w) {
    w->compute *= LATER ? 2 : 1;
    w->model = LATER ? 2 : 1;
}

static void mix_of_graphs_shifts(struct work *w) {
    w->model = uniform(&w->seed) < (LATER ? 0.7 : 0.3) ? 2 : 1;
    w->compute *= (double)w->model;
}

static void compiles_x_graphs(struct work *w) {
    if (w->step >= 30 && w->step < 30 + w->x) {
        w->model = 100 + (uint64_t)w->step;
        w->host += 900;
        w->load = 5;
    }
}

static void slow_and_then_slower(struct work *w) {
    w->compute += w->rank != 2 ? 0 : LATER ? 60 : 40;
}

static void replicas_stall_together(struct work *w) {
    w->team = w->rank / 2;
    w->compute *= 1 + w->team;
    w->host += made.now[w->rank] > 4000 ? 50 : 0;
}

/* Servers */

static void serves_with_gaps_of_x(struct work *w) {
    is_slow(w);
    w->host += w->step % 2 ? w->x : 0;
}

static void server_turns_slow_by_x(struct work *w) {
    w->host = w->step % 2 ? 1000 : 1;
    w->compute *= (LATER ? 1 + w->x : 1) + (w->step % 2 ? 0.03 : -0.03);
}

static void transfers_grow_by_x(struct work *w) {
    w->compute *= LATER ? 1.4 : 1;
    w->transfer *= LATER ? 1 + w->x : 1;
}

static void goes_on_with_x_collectives(struct work *w) {
    w->compute *= LATER ? 1.4 : 1;
    w->collectives = LATER ? (int)w->x : 1;
    w->model = 1;
}

/* Imbalance */

static void stage_is_longer(struct work *w) {
    w->collectives = w->rank < 2 ? 1 : 4;
    w->compute *= w->rank < 2 ? 1 : 1 + w->x;
}

static void is_quick_now_and_then(struct work *w) {
    w->compute -= w->rank == 1 && w->step % 4 == 0 ? 40 : 0;
}

static void one_step_takes_x_more(struct work *w) {
    w->transfer += w->step % 2 * 10 + (w->step == 5 ? w->x : 0);
    is_slow(w);
}

static void graphs_alternate(struct work *w) {
    w->compute += w->step % 2 * 10 + (w->step == 5 ? w->x : 0);
    is_slow(w);
}

static void late_on_x_hosts_long_ago(struct work *w) {
    w->host += (w->rank == 0 || w->rank == (int)w->x) && w->step >= 1000 && w->step < 1400 ? 50 : 0;
}

static void last_stage_of_x_ranks_is_longer(struct work *w) {
    bool is_last = w->rank >= made.shape.ranks - w->x;

    w->compute *= is_last ? 1.5 : 1;
    w->collectives = 1;
    w->lead = is_last ? 0.6 : 0.3;
}

#define CASE(function) #function, function

static const struct {
    const char *name;
    void (*change)(struct work *work);
    double x;
    struct shape shape;
    const char *verdict;
} cases[] = {
    /* Steps and groups */
    {CASE(has_its_own_names), 0, {.places = 3}, "straggler 2 device +40% step 140"},
    {CASE(marks_steps), 0, {.places = 4}, "straggler 2 device +31% step 170"},
    {CASE(another_graph_every_x_steps), 30, {.steps = 400}, "straggler 2 device +40% step 4200"},
    {CASE(another_graph_every_x_steps), 50, {.steps = 400}, "straggler 2 device +40% step 140"},
    {CASE(first_graphs_vary), 0.1, {.places = 4, .steps = 200}, "straggler 2 device +40% step 140"},
    {CASE(first_graphs_vary), 0.2, {.places = 4, .steps = 200}, "straggler 2 device +40% step 35"},
    {CASE(first_graphs_vary), 0.09, {.places = 2, .steps = 200}, "straggler 2 device +40% step 140"},
    {CASE(one_of_several_then_the_optimizer), 0, {.places = 2}, "straggler 2 device +36% step 150"},
    {CASE(two_graphs_of_one_name), 0.07, {.places = 2}, "straggler 2 device +37% step 77"},
    {CASE(two_graphs_of_one_name), 0.15, {.places = 2}, "straggler 2 device +37% step 159"},
    {CASE(two_graphs_of_one_name), 0.3, {.places = 2, .jitter = 0.1}, "straggler 2 device +28% step 85"},
    {CASE(two_graphs_of_one_name), 0.5, {.places = 2, .jitter = 0.1}, "straggler 2 device +32% step 182"},
    {CASE(some_steps_have_x_more), 2, {.places = 40, .steps = 130}, "straggler 2 device +76% step 136"},
    {CASE(some_steps_have_x_more), 4, {.places = 40, .steps = 130}, ""},
    {CASE(last_replica_is_alone), 0.018, {.ranks = 3, .steps = 400}, ""},
    {CASE(last_replica_is_alone), 0.03, {.ranks = 3, .steps = 400}, "undecided no waits"},
    {CASE(one_goes_on_alone), 0, {0}, ""},
    {CASE(slow_device),
     0.5,
     {.per_host = 1, .skew = 3600e3, .jitter = 0.02},
     "straggler 2 device +38% step 140"},
    {CASE(slow_device), 0, {.ranks = 1}, ""},

    /* Peers */
    {CASE(logs_too), 0, {.places = 3}, "straggler 2 device +39% step 140"},
    {CASE(logs_too_in_a_step_of_x),
     6,
     {.places = 12, .ranks = 2},
     "imbalance 1 device +11% step 75; undecided no peers"},
    {CASE(logs_too_in_a_step_of_x), 10, {.places = 12, .ranks = 2}, "straggler 1 device +39% step 118"},
    {CASE(stages_by_name), 0, {.per_host = 2}, "imbalance 2,3 device +14% step 140"},
    {CASE(stages_by_name), 1, {.per_host = 2}, "straggler 2,3 device +40% step 140"},
    {CASE(stages_by_name), 1, {0}, "imbalance 2,3 device +14% step 140"},
    {CASE(middle_stages_alike), 1, {.ranks = 8}, "straggler 2 device up to +40% step 140"},
    {CASE(middle_stages_alike), 2, {.ranks = 8}, "imbalance 2,3 device +25% step 140"},
    {CASE(ends_alike), 1, {.ranks = 6}, "straggler 4 device up to +40% step 140"},
    {CASE(ends_alike), 2, {.ranks = 6}, "imbalance 4,5 device +20% step 140"},
    {CASE(stages_by_profile), 0.08, {.places = 8}, "straggler 2,3 device +40% step 140"},
    {CASE(stages_by_profile), 0.16, {.places = 8}, "imbalance 2,3 device +17% step 140"},
    {CASE(x_ranks_are_slow), 6, {.ranks = 8}, "straggler 0,1,2,3,4,5 device +40% step 140"},
    {CASE(x_ranks_are_slow), 4, {.ranks = 5}, "imbalance 0,1,2,3 device +6% step 140"},
    {CASE(x_ranks_are_slow), 1, {.is_old = true}, "straggler 0 device +40% step 140"},
    {CASE(x_ranks_are_slow), 2, {.is_old = true}, "imbalance 0,1 device +17% step 140"},
    {CASE(most_are_slow_and_none_leads), 0.035, {0}, "imbalance 0,1,2 device +8% step 140"},
    {CASE(most_are_slow_and_none_leads), 0.07, {0}, "straggler 0,1,2 device +40% step 140"},
    {CASE(own_graphs_and_one_x_times_as_slow), 1.5, {0}, "straggler 1,2,3 device +36% step 136"},
    {CASE(own_graphs_and_one_x_times_as_slow), 2, {0}, "imbalance 3 device +19% step 148"},
    {CASE(most_are_slow_in_noise),
     0.08,
     {.ranks = 16, .jitter = 0.06},
     "straggler 0,1,2,3,4,5,6,7,8,9,10,11 device +5% step 114"},
    {CASE(next_slowest_has_x_of_it), 0.5, {.ranks = 16}, "straggler 2 device up to +5% step 105"},
    {CASE(next_slowest_has_x_of_it), 0.7, {.ranks = 16}, "imbalance 1,2 device +5% step 105"},
    {CASE(is_quick_now_and_then), 0, {0}, ""},
    {CASE(last_stage_of_x_ranks_is_longer),
     1,
     {.steps = 200, .places = 20, .kept = 10},
     "imbalance 3 device +5% step 17"},
    {CASE(last_stage_of_x_ranks_is_longer),
     1,
     {.steps = 2000, .kept = 1, .is_old = true},
     "imbalance 3 device +27% step 140"},

    /* How much, and how sure */
    {CASE(slow_device), 0.04, {0}, ""},
    {CASE(slow_device), 0.08, {0}, "straggler 2 device +6% step 106"},
    {CASE(slow_device), 0.5, {.steps = 5}, "undecided few steps"},
    {CASE(slow_device), 0.5, {.steps = 8}, "straggler 2 device +40% step 140"},
    {CASE(slow_device), 1, {.steps = 4}, "undecided few steps"},
    {CASE(slow_device), 2, {.steps = 4}, "straggler 2 device +160% step 260"},
    {CASE(slow_device), 0.1, {.steps = 12, .jitter = 0.08}, "imbalance device +9% step 113"},
    {CASE(slow_device),
     0.11,
     {.steps = 12, .jitter = 0.08},
     "imbalance device +9% step 113; undecided noise"},
    {CASE(slow_device),
     0.27,
     {.steps = 12, .jitter = 0.08},
     "imbalance 2 device +15% step 123; undecided noise"},
    {CASE(slow_device), 0.275, {.steps = 12, .jitter = 0.08}, "straggler 2 device +13% step 124"},
    {CASE(one_step_takes_x_more), 15, {.steps = 12}, "straggler 2 device +37% step 147"},
    {CASE(one_step_takes_x_more), 35, {.steps = 12}, "straggler 2 device +38% step 146"},
    {CASE(graphs_alternate), 25, {.steps = 12}, "straggler 2 device +42% step 295"},

    /* Time */
    {CASE(slow_for_x_steps), 4, {0}, ""},
    {CASE(slow_for_x_steps), 6, {0}, "straggler 2 device from 20 to 26 +40% step 140"},
    {CASE(slow_for_x_steps), 35, {.steps = 4000}, ""},
    {CASE(slow_for_x_steps), 70, {.steps = 4000}, "straggler 2 device from 20 to 90 +40% step 140"},
    {CASE(slow_for_x_long_steps), 5, {.steps = 4000}, ""},
    {CASE(slow_for_x_long_steps), 10, {.steps = 4000}, "straggler 2 device from 20 to 30 +50% step 12031"},
    {CASE(slow_already_by_x_of_it), 0.2, {0}, "straggler 2 device from 30 +8% step 110"},
    {CASE(slow_already_by_x_of_it), 0.45, {0}, "straggler 2 device +6% step 107"},
    {CASE(slow_for_a_minute_long_ago),
     0,
     {.steps = 4000, .kept = 100},
     "straggler 2 host from 998 to 1399 +50% step 150"},
    {CASE(slow_in_turn),
     2,
     {.steps = 100},
     "straggler 1 device from 40 to 60 +40% step 140; straggler 0 device from 20 to 39 +40% step 140"},
    {CASE(slow_in_turn), 3, {.steps = 100}, "imbalance device +17% step 124"},
    {CASE(others_turn_quick), 0, {0}, "imbalance 2 device +14% step 100"},
    {CASE(stage_turns_slow), 0, {0}, "straggler 2,3 device from 30 +48% step 148"},
    {CASE(stage_turns_slow), 0.4, {0}, "slowdown device from 30 +48% step 148"},
    {CASE(stage_stalls), 1, {0}, "straggler 0 host from 30 +50% step 150"},
    {CASE(stage_stalls), 2, {0}, "slowdown host from 30 +50% step 150"},
    {CASE(slow_from_half_by_x), 1.4, {0}, "straggler 2 device from 30 +10% step 164"},
    {CASE(slow_from_half_by_x), 2, {0}, "straggler 2 device from 30 +30% step 175"},

    /* Overlap, hidden waits and the cost */
    {CASE(link_hides_computing), 0.03, {.per_host = 2}, "imbalance 2,3 network b up to +11% step 100"},
    {CASE(link_hides_computing), 0.06, {.per_host = 2}, "straggler 0,1 device +25% step 100"},
    {CASE(last_stage_waits_unseen), 2, {.places = 8}, "straggler 2 device up to +40% step 140"},
    {CASE(waits_inside_an_execution), 0, {.places = 8}, "imbalance 2 device +15% step 170"},
    {CASE(nobody_meets), 0, {0}, "undecided no waits"},
    {CASE(nobody_meets), 1, {0}, "straggler 2 device +33% step 120"},
    {CASE(nobody_meets),
     1,
     {.has_replicas = true, .per_host = 2},
     "imbalance 2 device +19% step 120; undecided no waits"},
    {CASE(behind_a_stage_of_x),
     98,
     {0},
     "uneven 2 device up to +2% step 110; imbalance 0,1,2 device +11% step 110"},
    {CASE(behind_a_stage_of_x), 95.5, {0}, "straggler 2 device up to +4% step 110"},
    {CASE(in_a_pipeline_with_bubbles), 100, {0}, "straggler 2 device up to +7% step 310"},

    /* The host */
    {CASE(late), 30, {0}, "straggler 2 host +30% step 130"},
    {CASE(late_in_a_short_stage), 60, {0}, "straggler 2 host up to +12% step 290"},
    {CASE(late_in_a_short_stage), 120, {0}, "imbalance 0,1 device +6% step 330"},
    {CASE(two_are_late_with_x_in_common), 0.75, {.per_host = 1}, "straggler 0,1 host +40% step 141"},
    {CASE(two_are_late_with_x_in_common),
     0.8,
     {.per_host = 1},
     "imbalance 0,1 host +24% step 141; undecided together"},
    {CASE(meets_a_rank_that_has_more_to_do),
     0,
     {.places = 2},
     "imbalance 2 host +30% step 130; undecided together"},
    {CASE(meets_a_slow_device), 0, {.places = 2, .per_host = 1}, "straggler 3 device +40% step 140"},
    {CASE(queues_keep_x_of_their_depth), 0, {0}, "slowdown host from 30 +100% step 200"},
    {CASE(queues_keep_x_of_their_depth), 1, {0}, "straggler 2 host from 30 +100% step 200"},
    {CASE(takes_its_turn), 0, {0}, "straggler 2 host from 45 +20% step 120"},
    {CASE(takes_its_turn), 100, {0}, "slowdown network a from 20 +107% step 208"},
    {CASE(late_x_steps_after_a_checkpoint), 24, {.steps = 120}, "slowdown host from 80 +55% step 140"},
    {CASE(late_x_steps_after_a_checkpoint), 48, {.steps = 120}, "straggler 2 host from 80 +55% step 140"},
    {CASE(late_after_a_checkpoint_with_hosts_of_x),
     0.7,
     {.steps = 120},
     "slowdown host from 80 +53% step 140"},
    {CASE(late_after_a_checkpoint_with_hosts_of_x),
     1.3,
     {.steps = 120},
     "straggler 2 host from 80 +52% step 140"},
    {CASE(late_on_x_hosts_long_ago),
     1,
     {.steps = 4000, .kept = 100, .per_host = 2},
     "straggler 0,1 host from 998 to 1398 +50% step 150"},
    {CASE(late_on_x_hosts_long_ago),
     2,
     {.steps = 4000, .kept = 100, .per_host = 2},
     "slowdown host from 998 to 1398 +50% step 150; undecided together"},

    {CASE(one_climbs_by_x), 0.5, {.steps = 150, .jitter = 0.01}, "straggler 2 device from 18 +18% step 122"},
    {CASE(all_climb_by_x), 0.7, {.steps = 150, .jitter = 0.01}, "slowdown device from 19 +27% step 133"},
    {CASE(all_climb_by_x), 2.5, {.steps = 24, .jitter = 0.01}, "undecided long steps"},
    {CASE(one_climbs_and_sways_by_x), 0.028, {.steps = 150, .jitter = 0.01}, "undecided noise"},
    {CASE(slow_one_turns_slower_by_x), 0.5, {.steps = 100}, "straggler 2 device +92% step 200"},
    {CASE(one_swings_slowly), 0, {.steps = 300}, "undecided noise"},
    {CASE(network_turns_slow_in_step_x), 200, {.steps = 700, .kept = 256}, "undecided long steps"},
    {CASE(layers_repeat_and_x_marks),
     0,
     {.steps = 1200, .places = 40, .kept = 36},
     "straggler 2 device +40% step 14"},
    {CASE(layers_repeat_and_x_marks),
     1,
     {.steps = 1200, .places = 40, .kept = 36},
     "straggler 2 device +40% step 140"},
    {CASE(network_was_slow_at_first_by_x), 25, {0}, ""},
    {CASE(network_was_slow_at_first_by_x), 45, {0}, "undecided long steps"},
    {CASE(one_step_is_longer_by_x), 600, {0}, ""},
    {CASE(one_step_is_longer_by_x), 1200, {0}, "undecided long steps"},
    {CASE(one_step_is_longer_by_x), 450, {.steps = 32}, ""},
    {CASE(one_step_is_longer_by_x), 600, {.steps = 32}, "undecided long steps"},
    {CASE(all_copy_for_x_in_one_step), 5000, {0}, ""},
    {CASE(x_ranks_are_late_at_the_end), 1, {0}, "undecided noise"},
    {CASE(x_ranks_are_late_at_the_end), 4, {0}, "imbalance host +61% step 161"},

    /* Pauses */
    {CASE(saves_x_steps_after_rank_0), 0, {.ranks = 8, .steps = 100}, "pause 4 host +101% step 201"},
    {CASE(saves_x_steps_after_rank_0),
     9,
     {.ranks = 8, .steps = 100},
     "pause 0 host +101% step 201; straggler 4 host +101% step 201"},
    {CASE(pauses_x_times), 2, {.ranks = 8}, ""},
    {CASE(pauses_x_times), 3, {.ranks = 8}, "straggler 1 host to 18 +106% step 206"},
    {CASE(pauses_x_times), 6, {.ranks = 2}, "undecided noise"},
    {CASE(pauses_x_times), 7, {.ranks = 2}, "straggler 1 host +71% step 171"},
    {CASE(pauses_regularly), 0, {.ranks = 2}, "straggler 1 host +17% step 117"},
    {CASE(pauses_by_x_in_noise), 90, {.steps = 120}, "undecided noise"},
    {CASE(pauses_by_x_in_noise), 170, {.steps = 120}, "straggler 1 device +14% step 114"},
    {CASE(x_ranks_pause), 12, {.ranks = 40}, "straggler 0,1,2,3,4,5,6,7,8,9,10,11 host +17% step 117"},
    {CASE(x_ranks_pause), 20, {.ranks = 40}, "undecided long steps"},
    {CASE(pauses_wander), 10, {0}, ""},
    {CASE(pauses_wander), 100, {0}, "imbalance host +24% step 124"},
    {CASE(saves_every_x_steps), 9, {.steps = 150}, "straggler 1 host +33% step 133"},
    {CASE(saves_every_x_steps), 15, {.steps = 150}, "pause 1 host +19% step 120"},
    {CASE(rank_0_pauses_for_x), 700, {.steps = 100}, "straggler 0 host +186% step 54"},
    {CASE(rank_0_pauses_for_x), 1400, {.steps = 100}, "pause 0 host +371% step 90"},

    /* Slowdowns */
    {CASE(network_slower_by_x), 3, {.per_host = 2}, ""},
    {CASE(network_slower_by_x), 7, {.per_host = 2}, "slowdown network a,b from 30 +7% step 107"},
    {CASE(network_slower_from_x), 4, {0}, ""},
    {CASE(network_slower_from_x), 5, {0}, "slowdown network a from 5 +50% step 150"},
    {CASE(network_slower_under_noise), 10, {0}, "slowdown network a from 30 +8% step 138"},
    {CASE(network_noisy_and_slower_by_x), 14.2, {0}, ""},
    {CASE(network_noisy_and_slower_by_x), 14.4, {0}, "slowdown network a from 30 +10% step 133"},
    {CASE(warms_up), 0, {0}, ""},
    {CASE(one_link_hides_x),
     0.22,
     {.ranks = 6, .per_host = 2},
     "slowdown network a,b,c from 30 +30% step 130"},
    {CASE(one_link_hides_x), 0.45, {.ranks = 6, .per_host = 2}, "slowdown network b from 30 +30% step 130"},
    {CASE(one_host_comes_last), 0, {.ranks = 6, .per_host = 2}, "slowdown network b from 30 +29% step 132"},
    {CASE(one_host_comes_last),
     1,
     {.ranks = 6, .per_host = 2},
     "slowdown network a,b,c from 30 +28% step 134"},
    {CASE(all_stall_every_x_steps), 6, {.steps = 1200}, "slowdown host from 606 to 1189 +50% step 151"},
    {CASE(all_stall_every_x_steps), 12, {.steps = 1200}, "slowdown host from 599 +25% step 125"},
    {CASE(all_stall_every_x_steps), 6, {.steps = 600}, "slowdown host from 306 to 589 +51% step 151"},
    {CASE(all_stall_every_x_steps), 12, {.steps = 600}, ""},
    {CASE(all_stall_every_x_steps), 3, {.steps = 1200, .kept = 400}, "slowdown host from 599 +100% step 200"},
    {CASE(all_stall_and_one_falls_behind), 0, {0}, "slowdown host from 30 +120% step 220"},
    {CASE(gaps_spread_by_x), 0.5, {0}, "slowdown host from 30 +93% step 194"},
    {CASE(gaps_spread_by_x), 0.85, {0}, "undecided may be idle"},
    {CASE(devices_turn_slow_where_work_spreads_by_x), 0.15, {0}, "slowdown device from 30 +82% step 182"},
    {CASE(devices_turn_slow_where_work_spreads_by_x), 0.2, {0}, "undecided work varies"},
    {CASE(turns_to_a_larger_graph), 0, {0}, ""},
    {CASE(mix_of_graphs_shifts), 0, {.steps = 4000, .kept = 100}, ""},
    {CASE(compiles_x_graphs), 6, {0}, ""},
    {CASE(compiles_x_graphs), 10, {0}, "slowdown recompile from 30 to 40 +898% step 1000"},
    {CASE(slow_and_then_slower), 0, {0}, "straggler 2 device +46% step 150"},
    {CASE(replicas_stall_together), 0, {0}, "slowdown host from 40 +50% step 150"},

    /* Servers and stages */
    {CASE(serves_with_gaps_of_x), 20, {0}, "straggler 2 device +36% step 150"},
    {CASE(serves_with_gaps_of_x), 45, {0}, "straggler 2 device +44% step 130"},
    {CASE(server_turns_slow_by_x), 0.09, {0}, "undecided work varies"},
    {CASE(server_turns_slow_by_x), 0.18, {0}, "slowdown device from 30 +16% step 105"},
    {CASE(transfers_grow_by_x), 0.1, {0}, "slowdown device from 30 +33% step 133"},
    {CASE(transfers_grow_by_x), 0.3, {0}, "undecided work varies"},
    {CASE(goes_on_with_x_collectives), 1, {.ranks = 1}, "slowdown device from 30 +32% step 132"},
    {CASE(goes_on_with_x_collectives), 0, {.ranks = 1}, ""},
    {CASE(stage_is_longer), 0.08, {0}, ""},
    {CASE(stage_is_longer), 0.5, {0}, "imbalance 2,3 device +14% step 140"},
};

TEST(each_job_gets_its_verdict) {
    size_t wrong = 0;

    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        make_job(cases[i].shape, cases[i].change, cases[i].x);

        CLEANUP(freep) char *verdict = take_verdict();
        if (!streq(verdict, cases[i].verdict) && ++wrong)
            print_error("%s, x = %g: \"%s\", not \"%s\"\n", cases[i].name, cases[i].x, verdict,
                        cases[i].verdict);
    }
    assert_int_equal(wrong, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_job_gets_its_verdict)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
