/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/deaths.h"

struct deaths deaths_of(const struct job *job) {
    const struct precedent precedent = job_precedent(job, (struct model){0});
    struct deaths deaths = {job->members, precedent.usual_ns,
                            MAX(precedent.usual_ns, MIN(precedent.longest_ns, LAST_POLL_NS))};
    const struct member *member;

    JOB_FOREACH(member, job)
        if (member->rank_state.progress_ns > deaths.furthest->rank_state.progress_ns)
            deaths.furthest = member;
    return deaths;
}

static uint64_t since_progress(struct moment moment) {
    return saturating_sub(moment.ns, moment.member->rank_state.progress_ns);
}

/* A server may have been idle after its last execution, and its peer may have finished one more. */
static uint64_t since_activity(struct moment moment) {
    const struct rank_state *state = &moment.member->rank_state;

    return saturating_sub(moment.ns, member_waits(moment.member) ? state->since_ns : state->progress_ns);
}

/* Two clocks that differ would hardly give one time by chance. */
static bool rule_clocks_agree(struct moment a, struct moment b) {
    return distance(a.ns, b.ns) < TOGETHER_NS;
}

/* The ranks of two hosts finished their last executions together, to within a step. */
uint64_t sure_lag(const struct deaths *deaths, struct moment first, struct moment other) {
    if (on_same_clock(first.member->core, other.member->core) || rule_clocks_agree(first, other))
        return saturating_sub(other.ns, first.ns);
    if (first.member->rank_state.progress_ns == 0 || other.member->rank_state.progress_ns == 0)
        return saturating_sub(other.ns, saturating_add(first.ns, CLOCK_SKEW_NS));
    return saturating_sub(since_activity(other), saturating_add(since_progress(first), deaths->unseen_ns));
}

bool is_outlived(const struct deaths *deaths, const struct member *member) {
    return deaths->furthest->rank_state.progress_ns >
           saturating_add(end_of(member).ns, slack_between(member, deaths->furthest, deaths->usual_ns));
}

bool matters_more(const struct deaths *deaths, struct moment a, struct moment b) {
    if (is_outlived(deaths, a.member) != is_outlived(deaths, b.member))
        return is_outlived(deaths, b.member);
    if (is_outlived(deaths, a.member))
        return a.ns > b.ns;
    return on_same_clock(a.member->core, b.member->core) ? a.ns < b.ns
                                                         : since_progress(a) < since_progress(b);
}

bool had_stopped_long_before(const struct deaths *deaths, const struct member *member) {
    return member->rank_state.timeout ||
           member->rank_state.age_ns >= MAX(HELD_UP_NS, OVERDUE_TIMES_USUAL * deaths->usual_ns);
}
