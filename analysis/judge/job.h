/* SPDX-License-Identifier: Apache-2.0 */
/* The cores of one attempt of one job, and the parts of the judge that read them. */
#pragma once

#include "analysis/judge/judge.h"
#include "common/base/clock.h"

/* How far apart the clocks of two hosts are taken to be, at the most. */
#define CLOCK_SKEW_NS (15 * NS_PER_SEC)
/* A core that has finished an execution, or a call of a checkpoint, this lately has not stopped. */
#define LATELY_NS (2 * NS_PER_SEC)

struct member {
    const struct core *core;
    int32_t rank;
    /* It has no executions and has loaded no collectives, and another core has its rank or it has none. A
     * data loader's worker is one. */
    bool bystander;
    const struct member *predecessor; /* that had its rank, and ended before it began */
    size_t generation;                /* how many predecessors it has */
    size_t attempt;
    struct rank_state rank_state;
};

struct job {
    struct member *members; /* by rank */
    size_t count;
    size_t ranks;      /* distinct */
    bool has_replicas; /* some rank is in two processes at once, so not all members wait for each other */
    uint32_t world_size;
    struct verdict *verdict;
    bool failed; /* for lack of memory */
};

#define JOB_FOREACH(member, job) \
    for ((member) = (job)->members; (member) < (job)->members + (job)->count; (member)++)

/* Calls `visit` for each. Jobs differ by their id, and attempts by their restart count, or else by time. */
int jobs_visit(const struct core *const *cores, size_t count, void (*visit)(struct job *job, void *context),
               void *context);

bool job_has_unseen(const struct job *job);

/* The size of the world, or if nothing states that, as much of it as the highest rank implies. */
uint32_t job_least_size(const struct job *job);

/* Changes the stances of those whose last execution has timed out, though only the whole job shows that. */
void job_presume_timeouts(struct job *job);

/* Whether the two cores' times can be compared as they are. */
bool on_same_clock(const struct core *a, const struct core *b);

/* How long after one rank another may stop that waits for it, given the usual execution. */
uint64_t slack_on_one_clock(uint64_t usual_ns);

/* How far apart in time two ranks that wait for each other may seem to stop, given the usual execution. */
uint64_t slack_between(const struct member *a, const struct member *b, uint64_t usual_ns);

/* Whether a call of that name copies from the device, as a checkpoint does. */
bool call_reads_device(struct text call);

/* The finding lasts until the next is added. NULL, and the job has failed, if memory runs out. */
struct finding *job_add_finding(struct job *job, enum finding_kind kind, const struct core *subject);
void job_list(struct job *job, struct core_list *list, const struct core *core);

/* How long the job's executions of a model have taken. Zeros if none has finished. */
struct precedent {
    uint64_t usual_ns;
    uint64_t longest_ns;
};

struct precedent job_precedent(const struct job *job, struct model model);

/* Each adds at most one finding, and returns whether that explains why the job has stopped or slowed. */
bool judge_crash(struct job *job, bool is_hung);
bool judge_hang(struct job *job, const struct member *overdue);
bool judge_stragglers(struct job *job);

/* The member that shows best that the job hangs, or NULL if it does not. */
const struct member *job_find_overdue(const struct job *job);

/* For a hang in which every rank waits. Returns whether it has named cores whose hardware errors rose. */
bool suspect_hardware(struct job *job, struct finding *finding);
/* Adds what the driver has reported of the job's cores, if anything. */
void tell_of_hardware(const struct job *job, struct finding *finding);
/* Says the same in a note, for a job that has no fault to say it in. */
void note_hardware(struct job *job);
