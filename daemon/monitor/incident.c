/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/incident.h"

#include "analysis/explain/explain.h"
#include "analysis/explain/wording.h"
#include "analysis/judge/ending.h"
#include "common/base/show.h"
#include "daemon/base/log.h"
#include "daemon/monitor/evidence.h"
#include "daemon/monitor/meter.h"
#include "daemon/monitor/open-findings.h"
#include "daemon/monitor/stops.h"
#include "daemon/monitor/verdicts.h"

#include <inttypes.h>
#include <stdio.h>

#define CHECKS_PER_THRESHOLD 16
#define JUDGE_EVERY_NS (500 * NS_PER_MS)
#define STRAGGLERS_EVERY_NS (10 * NS_PER_SEC)
/* After a death, the time for a launcher to kill the other ranks, and so for the judge to see who went first.
 */
#define AFTER_DEATH_NS (500 * NS_PER_MS)

void incidents_release(struct incidents *incidents) {
    verdicts_release(&incidents->verdicts);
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
    recorder_add_errors(&monitor->recorder, &meter->recorded, FINDING_NUMERICAL_ERROR, message);
    LOG(LOG_WARNING, "numerical-error", PRODUCER_PEER(producer), "%s", message);
    evidence_save(monitor->incidents.evidence, &(struct trigger){"numerical-error", message, monitor->now_ns,
                                                                 false, &meter->core.process->origin});
}

/* It may be a victim, so this only says what happened. A relay loses its last poll, and perhaps the span's
 * end. */
static void report_death(struct monitor *monitor, const struct watched *process) {
    struct incidents *incidents = &monitor->incidents;
    enum ending ending = judge_ending(&process->process);
    bool is_polled = process->producer->ledger->hello.source == SOURCE_RELAY;
    const struct open_span *span = NULL;
    char message[1024];
    struct meter *meter;

    METER_FOREACH(meter, process) {
        core_list_open(&meter->core);
        span = span ? span : judge_innermost(&meter->core, ANY_TIME);
    }
    if (span && ending != ENDING_KILLED && ending != ENDING_ASKED) {
        store_count(monitor->timer->store, COUNTER_CRASHES);
        snprintf(message, sizeof(message), PRODUCER_FORMAT " died%s in %s", PRODUCER_ARG(process->producer),
                 is_polled ? ", and was last seen" : "", SPAN_LABEL(span));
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

static void call_judge(struct monitor *monitor, enum judge_scope scope) {
    CLEANUP(verdict_release) struct verdict verdict = {0};
    CLEANUP(freep) const struct core **cores = NULL;
    size_t count = 0, capacity = 0;
    struct meter *meter;
    int r = 0;

    for (const struct watched *process = monitor->processes; process; process = process->hh.next)
        METER_FOREACH(meter, process) {
            if (r < 0 || !is_news(monitor, process) || (r = ARRAY_RESERVE(cores, capacity, count + 1)) < 0)
                continue;
            core_list_open(&meter->core);
            cores[count++] = &meter->core;
        }
    if (r < 0 || judge(cores, count, scope, &verdict) < 0 || explain(&verdict) < 0)
        store_count(monitor->timer->store, COUNTER_OUT_OF_RESOURCES);
    else {
        verdicts_take(monitor, &verdict, scope);
        open_findings_update(monitor, &verdict, scope);
    }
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
