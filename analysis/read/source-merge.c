/* SPDX-License-Identifier: Apache-2.0 */
/* Joins what snapshots recorded of a core with what its events showed. The daemon has followed a core for
 * longer than its ring reaches back, so where both speak, the snapshot's record is believed. */
#include "analysis/read/source-private.h"

static bool has_open(const struct open_span *list, size_t count, const struct open_span *span) {
    for (size_t i = 0; i < count; i++)
        if (list[i].tracking_id == span->tracking_id && text_equal(list[i].type, span->type))
            return true;
    return false;
}

/* At the end of a window that closes before the snapshot, the events say what was open, and the record adds
 * what began before them. */
static int adopt_open_spans(const struct trace_source *source, struct source_core *recorded) {
    struct core *core = &recorded->core;
    uint64_t until_ns = source->process_table.window.stop_ns;
    size_t from_events = core->open_count;
    CLEANUP(freep) struct open_span *paired = TAKE_PTR(core->open);
    int r = 0;

    core->open_count = core->open_capacity = core->open_total = 0;
    for (size_t i = 0; i < recorded->open_count && r == 0; i++) {
        struct open_span span = recorded->open[i];

        span.only_recorded = !has_open(paired, from_events, &span);
        if (span.start_ns < until_ns || span.unsynced)
            r = core_keep_open(core, &span);
    }
    for (size_t i = 0; i < from_events && r == 0 && until_ns <= recorded->record.last_ns; i++)
        if (!has_open(core->open, core->open_count, &paired[i]))
            r = core_keep_open(core, &paired[i]);
    if (!source->has_window && !source->options.filter->has_types)
        core->open_total = MAX(core->open_total, recorded->record.open);
    return r;
}

static int keep_driver(const struct trace_source *source, struct core *core,
                       const struct core_record *record) {
    struct fact fact = fact_at(FACT_DRIVER, record->first_ns);

    fact.nc_idx = (int32_t)core->nc_idx;
    fact.time.stop_ns = MAX(record->last_ns, core->process->now_ns);
    fact.driver = record->driver;
    return record->has_driver ? source_keep_fact(source, core->process, &fact) : 0;
}

int source_apply_record(struct trace_source *source, struct source_core *recorded) {
    const struct core_record *record = &recorded->record;
    struct core *core = &recorded->core;
    bool is_latest =
        core->events == 0 || core->seen.stop_ns <= record->last_ns || source_process_of(core)->was_set_back;

    if (!record->measured)
        return 0;
    core->worker_gid = core->worker_gid != -1 ? core->worker_gid : record->worker_gid;
    core->joined_rank = MAX(core->joined_rank, record->joined_rank);
    core->world_size = MAX(core->world_size, record->world_size);
    core->begun = MAX(core->begun, record->begun);
    core->known_from_start |= record->lost == 0;
    if (keep_driver(source, core, record) < 0)
        return -ENOMEM;
    core->seen =
        (struct interval){core->seen.start_ns ? MIN(core->seen.start_ns, record->first_ns) : record->first_ns,
                          MAX(core->seen.stop_ns, record->last_ns)};
    if (!source->has_window)
        core->numerical_errors = MAX(core->numerical_errors, record->numerical_errors);
    if (!source->has_window && record->first_error_ns - 1 < core->first_error_ns - 1)
        core->first_error_ns = record->first_error_ns;
    /* A brief snapshot cannot tell what was open at an earlier moment. */
    if (core->events == 0 && source->process_table.window.stop_ns <= record->last_ns)
        core->process->origin.interrupted_ns = UINT64_MAX;
    if (record->last_call_ns > core->last_call_ns &&
        record->last_call_ns < source->process_table.window.stop_ns) {
        core->last_call = recorded->last_call;
        core->last_call_ns = record->last_call_ns;
        core->read_bytes = record->read_bytes;
    }
    return is_latest ? adopt_open_spans(source, recorded) : 0;
}
