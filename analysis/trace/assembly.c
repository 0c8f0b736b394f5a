/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/trace/assembly.h"

#include "common/base/clock.h"

/* vLLM queues up to 32 executions. */
#define PENDING_MAX 128U
#define QUEUE_MAX 48U

struct pending {
    struct execution execution;
    uint64_t gaps;     /* the core's count when it began */
    uint64_t end_gaps; /* and when it ended */
    uint64_t ended_as; /* the assembly's count of those that had ended with it, or 0 */

    bool has_call; /* an nrt_execute */
    uint64_t call_id;
    uint64_t thread_id;
    unsigned stages; /* a bit for each kbl_exec type that has begun */
    unsigned open_calls;
    bool expects_stage;
    struct interval wait; /* the host's, for the device */

    uint64_t device_cores; /* a bit for each that has run it */
    bool has_sync_point;
};

#define NEWEST_FIRST(each, assembly) \
    for (size_t left_ = (assembly)->count; left_ > 0 && ((each) = &(assembly)->pending[left_ - 1]); left_--)

void assembly_release(struct assembly *assembly) {
    free(TAKE_PTR(assembly->pending));
    assembly->count = assembly->capacity = 0;
    steps_release(&assembly->steps);
}

/* Handing over */

/* NEURON_RT_EXEC_TIMEOUT, by default and in AWS's tutorials. */
static bool is_usual_timeout(uint64_t ns) {
    return distance(ns, 30 * NS_PER_SEC + 200 * NS_PER_MS) < 250 * NS_PER_MS ||
           distance(ns, 600 * NS_PER_SEC + 200 * NS_PER_MS) < 250 * NS_PER_MS;
}

/* libnrt ends the wait like any other. The signs are its length, and a device that never reported. */
static bool has_timed_out(const struct assembly *assembly, const struct pending *pending) {
    uint64_t wait_ns = pending->wait.stop_ns - pending->wait.start_ns;
    bool unreported =
        !pending->device_cores && assembly->physical_cores > 0 && pending->gaps == assembly->spans->gaps;

    if (unreported)
        return wait_ns >= NS_PER_SEC;
    return is_usual_timeout(wait_ns) &&
           (assembly->last.timed_out || execution_total(&assembly->last) < wait_ns / 2);
}

static void complete_times(struct pending *pending) {
    struct execution *execution = &pending->execution;

    if (!pending->device_cores) {
        execution->start_ns = pending->wait.start_ns;
        execution->stop_ns = pending->wait.stop_ns;
    }
    /* The device's own clock says nothing of when the host submitted it. */
    if (execution->submit_ns == 0 || pending->execution.unsynced)
        execution->submit_ns = execution->finish_ns = execution->start_ns;
    execution->submit_ns = MIN(execution->submit_ns, execution->start_ns);
    execution->finish_ns = MAX(execution->finish_ns, execution->stop_ns);
}

/* Nothing is known of the time in which events were lost, or a profiler had them, so it is in no step. */
static void leave_out_gaps(struct assembly *assembly, struct pending *pending) {
    struct execution *execution = &pending->execution;
    uint64_t gaps = pending->ended_as ? pending->end_gaps : assembly->spans->gaps;
    bool has_resumed = assembly->resumed_ns <= MAX(execution->stop_ns, execution->finish_ns);

    assembly->follows_loss = TAKE(assembly->gaps, pending->gaps) != gaps;
    if (assembly->follows_loss || (has_resumed && assembly->steps.end_ns < assembly->resumed_ns))
        steps_break(&assembly->steps);
    /* The call that it seems to have may be that of an execution whose end is missing. */
    if (pending->gaps != gaps || (has_resumed && execution->submit_ns < assembly->resumed_ns))
        execution->submit_ns = pending->device_cores ? execution->start_ns : pending->wait.start_ns;
}

/* Where the device reports its executions, one that it did not report has failed or been lost. */
static void hand_over(struct assembly *assembly, size_t index) {
    struct pending pending = assembly->pending[index];
    struct execution *execution = &pending.execution;

    memmove(assembly->pending + index, assembly->pending + index + 1,
            (--assembly->count - index) * sizeof(pending));
    execution->memory_bytes = pending.ended_as ? execution->memory_bytes : assembly->memory_bytes;
    execution->on_device = pending.device_cores != 0;
    execution->timed_out = has_timed_out(assembly, &pending);
    if (!execution->on_device && !execution->timed_out &&
        (assembly->physical_cores > 0 || !pending.ended_as)) {
        steps_break(&assembly->steps);
        return;
    }
    leave_out_gaps(assembly, &pending);
    complete_times(&pending);
    steps_measure(&assembly->steps, execution, pending.has_call ? execution->finish_ns : execution->stop_ns);
    /* A step that computes for that long is healthy, and one that is stuck on the device is left to the
     * judge. */
    execution->timed_out &= !execution->on_device || execution_wait(execution) > execution->device_ns / 2;
    assembly->last = *execution;
    assembly->executed(assembly, execution);
}

static bool is_complete(const struct assembly *assembly, const struct pending *pending) {
    uint64_t later = pending->ended_as ? assembly->ended - pending->ended_as : 0;

    if (pending->open_calls > 0 || !pending->ended_as)
        return later >= PENDING_MAX / 2;
    if (__builtin_popcountll(pending->device_cores) < MAX(assembly->physical_cores, 1))
        return later >= (assembly->physical_cores > 0 ? QUEUE_MAX : 8);
    return later >= 2 || (pending->has_sync_point && !pending->expects_stage);
}

/* The device runs executions in order, so whatever ended before a complete one gets no more events, unless
 * the host has yet to return from it. After a loss, that return may never be seen. */
static bool is_overtaken(const struct assembly *assembly, size_t index) {
    const struct pending *pending = &assembly->pending[index];
    bool expects_more =
        pending->open_calls > 0 || (pending->expects_stage && pending->device_cores && assembly->has_post);

    if (!pending->ended_as || (expects_more && pending->gaps == assembly->spans->gaps))
        return false;
    while (++index < assembly->count)
        if (assembly->pending[index].ended_as > pending->ended_as &&
            is_complete(assembly, &assembly->pending[index]))
            return true;
    return false;
}

void assembly_drain(struct assembly *assembly) {
    assembly->due = false;
    for (size_t i = 0; i < assembly->count;)
        if (is_complete(assembly, &assembly->pending[i]) || is_overtaken(assembly, i))
            hand_over(assembly, i);
        else
            i++;
}

void assembly_flush(struct assembly *assembly, bool at_end) {
    for (size_t i = 0; i < assembly->count;)
        if (assembly->pending[i].ended_as && (at_end || assembly->pending[i].open_calls == 0))
            hand_over(assembly, i);
        else
            i++;
}

void assembly_shift(struct assembly *assembly, int64_t step_ns) {
    struct steps *steps = &assembly->steps;
    struct pending *each;

    NEWEST_FIRST(each, assembly) {
        execution_shift(&each->execution, step_ns);
        time_shift(&each->wait.start_ns, step_ns);
        time_shift(&each->wait.stop_ns, step_ns);
    }
    execution_shift(&assembly->last, step_ns);
    time_shift(&assembly->submission.start_ns, step_ns);
    for (size_t i = 0; i < steps->count; i++) {
        time_shift(&steps->activities[i].time.start_ns, step_ns);
        time_shift(&steps->activities[i].time.stop_ns, step_ns);
    }
    time_shift(&steps->end_ns, step_ns);
    time_shift(&steps->stop_ns, step_ns);
}

/* Finding an execution */

static struct pending *begin(struct assembly *assembly, uint64_t submit_ns) {
    if (assembly->count == PENDING_MAX)
        hand_over(assembly, 0);
    if (ARRAY_RESERVE(assembly->pending, assembly->capacity, assembly->count + 1) < 0)
        return NULL;

    struct pending *pending = &assembly->pending[assembly->count++];
    *pending = (struct pending){
        .execution = {.exec_id = EXEC_ID_NONE, .submit_ns = submit_ns, .step = assembly->step},
        .gaps = assembly->spans->gaps};
    ++*assembly->begun;
    return pending;
}

static void identify(struct pending *pending, const struct span *span) {
    if (pending->execution.exec_id == EXEC_ID_NONE)
        pending->execution.exec_id = span->exec_id;
    if (!pending->execution.model.name.data && model_is_known(span->model))
        pending->execution.model = span->model;
}

static void note_end(struct assembly *assembly, struct pending *pending) {
    if (!pending->ended_as) {
        pending->ended_as = ++assembly->ended;
        pending->execution.memory_bytes = assembly->memory_bytes;
        pending->end_gaps = assembly->spans->gaps;
    }
    assembly->due = true;
}

static unsigned stage_of(const struct span *span) {
    uint32_t type = span_type(span);

    return type >= NRTT_KBL_EXEC_PRE && type <= NRTT_KBL_EXEC_POST ? 1U << (type - NRTT_KBL_EXEC_PRE) : 0;
}

static bool is_anonymous(const struct pending *pending) {
    return pending->execution.exec_id == EXEC_ID_NONE && !pending->device_cores;
}

/* In libnrt's asynchronous mode, a worker thread runs the stages of the oldest call of another. */
static struct pending *find_for_stage(struct assembly *assembly, const struct span *span) {
    uint64_t thread_id = span->start->record.thread_id;
    struct pending *each, *posted = NULL;

    NEWEST_FIRST(each, assembly) {
        bool in_call = each->has_call && each->open_calls > 0 && each->thread_id == thread_id;

        if (each->stages & stage_of(span))
            continue;
        if (exec_id_equal(each->execution.exec_id, span->exec_id) || (in_call && is_anonymous(each)))
            return each;
        if (each->has_call && each->thread_id != thread_id && is_anonymous(each))
            posted = each;
    }
    return posted;
}

static struct pending *find_for_stop(struct assembly *assembly, const struct span *span) {
    struct pending *each;

    NEWEST_FIRST(each, assembly) {
        bool matches = span_type(span) == NRTT_NRT_EXECUTE
                           ? each->has_call && each->call_id == span->start->record.tracking_id
                           : (each->stages & stage_of(span)) && each->execution.exec_id == span->exec_id;

        if (matches && each->open_calls > 0)
            return each;
    }
    return NULL;
}

static uint64_t physical_core_of(const struct span *span) {
    return UINT64_C(1) << span->device_core % 64;
}

static bool runs_beside(const struct execution *execution, const struct span *span) {
    return (execution->exec_id == span->exec_id || exec_id_equal(execution->exec_id, span->exec_id)) &&
           span->start_ns < execution->stop_ns && execution->start_ns < span->stop_ns;
}

/* A physical core runs an execution once, so a second span there means that the id was used again. */
static struct pending *find_for_device(struct assembly *assembly, const struct span *span) {
    struct pending *each, *call = NULL;

    NEWEST_FIRST(each, assembly) {
        bool is_free =
            !(each->device_cores & physical_core_of(span)) || span->device_core == DEVICE_CORE_NONE;

        if (is_free &&
            (runs_beside(&each->execution, span) || (exec_id_equal(each->execution.exec_id, span->exec_id) &&
                                                     !(each->device_cores & physical_core_of(span)))))
            return each;
        if (!call && is_anonymous(each) && (span->unsynced || each->execution.submit_ns <= span->stop_ns))
            call = each;
    }
    return call;
}

/* Spans */

static struct pending *open_execute(struct assembly *assembly, const struct span *span) {
    struct pending *pending = begin(assembly, span->start_ns);

    if (pending) {
        pending->has_call = true;
        pending->call_id = span->start->record.tracking_id;
        pending->thread_id = span->start->record.thread_id;
    }
    return pending;
}

static struct pending *open_stage(struct assembly *assembly, const struct span *span) {
    const struct submission *around = &assembly->submission;
    bool is_inside = around->start_ns != 0 && around->thread_id == span->start->record.thread_id;
    bool is_post = span_type(span) == NRTT_KBL_EXEC_POST;
    struct pending *pending = find_for_stage(assembly, span);

    assembly->has_post |= is_post;
    if (!pending && !is_post)
        pending = begin(assembly, is_inside ? around->start_ns : span->start_ns);
    if (pending)
        pending->stages |= stage_of(span);
    return pending;
}

void assembly_open_call(struct assembly *assembly, const struct span *span) {
    struct pending *pending = NULL;

    if (span_type(span) == NRTT_NRT_EXECUTE)
        pending = open_execute(assembly, span);
    else if (stage_of(span))
        pending = open_stage(assembly, span);
    else if (span_type(span) == EVENT_TYPE_FOREIGN)
        assembly->submission = (struct submission){span->start_ns, span->start->record.thread_id};
    if (pending) {
        identify(pending, span);
        pending->open_calls++;
    }
}

static void close_call(struct assembly *assembly, const struct span *span) {
    struct pending *pending = find_for_stop(assembly, span);
    uint32_t type = span_type(span);

    if (!pending)
        return;
    pending->open_calls--;
    pending->execution.finish_ns = MAX(pending->execution.finish_ns, span->stop_ns);
    if (type == NRTT_KBL_EXEC_WAIT || (type == NRTT_NRT_EXECUTE && !pending->wait.stop_ns))
        pending->wait = (struct interval){span->start_ns, span->stop_ns};

    bool expects_post = assembly->has_post || (assembly->last.finish_ns == 0 && (pending->stages & 1));
    pending->expects_stage = type == NRTT_KBL_EXEC_PRE || (type == NRTT_KBL_EXEC_WAIT && expects_post);
    if (type != NRTT_KBL_EXEC_PRE && type != NRTT_KBL_EXEC_CORE)
        note_end(assembly, pending);
}

/* Two physical cores that have only their own clocks cannot be laid side by side. The longer stands. */
static void add_device_time(struct pending *pending, const struct span *span) {
    struct execution *execution = &pending->execution;
    uint64_t shared_ns = interval_overlap((struct interval){execution->start_ns, execution->stop_ns},
                                          (struct interval){span->start_ns, span->stop_ns});

    if (!pending->device_cores) {
        execution->start_ns = span->start_ns;
        execution->stop_ns = span->stop_ns;
        execution->device_ns = span_duration(span);
    } else if (shared_ns == 0 && (span->unsynced || pending->execution.unsynced)) {
        execution->device_ns = MAX(execution->device_ns, span_duration(span));
        execution->stop_ns = saturating_add(execution->start_ns, execution->device_ns);
    } else {
        execution->device_ns += span_duration(span) - shared_ns;
        execution->start_ns = MIN(execution->start_ns, span->start_ns);
        execution->stop_ns = MAX(execution->stop_ns, span->stop_ns);
    }
}

static void close_on_device(struct assembly *assembly, const struct span *span) {
    struct pending *pending = find_for_device(assembly, span);

    /* It is too late for the second physical core, but that must not count as another execution. */
    if (!pending && runs_beside(&assembly->last, span)) {
        assembly->physical_cores = MAX(assembly->physical_cores, 2);
        return;
    }
    if (!pending && !(pending = begin(assembly, 0)))
        return;
    identify(pending, span);
    add_device_time(pending, span);
    pending->execution.unsynced |= span->unsynced;
    pending->device_cores |= physical_core_of(span);
    assembly->device_core = span->device_core;
    assembly->physical_cores = MAX(assembly->physical_cores, __builtin_popcountll(pending->device_cores));
    note_end(assembly, pending);
    if (assembly->count > QUEUE_MAX)
        assembly_drain(assembly);
}

void assembly_close_span(struct assembly *assembly, const struct span *span) {
    if (span->role == ROLE_DEVICE)
        close_on_device(assembly, span);
    else if (span_type(span) == NRTT_NRT_EXECUTE || stage_of(span))
        close_call(assembly, span);
    else if (span_type(span) == EVENT_TYPE_FOREIGN)
        assembly->submission.start_ns = 0;
}

static void note_step(struct assembly *assembly, const struct event *mark) {
    uint64_t number;

    assembly->steps.marks++;
    assembly->step = event_mark_step(mark, &number) ? number + 1 : 0;
}

void assembly_point(struct assembly *assembly, const struct span *point) {
    struct pending *each;

    if (event_is_mark(point->start) && text_equal(event_type_name(point->start), TEXT("step")))
        note_step(assembly, point->start);
    if (span_type(point) != NRTT_TIMESTAMP_SYNC_POINT)
        return;
    NEWEST_FIRST(each, assembly)
        if (each->device_cores && exec_id_equal(each->execution.exec_id, point->exec_id))
            each->has_sync_point = assembly->due = true;
}
