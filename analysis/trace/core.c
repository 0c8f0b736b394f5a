/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/trace/core.h"

#define EXECUTIONS_BEFORE_WINDOW 64U

static struct core *core_of(struct core_spans *spans) {
    return CONTAINER_OF(spans, struct core, spans);
}

/* Executions */

static void forget_oldest(struct core *core, size_t keep) {
    size_t count = core->execution_count - keep;

    for (size_t i = 0; i < count; i++)
        core->executions_forgotten += core->executions[i].start_ns >= core_tracker(core)->window.start_ns;
    memmove(core->executions, core->executions + count, keep * sizeof(*core->executions));
    core->execution_count = keep;
}

void core_trim(struct core *core) {
    size_t max = core_tracker(core)->executions_max;

    if (core->execution_count > max)
        forget_oldest(core, max);
    if (core->execution_capacity <= max)
        return;

    struct execution *smaller = reallocarray(core->executions, max, sizeof(*smaller));
    if (smaller) {
        core->executions = smaller;
        core->execution_capacity = max;
    }
}

int core_keep_execution(struct core *core, const struct execution *execution) {
    const struct tracker *tracker = core_tracker(core);
    size_t count = core->execution_count;

    if (execution->start_ns >= tracker->window.stop_ns)
        return 0;
    if (count >= tracker->executions_max)
        forget_oldest(core, tracker->executions_max * 3 / 4);
    else if (count == 2 * EXECUTIONS_BEFORE_WINDOW &&
             core->executions[count - 1].start_ns < tracker->window.start_ns)
        forget_oldest(core, EXECUTIONS_BEFORE_WINDOW);
    if (ARRAY_RESERVE(core->executions, core->execution_capacity, core->execution_count + 1) < 0)
        return -ENOMEM;
    core->executions[core->execution_count++] = *execution;
    core_trim(core);
    return 0;
}

static void on_executed(struct assembly *assembly, const struct execution *execution) {
    struct core *core = CONTAINER_OF(assembly, struct core, assembly);
    const struct tracker *tracker = core_tracker(core);

    core->executions_forgotten += core_keep_execution(core, execution) < 0;
    if (tracker->handlers->executed && execution_is_in_window(core, execution))
        tracker->handlers->executed(core, execution);
}

/* Open spans */

/* A server may have a mark open for each of its requests, and they must not hide the call that hangs. */
static void unlist_one(struct core *core) {
    size_t index = OPEN_OLDEST_MAX;

    while (index > 0 && core->open[index].role != ROLE_MARK)
        index--;
    index = core->open[index].role == ROLE_MARK ? index : OPEN_OLDEST_MAX;
    memmove(core->open + index, core->open + index + 1, (--core->open_count - index) * sizeof(*core->open));
}

int core_keep_open(struct core *core, const struct open_span *span) {
    size_t index = core->open_count;

    if (ARRAY_RESERVE(core->open, core->open_capacity, index + 1) < 0)
        return -ENOMEM;
    core->open[index] = *span;
    core->open_total++;
    if (++core->open_count > OPEN_OLDEST_MAX + OPEN_NEWEST_MAX)
        unlist_one(core);
    return 0;
}

static void keep_open(void *context, const struct span *span) {
    struct core *core = context;
    struct text algorithm = event_string(span->start, KEY_ALGORITHM);
    struct open_span open = {
        .type = span_name(core->spans.pairing, span),
        .algorithm = algorithm.data ? pairing_keep(core->spans.pairing, algorithm) : algorithm,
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
    if (span->unsynced || span->start_ns < core_tracker(core)->window.stop_ns)
        core_keep_open(core, &open);
}

void core_list_open(struct core *core) {
    core->open_count = core->open_total = 0;
    core_spans_each_open(&core->spans, keep_open, core);
}

/* Spans */

static ALWAYS_INLINE void see(struct core *core, uint64_t time_ns) {
    if (UNLIKELY(time_ns - 1 < core->seen.start_ns - 1))
        core->seen.start_ns = time_ns;
    core->seen.stop_ns = MAX(core->seen.stop_ns, time_ns);
}

static ALWAYS_INLINE bool is_in_window(const struct tracker *tracker, const struct span *span) {
    return span->unsynced ||
           (span->stop_ns >= tracker->window.start_ns && span->start_ns < tracker->window.stop_ns);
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

static ALWAYS_INLINE void on_opened(struct core_spans *spans, struct span *span) {
    struct core *core = core_of(spans);
    const struct core_handlers *handlers = core_tracker(core)->handlers;

    if (!span->unsynced)
        see(core, span->start_ns);
    if (UNLIKELY(span->role == ROLE_JOIN))
        note_join(core, span);
    assembly_opened(&core->assembly, span);
    if (handlers->opened)
        handlers->opened(core, span);
}

static ALWAYS_INLINE void on_closed(struct core_spans *spans, const struct span *span) {
    struct core *core = core_of(spans);
    const struct tracker *tracker = core_tracker(core);

    core->untimed_spans += span->untimed;
    assembly_closed(&core->assembly, span);
    if (!span->unsynced)
        see(core, span->stop_ns);
    if (UNLIKELY(span->stop_ns >= tracker->window.stop_ns)) {
        if (!span->unsynced && span->start_ns < tracker->window.stop_ns)
            keep_open(core, span);
    } else if (!span->on_device && span->role != ROLE_IDLE && span->role != ROLE_MARK) {
        core->last_call = span_name(spans->pairing, span);
        core->last_call_ns = span->stop_ns;
    }

    void (*handler)(struct core *, const struct span *) =
        LIKELY(is_in_window(tracker, span) && !span->untimed) ? tracker->handlers->closed
                                                              : tracker->handlers->skipped;
    if (handler)
        handler(core, span);
}

void core_add_leaf(struct core *core, const struct event *start, const struct event *stop) {
    struct span span;

    core_count(core, start);
    core_count(core, stop);
    span_begin(&span, start);
    on_opened(&core->spans, &span);
    span.stop = stop;
    /* Both times are stored as one, because that is how they are loaded next. */
    span.start_ns = start->record.timestamp_ns;
    span.stop_ns = stop->record.timestamp_ns;
    on_closed(&core->spans, &span);
}

static void on_abandoned(struct core_spans *spans, const struct span *span) {
    struct core *core = core_of(spans);
    const struct tracker *tracker = core_tracker(core);
    /* If its stop may have been lost, nothing says that it lasted into the window. */
    bool wanted = span->doubtful ? is_in_window(tracker, span) : span->start_ns < tracker->window.stop_ns;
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
    assembly_point(&core->assembly, point);
    if (!is_in_window(tracker, point))
        return;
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
    if (tracker->handlers->stray_stop && time_ns >= tracker->window.start_ns &&
        time_ns < tracker->window.stop_ns)
        tracker->handlers->stray_stop(core, stop);
}

/* The whole */

void tracker_init(struct tracker *tracker, const struct core_handlers *handlers, void *context,
                  size_t executions_max) {
    static const struct span_handlers span_handlers = {on_opened, on_closed, on_abandoned, on_point,
                                                       on_stray_stop};
    static const struct core_handlers none;

    *tracker = (struct tracker){
        .pairing.handlers = &span_handlers,
        .handlers = handlers ? handlers : &none,
        .context = context,
        .window = {0, UINT64_MAX},
        .executions_max = executions_max,
    };
}

void tracker_release(struct tracker *tracker) {
    pairing_release(&tracker->pairing);
}

void core_init(struct core *core, struct tracker *tracker, struct process *process, uint32_t nc_idx) {
    *core = (struct core){
        .process = process,
        .nc_idx = nc_idx,
        .worker_gid = -1,
        .joined_rank = -1,
        .spans.pairing = &tracker->pairing,
        .assembly = {.executed = on_executed, .spans = &core->spans},
    };
}

void core_release(struct core *core) {
    core_spans_release(&core->spans);
    assembly_release(&core->assembly);
    free(core->executions);
    free(core->open);
}

void core_finish(struct core *core) {
    core_spans_each_open(&core->spans, keep_open, core);
    core->finishing = true;
    core_spans_finish(&core->spans);
    assembly_flush(&core->assembly, true);
    assembly_release(&core->assembly);
}

int32_t core_rank(const struct core *core) {
    if (core->worker_gid >= 0)
        return core->worker_gid;
    return core->process->origin.rank >= 0 ? core->process->origin.rank : core->joined_rank;
}
