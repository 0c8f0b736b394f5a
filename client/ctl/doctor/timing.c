/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/doctor/timing.h"

/* A sync point takes a round trip to the device, and a thread may be held up between a time and its event. */
#define TOLERANCE_NS NS_PER_MS

static bool is_before(uint64_t a_ns, uint64_t b_ns) {
    return saturating_sub(b_ns, a_ns) > TOLERANCE_NS;
}

/* Judging */

static struct interval device_time(const struct timed_execution *execution) {
    struct interval first = execution->runs[0].time, last = execution->runs[execution->run_count - 1].time;

    return (struct interval){MIN(first.start_ns, last.start_ns), MAX(first.stop_ns, last.stop_ns)};
}

/* Returns whether its device times are known to be the host's. */
static bool judge_clock(struct timing *timing, const struct timed_execution *execution) {
    struct interval device = device_time(execution);
    bool is_outside = is_before(device.start_ns, execution->submitted_ns) ||
                      (execution->awaited_ns != 0 && is_before(execution->awaited_ns, device.stop_ns));
    bool is_inside = !is_outside && execution->submitted_ns != 0 && execution->awaited_ns != 0;

    if (is_outside || is_inside)
        tally_count(&timing->clocks, is_inside);
    return is_inside;
}

static bool has_sync_point_for(const struct timed_execution *execution, const struct device_run *run) {
    for (size_t i = 0; i < execution->sync_count; i++)
        if (run->offset - execution->sync_offsets[i] + TOLERANCE_NS <= 2 * TOLERANCE_NS)
            return true;
    return false;
}

/* Where libnrt has given no host time, the formula has, and the clock's test is its test. */
static void judge_sync_points(struct timing *timing, const struct timed_execution *execution,
                              bool is_on_time) {
    bool held = true;

    if (!execution->has_device_time || execution->sync_count < execution->run_count)
        return;
    for (const struct device_run *run = execution->runs; run < execution->runs + execution->run_count;
         run++) {
        if (run->offset == 0 && (execution->submitted_ns == 0 || execution->awaited_ns == 0))
            return;
        held &= run->offset != 0 ? has_sync_point_for(execution, run) : is_on_time;
    }
    tally_count(&timing->sync_points, held);
}

static void judge_arrival(struct timing *timing, const struct timed_execution *execution) {
    uint64_t stop_ns = execution->runs[0].time.stop_ns;

    if (execution->host_after_ns != 0 && is_before(execution->host_after_ns, stop_ns))
        timing->arrival.broken++;
    else if (execution->host_before_ns >= stop_ns)
        timing->arrival.held++;
}

static void judge_pair(struct timing *timing, struct interval a, struct interval b) {
    if (interval_overlap(a, b) > 0)
        timing->overlap.held++;
    else if (is_before(a.stop_ns, b.start_ns) || is_before(b.stop_ns, a.start_ns))
        timing->overlap.broken++;
}

static void judge(struct timing *timing, const struct timed_execution *execution) {
    if (execution->run_count == 0)
        return;
    if (execution->is_unsynced) {
        timing->clocks.broken++;
        return;
    }

    struct interval device = device_time(execution), collectives = execution->collectives;
    bool is_on_time = judge_clock(timing, execution);

    judge_sync_points(timing, execution, is_on_time);
    if (is_on_time)
        judge_arrival(timing, execution);
    if (execution->run_count == 2)
        judge_pair(timing, execution->runs[0].time, execution->runs[1].time);
    if (collectives.stop_ns != 0)
        tally_count(&timing->collectives, !is_before(collectives.start_ns, device.start_ns) &&
                                              !is_before(device.stop_ns, collectives.stop_ns));
}

/* Gathering */

static struct timed_execution *find(struct timing *timing, uint64_t exec_id) {
    for (uint64_t back = 1; back <= MIN(timing->count, TIMED_MAX); back++)
        if (exec_id_equal(timing->executions[(timing->count - back) % TIMED_MAX].exec_id, exec_id))
            return &timing->executions[(timing->count - back) % TIMED_MAX];

    struct timed_execution *oldest = &timing->executions[timing->count++ % TIMED_MAX];
    judge(timing, oldest);
    *oldest = (struct timed_execution){.exec_id = exec_id};
    return oldest;
}

static void take_host_time(struct timing *timing, uint64_t time_ns) {
    timing->host_ns = time_ns;
    if (!TAKE(timing->awaits_host, false))
        return;
    for (struct timed_execution *each = timing->executions; each < timing->executions + TIMED_MAX; each++)
        if (each->host_before_ns != 0 && each->host_after_ns == 0)
            each->host_after_ns = time_ns;
}

void timing_take_event(struct timing *timing, const struct event *event) {
    uint64_t exec_id;

    if (!event_is_hardware(event))
        take_host_time(timing, event->record.timestamp_ns);
    else if (event_role(event) == ROLE_DEVICE && event_number(event, KEY_EXEC_ID, &exec_id)) {
        struct timed_execution *execution = find(timing, exec_id);

        if (execution->host_before_ns == 0)
            execution->host_before_ns = timing->host_ns;
        timing->awaits_host = true;
    }
}

/* The daemon takes two physical cores for one logical core only if the first is even. */
static void follow_physical_core(struct timing *timing, const struct device_run *run, bool is_timed) {
    struct device_run *last = &timing->last[run->core % PHYSICAL_MAX];
    uint64_t shorter_ns =
        MIN(last->time.stop_ns - last->time.start_ns, run->time.stop_ns - run->time.start_ns);
    bool has_known = false, has_moved = false;

    for (const struct device_run *each = timing->last; each < timing->last + PHYSICAL_MAX; each++) {
        has_known |= each->time.stop_ns != 0;
        has_moved |= each->time.stop_ns != 0 && each->core / PHYSICAL_MAX != run->core / PHYSICAL_MAX;
    }
    if (has_known && run->core != DEVICE_CORE_NONE)
        tally_count(&timing->cores, !has_moved);
    if (is_timed && last->time.stop_ns != 0 && last->core == run->core && run->core != DEVICE_CORE_NONE)
        tally_count(&timing->overlap, interval_overlap(last->time, run->time) <= shorter_ns / 2);
    *last = *run;
}

static void take_run(struct timing *timing, const struct span *span) {
    struct device_run run = {{span->start_ns, span->stop_ns}, 0, span->device_core};
    uint64_t device_ns;
    bool has_device_time = event_number(span->start, KEY_NC_TIMESTAMP_NS, &device_ns);

    if (has_device_time && !event_needs_sync(span->start, &device_ns))
        run.offset = span->start_ns - device_ns;
    follow_physical_core(timing, &run, !span->unsynced);
    if (span->exec_id == EXEC_ID_NONE)
        return;

    struct timed_execution *execution = find(timing, span->exec_id);
    if (execution->run_count < PHYSICAL_MAX)
        execution->runs[execution->run_count++] = run;
    execution->has_device_time = has_device_time;
    execution->is_unsynced |= span->unsynced;
}

static void take_sync_point(struct timed_execution *execution, const struct span *point) {
    uint64_t device_ns, host_ns;

    if (execution->sync_count < PHYSICAL_MAX && span_number(point, KEY_NC_TIMESTAMP_NS, &device_ns) &&
        span_number(point, KEY_CPU_TIMESTAMP_NS, &host_ns))
        execution->sync_offsets[execution->sync_count++] = host_ns - device_ns;
}

static void take_collective(struct timed_execution *execution, const struct span *span) {
    struct interval *all = &execution->collectives;

    all->start_ns = all->stop_ns == 0 ? span->start_ns : MIN(all->start_ns, span->start_ns);
    all->stop_ns = MAX(all->stop_ns, span->stop_ns);
}

void timing_take_span(struct timing *timing, const struct span *span) {
    uint32_t type = span_type(span);

    if (span->role == ROLE_DEVICE)
        take_run(timing, span);
    else if (span->exec_id == EXEC_ID_NONE)
        return;
    else if (type == NRTT_KBL_EXEC_PRE)
        find(timing, span->exec_id)->submitted_ns = span->start_ns;
    else if (type == NRTT_KBL_EXEC_WAIT)
        find(timing, span->exec_id)->awaited_ns = span->stop_ns;
    else if (type == NRTT_TIMESTAMP_SYNC_POINT)
        take_sync_point(find(timing, span->exec_id), span);
    else if (type == NRTT_CC_RUNNING && !span->unsynced)
        take_collective(find(timing, span->exec_id), span);
}

void timing_finish(struct timing *timing) {
    for (size_t i = 0; i < TIMED_MAX; i++)
        judge(timing, &timing->executions[i]);
}
