/* SPDX-License-Identifier: Apache-2.0 */
/* How the ranks of one job name their models. The judge takes a name that some ranks share and others lack
 * for that of a stage. That is wrong if they run in step. */
#include "analysis/judge/pattern.h"
#include "analysis/model/job-key.h"
#include "client/ctl/doctor/observe.h"
#include "client/ctl/doctor/sum.h"

#define IN_STEP_MIN 4U

struct named_rank {
    const struct core *core;
    struct model model; /* the first by name, so ranks with the same models choose the same */
};

static struct model first_model(const struct core *core) {
    struct model first = {0};

    for (size_t i = 0; i < core->execution_count; i++)
        if (core->executions[i].model.name.data &&
            (!first.name.data || compare_models(core->executions[i].model, first) < 0))
            first = core->executions[i].model;
    return first;
}

static int by_attempt(const struct named_rank *a, const struct named_rank *b) {
    return compare_attempts(&a->core->process->origin, &b->core->process->origin);
}

static int by_job_and_model(const void *left, const void *right) {
    const struct named_rank *a = left, *b = right;
    int order = by_attempt(a, b);

    return order != 0 ? order : compare_models(a->model, b->model);
}

/* A plain file does not name its host. */
static bool share_host(const struct core *a, const struct core *b) {
    return a->process->origin.host[0] ? streq(a->process->origin.host, b->process->origin.host)
                                      : a->process->input == b->process->input;
}

static bool is_beside(const struct execution *a, const struct execution *b) {
    uint64_t slack_ns = (a->stop_ns - a->start_ns) / 10;

    return a->details[DETAIL_COLLECTIVES] > 0 &&
           a->details[DETAIL_COLLECTIVES] == b->details[DETAIL_COLLECTIVES] &&
           distance(a->start_ns, b->start_ns) <= slack_ns && distance(a->stop_ns, b->stop_ns) <= slack_ns &&
           distance(a->parts_ns[PART_COMPUTE], b->parts_ns[PART_COMPUTE]) <= a->parts_ns[PART_COMPUTE] / 20;
}

static bool has_its_first(const struct core *core) {
    return core->known_from_start && !core->executions->has_gap;
}

/* Whether nearly all of their executions begin and end together, with as much computing and as many
 * collectives. So do those of a balanced pipeline once it is full, but its first end one after another. */
static bool run_in_step(const struct core *a, const struct core *b) {
    size_t together = 0;

    if (!has_its_first(a) || !has_its_first(b) ||
        distance(a->executions->stop_ns, b->executions->stop_ns) > a->executions->parts_ns[PART_COMPUTE] / 10)
        return false;
    for (size_t i = 0, j = 0; i < a->execution_count && j < b->execution_count;) {
        together += is_beside(&a->executions[i], &b->executions[j]);
        if (a->executions[i].stop_ns <= b->executions[j].stop_ns)
            i++;
        else
            j++;
    }
    return together >= IN_STEP_MIN && 10 * together >= 9 * MIN(a->execution_count, b->execution_count);
}

enum naming {
    NAMING_ALONE,
    NAMING_SHARED,
    NAMING_OWN,
    NAMING_HOSTS,
    NAMING_STAGES,
    NAMING_SPLIT,
    NAMING_COUNT,
};

/* Sets each rank beside the first of its host that has another name. */
static enum naming judge_mixed_names(const struct named_rank *ranks, size_t count) {
    enum naming naming = NAMING_HOSTS;

    for (const struct named_rank *rank = ranks; rank < ranks + count; rank++)
        for (const struct named_rank *other = ranks; compare_models(other->model, rank->model) != 0; other++)
            if (share_host(rank->core, other->core)) {
                if (run_in_step(rank->core, other->core))
                    return NAMING_SPLIT;
                naming = NAMING_STAGES;
                break;
            }
    return naming == NAMING_HOSTS && !ranks->core->process->origin.host[0] ? NAMING_STAGES : naming;
}

static enum naming judge_job(const struct named_rank *ranks, size_t count) {
    bool shares = false, differs = false;

    for (size_t i = 1; i < count; i++) {
        bool is_same = compare_models(ranks[i - 1].model, ranks[i].model) == 0;

        shares |= is_same && ranks[i - 1].core->process != ranks[i].core->process;
        differs |= !is_same && ranks[i - 1].core->process != ranks[i].core->process;
    }
    if (shares && differs)
        return judge_mixed_names(ranks, count);
    return shares ? NAMING_SHARED : differs ? NAMING_OWN : NAMING_ALONE;
}

static void judge_jobs(const struct named_rank *ranks, size_t count, struct result *result) {
    static const char *const phrases[NAMING_COUNT] = {
        [NAMING_SHARED] = "; ranks share their names",
        [NAMING_OWN] = "; each process has its own names",
        [NAMING_HOSTS] = "; each host has its own names",
        [NAMING_SPLIT] = "; names divide ranks that run in step",
    };
    bool found[NAMING_COUNT] = {0};
    struct sum sum = {0};

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_attempt(&ranks[first], &ranks[end]) == 0)
            end++;

        enum naming naming = judge_job(ranks + first, end - first);
        found[naming] = true;
        for (size_t i = first; i < end && phrases[naming]; i++)
            sum_add(&sum, ranks[i].core, (struct tally){naming != NAMING_SPLIT, naming == NAMING_SPLIT});
    }
    sum_conclude(&sum, ALLOW_NONE, "ranks",
                 found[NAMING_STAGES] ? "the names differ, as those of stages would"
                                      : "no two processes of one job have named models",
                 result);
    for (enum naming naming = 0; naming < NAMING_COUNT && result->outcome != OUTCOME_NOT_SEEN; naming++)
        if (found[naming] && phrases[naming])
            buffer_append(&result->detail, text_of(phrases[naming]));
}

void check_model_names(const struct subject *subject, struct result *result) {
    size_t total, count = 0;
    struct core *const *cores = source_cores(subject->source, &total);
    CLEANUP(freep) struct named_rank *ranks = calloc(total + 1, sizeof(*ranks));

    result->detail.failed = !ranks;
    if (!ranks)
        return;
    for (size_t i = 0; i < total; i++) {
        ranks[count] = (struct named_rank){cores[i], first_model(cores[i])};
        count += ranks[count].model.name.data != NULL;
    }
    qsort(ranks, count, sizeof(*ranks), by_job_and_model);
    judge_jobs(ranks, count, result);
}
