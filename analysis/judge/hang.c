/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/hang.h"

#include "analysis/judge/suspect.h"

struct hang {
    const struct member *first;     /* of those that wait, the first to stop */
    const struct process *vanished; /* the one that died in its wait, or NULL */
    struct interval stops; /* from the first of their last executions to the last of their waits' starts */
    bool has_close_match;  /* an absent rank stopped then, with no allowance for its clock */
    uint64_t usual_ns;
    size_t waiting, in_collective, absent, busy, running, unknown;
    bool coupled;   /* its ranks are known to wait for each other */
    bool timed_out; /* somewhere */
    bool has_run;   /* some execution has finished */
};

static struct model model_of(const struct rank_state *rank_state) {
    return rank_state->timeout ? rank_state->timeout->model
           : rank_state->span  ? rank_state->span->model
                               : (struct model){0};
}

static bool is_waiting(const struct member *member) {
    return member->rank_state.posture == POSTURE_WAITING;
}

static bool has_absent(const struct job *job) {
    const struct member *member;

    JOB_FOREACH(member, job)
        if (!member->bystander && member->rank_state.posture == POSTURE_ABSENT)
            return true;
    return false;
}

static uint64_t hang_threshold_for(const struct job *job, const struct rank_state *rank_state) {
    if (!rank_state->timeout && rank_state->span->role == ROLE_JOIN)
        return OVERDUE_WAIT_NS;

    struct precedent precedent = job_precedent(job, model_of(rank_state));
    if (rank_state->timeout)
        return OVERDUE_TIMES_USUAL * precedent.usual_ns;
    if (precedent.usual_ns == 0)
        return has_absent(job) ? OVERDUE_WAIT_NS : OVERDUE_CALL_NS;
    return MAX(MAX(OVERDUE_NS, OVERDUE_TIMES_USUAL * precedent.usual_ns),
               (uint64_t)(OVERDUE_TIMES_LONGEST * (double)MIN(precedent.longest_ns, NS_PER_DAY)));
}

static bool is_stuck_in_call(const struct member *member) {
    const struct open_span *span = member->rank_state.span;

    return span && !is_waiting(member) && member->rank_state.age_ns > 0 &&
           MIN(open_span_age(member->core, span),
               member->rank_state.progress_ns ? member->rank_state.age_ns : UINT64_MAX) >=
               (span->role == ROLE_LOAD ? LOAD_LONG_NS : OVERDUE_CALL_NS);
}

static bool is_in_window(const struct member *member) {
    const struct execution *timeout = member->rank_state.timeout;

    return (timeout ? timeout->finish_ns : member->core->process->now_ns) >= member->core->window.start_ns;
}

static bool has_waited_for_others(const struct core *core) {
    for (size_t i = core->execution_count; i-- > 0;)
        if (execution_wait(&core->executions[i]) > 0)
            return true;
    return core->world_size > 1 || core->execution_count == 0;
}

static uint64_t time_to_end(const struct member *member) {
    return saturating_sub(member->core->process->now_ns, member->rank_state.since_ns);
}

/* How long a plain document goes on after the last of its ranks stopped. It may hold hosts whose clocks
 * differ, but the one that is furthest ahead gives both times. Its processes all have its end as `now_ns`. */
static uint64_t silence_of_document(const struct job *job) {
    const struct member *member, *longest = NULL;

    JOB_FOREACH(member, job)
        if (member->core->process->origin.state == PROCESS_UNKNOWN && is_waiting(member) &&
            (!longest || time_to_end(member) > time_to_end(longest)))
            longest = member;

    uint64_t silence_ns = longest ? time_to_end(longest) : 0;
    JOB_FOREACH(member, job)
        if (longest && member->core->process->now_ns == longest->core->process->now_ns &&
            (is_waiting(member) || member->rank_state.progress_ns != 0))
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
            member->core->process->origin.state == PROCESS_UNKNOWN && !job->has_replicas &&
            has_waited_for_others(member->core))
            longest_ns =
                MAX(longest_ns, saturating_sub(member->core->seen.stop_ns, member->rank_state.since_ns));
    return longest_ns;
}

const struct member *job_find_overdue(const struct job *job) {
    const struct member *member, *longest = NULL, *timed_out = NULL, *stuck = NULL;

    JOB_FOREACH(member, job) {
        const struct member **best = member->rank_state.timeout ? &timed_out : &longest;

        if (is_in_window(member) && is_waiting(member) &&
            (!*best || member->rank_state.age_ns > (*best)->rank_state.age_ns))
            *best = member;
        if (is_in_window(member) && !stuck && is_stuck_in_call(member))
            stuck = member;
    }
    if (timed_out && timed_out->rank_state.age_ns >= hang_threshold_for(job, &timed_out->rank_state))
        return timed_out;

    uint64_t age_ns = longest ? MAX(longest->rank_state.age_ns, longest_silence(job)) : 0;
    return age_ns >= OVERDUE_NS && age_ns >= hang_threshold_for(job, &longest->rank_state) ? longest : stuck;
}

/* Who is to blame */

static bool is_in_collective(const struct member *member) {
    const struct core *core = member->core;
    const struct execution *timeout = member->rank_state.timeout;

    for (const struct open_span *span = core->open; span && span < core->open + core->open_count; span++)
        if (open_span_is_work(span) && span->on_device && span->role != ROLE_DEVICE)
            return true;
    return timeout && timeout->on_device && execution_wait(timeout) > timeout->device_ns / 2;
}

static bool is_stuck_on_device(const struct member *member) {
    const struct rank_state *rank_state = &member->rank_state;
    bool reported = (rank_state->span && rank_state->span->on_device) ||
                    (rank_state->timeout && rank_state->timeout->on_device);

    return is_waiting(member) && reported && !is_in_collective(member);
}

static bool stopped_near(const struct member *member, struct interval stops, uint64_t slack_ns) {
    return member->rank_state.progress_ns <= saturating_add(stops.stop_ns, slack_ns) &&
           saturating_add(member->rank_state.progress_ns, slack_ns) >= stops.start_ns;
}

/* The rank that the others wait for stopped when they did. One that went on, or without which they went on,
 * has nothing to do with them. A plain trace shows both as absent, so there the closer match excludes the
 * other. */
static bool stopped_with(const struct hang *hang, const struct member *member) {
    const struct rank_state *first = &hang->first->rank_state;
    bool is_plain = member->core->process->origin.state == PROCESS_UNKNOWN;

    if (member->rank_state.progress_ns == 0)
        return !hang->has_run && member->rank >= 0;
    if (on_same_clock(member->core, hang->first->core))
        return stopped_near(member, (struct interval){first->progress_ns, first->since_ns},
                            slack_on_one_clock(hang->usual_ns));
    return stopped_near(member, hang->stops,
                        slack_on_one_clock(hang->usual_ns) +
                            (is_plain && hang->has_close_match ? 0 : CLOCK_SKEW_NS));
}

/* A step as long as the others' wait means that it came in the end, and ran that execution with them. A wait
 * as long means that it is one of them. */
static bool came_at_last(const struct hang *hang, const struct member *member) {
    const struct core *core = member->core;
    const struct rank_state *first = &hang->first->rank_state;

    if (!first->timeout || core->execution_count == 0)
        return false;

    const struct execution *last = &core->executions[core->execution_count - 1];
    return (first->timeout->on_device ? execution_step(last) : execution_wait(last)) > first->age_ns / 2;
}

/* Among replicas a rank has namesakes. It is the one that stopped nearest to those that wait, if none of
 * them waits itself. */
static bool is_likeliest_namesake(const struct job *job, const struct hang *hang,
                                  const struct member *member) {
    uint64_t progress_ns = hang->first->rank_state.progress_ns;
    const struct member *other = member;

    while (other > job->members && other[-1].rank == member->rank)
        other--;
    for (; other < job->members + job->count && other->rank == member->rank; other++)
        if (other->core->process != member->core->process && !other->bystander &&
            ((is_waiting(other) && other->rank_state.age_ns >= hang->first->rank_state.age_ns / 2) ||
             distance(other->rank_state.progress_ns, progress_ns) <=
                 distance(member->rank_state.progress_ns, progress_ns) + 2 * hang->usual_ns))
            return false;
    return true;
}

static bool is_awaited(const struct job *job, const struct hang *hang, const struct member *member) {
    enum posture posture = member->rank_state.posture;

    return !member->bystander && (posture == POSTURE_ABSENT || posture == POSTURE_BUSY) &&
           stopped_with(hang, member) && !came_at_last(hang, member) &&
           (!job->has_replicas || is_likeliest_namesake(job, hang, member));
}

/* A live core that has only just begun to wait is merely running. */
static bool is_held_up(const struct member *member) {
    return is_waiting(member) &&
           (member->core->process->origin.state != PROCESS_LIVE || member->rank_state.age_ns >= HELD_UP_NS);
}

/* A plain trace also ends inside the executions of ranks that are running. */
static bool has_waited_as_long(const struct member *member, const struct member *overdue) {
    return member->rank_state.progress_ns != 0 &&
           member->rank_state.age_ns >= MAX(overdue->rank_state.age_ns / 2, 1);
}

static uint64_t lateness(const struct member *member) {
    return member->rank_state.since_ns - member->rank_state.progress_ns;
}

static bool is_still_there(const struct member *member) {
    return member->rank_state.timeout ||
           (member->core->process->origin.state == PROCESS_LIVE && is_held_up(member));
}

/* Its trace stops in a wait. That is a death if it is known to be, or if the wait should have timed out. */
static bool has_fallen_silent(const struct hang *hang, const struct member *member) {
    const struct rank_state *rank_state = &member->rank_state;

    if (!is_waiting(member) || !stopped_with(hang, member))
        return false;
    return member->core->process->origin.state == PROCESS_DIED ||
           (hang->timed_out && member->core->process->origin.state != PROCESS_LIVE &&
            (rank_state->span->role != ROLE_BARRIER || rank_state->span->on_device));
}

/* Ranks time out together, before a launcher can kill any, and a launcher kills them all. So if the whole job
 * is still there but for one process, which began to wait no later, that one died. After a timeout it takes
 * two others to show that. The time of a death says little: a core dump can take minutes. */
static const struct process *find_vanished(const struct job *job, const struct hang *hang) {
    const struct member *member, *silent = NULL, *witness = NULL;
    uint64_t latest_ns = 0, shortest_ns = UINT64_MAX;
    bool several = false;

    if (job->has_replicas || job->ranks < job_least_size(job))
        return NULL;
    JOB_FOREACH(member, job) {
        if (member->bystander)
            continue;
        if (is_still_there(member)) {
            several |= witness && witness->core->process != member->core->process;
            latest_ns = MAX(latest_ns, lateness(member));
            shortest_ns = MIN(shortest_ns, member->rank_state.age_ns);
            witness = member;
        } else if (has_fallen_silent(hang, member) &&
                   (!silent || silent->core->process == member->core->process))
            silent = member;
        else
            return NULL;
    }
    if (!silent || !witness)
        return NULL;
    /* What is known of another host may end before the death. */
    if (!hang->timed_out)
        return saturating_sub(silent->rank_state.age_ns, shortest_ns) < slack_on_one_clock(hang->usual_ns)
                   ? silent->core->process
                   : NULL;
    return several && lateness(silent) < saturating_add(latest_ns, KILL_NS) ? silent->core->process : NULL;
}

static struct hang count_postures(const struct job *job, const struct member *overdue) {
    struct hang hang = {.first = overdue, .usual_ns = job_precedent(job, (struct model){0}).usual_ns};
    const struct member *member;

    hang.has_run = hang.usual_ns > 0;
    hang.stops = (struct interval){overdue->rank_state.progress_ns, overdue->rank_state.since_ns};
    JOB_FOREACH(member, job)
        if (is_held_up(member)) {
            hang.waiting++;
            hang.in_collective += is_in_collective(member);
            hang.timed_out |= member->rank_state.timeout != NULL;
            hang.coupled = hang.coupled || hang.waiting > 1 || has_waited_for_others(member->core);
            if (has_waited_as_long(member, overdue))
                hang.stops = (struct interval){MIN(hang.stops.start_ns, member->rank_state.progress_ns),
                                               MAX(hang.stops.stop_ns, member->rank_state.since_ns)};
        }
    JOB_FOREACH(member, job)
        hang.has_close_match |= member->rank_state.posture == POSTURE_ABSENT && !member->bystander &&
                                stopped_near(member, hang.stops, slack_on_one_clock(hang.usual_ns));
    JOB_FOREACH(member, job)
        if (is_awaited(job, &hang, member))
            ++*(member->rank_state.posture == POSTURE_BUSY && !hang.timed_out ? &hang.busy : &hang.absent);
        else if (!member->bystander && !is_held_up(member))
            ++*(member->rank_state.posture == POSTURE_UNKNOWN ? &hang.unknown : &hang.running);
    hang.vanished = find_vanished(job, &hang);
    return hang;
}

/* If most ranks are absent, they may themselves be waiting, somewhere that is not traced. */
static bool are_too_many(const struct job *job, const struct core_list *suspects) {
    bool one_process = suspects->items[0]->process == suspects->items[suspects->count - 1]->process;

    return !one_process && 2 * suspects->count > MAX(job->ranks, job->world_size);
}

static bool is_culprit(const struct job *job, const struct hang *hang, const struct member *member) {
    if (!is_waiting(hang->first))
        return member == hang->first && hang->waiting == 0;
    if (hang->coupled && hang->absent > 0)
        return is_awaited(job, hang, member) &&
               (member->rank_state.posture == POSTURE_ABSENT || hang->timed_out);
    if (hang->vanished)
        return member->core->process == hang->vanished && !member->bystander && !member->rank_state.timeout;
    if (hang->in_collective > 0)
        return is_stuck_on_device(member);
    /* It has no collectives, and the others go on without it. */
    return !hang->coupled && hang->running > 0 && member == hang->first;
}

static const struct member *member_of(const struct job *job, const struct core *core) {
    const struct member *member = job->members;

    while (member->core != core)
        member++;
    return member;
}

static void blame(struct finding *finding, const struct hang *hang, const struct member *culprit) {
    finding->subject = culprit->core;
    finding->since_ns = culprit->rank_state.since_ns ? culprit->rank_state.since_ns : finding->since_ns;
    finding->side = is_waiting(culprit) && !hang->vanished ? SIDE_DEVICE : SIDE_HOST;
    finding->stop.subject = culprit->rank_state;
    finding->stop.reason = hang->vanished            ? STOP_VANISHED
                           : is_waiting(culprit)     ? STOP_ON_DEVICE
                           : is_waiting(hang->first) ? STOP_ABSENT
                                                     : STOP_IN_CALL;
}

static enum stop_reason why_nobody(const struct hang *hang) {
    if (hang->absent > 0 && hang->coupled)
        return STOP_MOST_ABSENT;
    if (hang->unknown > 0)
        return STOP_EVENTS_MISSING;
    return hang->running + hang->absent > 0 ? STOP_UNRELATED : STOP_ALL_WAIT;
}

static void excuse(struct finding *finding, struct job *job, const struct hang *hang) {
    const struct member *member;

    finding->kind = FINDING_PAUSE;
    finding->stop.reason = STOP_BUSY;
    JOB_FOREACH(member, job)
        if (is_awaited(job, hang, member))
            job_list(job, &finding->bottleneck, member->core);
}

bool judge_hang(struct job *job, const struct member *overdue) {
    const struct hang hang = count_postures(job, overdue);
    struct finding *finding = job_add_finding(job, FINDING_HANG, overdue->core);
    const struct member *member;

    if (!finding)
        return true;
    finding->stop =
        (struct stop){.waiter = overdue->rank_state, .usual_ns = hang.usual_ns, .missing = hang.unknown};
    finding->since_ns = overdue->rank_state.since_ns;
    finding->duration_ns =
        MAX(overdue->rank_state.age_ns, overdue->rank_state.timeout ? 0 : longest_silence(job));
    JOB_FOREACH(member, job)
        if (is_culprit(job, &hang, member))
            job_list(job, &finding->culprits, member->core);
    if (finding->culprits.count > 0 && are_too_many(job, &finding->culprits))
        finding->culprits.count = 0;

    size_t next = 0;
    JOB_FOREACH(member, job)
        if (next < finding->culprits.count && finding->culprits.items[next] == member->core)
            next++;
        else if (is_held_up(member) || member == overdue)
            job_list(job, &finding->waiting, member->core);

    if (job->failed)
        return true;
    if (finding->culprits.count > 0)
        blame(finding, &hang, member_of(job, finding->culprits.items[0]));
    else if (hang.busy > 0)
        excuse(finding, job, &hang);
    else if (hang.absent + hang.running + hang.unknown > 0 || !suspect_hardware(job, finding))
        finding->stop.reason = why_nobody(&hang);
    return finding_is_fault(finding);
}
