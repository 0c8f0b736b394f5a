/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/crash.h"

#include <math.h>

struct crash {
    const struct member *first;
    const struct member *furthest; /* the last to finish an execution */
    uint64_t usual_ns;
    size_t together; /* cores that ended with the first, itself included */
    size_t others;
    size_t others_waiting;
    uint64_t lead_ns; /* from the first to the next */
};

static const struct origin *origin_of(const struct member *member) {
    return &member->core->process->origin;
}

static bool is_waiting(const struct member *member) {
    return member->rank_state.posture == POSTURE_WAITING;
}

static uint64_t end_of(const struct member *member) {
    return member->core->process->now_ns;
}

/* How long after `first` the other surely ended. Two hosts have no clock in common, but their ranks finished
 * their last executions together, to within a step. */
static uint64_t lag(const struct crash *crash, const struct member *first, const struct member *other) {
    if (origin_of(other)->state <= PROCESS_LIVE)
        return UINT64_MAX;
    if (on_same_clock(first->core, other->core))
        return saturating_sub(end_of(other), end_of(first));
    if (first->rank_state.progress_ns == 0 || other->rank_state.progress_ns == 0)
        return saturating_sub(end_of(other), saturating_add(end_of(first), CLOCK_SKEW_NS));
    return saturating_sub(saturating_sub(end_of(other), other->rank_state.progress_ns),
                          saturating_sub(end_of(first), first->rank_state.progress_ns) + crash->usual_ns);
}

static bool ended_first(const struct member *a, const struct member *b) {
    if (on_same_clock(a->core, b->core))
        return end_of(a) < end_of(b);
    return end_of(a) - a->rank_state.progress_ns < end_of(b) - b->rank_state.progress_ns;
}

static const struct member *find_furthest(const struct job *job) {
    const struct member *member, *furthest = job->members;

    JOB_FOREACH(member, job)
        furthest = member->rank_state.progress_ns > furthest->rank_state.progress_ns ? member : furthest;
    return furthest;
}

/* Whether the job went on executing without it. */
static bool is_outlived(const struct crash *crash, const struct member *member) {
    return crash->furthest->rank_state.progress_ns >
           saturating_add(end_of(member), slack_between(member, crash->furthest, crash->usual_ns));
}

static bool matters_more(const struct crash *crash, const struct member *a, const struct member *b) {
    if (is_outlived(crash, a) != is_outlived(crash, b))
        return is_outlived(crash, b);
    return is_outlived(crash, a) ? end_of(a) > end_of(b) : ended_first(a, b);
}

/* An exception ends a Python rank in good order, and it is the others that die. */
static const struct member *find_first(const struct job *job, const struct crash *crash) {
    const struct member *member, *first = NULL;
    bool any_waiting = false, any_killed_waiting = false;

    JOB_FOREACH(member, job) {
        any_waiting |= is_waiting(member);
        any_killed_waiting |= is_waiting(member) && origin_of(member)->state == PROCESS_DIED;
    }
    JOB_FOREACH(member, job) {
        enum process_state state = origin_of(member)->state;
        bool is_missed = !member->bystander && !is_outlived(crash, member);
        bool died = state == PROCESS_DIED && (member->rank_state.span || (any_waiting && is_missed));
        bool left = state == PROCESS_CLOSED && any_killed_waiting && is_missed && !is_waiting(member);

        if ((died || left) && end_of(member) >= member->core->window.start_ns &&
            (!first || matters_more(crash, member, first)))
            first = member;
    }
    return first;
}

/* One that finished its work and left has no part in the crash. */
static bool ended_with_first(const struct crash *crash, const struct member *member) {
    return origin_of(member)->state == origin_of(crash->first)->state &&
           (!member->bystander || member == crash->first) && lag(crash, crash->first, member) < TOGETHER_NS;
}

static void find_deaths(const struct job *job, struct crash *crash) {
    const struct member *member;

    JOB_FOREACH(member, job)
        if (ended_with_first(crash, member))
            crash->together++;
        else if (!member->bystander) {
            crash->others++;
            crash->others_waiting += is_waiting(member);
            if (origin_of(member)->state == PROCESS_DIED)
                crash->lead_ns = MIN(crash->lead_ns, lag(crash, crash->first, member));
        }
}

static bool had_stopped_long_before(const struct crash *crash) {
    return crash->first->rank_state.timeout ||
           crash->first->rank_state.age_ns >= MAX(NS_PER_SEC, 3 * crash->usual_ns);
}

/* When a launcher kills a host's ranks for a fault on another, some take longer to die than others. */
static bool may_wait_for_unseen(const struct job *job, const struct crash *crash) {
    return job_has_unseen(job) && crash->lead_ns != UINT64_MAX &&
           crash->first->rank_state.age_ns >= 3 * crash->usual_ns;
}

static bool is_one_process(const struct job *job, const struct crash *crash) {
    const struct member *member;

    JOB_FOREACH(member, job)
        if (ended_with_first(crash, member) && member->core->process != crash->first->core->process)
            return false;
    return true;
}

static bool is_first_of_its_process(const struct job *job, const struct member *member) {
    const struct member *each = job->members;

    while (each->core->process != member->core->process)
        each++;
    return each == member;
}

/* torchrun looks for a dead rank every 100 ms, so the lead is often less. But it then kills the host's other
 * ranks at once, while those of a cancelled job die one after another with no such gap. */
static bool rest_died_at_once(const struct job *job, const struct crash *crash) {
    const struct member *member;
    uint64_t last_ns = crash->lead_ns;
    int count = 0;

    JOB_FOREACH(member, job)
        if (origin_of(member)->state == PROCESS_DIED && on_same_clock(crash->first->core, member->core) &&
            !member->bystander && !ended_with_first(crash, member) && is_first_of_its_process(job, member)) {
            last_ns = MAX(last_ns, lag(crash, crash->first, member));
            count++;
        }

    uint64_t spread_ns = last_ns - crash->lead_ns;
    return count >= 3 && crash->lead_ns >= MAX(spread_ns, TOGETHER_NS) && is_one_process(job, crash) &&
           pow((double)spread_ns / (double)last_ns, count - 1) <= COINCIDENCE_MAX;
}

static bool is_first_to_blame(const struct job *job, const struct crash *crash) {
    bool waited = is_waiting(crash->first);

    if (crash->others == 0)
        return is_one_process(job, crash) && !job_has_unseen(job);
    if ((waited && (had_stopped_long_before(crash) || may_wait_for_unseen(job, crash))) ||
        (crash->together > crash->others && !is_one_process(job, crash)))
        return false;
    return crash->lead_ns >= CLEARLY_FIRST_NS || (!waited && crash->others_waiting == crash->others) ||
           rest_died_at_once(job, crash);
}

/* A launcher may kill a host's other ranks within moments. If only one of them was not waiting, it went
 * first. */
static const struct member *find_only_absent(const struct job *job, const struct crash *crash) {
    const struct member *member, *absent = NULL;

    JOB_FOREACH(member, job)
        if (ended_with_first(crash, member) && !is_waiting(member)) {
            if (absent && absent->core->process != member->core->process)
                return NULL;
            absent = member;
        }
    return absent;
}

static enum stop_reason reason_of(const struct crash *crash, bool blamed) {
    if (blamed)
        return STOP_ENDED_FIRST;
    if (crash->together > 1 || crash->lead_ns < TOGETHER_NS)
        return STOP_DIED_TOGETHER;
    return crash->lead_ns < CLEARLY_FIRST_NS ? STOP_BARELY_FIRST : STOP_MAYBE_KILLED;
}

bool judge_crash(struct job *job, bool is_hung) {
    struct crash crash = {.furthest = find_furthest(job), .lead_ns = UINT64_MAX};
    const struct member *member;
    bool any_died = false;

    JOB_FOREACH(member, job)
        any_died |= origin_of(member)->state == PROCESS_DIED;
    crash.usual_ns = any_died ? job_precedent(job, (struct model){0}).usual_ns : 0;
    if (!any_died || !(crash.first = find_first(job, &crash)))
        return false;

    bool outlived = is_outlived(&crash, crash.first);
    if (is_hung && !outlived && had_stopped_long_before(&crash))
        return false;
    find_deaths(job, &crash);

    bool blamed = outlived ? is_one_process(job, &crash) : is_first_to_blame(job, &crash);
    const struct member *only = blamed ? find_only_absent(job, &crash) : NULL;
    crash.first = only ? only : crash.first;

    struct finding *finding = job_add_finding(job, FINDING_CRASH, crash.first->core);
    if (!finding)
        return true;
    finding->since_ns = end_of(crash.first);
    JOB_FOREACH(member, job)
        if (blamed && ended_with_first(&crash, member) &&
            (!only || only->core->process == member->core->process))
            job_list(job, &finding->culprits, member->core);
        else if (is_waiting(member) && !outlived) {
            job_list(job, &finding->waiting, member->core);
            finding->duration_ns = MAX(finding->duration_ns, member->rank_state.age_ns);
        }
    finding->side = finding->culprits.count > 0 ? SIDE_HOST : SIDE_UNKNOWN;
    finding->stop = (struct stop){.reason = reason_of(&crash, finding->culprits.count > 0),
                                  .subject = crash.first->rank_state,
                                  .lead_ns = crash.lead_ns};
    return !outlived;
}
