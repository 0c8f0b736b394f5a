/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/notes.h"

/* Unfinished calls */

/* A running job is always inside some call, which is worth a word only once it has lasted. */
static const struct open_span *find_unfinished(const struct member *member) {
    const struct core *core = member->core;
    const struct open_span *span = member->rank_state.span;

    if (core->process->origin.state == PROCESS_LIVE)
        return span && open_span_age(core, span) >= HELD_UP_NS ? span : NULL;
    if (span && !member->rank_state.is_sure)
        return NULL;
    for (size_t i = core->open_count; !span && i-- > 0;)
        if (core->open[i].unsynced && !core->open[i].doubtful)
            span = &core->open[i];
    return span;
}

static bool is_absent(const struct member *member) {
    return member->rank_state.posture == POSTURE_ABSENT && !member->bystander &&
           member->standing == STANDING_NONE;
}

/* A running job is caught like this too, for a moment of each step, so these ranks are no culprits. */
static void point_to_absent(struct job *job) {
    size_t waiting = 0, absent = 0;
    struct member *member;

    JOB_FOREACH(member, job) {
        waiting += member_waits(member);
        absent += is_absent(member);
    }
    JOB_FOREACH(member, job)
        if (absent <= waiting && is_absent(member))
            member->standing = STANDING_AWAITED;
}

void note_unfinished(struct job *job) {
    const struct member *first = NULL;
    struct member *member;

    JOB_FOREACH(member, job) {
        const struct open_span *span = find_unfinished(member);

        if (!span)
            continue;
        member->rank_state.span = span;
        member->standing = STANDING_WAITING;
        first = first ? first : member;
    }
    if (first && first->rank_state.ending == ENDING_NONE)
        point_to_absent(job);

    struct finding *finding = first ? job_add_stop(job, FINDING_UNFINISHED, STOP_UNFINISHED, first) : NULL;
    if (finding) {
        finding->since_ns = first->rank_state.span->start_ns;
        finding->duration_ns = open_span_age(first->core, first->rank_state.span);
    }
}

/* Missing events */

/* A history has no open spans at all, and tells of stops in another way. */
static bool rule_cannot_be_seen(const struct member *member) {
    const struct execution *last = last_execution(member->core);

    return member->rank_state.posture == POSTURE_UNKNOWN &&
           member->core->process->origin.state == PROCESS_LIVE && last && last->source != FROM_HISTORY &&
           member->rank_state.age_ns >= OVERDUE_NS;
}

void note_missing_events(struct job *job) {
    const struct member *member;

    JOB_FOREACH(member, job)
        if (rule_cannot_be_seen(member)) {
            struct finding *finding = job_add_stop(job, FINDING_UNDECIDED, STOP_UNSEEN, member);

            if (finding)
                finding->since_ns = member->rank_state.since_ns;
            return;
        }
}

/* Device memory */

#define READINGS_MAX 64U

/* The latest readings, as far back as each is more than the one before. A job takes its memory in its first
 * executions, so those do not count. */
static size_t find_rise(const struct core *core, const struct fact **readings) {
    bool has_start = core->executions_forgotten == 0 && core->execution_count > PAST_MIN;
    uint64_t warm_ns = has_start ? core->executions[PAST_MIN].start_ns : 0;
    size_t count = 0;

    FACT_FOREACH(fact, &core->process->facts, FACT_MEMORY) {
        if (fact->nc_idx != (int32_t)core->nc_idx || fact->time.start_ns > core->process->now_ns)
            continue;
        if (count == READINGS_MAX ||
            (count > 0 && (fact->memory.used_bytes <= readings[count - 1]->memory.used_bytes ||
                           fact->time.start_ns <= readings[count - 1]->time.start_ns ||
                           (core->known_from_start && readings[count - 1]->time.start_ns < warm_ns))))
            count = 0;
        readings[count++] = fact;
    }
    return count;
}

/* In bytes a nanosecond. */
static double rate_between(const struct fact *first, const struct fact *last) {
    return (double)(last->memory.used_bytes - first->memory.used_bytes) /
           (double)(last->time.start_ns - first->time.start_ns);
}

/* A cache fills ever more slowly, and then stays as it is. A leak keeps its pace. */
static bool rule_grows_steadily(const struct member *member, struct growth *ret) {
    const struct fact *readings[READINGS_MAX];
    size_t count = member->core->execution_count > PAST_MIN ? find_rise(member->core, readings) : 0;

    if (count < GROWTH_READINGS_MIN)
        return false;

    const struct fact *first = readings[0], *middle = readings[count / 2], *last = readings[count - 1];
    double rate = rate_between(middle, last);
    *ret = (struct growth){
        .since_ns = first->time.start_ns,
        .used_bytes = last->memory.used_bytes,
        .limit_bytes = last->memory.limit_bytes,
        .bytes_per_hour = (uint64_t)MIN(rate * (double)NS_PER_HOUR, 1e18),
        .full_in_ns = (uint64_t)MIN(
            (double)saturating_sub(last->memory.limit_bytes, last->memory.used_bytes) / rate, 1e18),
    };
    return rate >= GROWTH_PACE_MIN * rate_between(first, middle) && ret->full_in_ns <= GROWTH_HORIZON_NS &&
           saturating_sub(member->rank_state.progress_ns, last->time.start_ns) <=
               last->time.start_ns - middle->time.start_ns;
}

void note_memory_growth(struct job *job) {
    const struct member *member, *soonest = NULL;
    struct growth growth, worst = {0};

    JOB_FOREACH(member, job)
        if (rule_grows_steadily(member, &growth) && (!soonest || growth.full_in_ns < worst.full_in_ns)) {
            soonest = member;
            worst = growth;
        }

    struct finding *finding = soonest ? job_add_finding(job, FINDING_MEMORY_GROWTH, soonest->core) : NULL;
    if (finding) {
        finding->side = SIDE_DEVICE;
        finding->since_ns = worst.since_ns;
        finding->growth = worst;
    }
}
