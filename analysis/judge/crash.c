/* SPDX-License-Identifier: Apache-2.0 */
/* When one rank dies the launcher kills the rest, so only the first to go can be the culprit, and only if it
 * was not already waiting for another. */
#include "analysis/judge/crash.h"

#include "analysis/judge/deaths.h"

#include <math.h>

struct crash {
    const struct job *job;
    struct deaths deaths;
    const struct member *first;
    size_t together; /* cores that ended with the first, itself included */
    size_t others;
    size_t others_waiting;
    bool has_neighbour; /* among those, on its host */
    uint64_t lead_ns;   /* from the first to the next */
};

static bool has_died(const struct member *member) {
    return member->rank_state.ending == ENDING_DIED;
}

static uint64_t lag(const struct crash *crash, const struct member *other) {
    return other->rank_state.ending == ENDING_NONE
               ? UINT64_MAX
               : sure_lag(&crash->deaths, end_of(crash->first), end_of(other));
}

/* An exception ends a Python rank in good order, and it is the others that die. */
static const struct member *find_first(const struct crash *crash) {
    const struct member *member, *first = NULL;
    bool any_waiting = false, any_killed_waiting = false;

    JOB_FOREACH(member, crash->job) {
        any_waiting |= member_waits(member);
        any_killed_waiting |= member_waits(member) && has_died(member);
    }
    JOB_FOREACH(member, crash->job) {
        bool is_missed = !member->bystander && !is_outlived(&crash->deaths, member);
        bool died = has_died(member) && (member->rank_state.span || (any_waiting && is_missed));
        bool left = member->rank_state.cause == CAUSE_EXITED && any_killed_waiting && is_missed;

        if ((died || left) && end_of(member).ns >= member->core->window.start_ns &&
            (!first || matters_more(&crash->deaths, end_of(member), end_of(first))))
            first = member;
    }
    return first;
}

/* One that finished its work and left has no part in the crash. */
static bool ended_with_first(const struct crash *crash, const struct member *member) {
    return member->rank_state.ending == crash->first->rank_state.ending &&
           (!member->bystander || member == crash->first) && lag(crash, member) < TOGETHER_NS;
}

static void count_deaths(struct crash *crash) {
    const struct member *member;

    JOB_FOREACH(member, crash->job)
        if (ended_with_first(crash, member))
            crash->together++;
        else if (!member->bystander) {
            crash->others++;
            crash->others_waiting += member_waits(member);
            crash->has_neighbour |= on_same_clock(member->core, crash->first->core);
            if (has_died(member))
                crash->lead_ns = MIN(crash->lead_ns, lag(crash, member));
        }
}

static bool is_one_process(const struct crash *crash) {
    const struct member *member;

    JOB_FOREACH(member, crash->job)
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

/* When a launcher kills a host's ranks for a fault on another, some take longer to die than others. */
static bool rule_was_waiting(const struct crash *crash) {
    return member_waits(crash->first) &&
           (had_stopped_long_before(&crash->deaths, crash->first) ||
            (job_has_unseen(crash->job) && crash->lead_ns != UINT64_MAX &&
             crash->first->rank_state.age_ns >= OVERDUE_TIMES_USUAL * crash->deaths.usual_ns));
}

static bool rule_clearly_first(const struct crash *crash) {
    return crash->lead_ns >= CLEARLY_FIRST_NS;
}

/* Only its own launcher ends a rank so soon after another. */
static bool rule_alone_not_waiting(const struct crash *crash) {
    return !member_waits(crash->first) && crash->others_waiting == crash->others && crash->has_neighbour;
}

/* torchrun looks for a dead rank every 100 ms, so the lead is often less. But it then kills the host's other
 * ranks at once, while those of a cancelled job die one after another with no such gap. */
static bool rule_rest_died_at_once(const struct crash *crash) {
    const struct member *member;
    uint64_t last_ns = crash->lead_ns;
    int count = 0;

    JOB_FOREACH(member, crash->job)
        if (has_died(member) && on_same_clock(crash->first->core, member->core) && !member->bystander &&
            !ended_with_first(crash, member) && is_first_of_its_process(crash->job, member)) {
            last_ns = MAX(last_ns, lag(crash, member));
            count++;
        }

    uint64_t spread_ns = last_ns - crash->lead_ns;
    return count >= 3 && crash->lead_ns >= MAX(spread_ns, TOGETHER_NS) && is_one_process(crash) &&
           pow((double)spread_ns / (double)last_ns, count - 1) <= COINCIDENCE_MAX;
}

static bool is_first_to_blame(const struct crash *crash) {
    if (crash->others == 0)
        return is_one_process(crash) && !job_has_unseen(crash->job);
    if (rule_was_waiting(crash) ||
        (!is_one_process(crash) && (crash->together > crash->others || crash->others_waiting == 0)))
        return false;
    return rule_clearly_first(crash) || rule_alone_not_waiting(crash) || rule_rest_died_at_once(crash);
}

/* A launcher may kill a host's other ranks within moments. If only one of them was not waiting, it went
 * first. */
static const struct member *find_only_absent(const struct crash *crash) {
    const struct member *member, *absent = NULL;

    JOB_FOREACH(member, crash->job)
        if (ended_with_first(crash, member) && !member_waits(member)) {
            if (absent && absent->core->process != member->core->process)
                return NULL;
            absent = member;
        }
    return absent;
}

static enum stop_reason why_nobody(const struct crash *crash) {
    if (crash->together > 1 || crash->lead_ns < TOGETHER_NS)
        return STOP_DIED_TOGETHER;
    return crash->lead_ns < CLEARLY_FIRST_NS ? STOP_BARELY_FIRST : STOP_MAYBE_KILLED;
}

static bool rule_may_be_cancelled(enum stop_reason reason) {
    return reason == STOP_DIED_TOGETHER || reason == STOP_BARELY_FIRST;
}

static bool rule_hang_came_first(const struct crash *crash) {
    return had_stopped_long_before(&crash->deaths, crash->first) ||
           (member_joins(crash->first) && crash->first->rank_state.progress_ns != 0 &&
            time_still(crash->first) >= OVERDUE_NS);
}

static void report(struct job *job, const struct crash *crash, bool blamed, bool outlived) {
    const struct member *only = blamed ? find_only_absent(crash) : NULL,
                        *subject = only ? only : crash->first;
    uint64_t longest_ns = 0;
    struct member *member;

    JOB_FOREACH(member, job)
        if (blamed && ended_with_first(crash, member) &&
            (!only || only->core->process == member->core->process))
            member->standing = STANDING_CULPRIT;
        else if (member_waits(member) && !outlived) {
            member->standing = STANDING_WAITING;
            longest_ns = MAX(longest_ns, member->rank_state.age_ns);
        }

    enum stop_reason reason = blamed ? STOP_ENDED_FIRST : why_nobody(crash);
    struct finding *finding =
        job_add_stop(job, rule_may_be_cancelled(reason) ? FINDING_UNDECIDED : FINDING_CRASH, reason, subject);
    if (!finding)
        return;
    finding->cause = blamed && !has_died(subject) ? CAUSE_EXITED : CAUSE_UNKNOWN;
    finding->side = blamed ? SIDE_HOST : SIDE_UNKNOWN;
    finding->since_ns = end_of(subject).ns;
    finding->duration_ns = longest_ns;
}

bool judge_crash(struct job *job, bool is_hung) {
    struct crash crash = {.job = job, .lead_ns = UINT64_MAX};
    const struct member *member;
    bool any_died = false;

    JOB_FOREACH(member, job)
        any_died |= has_died(member);
    if (!any_died)
        return false;
    crash.deaths = deaths_of(job);
    if (!(crash.first = find_first(&crash)))
        return false;

    bool outlived = is_outlived(&crash.deaths, crash.first);
    if (is_hung && (!outlived || crash.first->rank_state.timeout) && rule_hang_came_first(&crash))
        return false;
    count_deaths(&crash);
    report(job, &crash, outlived ? is_one_process(&crash) : is_first_to_blame(&crash), outlived);
    return !outlived;
}
