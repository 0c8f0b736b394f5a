/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/attempts.h"

#include "analysis/judge/timeouts.h"
#include "analysis/model/job-key.h"

static int compare_members(const struct member *a, const struct member *b) {
    return compare_attempts(a->owner, b->owner);
}

/* Only a daemon knows who runs a process. */
static bool has_owner(const struct origin *origin) {
    return origin->producer != 0;
}

static int by_id(const void *left, const void *right) {
    const struct origin *a = ((const struct member *)left)->owner, *b = ((const struct member *)right)->owner;
    int order = strcmp(a->job_id, b->job_id);

    order = order != 0 ? order : COMPARE(has_owner(b), has_owner(a));
    return order != 0 ? order : compare_attempts(a, b);
}

/* A plain trace beside the snapshots of one job is of that job. */
static void adopt_ownerless(struct member *members, size_t count) {
    const struct origin *first = NULL, *last = NULL;

    qsort(members, count, sizeof(*members), by_id);
    for (struct member *member = members; member < members + count; member++) {
        if (!first || !streq(first->job_id, member->owner->job_id))
            first = last = member->owner;
        if (has_owner(member->owner))
            last = member->owner;
        else if (has_owner(first) && compare_attempts(first, last) == 0 &&
                 first->restart == member->owner->restart)
            member->owner = first;
    }
}

static int compare_starts(const struct member *a, const struct member *b) {
    int order = COMPARE(a->core->seen.start_ns, b->core->seen.start_ns);

    order = order != 0 ? order : COMPARE(a->core->process->number, b->core->process->number);
    return order != 0 ? order : COMPARE(a->core->nc_idx, b->core->nc_idx);
}

static int by_rank(const void *left, const void *right) {
    const struct member *a = left, *b = right;
    int order = compare_members(a, b);

    order = order != 0 ? order : COMPARE(a->attempt, b->attempt);
    order = order != 0 ? order : COMPARE((uint32_t)a->rank, (uint32_t)b->rank);
    return order != 0 ? order : compare_starts(a, b);
}

static int by_start(const void *left, const void *right) {
    const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
    int order = compare_members(a, b);

    return order != 0 ? order : compare_starts(a, b);
}

static bool has_ended_before(const struct core *first, const struct core *second) {
    const struct process *process = first->process;
    uint64_t end_ns = process->origin.state == PROCESS_UNKNOWN ? process->latest_ns : process->now_ns;

    return process != second->process && process->origin.state != PROCESS_LIVE &&
           end_ns < second->seen.start_ns;
}

/* Without knowing that it has ended, a short ring of one rank may well lie before that of another. */
static bool is_known_gone_before(const struct core *first, const struct core *second) {
    return first->process->origin.state > PROCESS_LIVE && on_same_clock(first, second) &&
           second->known_from_start &&
           saturating_add(first->process->now_ns, NS_PER_SEC) < second->seen.start_ns;
}

static bool lasts_longer(const struct core *a, const struct core *b) {
    return b->process->origin.state > PROCESS_LIVE &&
           (a->process->origin.state <= PROCESS_LIVE || a->process->now_ns >= b->process->now_ns);
}

/* A worker runs beside its rank, on the same cores. A namesake elsewhere is of another replica. */
static bool may_be_beside(const struct member *a, const struct member *b) {
    const struct origin *one = &a->core->process->origin, *other = &b->core->process->origin;

    return (!one->host[0] || !other->host[0] || streq(one->host, other->host)) &&
           (one->first_core < 0 || other->first_core < 0 || one->first_core == other->first_core);
}

/* Where no namesake takes part, the first stands for the rank. */
static bool rule_is_worker(const struct member *members, size_t count, const struct member *member) {
    for (const struct member *each = members; each < members + count; each++)
        if ((each < member || core_takes_part(each->core)) && may_be_beside(each, member))
            return true;
    return false;
}

/* The members all have one rank, and are in the order of their starts. */
static void link_namesakes(struct member *members, size_t count) {
    const struct member *holder = NULL;

    for (struct member *member = members; member < members + count; member++)
        if (core_takes_part(member->core)) {
            if (holder && member->rank >= 0 && has_ended_before(holder->core, member->core))
                member->predecessor = holder;
            member->generation = member->predecessor ? member->predecessor->generation + 1 : 0;
            holder = member;
        }
    for (struct member *member = members; member < members + count; member++)
        member->bystander =
            !core_takes_part(member->core) && (member->rank < 0 || rule_is_worker(members, count, member));
}

/* Whether every rank of a job has been begun again equally often. The members are in the order of their
 * ranks. */
static bool restart_in_step(const struct member *members, size_t count) {
    size_t restarts = members[count - 1].generation;

    for (size_t i = 0; i < count; i++) {
        bool is_first = i == 0 || members[i - 1].rank != members[i].rank;
        bool is_last = i + 1 == count || members[i + 1].rank != members[i].rank;

        if ((!is_first && !members[i].predecessor) || (is_last && members[i].generation != restarts))
            return false;
    }
    return restarts > 0;
}

/* Counting needs no clock, so it is right where attempts are closer together than the hosts' clocks. */
static void count_attempts(struct member *members, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_members(&members[first], &members[end]) == 0)
            end++;
        if (restart_in_step(members + first, end - first))
            for (size_t i = first; i < end; i++)
                members[i].attempt = members[i].generation;
    }
}

/* Though the launcher has not counted one, a new attempt begins when a rank begins again, or when all before
 * have gone. */
static int number_attempts(struct member *members, size_t count) {
    CLEANUP(freep) struct member **order = calloc(count, sizeof(*order));
    size_t attempt = 0;

    if (!order)
        return -ENOMEM;
    adopt_ownerless(members, count);
    qsort(members, count, sizeof(*members), by_rank);
    for (size_t first = 0, i = 0; i < count; i++) {
        order[i] = &members[i];
        if (i + 1 == count || members[i + 1].rank != members[i].rank ||
            compare_members(&members[i], &members[i + 1]) != 0) {
            link_namesakes(members + first, i + 1 - first);
            first = i + 1;
        }
    }
    qsort(order, count, sizeof(*order), by_start);
    for (size_t i = 0, last = 0; i < count; i++) {
        const struct member *predecessor = order[i]->predecessor;
        bool all_gone = i > 0 && is_known_gone_before(order[last]->core, order[i]->core);

        attempt += all_gone || (predecessor && predecessor->attempt == attempt);
        order[i]->attempt = attempt;
        if (i == 0 || compare_members(order[i], order[last]) != 0 ||
            lasts_longer(order[i]->core, order[last]->core))
            last = i;
    }
    count_attempts(members, count);
    qsort(members, count, sizeof(*members), by_rank);
    return 0;
}

static void count_ranks(struct job *job) {
    const struct member *previous = NULL;
    struct member *member;

    JOB_FOREACH(member, job) {
        const struct core *core = member->core;

        member->predecessor = NULL;
        member->rank_state = judge_rank_state(core);
        job->world_size =
            MAX(job->world_size, core->world_size ? core->world_size : core->process->origin.world_size);
        if (member->bystander)
            continue;
        if (previous && previous->rank == member->rank && member->rank >= 0)
            job->repeats += previous->core->process != core->process;
        else
            job->ranks++;
        previous = member;
    }
    job_presume_timeouts(job);
}

int jobs_visit(const struct core *const *cores, size_t count, void (*visit)(struct job *job, void *context),
               void *context) {
    CLEANUP(freep) struct member *members = calloc(count + 1, sizeof(*members));

    for (size_t i = 0; members && i < count; i++)
        members[i] = (struct member){
            .core = cores[i], .owner = &cores[i]->process->origin, .rank = core_rank(cores[i])};
    if (!members || (count > 0 && number_attempts(members, count) < 0))
        return -ENOMEM;

    for (struct member *first = members; first < members + count;) {
        struct job job = {.members = first};

        while (first < members + count && compare_members(job.members, first) == 0 &&
               first->attempt == job.members->attempt)
            first++;
        job.count = (size_t)(first - job.members);
        count_ranks(&job);
        visit(&job, context);
        if (job.failed)
            return -ENOMEM;
    }
    return 0;
}
