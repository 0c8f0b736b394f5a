/* SPDX-License-Identifier: Apache-2.0 */
/* Joins what snapshots recorded of a core with what its events showed. The daemon has followed a core for
 * longer than its ring reaches back, so where both speak, the snapshot's record is believed. */
#include "analysis/read/source-private.h"

static int by_start(const void *left, const void *right) {
    const struct execution *a = left, *b = right;
    int order = COMPARE(a->start_ns, b->start_ns);

    return order != 0 ? order : COMPARE(a->exec_id, b->exec_id);
}

/* The events' version of it may lack its beginning, which the ring has overwritten. */
static bool is_recorded(const struct source_core *core, size_t *index, const struct execution *execution) {
    while (*index < core->execution_count && core->executions[*index].stop_ns < execution->start_ns)
        ++*index;
    for (size_t i = *index; i < core->execution_count && core->executions[i].start_ns <= execution->stop_ns;
         i++)
        if (core->executions[i].exec_id == execution->exec_id ||
            exec_id_equal(core->executions[i].exec_id, execution->exec_id))
            return true;
    return false;
}

static void sort_executions(struct execution *executions, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (executions[i].start_ns < executions[i - 1].start_ns) {
            qsort(executions, count, sizeof(*executions), by_start);
            return;
        }
}

static int merge_executions(struct source_core *recorded) {
    struct core *core = &recorded->core;
    size_t kept = 0, index = 0;

    sort_executions(core->executions, core->execution_count);
    sort_executions(recorded->executions, recorded->execution_count);
    if (recorded->execution_count == 0)
        return 0;
    for (size_t i = 0; i < core->execution_count; i++)
        if (!is_recorded(recorded, &index, &core->executions[i]))
            core->executions[kept++] = core->executions[i];
    if (ARRAY_RESERVE(recorded->executions, recorded->execution_capacity, recorded->execution_count + kept) <
        0)
        return -ENOMEM;
    if (kept > 0)
        memcpy(recorded->executions + recorded->execution_count, core->executions,
               kept * sizeof(*core->executions));
    free(core->executions);
    core->executions = TAKE_PTR(recorded->executions);
    core->execution_count = TAKE(recorded->execution_count, 0) + kept;
    core->execution_capacity = TAKE(recorded->execution_capacity, 0);
    sort_executions(core->executions, core->execution_count);
    return 0;
}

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
    uint64_t until_ns = source->tracker.window.stop_ns;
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

int source_apply_record(struct trace_source *source, struct source_core *recorded) {
    const struct core_record *record = &recorded->record;
    struct core *core = &recorded->core;
    bool is_latest = core->events == 0 || core->seen.stop_ns <= record->last_ns;
    int r = merge_executions(recorded);

    if (recorded->recalled.stop_ns != 0 && core->execution_count > 0)
        source_drop_repeats(core);
    if (r < 0 || !record->measured)
        return r;
    core->worker_gid = core->worker_gid != -1 ? core->worker_gid : record->worker_gid;
    core->joined_rank = MAX(core->joined_rank, record->joined_rank);
    core->world_size = MAX(core->world_size, record->world_size);
    core->assembly.begun = MAX(core->assembly.begun, record->begun);
    core->known_from_start |= record->lost == 0;
    if (record->hardware.rose_ns < source->tracker.window.stop_ns)
        core->hardware = record->hardware;
    core->seen =
        (struct interval){core->seen.start_ns ? MIN(core->seen.start_ns, record->first_ns) : record->first_ns,
                          MAX(core->seen.stop_ns, record->last_ns)};
    if (!source->has_window)
        core->numerical_errors = MAX(core->numerical_errors, record->numerical_errors);
    /* A brief snapshot cannot tell what was open at an earlier moment. */
    if (core->events == 0 && source->tracker.window.stop_ns <= record->last_ns)
        core->process->origin.interrupted_ns = UINT64_MAX;
    if (record->last_call_ns > core->last_call_ns && record->last_call_ns < source->tracker.window.stop_ns) {
        core->last_call = recorded->last_call;
        core->last_call_ns = record->last_call_ns;
    }
    return is_latest ? adopt_open_spans(source, recorded) : 0;
}
