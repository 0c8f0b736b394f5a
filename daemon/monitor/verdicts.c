/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/verdicts.h"

#include "analysis/explain/explain.h"
#include "analysis/judge/ending.h"
#include "analysis/model/job-key.h"
#include "daemon/base/log.h"
#include "daemon/monitor/evidence.h"
#include "daemon/monitor/meter.h"
#include "daemon/monitor/stops.h"

struct known_finding {
    uint64_t signature;
    enum finding_kind kind;
    uint64_t lost_ns; /* as the history has it, like the next */
    bool has_end;
};

void verdicts_release(struct verdicts *verdicts) {
    free(TAKE_PTR(verdicts->known));
}

static const struct producer *producer_of(const struct core *core) {
    return CONTAINER_OF(core->process, struct watched, process)->producer;
}

static const struct core *witness_of(const struct finding *finding) {
    return finding->waiting.count > 0 ? finding->waiting.items[0] : finding->subject;
}

#define LOG_FINDING(finding, level, event, words)                                             \
    LOG(level, event, PRODUCER_PEER(producer_of((finding)->subject)), "job %s " words ". %s", \
        PRINTABLE(job_name(finding)), (finding)->message.data)

static struct text job_name(const struct finding *finding) {
    const char *job_id = finding->subject->process->origin.job_id;

    return text_of(job_id[0] ? job_id : "without an id");
}

/* Numerical errors are reported by the core that has them. */
static bool is_reported(const struct finding *finding) {
    return finding_is_fault(finding) && finding->kind != FINDING_NUMERICAL_ERROR;
}

static void log_and_count(struct store *store, const struct finding *finding) {
    if (finding->kind == FINDING_HANG) {
        store_count(store, COUNTER_HANGS);
        LOG_FINDING(finding, LOG_WARNING, "hang", "hangs");
    } else if (finding->kind == FINDING_CRASH)
        LOG_FINDING(finding, LOG_WARNING, "job-crash", "has crashed");
    else if (finding->kind == FINDING_OUT_OF_MEMORY)
        LOG_FINDING(finding, LOG_WARNING, "out-of-memory", "has run out of device memory");
    else if (finding->kind == FINDING_STRAGGLER) {
        store_count(store, COUNTER_STRAGGLERS);
        LOG_FINDING(finding, LOG_NOTICE, "straggler", "is held back");
    } else {
        store_count(store, COUNTER_SLOWDOWNS);
        LOG_FINDING(finding, LOG_NOTICE, "slowdown", "has slowed down");
    }
}

/* New findings */

/* A finding is new when its kind, its attempt or its culprits are. A process is of one attempt. */
static uint64_t signature_of(const struct finding *finding) {
    uint64_t words[] = {finding->kind, 0,
                        finding->culprits.count == 0 ? producer_of(witness_of(finding))->id : 0};

    for (size_t i = 0; i < finding->culprits.count; i++) {
        uint64_t core[] = {producer_of(finding->culprits.items[i])->id, finding->culprits.items[i]->nc_idx};

        words[1] += hash_bytes(core, sizeof(core));
    }
    return hash_bytes(words, sizeof(words));
}

static void announce(struct monitor *monitor, const struct finding *finding) {
    struct store *store = monitor->timer->store;

    if (!is_reported(finding) || (finding->kind == FINDING_HANG && store->config->stall_threshold_ns == 0))
        return;
    recorder_add_finding(&monitor->recorder, finding);
    log_and_count(store, finding);
    if (!finding_kind_is_stoppage(finding->kind))
        return;
    stops_note_finding(monitor, finding);
    evidence_save(monitor->incidents.evidence,
                  &(struct trigger){finding_kind_names[finding->kind], finding->message.data,
                                    finding->since_ns, true, &finding->subject->process->origin});
}

static bool is_in_scope(enum finding_kind kind, enum judge_scope scope) {
    return scope == JUDGE_ALL || finding_kind_is_stoppage(kind);
}

/* History gets a slow stretch again when it has ended, and whenever it has cost a quarter more. */
static void follow_up(struct monitor *monitor, const struct finding *finding, const struct known_finding *old,
                      struct known_finding *known) {
    if (finding_is_slowness(finding) &&
        (known->has_end != old->has_end || known->lost_ns > old->lost_ns + old->lost_ns / 4))
        recorder_add_finding(&monitor->recorder, finding);
    else
        *known = *old;
}

static void announce_new(struct monitor *monitor, const struct verdict *verdict, enum judge_scope scope) {
    struct verdicts *verdicts = &monitor->incidents.verdicts;
    size_t old_count = verdicts->count, kept = 0;

    if (ARRAY_RESERVE(verdicts->known, verdicts->capacity, old_count + verdict->count) < 0)
        return;
    for (size_t i = 0; i < verdict->count; i++) {
        const struct finding *finding = &verdict->findings[i];
        const struct known_finding *old = verdicts->known, *end = old + old_count;

        if (!is_in_scope(finding->kind, scope))
            continue;

        struct known_finding *known = &verdicts->known[verdicts->count++];
        *known = (struct known_finding){signature_of(finding), finding->kind, finding->duration_ns,
                                        finding->until_ns != 0};
        while (old < end && old->signature != known->signature)
            old++;
        if (old == end)
            announce(monitor, finding);
        else
            follow_up(monitor, finding, old, known);
    }
    for (size_t i = 0; i < verdicts->count; i++)
        if (i >= old_count || !is_in_scope(verdicts->known[i].kind, scope))
            verdicts->known[kept++] = verdicts->known[i];
    verdicts->count = kept;
}

/* The meters' parts */

static void clear_standings(struct monitor *monitor, enum judge_scope scope) {
    struct meter *meter;

    for (const struct watched *process = monitor->processes; process; process = process->hh.next)
        METER_FOREACH(meter, process)
            for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
                if (is_in_scope(kind, scope))
                    meter->standings[kind] = STANDING_NONE;
}

static void set_standings(const struct finding *finding, const struct core_list *list,
                          enum standing standing) {
    for (size_t i = 0; i < list->count && is_reported(finding) && finding->until_ns == 0; i++) {
        meter_of(list->items[i])->standings[finding->kind] = standing;
        meter_of(list->items[i])->causes[finding->kind] = finding->cause;
        if (finding_is_slowness(finding))
            meter_of(list->items[i])->slowdown = MAX(finding->slowdown, 0);
    }
}

static void take_table(const struct finding *finding) {
    bool may_resume = finding->kind == FINDING_HANG || finding->stop.reason == STOP_BUSY;

    for (const struct stop_row *row = finding->stop.rows;
         row && row < finding->stop.rows + finding->stop.row_count; row++) {
        struct meter *meter = meter_of(row->core);
        uint64_t since_ns = meter->standstill.since_ns != 0 ? meter->standstill.since_ns : finding->since_ns;

        if (row->standing == STANDING_WAITING && finding_kind_is_stoppage(finding->kind))
            meter_note_timeout(meter, row->state.timeout);
        if (!may_resume || row->standing == STANDING_NONE)
            continue;
        use_totals_advance(&meter->uses, use_of_stop(finding), row->core->process->now_ns);
        meter->standstill = (struct standstill){
            .since_ns = row->core == witness_of(finding) ? since_ns : 0,
            .seen_ns = row->core->process->now_ns,
            .finished = meter->finished,
            .cause = finding->kind == FINDING_PAUSE ? finding->cause : CAUSE_UNKNOWN,
            .was_awaited = row->standing >= STANDING_AWAITED || meter->standstill.was_awaited,
        };
    }
}

/* Stops that are over */

/* A timeout may count as one execution. */
static bool has_resumed(const struct meter *meter) {
    const struct standstill *standstill = &meter->standstill;

    return standstill->since_ns != 0 && meter->standings[FINDING_HANG] == STANDING_NONE &&
           meter->finished >=
               standstill->finished + (judge_ending(meter->core.process) == ENDING_SUCCESS ? 1 : 2);
}

static int by_rank(const void *left, const void *right) {
    return COMPARE((uint32_t)core_rank(*(const struct core *const *)left),
                   (uint32_t)core_rank(*(const struct core *const *)right));
}

static int take_awaited(struct monitor *monitor, struct finding *pause) {
    struct meter *meter;
    int r = 0;

    for (const struct watched *process = monitor->processes; process; process = process->hh.next)
        if (compare_attempts(&process->process.origin, &pause->subject->process->origin) == 0)
            METER_FOREACH(meter, process)
                if (TAKE(meter->standstill, (struct standstill){0}).was_awaited && r == 0)
                    r = core_list_add(&pause->bottleneck, &meter->core);
    if (pause->bottleneck.count > 1)
        qsort(pause->bottleneck.items, pause->bottleneck.count, sizeof(const struct core *), by_rank);
    return r;
}

static void close_stop(struct monitor *monitor, const struct meter *meter) {
    CLEANUP(finding_release)
    struct finding pause = {
        .kind = FINDING_PAUSE,
        .cause = meter->standstill.cause,
        .subject = &meter->core,
        .since_ns = meter->standstill.since_ns,
        .until_ns = meter->standstill.seen_ns,
        .duration_ns = saturating_sub(meter->standstill.seen_ns, meter->standstill.since_ns),
        .stop.reason = STOP_RESUMED,
    };

    if (take_awaited(monitor, &pause) < 0 || explain(&(struct verdict){.findings = &pause, .count = 1}) < 0) {
        store_count(monitor->timer->store, COUNTER_OUT_OF_RESOURCES);
        return;
    }
    recorder_add_finding(&monitor->recorder, &pause);
    LOG_FINDING(&pause, LOG_NOTICE, "resumed", "has resumed");
}

void verdicts_take(struct monitor *monitor, const struct verdict *verdict, enum judge_scope scope) {
    struct meter *meter;

    clear_standings(monitor, scope);
    for (size_t i = 0; i < verdict->count; i++) {
        const struct finding *finding = &verdict->findings[i];

        set_standings(finding, &finding->waiting, STANDING_WAITING);
        set_standings(finding, &finding->culprits, STANDING_CULPRIT);
        take_table(finding);
    }
    announce_new(monitor, verdict, scope);
    for (const struct watched *process = monitor->processes; process; process = process->hh.next)
        METER_FOREACH(meter, process)
            if (has_resumed(meter))
                close_stop(monitor, meter);
}
