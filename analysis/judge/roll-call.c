/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/roll-call.h"

#include "analysis/judge/groups.h"

#include <math.h>

/* A live core that has only just begun to wait is merely running. */
static bool is_held_up(const struct member *member) {
    return member_waits(member) &&
           (member->rank_state.timeout || member->core->process->origin.state != PROCESS_LIVE ||
            member->rank_state.age_ns >= HELD_UP_NS);
}

static bool stopped_near(const struct member *member, struct interval stops, uint64_t slack_ns) {
    return member->rank_state.progress_ns <= saturating_add(stops.stop_ns, slack_ns) &&
           saturating_add(member->rank_state.progress_ns, slack_ns) >= stops.start_ns;
}

/* The snapshots of a job's hosts are taken at about one moment, whatever their clocks say. */
static bool rule_stopped_as_long_ago(const struct hang *hang, const struct member *member) {
    const struct process *own = member->core->process, *other = hang->first->core->process;

    return own->origin.state == PROCESS_LIVE && other->origin.state == PROCESS_LIVE &&
           distance(time_still(member), time_still(hang->first)) <= slack_on_one_clock(hang->usual_ns);
}

/* One that went on, or without which the others went on, has nothing to do with them. */
bool stopped_with(const struct hang *hang, const struct member *member) {
    const struct rank_state *first = &hang->first->rank_state;
    uint64_t slack_ns = slack_on_one_clock(hang->usual_ns);

    if (member->rank_state.progress_ns == 0)
        return first->progress_ns == 0 && member->rank >= 0;
    if (on_same_clock(member->core, hang->first->core))
        return stopped_near(member, (struct interval){first->progress_ns, first->since_ns}, slack_ns);
    return stopped_near(member, hang->stops, slack_ns + CLOCK_SKEW_NS) ||
           rule_stopped_as_long_ago(hang, member);
}

/* A step as long as the others' wait means that it came in the end, and ran that execution with them. A wait
 * as long means that it is one of them. */
static bool rule_came_at_last(const struct hang *hang, const struct member *member) {
    const struct rank_state *first = &hang->first->rank_state;
    const struct execution *last = last_execution(member->core);

    return first->timeout && last &&
           (first->timeout->on_device ? execution_step(last) : execution_wait(last)) > first->age_ns / 2;
}

/* Among replicas a rank has namesakes. The one that is awaited stopped nearest to those that wait, and none
 * of them waits itself. */
static bool rule_has_likelier_namesake(const struct hang *hang, const struct member *member) {
    const struct job *job = hang->job;
    uint64_t progress_ns = hang->first->rank_state.progress_ns;
    const struct member *other = member;

    while (other > job->members && other[-1].rank == member->rank)
        other--;
    for (; job_has_replicas(job) && other < job->members + job->count && other->rank == member->rank; other++)
        if (other->core->process != member->core->process && presence_of(hang, other) != PRESENCE_APART &&
            ((member_waits(other) && other->rank_state.age_ns >= hang->first->rank_state.age_ns / 2) ||
             distance(other->rank_state.progress_ns, progress_ns) <=
                 distance(member->rank_state.progress_ns, progress_ns) + 2 * hang->usual_ns))
            return true;
    return false;
}

static enum presence find_presence(const struct hang *hang, const struct member *member) {
    enum posture posture = member->rank_state.posture;

    if (posture == POSTURE_UNKNOWN)
        return PRESENCE_UNKNOWN;
    return (posture == POSTURE_ABSENT || posture == POSTURE_BUSY) && stopped_with(hang, member) &&
                   !rule_came_at_last(hang, member) && !rule_has_likelier_namesake(hang, member)
               ? PRESENCE_AWAITED
               : PRESENCE_GOES_ON;
}

static bool is_close_match(const struct hang *hang, const struct member *member) {
    return stopped_near(member, hang->stops, slack_on_one_clock(hang->usual_ns));
}

/* A plain trace shows a rank that went on as absent too. So if some match with no allowance for their clocks,
 * the others are left out. */
static bool rule_closer_match(struct hang *hang) {
    const struct member *member;
    bool any = false;

    JOB_FOREACH(member, hang->job)
        any |= presence_of(hang, member) == PRESENCE_AWAITED && is_close_match(hang, member);
    JOB_FOREACH(member, hang->job)
        if (any && presence_of(hang, member) == PRESENCE_AWAITED &&
            member->core->process->origin.state == PROCESS_UNKNOWN && !is_close_match(hang, member))
            hang->presences[member - hang->job->members] = PRESENCE_GOES_ON;
    return any;
}

/* Replicas never wait for each other. Nothing is concluded from a group of one, whose partners were not
 * recognised. */
static bool rule_other_group(struct hang *hang) {
    CLEANUP(groups_release) struct groups groups = {0};
    const struct job *job = hang->job;
    CLEANUP(freep) bool *hangs = calloc(job->count, sizeof(*hangs));

    if ((hang->job->failed |= !hangs || groups_from_executions(&groups, job) < 0))
        return false;
    for (size_t i = 0; i < job->count; i++) {
        const struct group *group = groups_find(&groups, job, &job->members[i]);

        if (hang->presences[i] == PRESENCE_WAITS && (!group || (group->count == 1 && !job_has_unseen(job))))
            return false;
        if (hang->presences[i] == PRESENCE_WAITS)
            hangs[group - groups.items] = true;
    }
    for (size_t i = 0; i < job->count; i++) {
        const struct group *group = groups_find(&groups, job, &job->members[i]);

        if (group && !hangs[group - groups.items] && group->count > 1 && hang->presences[i] != PRESENCE_APART)
            hang->presences[i] = PRESENCE_APART;
    }
    return true;
}

static bool keeps_other_company(const struct hang *hang, const struct member *member) {
    double to_waiter = INFINITY, to_other = INFINITY;
    const struct member *other;

    JOB_FOREACH(other, hang->job)
        if (presence_of(hang, other) == PRESENCE_WAITS &&
            !((to_waiter = fmin(to_waiter, rhythm_distance(member, 0, other, 0))) > SAME_RHYTHM_SHARE))
            return false;
    JOB_FOREACH(other, hang->job)
        if (presence_of(hang, other) != PRESENCE_WAITS && other->core->process != member->core->process)
            to_other = fmin(to_other, rhythm_distance(member, 0, other, 0));
    return isfinite(to_waiter) && CLOSER_TIMES * to_other < to_waiter;
}

/* Ranks that ran their last collectives with each other, and with no waiter, are idle together or wait on the
 * host. A stack that shows neither comes before this. */
static bool rule_other_company(const struct hang *hang, const struct member *member) {
    const struct rank_state *state = &member->rank_state;
    bool is_seen_stuck =
        state->thread && state->thread->stack.size > 0 && state->cause != CAUSE_IDLE && !waits_on_host(state);

    return state->posture == POSTURE_ABSENT && !is_seen_stuck && keeps_other_company(hang, member);
}

static void note_waiter(struct hang *hang, const struct member *member) {
    const struct rank_state *state = &member->rank_state;

    hang->timed_out |= state->timeout != NULL;
    hang->coupled = hang->coupled || member != hang->first || has_waited_for_others(member->core);
    /* A plain trace also ends inside the executions of ranks that are running. */
    if (state->progress_ns != 0 && state->age_ns >= MAX(hang->first->rank_state.age_ns / 2, 1))
        hang->stops = (struct interval){MIN(hang->stops.start_ns, state->progress_ns),
                                        MAX(hang->stops.stop_ns, state->since_ns)};
}

int hang_call_roll(struct hang *hang, struct job *job, const struct member *overdue) {
    *hang = (struct hang){
        .job = job,
        .first = overdue,
        .presences = calloc(job->count, sizeof(*hang->presences)),
        .size = MAX(job->ranks, job->world_size),
        .stops = {overdue->rank_state.progress_ns, overdue->rank_state.since_ns},
        .usual_ns = job_precedent(job, (struct model){0}).usual_ns,
    };
    if (!hang->presences)
        return -ENOMEM;
    for (size_t i = 0; i < job->count; i++) {
        const struct member *member = &job->members[i];

        hang->presences[i] = is_held_up(member)  ? PRESENCE_WAITS
                             : member->bystander ? PRESENCE_APART
                                                 : PRESENCE_GOES_ON;
        if (hang->presences[i] == PRESENCE_WAITS)
            note_waiter(hang, member);
    }
    if (member_waits(overdue))
        rule_other_group(hang);
    for (size_t i = 0; i < job->count; i++)
        if (hang->presences[i] == PRESENCE_GOES_ON)
            hang->presences[i] = find_presence(hang, &job->members[i]);
    for (size_t i = 0; i < job->count; i++)
        if (hang->presences[i] == PRESENCE_AWAITED && rule_other_company(hang, &job->members[i]))
            hang->presences[i] = PRESENCE_GOES_ON;
    rule_closer_match(hang);
    for (size_t i = 0; i < job->count; i++)
        hang->counts[hang->presences[i]]++;
    return 0;
}

void hang_release(struct hang *hang) {
    free(hang->presences);
}
