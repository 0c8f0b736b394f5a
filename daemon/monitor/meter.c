/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/meter.h"

#include "analysis/judge/thresholds.h"

/* Returns `max` if the name is new and there is no room for it. */
static size_t find_or_add(struct label *labels, size_t *count, size_t max, struct text name) {
    for (size_t i = 0; i < *count; i++)
        if (text_equal(label_text(&labels[i]), name))
            return i;
    if (*count == max || name.size == 0 || name.size > METER_NAME_MAX)
        return max;
    labels[*count].size = (uint8_t)name.size;
    memcpy(labels[*count].data, name.data, name.size);
    return (*count)++;
}

static void count_host_call(struct meter *meter, const struct span *span) {
    size_t index = span_type(span);

    histogram_add(&meter->host_calls, span_duration(span));
    if (index == EVENT_TYPE_FOREIGN)
        index = EVENT_TYPE_COUNT + find_or_add(meter->foreign_calls, &meter->foreign_call_count,
                                               FOREIGN_CALLS_MAX, event_type_name(span->start));
    if (index < ELEMENTSOF(meter->calls)) {
        meter->calls[index].count++;
        meter->calls[index].sum_ns = saturating_add(meter->calls[index].sum_ns, span_duration(span));
    }
}

static void count_bytes(uint64_t *total, const struct span *span, enum key key) {
    uint64_t size;

    if (event_number(span->start, key, &size))
        *total = saturating_add(*total, size);
}

static void note_memory(struct meter *meter, const struct span *span) {
    struct text usage = event_string(span->start, KEY_USAGE_TYPE);
    uint64_t on_device = true, failure = 0, total;

    event_number(span->start, KEY_IS_NC_HBM, &on_device);
    event_number(span->stop, KEY_RETURN_CODE, &failure);
    if (!on_device || failure || !event_number(span->stop, KEY_USAGE_TYPE_TOTAL_BYTES, &total))
        return;

    size_t index = find_or_add(meter->usages, &meter->usage_count, USAGES_MAX, usage);
    if (index < USAGES_MAX)
        meter->memory[index] = total;
}

static void on_closed(struct core *core, const struct span *span) {
    struct meter *meter = meter_of(core);

    if (!span->on_device && span->role != ROLE_MARK)
        count_host_call(meter, span);
    switch (span_type(span)) {
    case NRTT_NC_EXEC_RUNNING:
        busy_time_add(&meter->busy, span->start_ns, span->stop_ns);
        break;
    case NRTT_CC_RUNNING:
        histogram_add(&meter->collectives, span_duration(span));
        break;
    case NRTT_DMEM_BUF_COPYIN:
        count_bytes(&meter->copied_in, span, KEY_SIZE);
        break;
    case NRTT_DMEM_BUF_COPYOUT:
        count_bytes(&meter->copied_out, span, KEY_SIZE);
        break;
    case NRTT_DMEM_BUF_BATCH_COPYIN:
        count_bytes(&meter->copied_in, span, KEY_TOTAL_SIZE);
        break;
    case NRTT_DMEM_BUF_BATCH_COPYOUT:
        count_bytes(&meter->copied_out, span, KEY_TOTAL_SIZE);
        break;
    case NRTT_NRT_DMA_MEM_ALLOC:
    case NRTT_NRT_DMA_MEM_DEALLOC:
        note_memory(meter, span);
        break;
    default:
        break;
    }
}

/* Only the core that is ready first, and only if none of its events are missing. */
static void note_readiness(struct meter *meter, const struct execution *first) {
    struct watched *watched = CONTAINER_OF(meter->core.process, struct watched, process);
    struct origin *origin = &watched->process.origin, *kept = &watched->producer->origin;
    uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - watched->producer->ledger->since_ns;

    if (meter->recorded.first_ticket != 0 || meter->tracer.spans.gaps != 0)
        return;
    if (origin->ready_ns == 0) {
        uint64_t met_ns =
            watched_is_import(watched) ? UINT64_MAX : saturating_sub(clock_ns(CLOCK_REALTIME), age_ns);

        origin->began_ns = kept->began_ns = MIN(MIN(meter->core.seen.start_ns, first->submit_ns), met_ns);
        origin->ready_ns = kept->ready_ns = first->submit_ns;
    }
    use_totals_advance(&meter->uses, USE_STARTUP, origin->began_ns);
    use_totals_advance(&meter->uses, USE_STARTUP, first->submit_ns);
}

/* Where allocations are not traced, the relay's readings stand in. */
static void read_memory(struct meter *meter, uint64_t now_ns) {
    if (meter->usage_count > 0 || distance(now_ns, meter->memory_read_ns) < NS_PER_SEC)
        return;

    const struct fact *fact =
        fact_list_last(&meter->core.process->facts, FACT_MEMORY, (int32_t)meter->core.nc_idx);
    meter->memory_read_ns = now_ns;
    if (fact)
        meter->tracer.assembly.memory_bytes = fact->memory.used_bytes;
}

static void count_time(struct meter *meter, const struct execution *execution) {
    struct core_time time = core_time_of_execution(&meter->habit, execution);
    bool is_slow = meter->standings[FINDING_STRAGGLER] != STANDING_NONE ||
                   meter->standings[FINDING_SLOWDOWN] != STANDING_NONE;

    if (meter->finished + meter->timeouts == 0)
        note_readiness(meter, execution);
    use_totals_add(&meter->uses, &time, is_slow ? meter->slowdown : 0);
    read_memory(meter, execution->finish_ns);
}

static void on_executed(struct core *core, const struct execution *execution) {
    struct monitor *monitor = core_tracker(core)->context;
    struct meter *meter = meter_of(core);

    if (!execution->unsynced)
        count_time(meter, execution);
    recorder_add_execution(&monitor->recorder, &meter->recorded, execution, *meter->ticket);
    if (execution->on_device)
        histogram_add(&meter->executions, execution->device_ns);
    latencies_add(&meter->latencies, &core->process->origin, execution);
    if (execution->timed_out) {
        meter->timeouts++;
        return;
    }
    meter->finished++;
    meter->step_ns = saturating_add(meter->step_ns, execution_step(execution));
    meter->wait_ns = saturating_add(meter->wait_ns, execution_wait(execution));
}

const struct core_handlers meter_handlers = {.closed = on_closed, .executed = on_executed};

struct text meter_call_name(const struct meter *meter, size_t index) {
    return index < EVENT_TYPE_COUNT ? event_types[index].name
                                    : label_text(&meter->foreign_calls[index - EVENT_TYPE_COUNT]);
}

uint64_t meter_oldest_open_age(struct meter *meter) {
    struct core *core = &meter->core;
    uint64_t age_ns = 0;

    if (core->process->origin.state != PROCESS_LIVE || core->process->origin.ended_ns != 0)
        return 0;
    core_list_open(core);
    for (const struct open_span *span = core->open; span < core->open + core->open_count; span++)
        if (open_span_is_work(span))
            age_ns = MAX(age_ns, open_span_age(core, span));
    return age_ns;
}

static const struct execution *last_execution(const struct core *core) {
    return core->execution_count > 0 ? &core->executions[core->execution_count - 1] : NULL;
}

struct rank_state meter_rank_state(struct meter *meter) {
    const struct execution *last = last_execution(&meter->core);

    core_list_open(&meter->core);
    return rank_state_presuming(&meter->core, last && last->finish_ns == meter->presumed_ns ? last : NULL);
}

void meter_note_timeout(struct meter *meter, const struct execution *timeout) {
    if (timeout && !timeout->timed_out && timeout->finish_ns != meter->presumed_ns) {
        meter->presumed_ns = timeout->finish_ns;
        meter->timeouts++;
    }
}

const char *meter_posture(const struct meter *meter, const struct rank_state *state) {
    static const char *const names[] = {
        [POSTURE_UNKNOWN] = "unknown", [POSTURE_RUNNING] = "running", [POSTURE_WAITING] = "waiting",
        [POSTURE_ABSENT] = "absent",   [POSTURE_BUSY] = "busy",
    };
    enum process_state process_state = meter->core.process->origin.state;
    uint64_t usual_ns = MIN(meter->executions.sum_ns / MAX(meter->executions.count, 1), NS_PER_DAY);

    if (state->timeout)
        return "timed_out";
    /* One that had stopped long before it was killed keeps the posture that it had. */
    if (process_state == PROCESS_DIED && state->age_ns < MAX(HELD_UP_NS, OVERDUE_TIMES_USUAL * usual_ns))
        return "dead";
    if (process_state == PROCESS_LIVE && state->posture == POSTURE_WAITING && state->age_ns < HELD_UP_NS)
        return names[POSTURE_RUNNING];
    return names[state->posture];
}
