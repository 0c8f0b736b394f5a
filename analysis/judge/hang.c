/* SPDX-License-Identifier: Apache-2.0 */
/* The first rule that singles some ranks out decides: they failed by themselves; they do not come; they do
 * something else; their hardware. */
#include "analysis/judge/hang.h"

#include "analysis/judge/desync.h"
#include "analysis/judge/ending.h"
#include "analysis/judge/overdue.h"
#include "analysis/judge/suspect.h"

typedef bool member_test(const struct hang *hang, const struct member *member);

static bool single_out(const struct hang *hang, member_test *test, enum standing standing) {
    struct member *member;
    bool found = false;

    JOB_FOREACH(member, hang->job) {
        member->standing = test(hang, member) ? standing : STANDING_NONE;
        found |= member->standing != STANDING_NONE;
    }
    return found;
}

static bool is_first(const struct hang *hang, const struct member *member) {
    return member == hang->first;
}

static bool rule_blocked(const struct hang *hang) {
    return !member_waits(hang->first) && hang->counts[PRESENCE_WAITS] == 0 &&
           single_out(hang, is_first, STANDING_CULPRIT);
}

/* It died */

static uint64_t lateness(const struct member *member) {
    return member->rank_state.since_ns - member->rank_state.progress_ns;
}

static bool is_still_there(const struct hang *hang, const struct member *member) {
    return member->rank_state.timeout || (member->core->process->origin.state == PROCESS_LIVE &&
                                          presence_of(hang, member) == PRESENCE_WAITS);
}

/* Its trace stops in a wait. That is a death if it is known to be, or if the wait should have timed out. */
static bool has_fallen_silent(const struct hang *hang, const struct member *member) {
    const struct rank_state *state = &member->rank_state;
    enum process_state process_state = member->core->process->origin.state;

    if (!member_waits(member) || state->timeout || state->ending == ENDING_KILLED || member->bystander ||
        (member_joins(member) && state->progress_ns != 0) || !stopped_with(hang, member))
        return false;
    return process_state == PROCESS_DIED ||
           (hang->timed_out && process_state != PROCESS_LIVE && !member_joins(member) &&
            (state->span->role != ROLE_BARRIER || state->span->on_device));
}

/* Ranks time out together, before a launcher can kill any, and a launcher kills them all. So if the whole job
 * is still there but for one process, which began to wait no later, that one died. After a timeout it takes
 * two others to show that. The time of a death says little: a core dump can take minutes. */
static bool rule_vanished(const struct hang *hang) {
    const struct member *member, *silent = NULL, *witness = NULL;
    uint64_t latest_ns = 0, shortest_ns = UINT64_MAX;
    bool several = false;

    if (job_has_replicas(hang->job) || hang->job->ranks < job_least_size(hang->job))
        return false;
    JOB_FOREACH(member, hang->job)
        if (is_still_there(hang, member)) {
            several |= witness && witness->core->process != member->core->process;
            latest_ns = MAX(latest_ns, lateness(member));
            shortest_ns = MIN(shortest_ns, member->rank_state.age_ns);
            witness = member;
        } else if (has_fallen_silent(hang, member) &&
                   (!silent || silent->core->process == member->core->process))
            silent = member;
        else if (presence_of(hang, member) != PRESENCE_APART)
            return false;
    /* What is known of another host may end before the death. */
    return silent && witness &&
           (hang->timed_out ? several && lateness(silent) < saturating_add(latest_ns, KILL_NS)
                            : saturating_sub(silent->rank_state.age_ns, shortest_ns) <
                                  slack_on_one_clock(hang->usual_ns)) &&
           single_out(hang, has_fallen_silent, STANDING_CULPRIT);
}

/* It does not come */

static bool is_excused(const struct hang *hang, const struct member *member) {
    if (presence_of(hang, member) == PRESENCE_AWAITED)
        return member->rank_state.posture == POSTURE_BUSY;
    return presence_of(hang, member) != PRESENCE_APART &&
           is_in_declared_pause(member->core, &member->rank_state);
}

/* Others that are absent may be waiting for it too, as for the lock of a compiler's cache. */
static bool rule_busy(const struct hang *hang) {
    return !hang->timed_out && single_out(hang, is_excused, STANDING_AWAITED);
}

static bool is_awaited(const struct hang *hang, const struct member *member) {
    return presence_of(hang, member) == PRESENCE_AWAITED;
}

static bool is_awaited_and_not_waiting(const struct hang *hang, const struct member *member) {
    return is_awaited(hang, member) && !waits_on_host(&member->rank_state);
}

static bool has_ended_with_first(const struct hang *hang, const struct member *member) {
    const struct execution *last = last_execution(member->core);

    return last && (double)distance(member->rank_state.progress_ns, hang->first->rank_state.progress_ns) <=
                       SAME_END_SHARE * (double)(last->stop_ns - last->start_ns);
}

/* A rank that has exited of its own accord is not waiting where nothing is traced. Nor is an idle one that
 * left its last collective with those that wait. */
static bool has_left(const struct hang *hang, const struct member *member) {
    const struct rank_state *state = &member->rank_state;

    return is_awaited(hang, member) && (state->ending == ENDING_SUCCESS ||
                                        (state->ending == ENDING_CLOSED && state->age_ns < OVERDUE_NS) ||
                                        (state->cause == CAUSE_IDLE && has_ended_with_first(hang, member)));
}

static bool has_stayed(const struct hang *hang, const struct member *member) {
    return is_awaited(hang, member) && !has_left(hang, member);
}

static bool names_few(const struct hang *hang, member_test *test) {
    return hang->coupled && single_out(hang, test, STANDING_CULPRIT) &&
           !job_blames_most(hang->job, hang->size);
}

static bool rule_absent(const struct hang *hang) {
    return names_few(hang, is_awaited_and_not_waiting) || names_few(hang, is_awaited);
}

static bool rule_left(const struct hang *hang) {
    return hang->coupled && !single_out(hang, has_stayed, STANDING_AWAITED) &&
           single_out(hang, has_left, STANDING_CULPRIT);
}

/* Its hardware */

static bool is_in_collective(const struct hang *hang, const struct member *member) {
    const struct core *core = member->core;
    const struct execution *timeout = member->rank_state.timeout;

    if (presence_of(hang, member) != PRESENCE_WAITS)
        return false;
    for (size_t i = 0; i < core->open_count; i++)
        if (open_span_is_work(&core->open[i]) && core->open[i].on_device && core->open[i].role != ROLE_DEVICE)
            return true;
    return timeout && timeout->on_device && execution_wait(timeout) > timeout->device_ns / 2;
}

static bool is_stuck_on_device(const struct hang *hang, const struct member *member) {
    const struct rank_state *state = &member->rank_state;

    return presence_of(hang, member) == PRESENCE_WAITS && !is_in_collective(hang, member) &&
           ((state->span && state->span->on_device) || (state->timeout && state->timeout->on_device));
}

static bool rule_outside_collective(const struct hang *hang) {
    return single_out(hang, is_in_collective, STANDING_WAITING) && names_few(hang, is_stuck_on_device);
}

static bool may_wait_for(const struct member *absent, const struct member *stuck) {
    const struct execution *last = last_execution(absent->core);

    if (absent->rank_state.thread)
        return waits_on_host(&absent->rank_state);
    return last && stuck->rank_state.since_ns < last->start_ns + (last->stop_ns - last->start_ns) / 2;
}

/* No absence holds a rank up outside a collective. Those that stopped after it wait for it on the host. */
static bool rule_stuck_first(const struct hang *hang) {
    const struct member *member;

    if (hang->counts[PRESENCE_AWAITED] == 0 || !rule_outside_collective(hang))
        return false;

    const struct member *stuck = job_singled_out(hang->job, NULL);
    JOB_FOREACH(member, hang->job)
        if (is_awaited(hang, member) && !may_wait_for(member, stuck))
            return false;
    return true;
}

/* It has no collectives, and the others go on without it. */
static bool rule_stuck_alone(const struct hang *hang) {
    return !hang->coupled && hang->job->count > hang->counts[PRESENCE_WAITS] && hang->job->ranks > 1 &&
           single_out(hang, is_first, STANDING_CULPRIT);
}

static bool rule_hardware_errors(const struct hang *hang) {
    return hang->counts[PRESENCE_WAITS] + hang->counts[PRESENCE_APART] == hang->job->count &&
           suspect_hardware(hang->job);
}

/* The whole */

static enum stop_reason why_nobody(const struct hang *hang) {
    job_clear_standings(hang->job);
    if (hang->counts[PRESENCE_AWAITED] > 0 && hang->coupled)
        return STOP_MOST_ABSENT;
    if (hang->counts[PRESENCE_UNKNOWN] > 0)
        return STOP_EVENTS_MISSING;
    return hang->counts[PRESENCE_GOES_ON] + hang->counts[PRESENCE_AWAITED] > 0 ? STOP_UNRELATED
                                                                               : STOP_ALL_WAIT;
}

static enum stop_reason apply_rules(const struct hang *hang) {
    if (rule_blocked(hang))
        return STOP_BLOCKED;
    if (rule_vanished(hang))
        return STOP_VANISHED;
    if (rule_busy(hang))
        return STOP_BUSY;
    if (rule_stuck_first(hang))
        return STOP_ON_DEVICE;
    if (rule_absent(hang) || rule_left(hang))
        return STOP_ABSENT;
    job_clear_standings(hang->job);

    enum stop_reason reason = find_desync(hang);
    if (reason != STOP_NONE)
        return reason;
    if (rule_outside_collective(hang) || rule_stuck_alone(hang))
        return STOP_ON_DEVICE;
    return rule_hardware_errors(hang) ? STOP_HARDWARE_ERRORS : why_nobody(hang);
}

/* After a compilation one rank loads its graph late, which takes a moment unless it needs the others. */
static bool rule_may_yet_load(const struct hang *hang) {
    struct member *member;

    JOB_FOREACH(member, hang->job)
        if (member->standing == STANDING_CULPRIT &&
            (hang->timed_out || member->rank_state.ending != ENDING_NONE ||
             member->rank_state.age_ns >= LATELY_NS))
            return false;
    JOB_FOREACH(member, hang->job)
        member->standing = member->standing == STANDING_CULPRIT ? STANDING_AWAITED : member->standing;
    return true;
}

static bool has_network_failed(const struct job *job) {
    const struct member *member;

    JOB_FOREACH(member, job)
        if (member_has_status(member, STATUS_NETWORK))
            return true;
    return false;
}

static void classify(struct finding *finding, const struct job *job, const struct member *subject) {
    const struct rank_state *state = &subject->rank_state;
    enum stop_reason reason = finding->stop.reason;

    if (reason == STOP_BUSY)
        finding->cause = state->posture == POSTURE_BUSY ? state->cause
                         : state->pause                 ? CAUSE_DECLARED
                                                        : CAUSE_LOAD;
    else if (reason == STOP_ABSENT || reason == STOP_BLOCKED)
        finding->cause = state->cause == CAUSE_LOAD         ? CAUSE_DESYNC
                         : state->posture == POSTURE_ABSENT ? state->cause
                                                            : CAUSE_ABSENT;
    else if (reason == STOP_VANISHED)
        finding->cause = ending_cause(subject->core->process, state->ending);
    else if (reason >= STOP_LOADS_ALONE && reason <= STOP_RUNS_ALONE)
        finding->cause = CAUSE_DESYNC;
    else if (finding->culprits.count > 0)
        finding->cause = CAUSE_HARDWARE;
    else if (has_network_failed(job))
        finding->cause = CAUSE_NETWORK;
    if (finding->culprits.count > 0)
        finding->side = finding->cause == CAUSE_HARDWARE ? SIDE_DEVICE : SIDE_HOST;
}

void judge_hang(struct job *job, const struct member *overdue) {
    CLEANUP(hang_release) struct hang hang = {0};
    struct member *member;

    if ((job->failed |= hang_call_roll(&hang, job, overdue) < 0))
        return;

    enum stop_reason reason = apply_rules(&hang);
    reason = reason == STOP_LOADS_ALONE && rule_may_yet_load(&hang) ? STOP_BUSY : reason;
    JOB_FOREACH(member, job)
        if (member->standing == STANDING_NONE &&
            (presence_of(&hang, member) == PRESENCE_WAITS || member == overdue))
            member->standing = STANDING_WAITING;

    const struct member *subject = job_singled_out(job, overdue);
    bool is_away = subject->rank_state.since_ns != 0 && (reason == STOP_ABSENT || subject == overdue);
    struct finding *finding =
        job_add_stop(job, reason == STOP_BUSY ? FINDING_PAUSE : FINDING_HANG, reason, subject);
    if (!finding)
        return;
    finding->since_ns = (is_away ? subject : overdue)->rank_state.since_ns;
    finding->duration_ns = job_overdue_for(job, overdue);
    finding->stop.usual_ns = hang.usual_ns;
    classify(finding, job, subject);
}
