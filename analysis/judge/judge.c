/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/wording.h"
#include "analysis/judge/job.h"
#include "common/base/show.h"

#include <inttypes.h>

/* A world larger than this is a damaged number. */
#define WORLD_SIZE_MAX (1U << 20)

struct trial {
    enum judge_scope scope;
    struct verdict *verdict;
};

static void judge_numerical_errors(struct job *job) {
    struct finding *finding = NULL;
    const struct member *member;
    uint64_t count = 0;

    JOB_FOREACH(member, job)
        if (member->core->numerical_errors > 0 &&
            (finding || (finding = job_add_finding(job, FINDING_NUMERICAL_ERROR, member->core)))) {
            job_list(job, &finding->culprits, member->core);
            count += member->core->numerical_errors;
        }
    if (!finding || job->failed)
        return;
    finding->side = SIDE_DEVICE;
    put_places(&finding->message, &finding->culprits);
    buffer_printf(&finding->message, " reported %s numerical error%s.", SHOW_COUNT(count), PLURAL(count));
    buffer_printf(&finding->advice, "The hardware's flag is sticky, so repeats may be one error. "
                                    "'nrt-tracectl fetch --peek --types numerical_err' gives the first.");
}

/* A running job is always inside some call, which is worth a word only once it has lasted. */
static const struct open_span *find_unfinished(const struct member *member) {
    const struct core *core = member->core;
    const struct open_span *span = member->rank_state.span;

    if (core->process->origin.state == PROCESS_LIVE)
        return span && open_span_age(core, span) >= NS_PER_SEC ? span : NULL;
    for (size_t i = core->open_count; !span && i-- > 0;)
        if (core->open[i].unsynced && !core->open[i].doubtful)
            span = &core->open[i];
    return span;
}

/* A running job is caught like this too, for a moment of each step, so these ranks are no culprits. */
static void point_to_absent(struct job *job, struct finding *finding) {
    struct core_list absent = {0};
    const struct member *member;
    size_t waiting = 0;

    JOB_FOREACH(member, job)
        if (member->rank_state.posture == POSTURE_WAITING)
            waiting++;
        else if (member->rank_state.posture == POSTURE_ABSENT && !member->bystander)
            job_list(job, &absent, member->core);
    if (absent.count > 0 && absent.count <= waiting)
        buffer_printf(&finding->message,
                      " If it is, look first at %s, which had not begun to wait like the others.",
                      RANKS_LABEL(&absent));
    free(absent.items);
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
    buffer_printf(&finding->message, "the trace of %s ends inside %s", PLACE(finding->subject),
                  SPAN_LABEL(first));
    if (state != PROCESS_UNKNOWN)
        buffer_printf(&finding->message, ", after %s", SHOW_DURATION(finding->duration_ns));
    if (finding->waiting.count > 1)
        buffer_printf(&finding->message, ". In all, %s end inside a call", RANKS_LABEL(&finding->waiting));
    buffer_printf(&finding->message, state == PROCESS_CLOSED
                                         ? ". The process exited with it open."
                                         : ". It is too soon to tell whether that is a hang.");
    if (state != PROCESS_CLOSED)
        point_to_absent(job, finding);
    if (state == PROCESS_UNKNOWN)
        buffer_printf(&finding->advice,
                      "A plain trace does not say when it was saved. 'nrt-tracectl snapshot' does.");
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
        job->failed = ARRAY_RESERVE(finding->unseen, finding->unseen_capacity, finding->unseen_count + 1) < 0;
        if (!job->failed)
            finding->unseen[finding->unseen_count++] = rank;
    }
}

static void tell_of_unseen(const struct job *job, struct finding *finding) {
    if (finding->unseen_count == 0)
        return;
    if (job->world_size > 0)
        buffer_printf(&finding->message, " Of the job's %" PRIu32 " ranks,", job->world_size);
    else
        buffer_printf(&finding->message, " The job's size is not known, but");
    buffer_printf(&finding->message, " %s %s not in the input.",
                  rank_numbers_label((char[LABEL_MAX]){0}, finding->unseen, finding->unseen_count),
                  finding->unseen_count == 1 ? "is" : "are");
    buffer_printf(&finding->advice,
                  "%sTo see those ranks too, run 'nrt-tracectl snapshot --brief -o HOST.json' on each host, "
                  "and give all the files to 'nrt-tracectl diagnose'.",
                  finding->advice.size > 0 ? " " : "");
}

static bool terminate(struct buffer *text) {
    buffer_append_char(text, '\0');
    text->size -= !text->failed;
    return !text->failed;
}

static void complete(struct job *job, struct finding *finding) {
    if (finding_is_fault(finding))
        tell_of_hardware(job, finding);
    list_unseen(job, finding);
    if (finding->kind != FINDING_NUMERICAL_ERROR)
        tell_of_unseen(job, finding);
    capitalise(&finding->message, 0);
    job->failed |= !terminate(&finding->message) || !terminate(&finding->advice);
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
        if (!has_stopped)
            judge_stragglers(job);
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
