/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/clock-step.h"

#include "daemon/monitor/meter.h"

/* A relay hands over events every 50 ms, unless its host is very busy. */
#define LATE_EVENTS_NS (10 * NS_PER_SEC)

static void shift_meter(struct meter *meter, int64_t step_ns) {
    time_shift(&meter->uses.until_ns, step_ns);
    core_shift(&meter->core, step_ns);
    core_spans_shift(&meter->tracer.spans, step_ns);
    assembly_shift(&meter->tracer.assembly, step_ns);
    time_shift(&meter->stalls_known_ns, step_ns);
    time_shift(&meter->presumed_ns, step_ns);
    time_shift(&meter->standstill.since_ns, step_ns);
    time_shift(&meter->standstill.seen_ns, step_ns);
    time_shift(&meter->core.first_error_ns, step_ns);
    time_shift(&meter->recorded.progress.known_ns, step_ns);
    meter->busy = (struct busy_time){.total_ns = meter->busy.total_ns};
}

static void shift_process(struct watched *watched, int64_t step_ns) {
    struct process *process = &watched->process;
    struct meter *meter;

    time_shift(&process->now_ns, step_ns);
    time_shift(&process->latest_ns, step_ns);
    time_shift(&process->origin.ended_ns, step_ns);
    time_shift(&watched->usage_recorded_ns, step_ns);
    time_shift(&watched->stops.taken_ns, step_ns);
    for (size_t i = 0; i < process->facts.count; i++) {
        time_shift(&process->facts.items[i].time.start_ns, step_ns);
        time_shift(&process->facts.items[i].time.stop_ns, step_ns);
        if (process->facts.items[i].kind == FACT_DRIVER)
            time_shift(&process->facts.items[i].driver.rose_ns, step_ns);
    }
    usage_log_shift(&process->facts.usage, step_ns);
    METER_FOREACH(meter, watched)
        shift_meter(meter, step_ns);
}

void clock_step_follow(struct monitor *monitor) {
    struct clock_step *step = &monitor->clock_step;
    int64_t steps_ns = clock_watch_steps(&monitor->timer->clock), size_ns = steps_ns - step->known_ns;

    if (size_ns == 0) {
        step->size_ns = monitor->pass_began_ns - step->seen_ns < LATE_EVENTS_NS ? step->size_ns : 0;
        return;
    }
    *step = (struct clock_step){steps_ns, size_ns, monitor->pass_began_ns};
    monitor->pass_time_ns = clock_ns(CLOCK_REALTIME);
    time_shift(&monitor->now_ns, size_ns);
    time_shift(&monitor->whole_since_ns, size_ns);
    for (struct watched *process = monitor->processes; process; process = process->hh.next)
        if (!watched_is_import(process))
            shift_process(process, size_ns);
    recorder_add_clock_step(&monitor->recorder, size_ns);
}

static void restate(const struct monitor *monitor, uint64_t *time_ns) {
    uint64_t shifted_ns = *time_ns;

    time_shift(&shifted_ns, monitor->clock_step.size_ns);
    if (distance(shifted_ns, monitor->pass_time_ns) < distance(*time_ns, monitor->pass_time_ns))
        *time_ns = shifted_ns;
}

void clock_step_restate(const struct monitor *monitor, struct event *event) {
    uint64_t device_ns;

    if (!event_number(event, KEY_NC_TIMESTAMP_NS, &device_ns) || device_ns != event->record.timestamp_ns)
        restate(monitor, &event->record.timestamp_ns);
    if (event->record.event_type == NRTT_TIMESTAMP_SYNC_POINT && !event->is_verbatim)
        restate(monitor, &event->record.data.timestamp_sync_point.cpu_timestamp_ns);
}
