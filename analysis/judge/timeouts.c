/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/timeouts.h"

/* How long the host waited for it, not counting its time in a queue. */
static uint64_t time_awaited(const struct core *core, const struct execution *execution) {
    uint64_t previous_ns = execution > core->executions ? execution[-1].stop_ns : 0;

    return saturating_sub(execution->finish_ns, MAX(execution->submit_ns, previous_ns));
}

/* Of the earlier executions of its model, but for the first, which waits for ranks to compile. 0 if too few.
 */
static uint64_t longest_before(const struct core *core, const struct execution *last) {
    uint64_t longest_ns = 0;
    size_t found = 0;

    for (const struct execution *each = core->executions; each < last; each++)
        if (model_key(each->model) == model_key(last->model) && found++ > 0)
            longest_ns = MAX(longest_ns, time_awaited(core, each));
    return found >= PAST_MIN ? longest_ns : 0;
}

/* The core's last execution, if that took far longer than any before it, and no next one is due. */
static const struct execution *find_overlong(const struct member *member) {
    const struct core *core = member->core;
    const struct execution *last = last_execution(core);
    const struct process *process = core->process;
    uint64_t ns = last ? time_awaited(core, last) : 0;

    if (ns < SHORT_TIMEOUT_NS || ns + TIMEOUT_EARLY_NS < known_timeout(core) ||
        (process->origin.state == PROCESS_LIVE &&
         process->now_ns < saturating_add(last->finish_ns, LATELY_NS)))
        return NULL;

    double longest = (double)longest_before(core, last);
    double times = ns >= LONG_TIMEOUT_NS ? LONG_TIMEOUT_TIMES_LONGEST : SHORT_TIMEOUT_TIMES_LONGEST;
    return longest > 0 && (double)ns >= longest * times ? last : NULL;
}

/* Without the setting, a wait of a round length must do, unless the rank went on to exit as if nothing had
 * happened. */
static bool rule_ended_on_time(const struct member *member, uint64_t ns) {
    const struct execution *last = last_execution(member->core);
    uint64_t timeout_ns = known_timeout(member->core);

    if (timeout_ns != 0)
        return ns <= saturating_add(timeout_ns, TIMEOUT_LATE_NS);
    return (!last->on_device || execution_wait(last) > ns / 2) &&
           member->rank_state.ending != ENDING_CLOSED && member->rank_state.ending != ENDING_SUCCESS &&
           (ns + TIMEOUT_EARLY_NS) % ROUND_TIMEOUT_NS <= TIMEOUT_EARLY_NS + TIMEOUT_LATE_NS;
}

/* Waits that are answered end together, whenever they began. Timeouts last equally long instead. */
static bool rule_equally_long(const struct job *job) {
    struct interval lengths = {0}, ends = {0};
    const struct member *member, *first = NULL;

    JOB_FOREACH(member, job) {
        const struct execution *last = find_overlong(member);

        first = first || !last ? first : member;
        if (last && on_same_clock(member->core, first->core)) {
            uint64_t ns = time_awaited(member->core, last);

            interval_widen(&lengths, (struct interval){ns, ns});
            interval_widen(&ends, (struct interval){last->finish_ns, last->finish_ns});
        }
    }
    return interval_length(ends) > CLOSER_TIMES * interval_length(lengths) + TIMEOUT_EARLY_NS;
}

/* One rank computed for long, the device reported every wait for it, and all exited with no sign of an error.
 */
static bool rule_only_long(const struct job *job) {
    const struct member *member;
    bool any_computed = false;

    JOB_FOREACH(member, job) {
        const struct rank_state *state = &member->rank_state;
        const struct execution *last = find_overlong(member);

        if (!member->bystander && ((state->ending != ENDING_CLOSED && state->ending != ENDING_SUCCESS) ||
                                   (state->timeout && state->is_sure)))
            return false;
        any_computed |= last && last->on_device && execution_wait(last) < last->device_ns / 2;
    }
    return any_computed && !rule_equally_long(job);
}

/* Another rank took as long at that time, and then went on. */
static bool rule_went_on(const struct job *job) {
    const struct member *member, *waiter = NULL;

    JOB_FOREACH(member, job) {
        if (member->rank_state.timeout && member->rank_state.is_sure)
            return false;
        if (member->rank_state.timeout && (!waiter || member->rank_state.age_ns > waiter->rank_state.age_ns))
            waiter = member;
    }
    if (!waiter)
        return false;

    const uint64_t half_ns = waiter->rank_state.age_ns / 2, stop_ns = waiter->rank_state.timeout->stop_ns;
    JOB_FOREACH(member, job)
        for (size_t i = member->core->execution_count, back = 0; i-- > 1 && back++ < AHEAD_MAX;) {
            const struct execution *next = &member->core->executions[i], *slow = next - 1;

            if (next->on_device && slow->parts_ns[PART_COMPUTE] > half_ns &&
                distance(slow->stop_ns, stop_ns) < half_ns)
                return true;
        }
    return false;
}

static void presume(struct job *job) {
    uint64_t shortest_ns = UINT64_MAX, latest_ns = 0;
    bool any_clear = false, any_gave_up = false, any_absent = false;
    struct member *member;

    JOB_FOREACH(member, job) {
        const struct execution *last = last_execution(member->core);
        bool is_absent = member->rank_state.posture == POSTURE_ABSENT;

        any_clear |= member->rank_state.timeout != NULL;
        if (find_overlong(member)) {
            shortest_ns = MIN(shortest_ns, execution_step(last));
            any_clear |= rule_ended_on_time(member, time_awaited(member->core, last));
            any_gave_up |= is_absent && execution_wait(last - 1) > 0;
        } else if (last && !member->rank_state.timeout) {
            latest_ns = MAX(latest_ns, execution_step(last) - execution_wait(last));
            any_absent |= is_absent;
        }
    }
    /* If the rank that they waited for came at last, their wait was only long. */
    if ((any_clear || (any_gave_up && any_absent)) && latest_ns < shortest_ns / 2)
        JOB_FOREACH(member, job)
            member->rank_state = rank_state_presuming(member->core, find_overlong(member));
}

void job_presume_timeouts(struct job *job) {
    struct member *member;

    if (!rule_only_long(job)) {
        presume(job);
        if (!rule_went_on(job))
            return;
    }
    JOB_FOREACH(member, job)
        if (member->rank_state.timeout)
            member->rank_state = rank_state_finished(member->core);
}
