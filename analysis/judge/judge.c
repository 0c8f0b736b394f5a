/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/judge.h"

#include "analysis/judge/attempts.h"
#include "analysis/judge/crash.h"
#include "analysis/judge/failure.h"
#include "analysis/judge/hang.h"
#include "analysis/judge/notes.h"
#include "analysis/judge/numerical.h"
#include "analysis/judge/overdue.h"
#include "analysis/judge/silence.h"
#include "analysis/judge/slow.h"
#include "analysis/judge/suspect.h"

/* A world larger than this is a damaged number. */
#define WORLD_SIZE_MAX (1U << 20)

struct trial {
    enum judge_scope scope;
    struct verdict *verdict;
};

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

/* What was observed comes before what is guessed. Returns whether the job stands still. */
static bool judge_stop(struct job *job) {
    const struct member *overdue = job_find_overdue(job);

    if (judge_failures(job, overdue) || judge_crash(job, overdue != NULL))
        return true;
    if (!overdue)
        return judge_silence(job);
    judge_hang(job, overdue);
    return true;
}

static bool has_fault(const struct verdict *verdict, size_t first) {
    for (size_t i = first; i < verdict->count; i++)
        if (finding_is_fault(&verdict->findings[i]))
            return true;
    return false;
}

static void count_ranks(struct verdict *verdict, const struct job *job) {
    const struct member *member;

    verdict->jobs += job->ranks > 0;
    verdict->ranks += job->ranks + job->repeats;
    verdict->unseen += job->ranks > 0 ? saturating_sub(job->world_size, job->ranks) : 0;
    JOB_FOREACH(member, job)
        verdict->stateless += !member->bystander && member->core->process->origin.state == PROCESS_UNKNOWN;
}

static void judge_job(struct job *job, void *context) {
    const struct trial *trial = context;
    struct verdict *verdict = job->verdict = trial->verdict;
    size_t first = verdict->count;
    bool stands_still = judge_stop(job), has_stopped = has_fault(verdict, first) && stands_still;

    count_ranks(verdict, job);
    if (trial->scope == JUDGE_ALL) {
        judge_slow(job, has_stopped);
        judge_numerical_errors(job);
        note_memory_growth(job);
        note_driver_gap(job);
        if (!has_fault(verdict, first))
            note_hardware(job);
        if (!stands_still) {
            note_missing_events(job);
            note_unfinished(job);
        }
    }
    for (size_t i = first; i < verdict->count && !job->failed; i++)
        complete(job, &verdict->findings[i]);
}

int judge(const struct core *const *cores, size_t count, enum judge_scope scope, struct verdict *verdict) {
    return jobs_visit(cores, count, judge_job, &(struct trial){scope, verdict});
}
