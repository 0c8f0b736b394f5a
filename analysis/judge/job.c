/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/job.h"

#include <math.h>

/* The usual time of a model is that of a few ranks' latest executions. */
#define PRECEDENT_SAMPLES 255U

bool has_run_before(const struct core *core, struct model model) {
    for (size_t i = core->execution_count; i-- > 0;)
        if (is_same_graph(core->executions[i].model, model))
            return true;
    return false;
}

bool has_waited_for_others(const struct core *core) {
    for (size_t i = core->execution_count; i-- > 0;)
        if (execution_wait(&core->executions[i]) > 0)
            return true;
    return core->world_size > 1 || core->execution_count == 0;
}

bool job_has_unseen(const struct job *job) {
    return job->ranks < job->world_size;
}

uint32_t job_least_size(const struct job *job) {
    const struct member *member;
    uint32_t size = 0;

    JOB_FOREACH(member, job)
        if (member->rank >= 0)
            size = (uint32_t)member->rank + 1;
    return job->world_size > 0 ? job->world_size : size;
}

bool on_same_clock(const struct core *a, const struct core *b) {
    const char *host = a->process->origin.host;

    return a->process == b->process || (host[0] && streq(host, b->process->origin.host));
}

double rhythm_distance(const struct member *a, size_t a_back, const struct member *b, size_t b_back) {
    double difference = 0, sum = 1;

    if (count_finished(a) <= PAST_MIN + a_back || count_finished(b) <= PAST_MIN + b_back)
        return NAN;

    const struct execution *one = a->core->executions + count_finished(a) - a_back,
                           *other = b->core->executions + count_finished(b) - b_back;
    for (int i = 1; i <= PAST_MIN; i++) {
        uint64_t own_ns = distance(one[-i].stop_ns, one[-i - 1].stop_ns);

        difference += (double)distance(own_ns, distance(other[-i].stop_ns, other[-i - 1].stop_ns));
        sum += (double)own_ns;
    }
    return difference / sum;
}

uint64_t slack_on_one_clock(uint64_t usual_ns) {
    return MAX(NS_PER_SEC, AHEAD_MAX * MIN(usual_ns, NS_PER_DAY));
}

uint64_t slack_between(const struct member *a, const struct member *b, uint64_t usual_ns) {
    return slack_on_one_clock(usual_ns) + (on_same_clock(a->core, b->core) ? 0 : CLOCK_SKEW_NS);
}

struct finding *job_add_finding(struct job *job, enum finding_kind kind, const struct core *subject) {
    struct verdict *verdict = job->verdict;

    if (ARRAY_RESERVE(verdict->findings, verdict->capacity, verdict->count + 1) < 0) {
        job->failed = true;
        return NULL;
    }
    verdict->findings[verdict->count] = (struct finding){.kind = kind, .subject = subject};
    return &verdict->findings[verdict->count++];
}

void job_list(struct job *job, struct core_list *list, const struct core *core) {
    job->failed |= core_list_add(list, core) < 0;
}

void job_clear_standings(struct job *job) {
    struct member *member;

    JOB_FOREACH(member, job)
        member->standing = STANDING_NONE;
}

struct finding *job_add_stop(struct job *job, enum finding_kind kind, enum stop_reason reason,
                             const struct member *subject) {
    struct finding *finding = job_add_finding(job, kind, subject->core);
    const struct member *member;

    if (!finding || (job->failed |= !(finding->stop.rows = calloc(job->count, sizeof(struct stop_row)))))
        return NULL;

    struct core_list *lists[] = {[STANDING_WAITING] = &finding->waiting,
                                 [STANDING_AWAITED] = &finding->bottleneck,
                                 [STANDING_CULPRIT] = &finding->culprits};
    finding->stop.reason = reason;
    JOB_FOREACH(member, job) {
        if (member->standing != STANDING_NONE)
            job_list(job, lists[member->standing], member->core);
        if (!member->bystander || member->standing != STANDING_NONE || member == subject)
            finding->stop.rows[finding->stop.row_count++] =
                (struct stop_row){member->core, member->rank_state, member->standing};
    }
    job_clear_standings(job);
    return finding;
}

const struct member *job_singled_out(const struct job *job, const struct member *otherwise) {
    const struct member *member;

    JOB_FOREACH(member, job)
        if (member->standing >= STANDING_AWAITED)
            return member;
    return otherwise;
}

bool job_blames_most(const struct job *job, size_t size) {
    const struct member *member, *first = job_singled_out(job, NULL);
    bool several = false;
    size_t count = 0;

    JOB_FOREACH(member, job)
        if (member->standing == STANDING_CULPRIT) {
            several |= member->core->process != first->core->process;
            count++;
        }
    return several && 2 * count > size;
}

/* A model's first execution waits for other ranks to load and compile, and is no guide once there are others.
 */
static size_t sample_core(const struct core *core, struct model model, uint64_t *samples, size_t count,
                          uint64_t *longest_ns) {
    uint64_t first_ns = 0, found = 0;

    for (size_t i = core->execution_count; i-- > 0;) {
        const struct execution *execution = &core->executions[i];

        if ((execution->timed_out &&
             (!execution->on_device || execution_wait(execution) > execution->device_ns / 2)) ||
            (model_is_known(model) && model_key(execution->model) != model_key(model)))
            continue;
        *longest_ns = MAX(*longest_ns, first_ns);
        first_ns = execution->stop_ns - execution->start_ns;
        first_ns =
            MAX(first_ns, saturating_add(execution->parts_ns[PART_COMPUTE], execution_wait(execution)));
        if (++found <= PRECEDENT_SAMPLES / 4 && count < PRECEDENT_SAMPLES)
            samples[count++] = first_ns;
    }
    if (found < 3)
        *longest_ns = MAX(*longest_ns, first_ns);
    return count;
}

struct precedent job_precedent(const struct job *job, struct model model) {
    uint64_t samples[PRECEDENT_SAMPLES];
    struct precedent precedent = {0};
    size_t count = 0;

    for (size_t i = 0; i < job->count && count < PRECEDENT_SAMPLES; i++)
        count = sample_core(job->members[i].core, model, samples, count, &precedent.longest_ns);
    if (count > 0)
        precedent.usual_ns = MAX(select_nth(samples, count, count / 2), 1);
    return precedent;
}
