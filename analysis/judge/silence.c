/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/silence.h"

#include "analysis/model/look.h"

static bool is_live(const struct member *member) {
    return !member->bystander && member->core->process->origin.state == PROCESS_LIVE;
}

static uint64_t longest_gap(const struct core *core) {
    uint64_t longest_ns = 0;

    for (size_t i = 0; i < core->execution_count; i++)
        if (core->executions[i].has_gap)
            longest_ns = MAX(longest_ns, core->executions[i].gap_ns);
    return longest_ns;
}

/* The last of the live ranks to stop, if all have, and for longer than they ever did before. */
static const struct member *find_last_silent(const struct job *job) {
    const struct member *member, *last = NULL;

    JOB_FOREACH(member, job) {
        const struct rank_state *state = &member->rank_state;

        if (is_live(member) && state->posture != POSTURE_ABSENT && state->posture != POSTURE_BUSY)
            return NULL;
        if (is_live(member) && state->progress_ns != 0 && (!last || state->age_ns < last->rank_state.age_ns))
            last = member;
    }
    return last && last->rank_state.age_ns >= OVERDUE_NS &&
                   (double)last->rank_state.age_ns >= OVERDUE_TIMES_LONGEST * (double)longest_gap(last->core)
               ? last
               : NULL;
}

static bool single_out(struct job *job, bool (*test)(const struct rank_state *), enum standing standing) {
    struct member *member;

    JOB_FOREACH(member, job)
        member->standing = is_live(member) && test(&member->rank_state) ? standing : STANDING_NONE;
    return job_singled_out(job, NULL) != NULL;
}

static bool is_busy(const struct rank_state *state) {
    return state->posture == POSTURE_BUSY;
}

static bool is_blocked_on_file(const struct rank_state *state) {
    const struct fact *fact = state->thread;

    return fact && thread_waits_for_file(fact) && fact->thread.io_bytes == 0 &&
           fact->time.stop_ns - fact->time.start_ns >= BLOCKED_NS;
}

static bool rule_all_pause(struct job *job) {
    return single_out(job, is_busy, STANDING_AWAITED);
}

static bool rule_blocked_on_file(struct job *job) {
    return single_out(job, is_blocked_on_file, STANDING_CULPRIT);
}

static struct finding *add_hang(struct job *job) {
    const struct member *subject = job_singled_out(job, NULL);
    bool is_common = job_blames_most(job, MAX(job->ranks, job->world_size));
    struct member *member;

    JOB_FOREACH(member, job)
        if (is_common && member->standing == STANDING_CULPRIT)
            member->standing = STANDING_WAITING;

    struct finding *finding =
        job_add_stop(job, FINDING_HANG, is_common ? STOP_MOST_BLOCKED : STOP_BLOCKED, subject);
    if (finding) {
        finding->cause = is_common ? CAUSE_UNKNOWN : CAUSE_ABSENT;
        finding->side = SIDE_HOST;
    }
    return finding;
}

static struct finding *add_pause(struct job *job) {
    const struct member *subject = job_singled_out(job, NULL);
    struct finding *finding = job_add_stop(job, FINDING_PAUSE, STOP_BUSY, subject);

    if (finding)
        finding->cause = subject->rank_state.cause;
    return finding;
}

bool judge_silence(struct job *job) {
    const struct member *last = find_last_silent(job);
    struct finding *finding = NULL;

    if (!last)
        return false;
    if (rule_all_pause(job))
        finding = add_pause(job);
    else if (rule_blocked_on_file(job))
        finding = add_hang(job);
    else
        finding = job_add_stop(job, FINDING_SILENT, STOP_SILENT, last);
    if (finding) {
        finding->since_ns = last->rank_state.since_ns;
        finding->duration_ns = last->rank_state.age_ns;
    }
    return finding != NULL;
}
