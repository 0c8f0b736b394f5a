/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/rank-state.h"

#include "analysis/judge/ending.h"
#include "analysis/judge/thresholds.h"
#include "analysis/model/nrt-status.h"

#define OPEN_FOREACH(span, core)                                                                        \
    for (const struct open_span *span = (core)->open; span && span < (core)->open + (core)->open_count; \
         span++)

const struct open_span *judge_innermost(const struct core *core, struct interval began) {
    const struct open_span *innermost = NULL;

    OPEN_FOREACH(span, core)
    if (open_span_is_work(span) && span->start_ns >= began.start_ns && span->start_ns <= began.stop_ns &&
        (!innermost || span->on_device || !innermost->on_device))
        innermost = span;
    return innermost;
}

/* Executions */

uint64_t known_timeout(const struct core *core) {
    const struct fact *fact = fact_list_last(&core->process->facts, FACT_TIMEOUT, FACT_NO_CORE);

    return fact ? fact->timeout.timeout_ns : 0;
}

static bool is_of_core(const struct fact *fact, const struct core *core) {
    return fact->nc_idx == FACT_NO_CORE || fact->nc_idx == (int32_t)core->nc_idx;
}

static bool ended_at(const struct execution *execution, uint64_t time_ns) {
    return distance(execution->finish_ns, time_ns) <= MIN(RETURN_NS, execution_total(execution) / 2);
}

static bool rule_returned_timeout(const struct core *core, const struct execution *execution) {
    FACT_FOREACH(fact, &core->process->facts, FACT_FAILURE) {
        enum status_kind kind = status_meaning(fact->failure.status).kind;

        if (fact->failure.call == FAILED_EXECUTION && (kind == STATUS_TIMEOUT || kind == STATUS_NETWORK) &&
            (ended_at(execution, fact->time.start_ns) || ended_at(execution, fact->time.stop_ns)))
            return true;
    }
    return false;
}

/* Where the device has reported it, the mark rests on its length alone, and a healthy step may be as long. */
static bool rule_marked_timeout(const struct core *core, const struct execution *execution) {
    return execution->timed_out &&
           (!execution->on_device || (execution_wait(execution) > execution->device_ns / 2 &&
                                      execution_total(execution) + TIMEOUT_EARLY_NS >= known_timeout(core)));
}

/* Finds the last execution that finished, and the first to time out after it. */
static const struct execution *find_last(const struct core *core, struct rank_state *state) {
    for (size_t i = core->execution_count; i-- > 0;) {
        const struct execution *execution = &core->executions[i];
        bool was_returned = rule_returned_timeout(core, execution);

        if (was_returned || rule_marked_timeout(core, execution) || execution == state->timeout) {
            state->timeout = execution;
            state->is_sure = was_returned || (execution->timed_out && !execution->on_device);
        } else if (execution->stop_ns <= core->process->now_ns && (execution->on_device || !state->timeout))
            return execution;
    }
    return NULL;
}

/* The gravest of those that no execution has got past. */
static const struct fact *find_failure(const struct core *core, const struct execution *last) {
    const struct fact *gravest = NULL;

    FACT_FOREACH(fact, &core->process->facts, FACT_FAILURE)
    if (is_of_core(fact, core) && fact->time.start_ns <= saturating_add(core->process->now_ns, RETURN_NS) &&
        (!last || last->submit_ns <= fact->time.stop_ns) &&
        (!gravest ||
         status_meaning(fact->failure.status).kind >= status_meaning(gravest->failure.status).kind))
        gravest = fact;
    return gravest;
}

/* Open spans */

static bool is_waiting_role(enum role role) {
    return role == ROLE_WAIT || role == ROLE_BARRIER || role == ROLE_COLLECTIVE || role == ROLE_DEVICE ||
           role == ROLE_JOIN;
}

/* Without the spans inside them, these are all that shows of a wait. */
static bool is_execute_call(const struct open_span *span) {
    return span->code == NRTT_NRT_EXECUTE || span->code == NRTT_KMGR_EXEC_CORE ||
           span->code == NRTT_KBL_EXEC_CORE;
}

/* All that we know of a type that no table has is its name. */
static bool unknown_name_has(const struct open_span *span, const char *part) {
    return span && span->code == EVENT_TYPE_FOREIGN && span->role == ROLE_OTHER && span->type.data &&
           memmem(span->type.data, span->type.size, part, strlen(part));
}

/* Our names for collectives on the host are guesses. */
static bool rule_unknown_collective(const struct open_span *span) {
    return unknown_name_has(span, "cc_") || unknown_name_has(span, "collective") ||
           unknown_name_has(span, "barrier");
}

static const struct open_span *find_wait(const struct core *core, const struct rank_state *state,
                                         uint64_t after_ns) {
    OPEN_FOREACH(span, core)
    if (open_span_is_work(span) && span->start_ns >= after_ns &&
        (is_waiting_role(span->role) || rule_unknown_collective(span)))
        return span;
    return state->span && is_execute_call(state->span) ? state->span : NULL;
}

static bool may_be_missing_events(const struct core *core, uint64_t after_ns) {
    const struct origin *origin = &core->process->origin;

    OPEN_FOREACH(span, core)
    if ((span->doubtful || span->unsynced) && span->start_ns >= after_ns && span->role != ROLE_IDLE &&
        span->role != ROLE_MARK)
        return true;
    if (origin->interrupted_ns > after_ns && origin->state != PROCESS_CLOSED)
        return true;
    return after_ns == 0 && !core->known_from_start && core->world_size == 0;
}

/* The runtime has nothing to do whenever the job's code is held up, so that alone says little. */
static bool rule_is_idle(const struct core *core, const struct rank_state *state) {
    bool has_no_work = false;

    OPEN_FOREACH(span, core) {
        if (span->role == ROLE_MARK && span->start_ns >= state->progress_ns)
            return false;
        has_no_work |= span->role == ROLE_IDLE && !span->doubtful;
    }
    return has_no_work && !state->span &&
           (!state->thread || (state->thread->thread.wait == THREAD_WAIT_PIPE && !waits_on_host(state)));
}

/* A process that is killed loses the events of its last poll, and one that dumps core polls no more. */
static bool may_have_ended_unseen(const struct core *core, const struct rank_state *state) {
    const struct process *process = core->process;
    const struct fact *exit = fact_list_last(&process->facts, FACT_EXIT, FACT_NO_CORE);

    return process->origin.state == PROCESS_DIED &&
           (process->now_ns <
                saturating_add(state->span ? state->span->start_ns : core->seen.stop_ns, LAST_POLL_NS) ||
            (exit && signal_is_fault(exit->exit.signal)));
}

/* The whole */

/* Where the process's state is unknown, later events may be from a host whose clock is ahead. The time that
 * one takes to end, once its launcher has told it to, is no part of any stop. */
static uint64_t sure_age(const struct process *process, uint64_t since_ns) {
    uint64_t now_ns = process->now_ns, killed_ns = ending_killed_at(process);

    if (process->origin.state == PROCESS_UNKNOWN)
        now_ns = MAX(process->latest_ns, saturating_sub(now_ns, SURE_SKEW_NS));
    if (killed_ns != 0 && since_ns < saturating_add(killed_ns, OVERDUE_NS))
        now_ns = MIN(now_ns, killed_ns);
    return since_ns != 0 ? saturating_sub(now_ns, since_ns) : 0;
}

static void take_timeout(const struct core *core, struct rank_state *state) {
    state->posture = POSTURE_WAITING;
    state->model = state->timeout->model;
    state->since_ns = MAX(state->timeout->start_ns, state->progress_ns);
    state->age_ns = saturating_sub(MIN(state->timeout->stop_ns, core->process->now_ns), state->since_ns);
}

/* A barrier does not name the model, but the call around it does. */
static struct model find_model(const struct core *core, const struct open_span *wait,
                               const struct open_span *innermost) {
    struct model model = model_is_known(wait->model) ? wait->model : innermost->model;

    OPEN_FOREACH(span, core)
    if (!model_is_known(model) && open_span_is_work(span) && is_execute_call(span))
        model = span->model;
    return model;
}

static void take_wait(const struct core *core, struct rank_state *state, const struct open_span *wait) {
    state->posture = POSTURE_WAITING;
    state->span = is_waiting_role(state->span->role) ? state->span : wait;
    state->model = find_model(core, wait, state->span);
    state->since_ns = MAX(wait->start_ns, state->progress_ns);
    state->age_ns = sure_age(core->process, state->since_ns);
}

/* What ends a rank that has long stood still is not why it stopped. */
static enum cause why_absent(const struct core *core, const struct rank_state *state) {
    enum cause cause =
        state->ending != ENDING_NONE ? ending_cause(core->process, state->ending) : CAUSE_UNKNOWN;

    if (cause != CAUSE_UNKNOWN && (state->age_ns < OVERDUE_NS || cause == CAUSE_EXITED))
        return cause;
    return rule_is_idle(core, state) ? CAUSE_IDLE : CAUSE_ABSENT;
}

static void take_absence(const struct core *core, struct rank_state *state, const struct execution *last) {
    state->since_ns = last ? last->finish_ns : core->seen.stop_ns;
    state->age_ns = sure_age(core->process, state->since_ns);
    /* Any other unknown wait may be for a rank, or for work. */
    if (may_be_missing_events(core, last ? last->submit_ns : 0) || unknown_name_has(state->span, "wait"))
        state->posture = POSTURE_UNKNOWN;
    else if (last && core->process->origin.state == PROCESS_LIVE && state->age_ns < LATELY_NS)
        state->posture = POSTURE_RUNNING;
    else {
        state->thread = find_holding_thread(core->process, state->progress_ns);
        state->cause = find_good_reason(core, state);
        state->posture = state->cause != CAUSE_UNKNOWN ? POSTURE_BUSY : POSTURE_ABSENT;
        state->cause = state->cause != CAUSE_UNKNOWN ? state->cause : why_absent(core, state);
    }
}

struct rank_state rank_state_presuming(const struct core *core, const struct execution *timeout) {
    struct rank_state state = {.timeout = timeout,
                               .ending = judge_ending(core->process),
                               .pause = find_declared_pause(core->process)};
    const struct execution *last = find_last(core, &state);
    /* A span from before the last execution was submitted has not held that up, and has lost its stop. */
    uint64_t after_ns = last ? last->submit_ns : 0;

    state.progress_ns = last ? last->stop_ns : 0;
    state.failure = find_failure(core, last);
    state.span = judge_innermost(core, (struct interval){after_ns, UINT64_MAX});
    if (state.timeout) {
        take_timeout(core, &state);
        return state;
    }

    const struct open_span *wait = find_wait(core, &state, after_ns);
    if (wait)
        take_wait(core, &state, wait);
    else
        take_absence(core, &state, last);
    state.is_sure = !may_have_ended_unseen(core, &state);
    return state;
}

struct rank_state judge_rank_state(const struct core *core) {
    return rank_state_presuming(core, NULL);
}

struct rank_state rank_state_finished(const struct core *core) {
    const struct execution *last = &core->executions[core->execution_count - 1];
    struct rank_state state = {
        .ending = judge_ending(core->process), .is_sure = true, .progress_ns = last->stop_ns};

    take_absence(core, &state, last);
    return state;
}
