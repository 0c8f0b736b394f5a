/* SPDX-License-Identifier: Apache-2.0 */
#include "common/span/executions.h"

#include <errno.h>

/* More than the runtime lets a core have in flight. */
#define EXECUTION_SLOTS 128U

struct execution_slot {
    /* The host names the model of an execution long before the device's spans are handed over, so the two
     * halves of a slot may be about different ones. */
    uint64_t named_id;
    struct model named_model;

    struct execution execution;
    uint64_t device_cores; /* a bit for each that has been added */
    bool unreported;
};

int executions_reserve(struct core_spans *core) {
    if (!core->executions)
        core->executions = calloc(EXECUTION_SLOTS, sizeof(*core->executions));
    return core->executions ? 0 : -ENOMEM;
}

void executions_share_model(struct core_spans *core, struct span *span) {
    struct execution_slot *slot = &core->executions[span->exec_id % EXECUTION_SLOTS];

    if (span->model.id != 0 || span->model.name.data) {
        slot->named_id = span->exec_id;
        slot->named_model = span->model;
    } else if (exec_id_equal(slot->named_id, span->exec_id))
        span->model = slot->named_model;
}

static void report(struct core_spans *core, struct execution_slot *slot) {
    if (slot->unreported && core->pairing->handlers->executed)
        core->pairing->handlers->executed(core, &slot->execution);
    slot->unreported = false;
}

static void widen(struct execution *execution, const struct span *span) {
    uint64_t shared =
        saturating_sub(MIN(execution->stop_ns, span->stop_ns), MAX(execution->start_ns, span->start_ns));

    execution->busy_ns += span_duration(span) - shared;
    execution->start_ns = MIN(execution->start_ns, span->start_ns);
    execution->stop_ns = MAX(execution->stop_ns, span->stop_ns);
}

void executions_add(struct core_spans *core, const struct span *span) {
    struct execution_slot *slot = &core->executions[span->exec_id % EXECUTION_SLOTS];
    uint64_t bit = UINT64_C(1) << span->device_core % 64;

    /* A physical core runs an execution once, so a second span there means that the id was used again. */
    if (slot->device_cores != 0 && !(slot->device_cores & bit) &&
        exec_id_equal(slot->execution.exec_id, span->exec_id)) {
        widen(&slot->execution, span);
        slot->device_cores |= bit;
        return;
    }
    report(core, slot);
    slot->execution =
        (struct execution){span->exec_id, span->model, span->start_ns, span->stop_ns, span_duration(span)};
    slot->device_cores = bit;
    slot->unreported = true;
}

void executions_report(struct core_spans *core) {
    for (size_t i = 0; core->executions && i < EXECUTION_SLOTS; i++)
        report(core, &core->executions[i]);
}
