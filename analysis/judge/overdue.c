/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/overdue.h"

static bool has_absent(const struct job *job) {
    const struct member *member;

    JOB_FOREACH(member, job)
        if (!member->bystander && member->rank_state.posture == POSTURE_ABSENT)
            return true;
    return false;
}

static uint64_t hang_threshold(const struct job *job, const struct member *member) {
    if (member_joins(member))
        return OVERDUE_WAIT_NS;

    struct precedent precedent = job_precedent(job, member->rank_state.model);
    if (member->rank_state.timeout)
        return member->rank_state.failure ? 0 : OVERDUE_TIMES_USUAL * precedent.usual_ns;
    if (precedent.usual_ns == 0)
        return has_absent(job) ? OVERDUE_WAIT_NS : OVERDUE_CALL_NS;
    return MAX(MAX(OVERDUE_NS, OVERDUE_TIMES_USUAL * precedent.usual_ns),
               (uint64_t)(OVERDUE_TIMES_LONGEST * (double)MIN(precedent.longest_ns, NS_PER_DAY)));
}

static bool is_in_window(const struct member *member) {
    const struct execution *timeout = member->rank_state.timeout;

    return (timeout ? timeout->finish_ns : member->core->process->now_ns) >= member->core->window.start_ns;
}

/* Plain documents */

static uint64_t time_to_end(const struct member *member) {
    return saturating_sub(member->core->process->now_ns, member->rank_state.since_ns);
}

/* How long a plain document goes on after the last of its ranks stopped. It may hold hosts whose clocks
 * differ, but the one that is furthest ahead gives both times. Its processes all have its end as `now_ns`. */
static uint64_t silence_of_document(const struct job *job) {
    const struct member *member, *longest = NULL;

    JOB_FOREACH(member, job)
        if (member->core->process->origin.state == PROCESS_UNKNOWN && member_waits(member) &&
            (!longest || time_to_end(member) > time_to_end(longest)))
            longest = member;

    uint64_t silence_ns = longest ? time_to_end(longest) : 0;
    JOB_FOREACH(member, job)
        if (longest && member->core->process->now_ns == longest->core->process->now_ns &&
            (member_waits(member) || member->rank_state.progress_ns != 0))
            silence_ns = MIN(silence_ns, time_to_end(member));
    return silence_ns;
}

/* A plain trace does not say when it was saved, so a rank that waits shows no age. Later events show it:
 * those of its document, or the other calls of a rank that is absent. */
static uint64_t longest_silence(const struct job *job) {
    const struct member *member;
    uint64_t longest_ns = silence_of_document(job);

    JOB_FOREACH(member, job)
        if (member->rank_state.posture == POSTURE_ABSENT && member->rank_state.progress_ns != 0 &&
            member->core->process->origin.state == PROCESS_UNKNOWN && !job_has_replicas(job) &&
            has_waited_for_others(member->core))
            longest_ns =
                MAX(longest_ns, saturating_sub(member->core->seen.stop_ns, member->rank_state.since_ns));
    return longest_ns;
}

uint64_t job_overdue_for(const struct job *job, const struct member *overdue) {
    return MAX(overdue->rank_state.age_ns, overdue->rank_state.timeout ? 0 : longest_silence(job));
}

/* Rules */

static bool has_timed_out(const struct member *member) {
    return member->rank_state.timeout != NULL;
}

static bool still_waits(const struct member *member) {
    return member_waits(member) && !member->rank_state.timeout;
}

static bool waits_as_before(const struct member *member) {
    return still_waits(member) && !member_joins(member) &&
           (!model_is_known(member->rank_state.model) ||
            has_run_before(member->core, member->rank_state.model));
}

static const struct member *find_longest(const struct job *job, bool (*is_wanted)(const struct member *)) {
    const struct member *member, *longest = NULL;

    JOB_FOREACH(member, job)
        if ((!longest || member->rank_state.age_ns > longest->rank_state.age_ns) && is_in_window(member) &&
            is_wanted(member))
            longest = member;
    return longest;
}

static bool rule_timed_out(const struct job *job, const struct member **ret) {
    *ret = find_longest(job, has_timed_out);
    return *ret && (*ret)->rank_state.age_ns >= hang_threshold(job, *ret);
}

static bool is_overdue(const struct job *job, const struct member *member) {
    uint64_t age_ns = member ? job_overdue_for(job, member) : 0;

    return age_ns >= OVERDUE_NS && age_ns >= hang_threshold(job, member);
}

/* One that does something new has no measure, and must not hide the others. */
static bool rule_waits_longer_than_before(const struct job *job, const struct member **ret) {
    return is_overdue(job, *ret = find_longest(job, waits_as_before));
}

static bool rule_waits_too_long(const struct job *job, const struct member **ret) {
    return is_overdue(job, *ret = find_longest(job, still_waits));
}

static bool is_stuck_in_call(const struct member *member) {
    const struct rank_state *state = &member->rank_state;

    return state->span && !member_waits(member) && state->age_ns > 0 &&
           !is_in_declared_pause(member->core, state) &&
           MIN(open_span_age(member->core, state->span), state->progress_ns ? state->age_ns : UINT64_MAX) >=
               (state->span->role == ROLE_LOAD ? LOAD_LONG_NS : OVERDUE_CALL_NS);
}

static bool rule_stuck_in_call(const struct job *job, const struct member **ret) {
    *ret = find_longest(job, is_stuck_in_call);
    return *ret != NULL;
}

const struct member *job_find_overdue(const struct job *job) {
    const struct member *member;

    return rule_timed_out(job, &member) || rule_waits_longer_than_before(job, &member) ||
                   rule_waits_too_long(job, &member) || rule_stuck_in_call(job, &member)
               ? member
               : NULL;
}
