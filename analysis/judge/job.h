/* SPDX-License-Identifier: Apache-2.0 */
/* The cores of one attempt of one job, and what all rules ask of them. */
#pragma once

#include "analysis/judge/rank-state.h"
#include "analysis/judge/thresholds.h"
#include "analysis/model/failures.h"
#include "analysis/model/finding.h"
#include "analysis/model/nrt-status.h"

struct member {
    const struct core *core;
    const struct origin *owner; /* says whose job it is of */
    int32_t rank;
    /* It has no executions and has loaded no collectives, and another core has its rank or it has none. A
     * data loader's worker is one. */
    bool bystander;
    const struct member *predecessor; /* that had its rank, and ended before it began */
    size_t generation;                /* how many predecessors it has */
    size_t attempt;
    struct rank_state rank_state;
    enum standing standing; /* in the finding that is being made */
};

struct job {
    struct member *members; /* by rank */
    size_t count;
    size_t ranks;   /* distinct */
    size_t repeats; /* of a rank, in another process at the same time */
    uint32_t world_size;
    struct verdict *verdict;
    bool failed; /* for lack of memory */
};

/* Not all its members then wait for each other. */
static inline bool job_has_replicas(const struct job *job) {
    return job->repeats > 0;
}

#define JOB_FOREACH(member, job) \
    for ((member) = (job)->members; (member) < (job)->members + (job)->count; (member)++)

static inline bool member_waits(const struct member *member) {
    return member->rank_state.posture == POSTURE_WAITING;
}

/* It waits in nrt_load_collectives. */
static inline bool member_joins(const struct member *member) {
    return member_waits(member) && !member->rank_state.timeout && member->rank_state.span->role == ROLE_JOIN;
}

static inline bool member_has_status(const struct member *member, enum status_kind kind) {
    return member->rank_state.failure &&
           status_meaning(member->rank_state.failure->failure.status).kind == kind;
}

/* Since its last execution. */
static inline uint64_t time_still(const struct member *member) {
    return saturating_sub(member->core->process->now_ns, member->rank_state.progress_ns);
}

static inline const struct execution *last_execution(const struct core *core) {
    return core->execution_count > 0 ? &core->executions[core->execution_count - 1] : NULL;
}

/* Of the executions that its core keeps. */
static inline size_t count_finished(const struct member *member) {
    const struct execution *timeout = member->rank_state.timeout;

    return timeout ? (size_t)(timeout - member->core->executions) : member->core->execution_count;
}

static inline bool core_takes_part(const struct core *core) {
    return core->begun > 0 || core->execution_count > 0 || core->world_size > 0;
}

/* Within one process. The compiler's default gives different graphs one name. */
static inline bool is_same_graph(struct model a, struct model b) {
    return model_key(a) == model_key(b) && (a.id == b.id || a.id == 0 || b.id == 0);
}

bool has_run_before(const struct core *core, struct model model);
bool has_waited_for_others(const struct core *core);

bool job_has_unseen(const struct job *job);

/* The size of the world, or if nothing states that, as much of it as the highest rank implies. */
uint32_t job_least_size(const struct job *job);

/* Whether the two cores' times can be compared as they are. */
bool on_same_clock(const struct core *a, const struct core *b);

/* How much the times between two ranks' last executions differ, as a share of them, with the last few of each
 * left out. It needs no common clock. NAN if either has too few. */
double rhythm_distance(const struct member *a, size_t a_back, const struct member *b, size_t b_back);

/* How long after one rank another may stop that waits for it, given the usual execution. */
uint64_t slack_on_one_clock(uint64_t usual_ns);

/* How far apart in time two ranks that wait for each other may seem to stop, given the usual execution. */
uint64_t slack_between(const struct member *a, const struct member *b, uint64_t usual_ns);

/* The finding lasts until the next is added. NULL, and the job has failed, if memory runs out. */
struct finding *job_add_finding(struct job *job, enum finding_kind kind, const struct core *subject);
void job_list(struct job *job, struct core_list *list, const struct core *core);

/* A rule for stops gives members their standings. This makes a finding of those, and clears them. */
struct finding *job_add_stop(struct job *job, enum finding_kind kind, enum stop_reason reason,
                             const struct member *subject);
void job_clear_standings(struct job *job);

/* The first member that is a culprit or is awaited. */
const struct member *job_singled_out(const struct job *job, const struct member *otherwise);

/* Whether the culprits are several processes, and most of `size` ranks. */
bool job_blames_most(const struct job *job, size_t size);

/* How long the job's executions of a model have taken. Zeros if none has finished. */
struct precedent {
    uint64_t usual_ns;
    uint64_t longest_ns;
};

struct precedent job_precedent(const struct job *job, struct model model);
