/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/incident.h"

#include "analysis/explain/explain.h"
#include "analysis/explain/wording.h"
#include "common/base/show.h"
#include "daemon/base/log.h"
#include "daemon/monitor/monitor.h"

#include <inttypes.h>
#include <stdio.h>

#define CHECKS_PER_THRESHOLD 16
#define JUDGE_EVERY_NS (500 * NS_PER_MS)
#define STRAGGLERS_EVERY_NS (10 * NS_PER_SEC)
/* After a death, the time for a launcher to kill the other ranks, and so for the judge to see who went first.
 */
#define AFTER_DEATH_NS (500 * NS_PER_MS)

struct known_finding {
    uint64_t signature;
    enum finding_kind kind;
};

void incidents_release(struct incidents *incidents) {
    free(TAKE_PTR(incidents->known));
}

static const struct producer *producer_of(const struct core *core) {
    return CONTAINER_OF(core->process, struct watched, process)->producer;
}

/* An import is history, and an earlier daemon has spoken of what ended under it. */
static bool is_news(const struct monitor *monitor, const struct watched *process) {
    return !watched_is_import(process) &&
           !(process->ended && process->producer->ledger->since_ns < monitor->opened_ns);
}

/* What one core or process shows by itself */

static void report_stall(struct monitor *monitor, const struct producer *producer, struct meter *meter) {
    struct store *store = monitor->timer->store;
    struct core *core = &meter->core;
    struct interval began = {meter->stalls_known_ns + 1,
                             saturating_sub(core->process->now_ns, store->config->stall_threshold_ns)};
    char message[2048];

    core_list_open(core);

    const struct open_span *span = judge_innermost(core, began);
    if (!span)
        return;
    meter->stalls_known_ns = began.stop_ns;
    store_count(store, COUNTER_STALLS);
    snprintf(message, sizeof(message), "%s, in " PRODUCER_FORMAT ", has stalled for %s in %s", PLACE(core),
             PRODUCER_ARG(producer), SHOW_DURATION(open_span_age(core, span)), SPAN_LABEL(span));
    LOG(LOG_WARNING, "stall", PRODUCER_PEER(producer), "%s", message);
    evidence_save(monitor->incidents.evidence,
                  &(struct trigger){"stall", message, span->start_ns, false, &core->process->origin});
}

static void report_errors(struct monitor *monitor, const struct producer *producer, struct meter *meter) {
    uint64_t count = meter->core.numerical_errors - meter->errors_known;
    char message[2048];

    if (count == 0)
        return;
    meter->errors_known += count;
    snprintf(message, sizeof(message), "%s, in " PRODUCER_FORMAT ", has had %" PRIu64 " numerical error%s",
             PLACE(&meter->core), PRODUCER_ARG(producer), count, PLURAL(count));
    recorder_add_errors(&monitor->recorder, &meter->core, FINDING_NUMERICAL_ERROR, message);
    LOG(LOG_WARNING, "numerical-error", PRODUCER_PEER(producer), "%s", message);
    evidence_save(monitor->incidents.evidence, &(struct trigger){"numerical-error", message, monitor->now_ns,
                                                                 false, &meter->core.process->origin});
}

/* It may be a victim, so this only says what happened. */
static void report_death(struct monitor *monitor, const struct watched *process) {
    struct incidents *incidents = &monitor->incidents;
    const struct open_span *span = NULL;
    char message[1024];
    struct meter *meter;

    METER_FOREACH(meter, process) {
        core_list_open(&meter->core);
        span = span ? span : judge_innermost(&meter->core, ANY_TIME);
    }
    if (span) {
        store_count(monitor->timer->store, COUNTER_CRASHES);
        snprintf(message, sizeof(message), PRODUCER_FORMAT " died in %s", PRODUCER_ARG(process->producer),
                 SPAN_LABEL(span));
        LOG(LOG_WARNING, "crash", PRODUCER_PEER(process->producer), "%s", message);
        evidence_hold(incidents->evidence,
                      &(struct trigger){"crash", message, span->start_ns, true, &process->process.origin});
    }
    if (incidents->death_seen_ns == 0)
        incidents->death_seen_ns = monitor->pass_began_ns;
}

void incidents_note(struct monitor *monitor, struct watched *process) {
    process->stops.is_due |= process->ended;
    if (is_news(monitor, process) && process->process.origin.state == PROCESS_DIED)
        report_death(monitor, process);
}

/* What the judge says of the jobs */

/* A finding is new when its kind, its attempt or its culprits are. */
static uint64_t signature_of(const struct finding *finding) {
    const struct origin *origin = &finding->subject->process->origin;
    uint64_t words[] = {
        finding->kind, hash_bytes(origin->job_id, strlen(origin->job_id)),      origin->restart, 0, 0,
        origin->uid,   hash_bytes(origin->namespace, strlen(origin->namespace))};

    for (size_t i = 0; i < finding->culprits.count; i++)
        words[3] +=
            producer_of(finding->culprits.items[i])->id * CORES_MAX + finding->culprits.items[i]->nc_idx;
    if (finding->culprits.count == 0)
        words[4] = producer_of(finding->waiting.count > 0 ? finding->waiting.items[0] : finding->subject)->id;
    return hash_bytes(words, sizeof(words));
}

static void announce(struct monitor *monitor, const struct finding *finding) {
    const struct producer *producer = producer_of(finding->subject);
    const char *job_id = finding->subject->process->origin.job_id;
    const char *job = PRINTABLE(text_of(job_id[0] ? job_id : "without an id"));
    struct store *store = monitor->timer->store;

    recorder_add_finding(&monitor->recorder, finding);
    if (finding->kind == FINDING_STRAGGLER) {
        store_count(store, COUNTER_STRAGGLERS);
        LOG(LOG_NOTICE, "straggler", PRODUCER_PEER(producer), "job %s is held back. %s", job,
            finding->message.data);
        return;
    }
    stops_note_finding(monitor, finding);
    if (finding->kind == FINDING_HANG) {
        store_count(store, COUNTER_HANGS);
        LOG(LOG_WARNING, "hang", PRODUCER_PEER(producer), "job %s hangs. %s", job, finding->message.data);
    } else
        LOG(LOG_WARNING, "job-crash", PRODUCER_PEER(producer), "job %s has crashed. %s", job,
            finding->message.data);
    evidence_save(monitor->incidents.evidence,
                  &(struct trigger){finding_kind_names[finding->kind], finding->message.data,
                                    finding->since_ns, true, &finding->subject->process->origin});
}

static bool is_reported(const struct monitor *monitor, const struct finding *finding) {
    return finding->kind == FINDING_HANG
               ? monitor->timer->store->config->stall_threshold_ns > 0
               : finding->kind == FINDING_CRASH || finding->kind == FINDING_STRAGGLER;
}

static void set_standings(const struct finding *finding) {
    for (size_t i = 0; i < finding->waiting.count; i++)
        meter_note_waiting(meter_of(finding->waiting.items[i]), finding->kind);
    for (size_t i = 0; i < finding->culprits.count; i++)
        meter_of(finding->culprits.items[i])->standings[finding->kind] = STANDING_CULPRIT;
}

static void take_verdict(struct monitor *monitor, const struct verdict *verdict, enum judge_scope scope) {
    struct incidents *incidents = &monitor->incidents;
    size_t old_count = incidents->known_count, kept = 0;

    if (ARRAY_RESERVE(incidents->known, incidents->known_capacity, old_count + verdict->count) < 0)
        return;
    for (const struct finding *finding = verdict->findings; finding < verdict->findings + verdict->count;
         finding++) {
        struct known_finding known = {signature_of(finding), finding->kind};
        bool is_new = is_reported(monitor, finding);

        for (size_t i = 0; i < old_count && is_new; i++)
            is_new = incidents->known[i].signature != known.signature;
        incidents->known[incidents->known_count++] = known;
        set_standings(finding);
        if (is_new)
            announce(monitor, finding);
    }
    for (size_t i = 0; i < incidents->known_count; i++)
        if (i >= old_count || (scope == JUDGE_STOPPAGES && incidents->known[i].kind == FINDING_STRAGGLER))
            incidents->known[kept++] = incidents->known[i];
    incidents->known_count = kept;
    open_findings_update(monitor, verdict, scope);
}

static void call_judge(struct monitor *monitor, enum judge_scope scope) {
    CLEANUP(verdict_release) struct verdict verdict = {0};
    CLEANUP(freep) const struct core **cores = NULL;
    size_t count = 0, capacity = 0;
    struct meter *meter;
    int r = 0;

    for (const struct watched *process = monitor->processes; process; process = process->hh.next)
        METER_FOREACH(meter, process) {
            for (enum finding_kind kind = 0;
                 kind < (scope == JUDGE_ALL ? FINDING_KIND_COUNT : FINDING_STRAGGLER); kind++)
                meter->standings[kind] = STANDING_NONE;
            if (r < 0 || !is_news(monitor, process) || (r = ARRAY_RESERVE(cores, capacity, count + 1)) < 0)
                continue;
            core_list_open(&meter->core);
            cores[count++] = &meter->core;
        }
    if (r < 0 || judge(cores, count, scope, &verdict) < 0 || explain(&verdict) < 0)
        store_count(monitor->timer->store, COUNTER_OUT_OF_RESOURCES);
    else
        take_verdict(monitor, &verdict, scope);
}

/* When */

static bool is_due(const struct monitor *monitor, uint64_t *last_ns, uint64_t every_ns) {
    if (monitor->pass_began_ns - *last_ns < every_ns)
        return false;
    *last_ns = monitor->pass_began_ns;
    return true;
}

/* The timer stops after the last process has ended, so then there is no later pass to wait for. */
static bool should_judge(struct monitor *monitor) {
    struct incidents *incidents = &monitor->incidents;
    bool any_live = false;

    for (const struct watched *process = monitor->processes; process && !any_live; process = process->hh.next)
        any_live = !process->ended;
    if (incidents->death_seen_ns != 0)
        return !any_live || monitor->pass_began_ns - incidents->death_seen_ns >= AFTER_DEATH_NS;
    return is_due(monitor, &incidents->judged_ns, any_live ? JUDGE_EVERY_NS : 0);
}

void incidents_report(struct monitor *monitor) {
    struct incidents *incidents = &monitor->incidents;
    uint64_t threshold_ns = monitor->timer->store->config->stall_threshold_ns;
    bool judging = should_judge(monitor);
    bool check_stalls =
        threshold_ns > 0 &&
        (is_due(monitor, &incidents->stalls_checked_ns, threshold_ns / CHECKS_PER_THRESHOLD) || judging);
    struct meter *meter;

    for (const struct watched *process = monitor->processes; process; process = process->hh.next)
        if (is_news(monitor, process))
            METER_FOREACH(meter, process) {
                report_errors(monitor, process->producer, meter);
                if (check_stalls && !process->ended)
                    report_stall(monitor, process->producer, meter);
            }
    if (!judging)
        return;
    call_judge(monitor, is_due(monitor, &incidents->stragglers_judged_ns, STRAGGLERS_EVERY_NS)
                            ? JUDGE_ALL
                            : JUDGE_STOPPAGES);
    for (struct watched *process = monitor->processes; process; process = process->hh.next)
        if (is_news(monitor, process))
            stops_record(monitor, process);
    evidence_save_held(incidents->evidence);
    incidents->death_seen_ns = 0;
}
