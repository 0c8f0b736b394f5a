/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/judge.h"

#include "analysis/judge/attempts.h"
#include "analysis/judge/crash.h"
#include "analysis/judge/hang.h"
#include "analysis/judge/slow.h"
#include "analysis/judge/suspect.h"

/* A world larger than this is a damaged number. */
#define WORLD_SIZE_MAX (1U << 20)

struct trial {
    enum judge_scope scope;
    struct verdict *verdict;
};

static void judge_numerical_errors(struct job *job) {
    struct finding *finding = NULL;
    const struct member *member;

    JOB_FOREACH(member, job)
        if (member->core->numerical_errors > 0 &&
            (finding || (finding = job_add_finding(job, FINDING_NUMERICAL_ERROR, member->core))))
            job_list(job, &finding->culprits, member->core);
    if (finding)
        finding->side = SIDE_DEVICE;
}

/* A running job is always inside some call, which is worth a word only once it has lasted. */
static const struct open_span *find_unfinished(const struct member *member) {
    const struct core *core = member->core;
    const struct open_span *span = member->rank_state.span;

    if (core->process->origin.state == PROCESS_LIVE)
        return span && open_span_age(core, span) >= HELD_UP_NS ? span : NULL;
    for (size_t i = core->open_count; !span && i-- > 0;)
        if (core->open[i].unsynced && !core->open[i].doubtful)
            span = &core->open[i];
    return span;
}

/* A running job is caught like this too, for a moment of each step, so these ranks are no culprits. */
static void point_to_absent(struct job *job, struct finding *finding) {
    const struct member *member;
    size_t waiting = 0;

    JOB_FOREACH(member, job)
        if (member->rank_state.posture == POSTURE_WAITING)
            waiting++;
        else if (member->rank_state.posture == POSTURE_ABSENT && !member->bystander)
            job_list(job, &finding->bottleneck, member->core);
    if (finding->bottleneck.count > waiting)
        finding->bottleneck.count = 0;
}

static void note_unfinished(struct job *job) {
    const struct open_span *first = NULL;
    struct finding *finding = NULL;
    const struct member *member;

    JOB_FOREACH(member, job) {
        const struct open_span *span = find_unfinished(member);

        if (span && (finding || (finding = job_add_finding(job, FINDING_UNFINISHED, member->core)))) {
            job_list(job, &finding->waiting, member->core);
            first = first ? first : span;
        }
    }
    if (!finding || job->failed)
        return;

    enum process_state state = finding->subject->process->origin.state;
    finding->since_ns = first->start_ns;
    finding->duration_ns = open_span_age(finding->subject, first);
    finding->stop.subject.span = first;
    if (state != PROCESS_CLOSED)
        point_to_absent(job, finding);
}

static void list_unseen(struct job *job, struct finding *finding) {
    const struct member *member = job->members, *end = job->members + job->count;
    uint32_t size = job_least_size(job);

    /* Cores without ranks could be any of the world's. */
    if (job->ranks >= size || size > WORLD_SIZE_MAX || member->rank < 0)
        return;
    for (int32_t rank = 0; rank < (int32_t)size && !job->failed; rank++) {
        while (member < end && member->rank >= 0 && member->rank < rank)
            member++;
        if (member < end && member->rank == rank)
            continue;
        job->failed = finding_add_unseen(finding, rank) < 0;
    }
}

static void complete(struct job *job, struct finding *finding) {
    if (finding_is_fault(finding))
        find_troubled(job, finding);
    finding->job.ranks = job->ranks;
    finding->job.world_size = job->world_size;
    list_unseen(job, finding);
}

static void judge_job(struct job *job, void *context) {
    const struct trial *trial = context;
    struct verdict *verdict = job->verdict = trial->verdict;
    const struct member *overdue = job_find_overdue(job);
    size_t first = verdict->count;
    bool has_stopped = judge_crash(job, overdue) || (overdue && judge_hang(job, overdue));

    verdict->jobs += job->ranks > 0;
    verdict->ranks += job->ranks;
    if (trial->scope == JUDGE_ALL) {
        judge_slow(job, has_stopped);
        judge_numerical_errors(job);
        if (!has_stopped && !overdue)
            note_unfinished(job);
        if (verdict->count == first || !finding_is_fault(&verdict->findings[first]))
            note_hardware(job);
    }
    for (size_t i = first; i < verdict->count && !job->failed; i++)
        complete(job, &verdict->findings[i]);
}

int judge(const struct core *const *cores, size_t count, enum judge_scope scope, struct verdict *verdict) {
    return jobs_visit(cores, count, judge_job, &(struct trial){scope, verdict});
}
