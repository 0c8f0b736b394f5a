/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/trace/core.h"

static struct core *core_of(struct core_spans *spans) {
    return CONTAINER_OF(spans, struct tracer, spans)->core;
}

/* Counting */

/* So many ids at once, after so many in a row, are loss, which the relay counts only with its next batch. */
static bool has_leapt(const struct core *core, uint64_t id) {
    return core->events >= 256 && saturating_sub(id, core->tracer->next_id) >= 256;
}

void core_count_slowly(struct core *core, const struct event *event) {
    uint64_t id = event->record.nc_local_id;

    core->has_marks |= event_is_mark(event);
    if (event_is_mark(event))
        return;
    core->known_from_start |= core->events == 0 && id == 1;
    core->tracer->skips += core->events > 0 && id != 0;
    if (core->events > 0 && id != 0 && (!core->tracer->ids_may_skip || has_leapt(core, id)) &&
        !core_is_filtered(core))
        core_spans_gap(&core->tracer->spans);
    core_count_next(core, event);
}

/* Executions */

static void on_executed(struct assembly *assembly, const struct execution *execution) {
    struct core *core = CONTAINER_OF(assembly, struct tracer, assembly)->core;
    const struct tracker *tracker = core_tracker(core);

    core->executions_forgotten += tracker->keep(core, execution) < 0;
    if (tracker->handlers->executed && execution_is_in_window(core, execution))
        tracker->handlers->executed(core, execution);
}

/* Open spans */

static void keep_open(void *context, const struct span *span) {
    struct core *core = context;
    struct text algorithm = event_string(span->start, KEY_ALGORITHM);
    struct open_span open = {
        .type = span_name(core->tracer->spans.pairing, span),
        .algorithm = algorithm.data ? pairing_keep(core->tracer->spans.pairing, algorithm) : algorithm,
        .model = span->model,
        .start_ns = span->start_ns,
        .tracking_id = span->start->record.tracking_id,
        .thread_id = span->start->record.thread_id,
        .exec_id = span->exec_id,
        .op_id = OP_ID_NONE,
        .code = span_type(span),
        .role = span->role,
        .on_device = span->on_device,
        .unsynced = span->unsynced || span->untimed,
        /* One that has a stop is here because that lies past the window. */
        .doubtful = !span->stop && (span->doubtful || span->start_ns < core->process->origin.interrupted_ns),
    };

    event_number(span->start, KEY_OP_ID, &open.op_id);
    if (span->unsynced || span->start_ns < core->window.stop_ns)
        core_keep_open(core, &open);
}

void core_list_open(struct core *core) {
    core->open_count = core->open_total = 0;
    core_spans_each_open(&core->tracer->spans, keep_open, core);
}

/* Spans */

static ALWAYS_INLINE void see(struct core *core, uint64_t time_ns) {
    if (UNLIKELY(time_ns - 1 < core->seen.start_ns - 1))
        core->seen.start_ns = time_ns;
    core->seen.stop_ns = MAX(core->seen.stop_ns, time_ns);
}

static ALWAYS_INLINE bool is_in_window(const struct core *core, const struct span *span) {
    return span->unsynced ||
           (span->stop_ns >= core->window.start_ns && span->start_ns < core->window.stop_ns);
}

static NOINLINE void note_join(struct core *core, const struct span *span) {
    uint64_t rank = UINT64_MAX, size = 0;

    event_number(span->start, KEY_G_DEVICE_ID, &rank);
    event_number(span->start, KEY_G_DEVICE_COUNT, &size);
    if (size <= INT32_MAX && size > core->world_size) {
        core->joined_rank = rank < size ? (int32_t)rank : -1;
        core->world_size = (uint32_t)size;
    }
}

static const struct core_handlers *handlers_of(const struct tracer *tracer) {
    return CONTAINER_OF(tracer->spans.pairing, struct tracker, pairing)->handlers;
}

/* This and the next are given what they could look up, since each store would make them look again. */
static ALWAYS_INLINE void open_span(struct core *core, struct tracer *tracer,
                                    const struct core_handlers *handlers, struct span *span) {
    if (!span->unsynced)
        see(core, span->start_ns);
    if (UNLIKELY(span->role == ROLE_JOIN))
        note_join(core, span);
    assembly_opened(&tracer->assembly, span);
    if (handlers->opened)
        handlers->opened(core, span);
}

static void find_load(void *context, const struct span *span) {
    *(bool *)context |= span->role == ROLE_LOAD || span->role == ROLE_JOIN;
}

static NOINLINE void note_failed_allocation(struct core *core, const struct span *span, uint64_t status) {
    uint64_t total = 0, of_usage = 0;
    bool is_loading = false;

    event_number(span->stop, KEY_TOTAL_BYTES, &total);
    event_number(span->stop, KEY_USAGE_TYPE_TOTAL_BYTES, &of_usage);
    core_spans_each_open(&core->tracer->spans, find_load, &is_loading);

    struct fact fact = fact_at(FACT_FAILURE, span->stop_ns);
    fact.nc_idx = (int32_t)core->nc_idx;
    fact.failure.call = is_loading ? FAILED_LOAD : FAILED_ALLOCATION;
    fact.failure.status = (uint32_t)status;
    fact.failure.count = 1;
    fact.failure.used_bytes = MAX(total, of_usage);
    core->process->facts.lost += fact_list_add(&core->process->facts, &fact) < 0;
}

static NOINLINE void note_memory(struct core *core, const struct span *span) {
    uint64_t status = 0, on_device = true;

    event_number(span->stop, KEY_RETURN_CODE, &status);
    event_number(span->start, KEY_IS_NC_HBM, &on_device);
    if (on_device && status == 0)
        event_number(span->stop, KEY_TOTAL_BYTES, &core->tracer->assembly.memory_bytes);
    else if (on_device && span_type(span) == NRTT_NRT_DMA_MEM_ALLOC)
        note_failed_allocation(core, span, status);
}

static ALWAYS_INLINE void count_read(struct core *core, const struct span *span) {
    uint64_t size;

    if (span->role == ROLE_WAIT || span_type(span) == NRTT_NRT_EXECUTE)
        core->read_bytes = 0;
    else if (span_type(span) == NRTT_NRT_TENSOR_READ && event_number(span->start, KEY_SIZE, &size))
        core->read_bytes = saturating_add(core->read_bytes, size);
}

static ALWAYS_INLINE void close_span(struct core *core, struct tracer *tracer,
                                     const struct core_handlers *handlers, const struct span *span) {
    core->untimed_spans += span->untimed;
    assembly_closed(&tracer->assembly, span);
    if (!span->unsynced)
        see(core, span->stop_ns);
    if (UNLIKELY(span_type(span) == NRTT_NRT_DMA_MEM_ALLOC || span_type(span) == NRTT_NRT_DMA_MEM_DEALLOC))
        note_memory(core, span);
    if (UNLIKELY(span->stop_ns >= core->window.stop_ns)) {
        if (!span->unsynced && span->start_ns < core->window.stop_ns)
            keep_open(core, span);
    } else if (!span->on_device && span->role != ROLE_IDLE && span->role != ROLE_MARK) {
        core->last_call = span_name(tracer->spans.pairing, span);
        core->last_call_ns = span->stop_ns;
        count_read(core, span);
    }

    void (*handler)(struct core *, const struct span *) =
        LIKELY(is_in_window(core, span) && !span->untimed) ? handlers->closed : handlers->skipped;
    if (handler)
        handler(core, span);
}

static void on_opened(struct core_spans *spans, struct span *span) {
    struct tracer *tracer = CONTAINER_OF(spans, struct tracer, spans);

    open_span(tracer->core, tracer, handlers_of(tracer), span);
}

static void on_closed(struct core_spans *spans, const struct span *span) {
    struct tracer *tracer = CONTAINER_OF(spans, struct tracer, spans);

    close_span(tracer->core, tracer, handlers_of(tracer), span);
}

void core_add_leaf(struct core *core, const struct event *start, const struct event *stop) {
    struct tracer *tracer = core->tracer;
    const struct core_handlers *handlers = handlers_of(tracer);
    struct span span;

    core_count(core, start);
    core_count(core, stop);
    span_begin(&span, start);
    open_span(core, tracer, handlers, &span);
    span.stop = stop;
    /* Both times are stored as one, because that is how they are loaded next. */
    span.start_ns = start->record.timestamp_ns;
    span.stop_ns = stop->record.timestamp_ns;
    close_span(core, tracer, handlers, &span);
}

static void on_abandoned(struct core_spans *spans, const struct span *span) {
    struct core *core = core_of(spans);
    const struct tracker *tracker = core_tracker(core);
    /* If its stop may have been lost, nothing says that it lasted into the window. */
    bool wanted = span->doubtful ? is_in_window(core, span) : span->start_ns < core->window.stop_ns;
    void (*handler)(struct core *, const struct span *) =
        wanted ? tracker->handlers->abandoned : tracker->handlers->skipped;

    if (handler)
        handler(core, span);
}

static void on_point(struct core_spans *spans, const struct span *point) {
    struct core *core = core_of(spans);
    const struct tracker *tracker = core_tracker(core);

    if (!point->unsynced)
        see(core, point->start_ns);
    assembly_point(&core->tracer->assembly, point);
    if (!is_in_window(core, point))
        return;
    if (span_type(point) == NRTT_NUMERICAL_ERR && !point->unsynced && core->first_error_ns == 0)
        core->first_error_ns = point->start_ns;
    core->unknown_phases += point->start->record.phase >= PHASE_UNKNOWN;
    if (tracker->handlers->point)
        tracker->handlers->point(core, point);
}

static void on_stray_stop(struct core_spans *spans, const struct event *stop) {
    struct core *core = core_of(spans);
    const struct tracker *tracker = core_tracker(core);
    uint64_t time_ns = stop->record.timestamp_ns, device_ns;

    if (event_needs_sync(stop, &device_ns))
        time_ns = core_clock_host_time(&spans->clock, device_ns, EXEC_ID_NONE, core->seen.stop_ns);
    else
        see(core, time_ns);
    if (tracker->handlers->stray_stop && time_ns >= core->window.start_ns && time_ns < core->window.stop_ns)
        tracker->handlers->stray_stop(core, stop);
}

/* The whole */

void tracker_init(struct tracker *tracker, const struct core_handlers *handlers, void *context,
                  int (*keep)(struct core *core, const struct execution *execution)) {
    static const struct span_handlers span_handlers = {on_opened, on_closed, on_abandoned, on_point,
                                                       on_stray_stop};
    static const struct core_handlers none;

    *tracker = (struct tracker){
        .pairing.handlers = &span_handlers,
        .handlers = handlers ? handlers : &none,
        .context = context,
        .keep = keep,
    };
}

void tracker_release(struct tracker *tracker) {
    pairing_release(&tracker->pairing);
}

void tracer_init(struct tracer *tracer, struct tracker *tracker, struct core *core) {
    *tracer = (struct tracer){
        .core = core,
        .spans.pairing = &tracker->pairing,
        .assembly = {.executed = on_executed, .spans = &tracer->spans, .begun = &core->begun},
    };
    tracer->assembly.resumed_ns = core->process->origin.interrupted_ns;
    core->tracer = tracer;
}

void tracer_release(struct tracer *tracer) {
    core_spans_release(&tracer->spans);
    assembly_release(&tracer->assembly);
}

void core_finish(struct core *core) {
    core_spans_each_open(&core->tracer->spans, keep_open, core);
    core->tracer->finishing = true;
    core_spans_finish(&core->tracer->spans);
    assembly_flush(&core->tracer->assembly, true);
    assembly_release(&core->tracer->assembly);
}
