/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/rank-state.h"

#include "analysis/judge/thresholds.h"

const struct open_span *judge_innermost(const struct core *core, struct interval began) {
    const struct open_span *innermost = NULL;

    for (const struct open_span *span = core->open; span && span < core->open + core->open_count; span++)
        if (open_span_is_work(span) && span->start_ns >= began.start_ns && span->start_ns <= began.stop_ns &&
            (!innermost || span->on_device || !innermost->on_device))
            innermost = span;
    return innermost;
}

/* Finds the last execution that finished, and the first to time out after it. */
static const struct execution *find_last(const struct core *core, struct rank_state *rank_state) {
    for (size_t i = core->execution_count; i-- > 0;) {
        const struct execution *execution = &core->executions[i];

        if (execution->timed_out || execution == rank_state->timeout)
            rank_state->timeout = execution;
        else if (execution->stop_ns <= core->process->now_ns &&
                 (execution->on_device || !rank_state->timeout))
            return execution;
    }
    return NULL;
}

static bool is_waiting_role(enum role role) {
    return role == ROLE_WAIT || role == ROLE_BARRIER || role == ROLE_COLLECTIVE || role == ROLE_DEVICE ||
           role == ROLE_JOIN;
}

/* Without the spans inside them, these are all that shows of a wait. */
static bool is_execute_call(const struct open_span *span) {
    return span->code == NRTT_NRT_EXECUTE || span->code == NRTT_KMGR_EXEC_CORE ||
           span->code == NRTT_KBL_EXEC_CORE;
}

static const struct open_span *find_wait(const struct core *core, const struct rank_state *rank_state,
                                         uint64_t after_ns) {
    for (const struct open_span *span = core->open; span && span < core->open + core->open_count; span++)
        if (open_span_is_work(span) && span->start_ns >= after_ns && is_waiting_role(span->role))
            return span;
    return rank_state->span && is_execute_call(rank_state->span) ? rank_state->span : NULL;
}

static bool may_be_missing_events(const struct core *core, uint64_t after_ns) {
    const struct origin *origin = &core->process->origin;

    for (const struct open_span *span = core->open; span && span < core->open + core->open_count; span++)
        if ((span->doubtful || span->unsynced) && span->start_ns >= after_ns && span->role != ROLE_IDLE &&
            span->role != ROLE_MARK)
            return true;
    if (origin->interrupted_ns > after_ns && origin->state != PROCESS_CLOSED)
        return true;
    return after_ns == 0 && !core->known_from_start && core->world_size == 0;
}

bool call_reads_device(struct text call) {
    uint32_t type = event_type_from_name(call);

    return type == NRTT_NRT_TENSOR_READ || type == NRTT_NRT_TENSOR_READ_BATCH ||
           type == NRTT_DMEM_BUF_COPYOUT || type == NRTT_DMEM_BUF_BATCH_COPYOUT;
}

static bool has_good_reason(const struct core *core, const struct rank_state *rank_state) {
    uint64_t now_ns = core->process->now_ns;

    if (core->process->origin.state > PROCESS_LIVE)
        return false;
    for (const struct open_span *span = core->open; span && span < core->open + core->open_count; span++)
        if (open_span_is_work(span) && (span->role == ROLE_LOAD || call_reads_device(span->type)))
            return open_span_age(core, span) < (span->role == ROLE_LOAD ? LOAD_LONG_NS : READ_LONG_NS);
    return core->last_call_ns > rank_state->progress_ns + LATELY_NS &&
           now_ns < core->last_call_ns + READ_LONG_NS &&
           (call_reads_device(core->last_call) ||
            text_equal(core->last_call, event_types[NRTT_NRT_LOAD].name));
}

/* Where the process's state is unknown, later events may be from a host whose clock is ahead. */
static uint64_t sure_age(const struct process *process, uint64_t since_ns) {
    uint64_t now_ns = process->now_ns;

    if (process->origin.state == PROCESS_UNKNOWN)
        now_ns = MAX(process->latest_ns, saturating_sub(now_ns, SURE_SKEW_NS));
    return saturating_sub(now_ns, since_ns);
}

static uint64_t wait_start(const struct execution *timeout, uint64_t progress_ns) {
    return MAX(timeout->start_ns, progress_ns);
}

struct rank_state rank_state_presuming(const struct core *core, const struct execution *timeout) {
    struct rank_state rank_state = {.timeout = timeout};
    const struct execution *last = find_last(core, &rank_state);
    /* A span from before the last execution was submitted has not held that up, and has lost its stop. */
    uint64_t after_ns = last ? last->submit_ns : 0;

    rank_state.progress_ns = last ? last->stop_ns : 0;
    rank_state.span = judge_innermost(core, (struct interval){after_ns, UINT64_MAX});

    const struct open_span *wait = find_wait(core, &rank_state, after_ns);
    if (rank_state.timeout) {
        rank_state.posture = POSTURE_WAITING;
        rank_state.since_ns = wait_start(rank_state.timeout, rank_state.progress_ns);
        rank_state.age_ns =
            saturating_sub(MIN(rank_state.timeout->stop_ns, core->process->now_ns), rank_state.since_ns);
        return rank_state;
    }

    rank_state.since_ns = wait   ? MAX(wait->start_ns, rank_state.progress_ns)
                          : last ? last->finish_ns
                                 : core->seen.stop_ns;
    rank_state.age_ns = rank_state.since_ns ? sure_age(core->process, rank_state.since_ns) : 0;
    if (wait) {
        rank_state.posture = POSTURE_WAITING;
        rank_state.span = is_waiting_role(rank_state.span->role) ? rank_state.span : wait;
    } else if (may_be_missing_events(core, after_ns))
        rank_state.posture = POSTURE_UNKNOWN;
    else if (last && core->process->origin.state == PROCESS_LIVE && rank_state.age_ns < LATELY_NS)
        rank_state.posture = POSTURE_RUNNING;
    else
        rank_state.posture = has_good_reason(core, &rank_state) ? POSTURE_BUSY : POSTURE_ABSENT;
    return rank_state;
}

struct rank_state judge_rank_state(const struct core *core) {
    return rank_state_presuming(core, NULL);
}
