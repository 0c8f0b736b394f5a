/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/incident.h"

#include "daemon/base/log.h"

#include <inttypes.h>
#include <stdio.h>

#define CHECKS_PER_THRESHOLD 16

/* The open spans that began within a stretch of time, and the one among them that says the most. */
struct suspects {
    uint64_t after_ns;
    uint64_t until_ns;
    uint64_t count;
    uint64_t latest_ns;

    uint64_t start_ns;
    bool on_device;
    char description[640];
};

static void describe(const struct span *span, char *out, size_t capacity) {
    char operation[64] = "", execution[64] = "";
    uint64_t op_id;

    if (event_number(span->start, KEY_OP_ID, &op_id))
        snprintf(operation, sizeof(operation), ", op_id %" PRIu64, op_id);
    if (span->exec_id != EXEC_ID_NONE)
        snprintf(execution, sizeof(execution), ", exec_id %" PRIu64, span->exec_id);
    snprintf(out, capacity, "%.128s%s%s%s%s", PRINTABLE(event_type_name(span->start)), operation, execution,
             span->model.name.data ? ", model " : "", PRINTABLE(span->model.name));
}

/* The host waits for the device, and an outer span for an inner one. */
static void consider(void *context, const struct span *span) {
    struct suspects *suspects = context;

    if (span->doubtful || span->unsynced || span->start_ns <= suspects->after_ns ||
        span->start_ns > suspects->until_ns)
        return;
    suspects->latest_ns = MAX(suspects->latest_ns, span->start_ns);
    if (suspects->count++ > 0 && suspects->on_device && !span->on_device)
        return;
    suspects->start_ns = span->start_ns;
    suspects->on_device = span->on_device;
    describe(span, suspects->description, sizeof(suspects->description));
}

bool stalls_are_due(struct monitor *monitor) {
    uint64_t threshold = monitor->timer->store->config->stall_threshold_ns;

    if (threshold == 0 ||
        monitor->pass_began_ns - monitor->stalls_checked_ns < threshold / CHECKS_PER_THRESHOLD)
        return false;
    monitor->stalls_checked_ns = monitor->pass_began_ns;
    return true;
}

static void report_stall(struct monitor *monitor, const struct process *process, struct meter *meter) {
    struct store *store = monitor->timer->store;
    uint64_t now = process_now(process);
    struct suspects suspects = {meter->stalls_known_ns,
                                saturating_sub(now, store->config->stall_threshold_ns), .count = 0};

    core_spans_each_open(&meter->spans, consider, &suspects);
    if (suspects.count == 0)
        return;
    meter->stalls_known_ns = suspects.latest_ns;
    store_count(store, COUNTER_STALLS);
    LOG(LOG_WARNING, "stall", PRODUCER_PEER(process->producer),
        "core %u of " PRODUCER_FORMAT " has stalled for %.1f s in %s", meter->nc_idx,
        PRODUCER_ARG(process->producer), (double)(now - suspects.start_ns) / NS_PER_SEC,
        suspects.description);
    evidence_save(monitor->evidence, "stall", suspects.start_ns);
}

static void report_errors(struct monitor *monitor, const struct process *process, struct meter *meter) {
    uint64_t count = meter->numerical_errors - meter->errors_known;

    if (count == 0)
        return;
    meter->errors_known = meter->numerical_errors;
    LOG(LOG_WARNING, "numerical-error", PRODUCER_PEER(process->producer),
        "core %u of " PRODUCER_FORMAT " has had %" PRIu64 " numerical error%s", meter->nc_idx,
        PRODUCER_ARG(process->producer), count, count == 1 ? "" : "s");
    evidence_save(monitor->evidence, "numerical-error", meter->latest_ns);
}

static void report_crash(struct monitor *monitor, const struct process *process) {
    struct suspects suspects = {.until_ns = UINT64_MAX};
    struct meter *meter;

    METER_FOREACH(meter, process)
        core_spans_each_open(&meter->spans, consider, &suspects);
    if (suspects.count == 0)
        return;
    store_count(monitor->timer->store, COUNTER_CRASHES);
    LOG(LOG_WARNING, "crash", PRODUCER_PEER(process->producer),
        PRODUCER_FORMAT " died with %" PRIu64 " span%s open, in %s", PRODUCER_ARG(process->producer),
        suspects.count, suspects.count == 1 ? "" : "s", suspects.description);
    evidence_save(monitor->evidence, "crash", suspects.start_ns);
}

void incidents_report(struct monitor *monitor, struct process *process, bool check_stalls) {
    const struct producer *producer = process->producer;
    struct meter *meter;

    /* An import is history, and an earlier daemon has spoken of what ended under it. */
    if (producer->ledger->hello.source == SOURCE_IMPORT || producer_state(producer) == PRODUCER_EVICTED ||
        (process->ended_ns && producer->ledger->since_ns < monitor->opened_ns))
        return;
    if (process->ended_ns && !producer_has_closed(producer))
        report_crash(monitor, process);
    METER_FOREACH(meter, process) {
        report_errors(monitor, process, meter);
        if (check_stalls && !process->ended_ns)
            report_stall(monitor, process, meter);
    }
}
