/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/desync.h"

/* How many of two ranks' last executions are compared. */
#define PAST_MAX 64U

static bool rule_loads_alone(const struct hang *hang) {
    struct member *member;
    size_t executing = 0, joining = 0;

    JOB_FOREACH(member, hang->job)
        if (presence_of(hang, member) == PRESENCE_WAITS && member->core->execution_count >= PAST_MIN) {
            member->standing = member_joins(member) ? STANDING_CULPRIT : member->standing;
            ++*(member_joins(member) ? &joining : &executing);
        }
    return joining > 0 && joining <= executing;
}

/* Another graph */

/* A model's name means nothing outside its process, so a graph is known by how long ago the rank last ran it.
 */
struct waiter {
    struct member *member;
    size_t past;    /* how many of its executions have finished */
    size_t graph;   /* that it waits in; 0 for a new one */
    uint64_t shape; /* the same of its last executions, as a hash */
    uint64_t names; /* and their names */
};

static size_t executions_back(const struct execution *first, const struct execution *end,
                              struct model model) {
    for (const struct execution *each = end; each-- > first;)
        if (is_same_graph(each->model, model))
            return (size_t)(end - each);
    return 0;
}

static void describe(struct waiter *waiter, size_t length) {
    const struct execution *first = waiter->member->core->executions, *end = first + waiter->past;

    waiter->graph = executions_back(first, end, waiter->member->rank_state.model);
    for (const struct execution *each = end - length; each < end; each++) {
        uint64_t shape[] = {waiter->shape, executions_back(end - length, each, each->model)};
        uint64_t names[] = {waiter->names, model_key(each->model)};

        waiter->shape = hash_bytes(shape, sizeof(shape));
        waiter->names = hash_bytes(names, sizeof(names));
    }
}

/* Their last executions are alike in their times, and far more so than with either rank one ahead. */
static bool rule_same_rhythm(const struct member *a, const struct member *b) {
    double apart = CLOSER_TIMES * rhythm_distance(a, 0, b, 0);

    return apart < rhythm_distance(a, 1, b, 0) && apart < rhythm_distance(a, 0, b, 1);
}

/* A rank that is one execution ahead is in another graph too. */
static bool is_at_same_place(const struct waiter *a, const struct waiter *b) {
    const struct core *one = a->member->core, *other = b->member->core;
    const struct execution *last = &one->executions[a->past - 1];

    return a->shape == b->shape && (distance(last->stop_ns, other->executions[b->past - 1].stop_ns) <
                                        (last->stop_ns - last->start_ns) / 2 ||
                                    (!on_same_clock(one, other) &&
                                     (one->begun == other->begun || rule_same_rhythm(a->member, b->member))));
}

struct vote {
    size_t alike;
    size_t usual; /* they wait in another graph, which they have run before */
    bool other_process_alike;
};

static struct vote take_vote(const struct waiter *waiter, const struct waiter *waiters, size_t count,
                             bool by_name) {
    struct vote vote = {0};

    for (const struct waiter *peer = waiters; peer < waiters + count; peer++)
        if ((!by_name || peer->names == waiter->names) && is_at_same_place(waiter, peer)) {
            bool is_alike = peer->graph == waiter->graph;

            vote.alike += is_alike;
            vote.usual += !is_alike && peer->graph != 0;
            vote.other_process_alike |=
                is_alike && peer->member->core->process != waiter->member->core->process;
        }
    return vote;
}

/* Ranks with graphs of the same names are surely peers. Others may be the stages of a pipeline, so there it
 * takes a new graph, in one process alone. */
static bool differs(const struct waiter *waiter, const struct waiter *waiters, size_t count) {
    struct vote vote = take_vote(waiter, waiters, count, true);

    if (waiter->graph != 0)
        return vote.usual > vote.alike;
    if (vote.usual > 0)
        return vote.usual >= vote.alike;
    vote = take_vote(waiter, waiters, count, false);
    return !vote.other_process_alike && vote.usual >= vote.alike;
}

static bool rule_other_graph(const struct hang *hang) {
    CLEANUP(freep) struct waiter *waiters = calloc(hang->job->count, sizeof(*waiters));
    size_t count = 0, length = PAST_MAX;
    bool all_alike = true, found = false;
    struct member *member;

    hang->job->failed |= !waiters;
    JOB_FOREACH(member, hang->job)
        if (waiters && presence_of(hang, member) == PRESENCE_WAITS && !member_joins(member) &&
            model_is_known(member->rank_state.model) && count_finished(member) >= PAST_MIN) {
            waiters[count++] = (struct waiter){.member = member, .past = count_finished(member)};
            length = MIN(length, count_finished(member));
        }
    for (size_t i = 0; i < count; i++) {
        describe(&waiters[i], length);
        all_alike &= waiters[i].graph == waiters[0].graph;
    }
    for (size_t i = 0; i < count && !all_alike; i++)
        if (differs(&waiters[i], waiters, count)) {
            waiters[i].member->standing = STANDING_CULPRIT;
            found = true;
        }
    return found;
}

/* Executions of its own */

/* It ran with the others until they stopped, and has run without any collective for most of the time since.
 */
static bool runs_alone(const struct hang *hang, const struct member *member) {
    const struct core *core = member->core;
    struct member before = *member;
    size_t first = core->execution_count;

    while (first > 0 && execution_wait(&core->executions[first - 1]) == 0)
        first--;
    if (first == core->execution_count)
        return false;
    if (first == 0)
        return core->executions_forgotten > 0 && core->world_size > 1 && !job_has_replicas(hang->job) &&
               member->rank_state.progress_ns >
                   saturating_add(hang->stops.stop_ns, hang->first->rank_state.age_ns / 2);
    before.rank_state.progress_ns = core->executions[first - 1].stop_ns;
    return stopped_with(hang, &before) &&
           saturating_sub(member->rank_state.progress_ns, before.rank_state.progress_ns) >
               MAX(hang->first->rank_state.age_ns / 2, slack_on_one_clock(hang->usual_ns));
}

static bool rule_runs_alone(const struct hang *hang) {
    const struct execution *last = last_execution(hang->first->core);
    struct member *member;
    bool found = false;

    JOB_FOREACH(member, hang->job)
        if (last && hang->coupled && presence_of(hang, member) == PRESENCE_GOES_ON &&
            runs_alone(hang, member)) {
            member->standing = STANDING_CULPRIT;
            found = true;
        }
    return found && !job_blames_most(hang->job, hang->size);
}

enum stop_reason find_desync(const struct hang *hang) {
    if (rule_runs_alone(hang))
        return STOP_RUNS_ALONE;
    job_clear_standings(hang->job);
    if (rule_loads_alone(hang))
        return STOP_LOADS_ALONE;
    job_clear_standings(hang->job);
    return rule_other_graph(hang) ? STOP_OTHER_GRAPH : STOP_NONE;
}
