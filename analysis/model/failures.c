/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/failures.h"

#include "analysis/model/nrt-status.h"

struct errors core_errors(const struct core *core) {
    if (core->numerical_errors > 0)
        return (struct errors){core->numerical_errors, core->first_error_ns};
    FACT_FOREACH(fact, &core->process->facts, FACT_FAILURE)
    if (status_meaning(fact->failure.status).kind == STATUS_NAN &&
        fact->time.stop_ns >= core->window.start_ns && fact->time.start_ns < core->window.stop_ns)
        return (struct errors){fact->failure.count, fact->time.start_ns};
    return (struct errors){0};
}

/* A load fails for the whole process, and its allocation says on which core. */
const struct fact *core_lack_of_memory(const struct core *core) {
    const struct fact *own = NULL, *shared = NULL;
    bool any_has_core = false;

    FACT_FOREACH(fact, &core->process->facts, FACT_FAILURE)
    if (status_meaning(fact->failure.status).kind == STATUS_NO_MEMORY && fact->failure.call != FAILED_OTHER) {
        any_has_core |= fact->nc_idx != FACT_NO_CORE;
        own = fact->nc_idx == (int32_t)core->nc_idx ? fact : own;
        shared = fact->nc_idx == FACT_NO_CORE ? fact : shared;
    }
    return any_has_core ? own : shared;
}
