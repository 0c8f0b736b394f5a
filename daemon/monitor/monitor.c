/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/monitor.h"

#include "daemon/base/log.h"
#include "daemon/monitor/clock-step.h"
#include "daemon/monitor/driver.h"
#include "daemon/monitor/evidence.h"
#include "daemon/monitor/exits.h"
#include "daemon/monitor/incident.h"
#include "daemon/monitor/latency.h"
#include "daemon/monitor/meter.h"
#include "daemon/monitor/open-findings.h"
#include "daemon/monitor/usage.h"
#include "daemon/store/cursor.h"
#include "daemon/store/facts.h"
#include "daemon/store/origin.h"

#define SLOTS_PER_STEP 32768
/* For the open spans of one core. Past this, the oldest are given up. */
#define PAIRING_BYTES_PER_CORE MIB
/* A relay hands over events every 50 ms. After this long without any, an execution that is over gets no more.
 */
#define QUIET_NS (250 * NS_PER_MS)

static void release_latencies(struct watched *process) {
    struct meter *meter;

    METER_FOREACH(meter, process)
        latencies_release(&meter->latencies);
}

static void process_free(struct watched *process) {
    struct meter *meter;

    release_latencies(process);
    METER_FOREACH(meter, process) {
        tracer_release(&meter->tracer);
        core_release(&meter->core);
        free(meter);
    }
    tracker_release(&process->tracker);
    fact_list_release(&process->process.facts);
    producer_unref(process->producer);
    free(process);
}

static void forget(struct monitor *monitor, struct watched *process) {
    struct meter *meter;

    METER_FOREACH(meter, process)
        recorder_remove_core(&monitor->recorder, &meter->recorded);
    monitor->whole_since_ns = MAX(monitor->whole_since_ns, process->process.now_ns);
    HASH_DEL(monitor->processes, process);
    process_free(process);
}

void monitor_expire(struct monitor *monitor) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct watched *process, *next;

    HASH_ITER(hh, monitor->processes, process, next) {
        bool was_shown = process->shown;

        process->shown = !process->ended || now - process->producer->ledger->since_ns <
                                                monitor->timer->store->config->metrics_linger_ns;
        if (was_shown && !process->shown)
            release_latencies(process);
        if (!process->shown && producer_state(process->producer) == PRODUCER_EVICTED)
            forget(monitor, process);
    }
}

/* Returns whether another of the user's cores fits, once ended processes have made way. */
static bool make_room(struct monitor *monitor, uid_t uid) {
    const struct limit *limit = &monitor->timer->store->config->metrics_cores;
    struct watched *process, *next;
    uint64_t total = 0, own = 0;

    HASH_ITER(hh, monitor->processes, process, next) {
        total += process->meter_count;
        own += process->producer->ledger->uid == uid ? process->meter_count : 0;
    }
    HASH_ITER(hh, monitor->processes, process, next) {
        bool is_own = process->producer->ledger->uid == uid;

        if (process->ended && (own >= limit->per_user ? is_own : total >= limit->total)) {
            total -= process->meter_count;
            own -= is_own ? process->meter_count : 0;
            forget(monitor, process);
        }
    }
    return total < limit->total && own < limit->per_user;
}

static struct watched *add_process(struct monitor *monitor, struct producer *producer) {
    CLEANUP(freep)
    struct watched *process =
        calloc(1, sizeof(*process) + producer_core_count(producer) * sizeof(struct meter *));

    if (!process)
        return NULL;
    process->id = producer->id;
    process->shown = true;
    process->watched_ns = monitor->pass_began_ns;
    producer_origin(monitor->timer->store, producer, &process->process.origin);
    tracker_init(&process->tracker, &meter_handlers, monitor, core_keep_latest);
    HASH_ADD(hh, monitor->processes, id, sizeof(process->id), process);
    if (!HASH_ADDED(process))
        return NULL;
    process->producer = producer_ref(producer);
    producer->watched = true;
    return TAKE_PTR(process);
}

static void add_meter(struct monitor *monitor, struct watched *process, const struct scan_ring *ring) {
    struct meter *meter = process->meters[ring->core] = calloc(1, sizeof(*meter));

    if (meter) {
        core_init(&meter->core, &process->process, ring->core);
        tracer_init(&meter->tracer, &process->tracker, &meter->core);
        meter->recorded = (struct recorded_core){
            .core = &meter->core, .producer = process->producer, .first_ticket = ring->next};
        recorder_add_core(&monitor->recorder, &meter->recorded);
        meter->ticket = &meter->next_ticket;
        meter->tracer.assembly.resumed_ns = 0;
        meter->latencies.table = &monitor->latencies;
        process->tracker.pairing.bytes_max = ++process->meter_count * PAIRING_BYTES_PER_CORE;
    }
}

static struct meter *meter_for(struct monitor *monitor, const struct scan_ring *ring) {
    struct producer *producer = ring->producer;
    struct watched *process = monitor_find(monitor, producer);

    /* Rings that were evicted have been offered again. */
    if (process && process->producer != producer)
        forget(monitor, TAKE_PTR(process));
    if (process)
        process->ended = false;
    if (!process || !process->meters[ring->core]) {
        if (!make_room(monitor, producer->ledger->uid) ||
            (!process && !(process = add_process(monitor, producer))))
            return NULL;
        add_meter(monitor, process, ring);
    }
    return process->meters[ring->core];
}

static void pass_over(struct monitor *monitor, struct scan_ring *ring) {
    monitor->timer->store->table->counters[COUNTER_EVENTS_UNMETERED] += ring->end - ring->next;
    ring->next = ring->end;
    LOG(LOG_WARNING, "unmetered", PRODUCER_PEER(ring->producer),
        "core %u of " PRODUCER_FORMAT " has no metrics; raise MetricsCoresMax or MetricsCoresMaxPerUser",
        ring->core, PRODUCER_ARG(ring->producer));
}

static ALWAYS_INLINE void add_event(struct scan *scan, struct core *core, const struct event *event) {
    core_count(core, event);
    if (UNLIKELY(core_add(core, event, true) < 0)) {
        store_count(scan->store, COUNTER_EVENTS_UNMETERED);
        core_spans_gap(&core->tracer->spans);
    }
}

/* A job that ends leaves its capture interrupted for good, and that is no gap. */
static void note_interruption(const struct monitor *monitor, const struct producer *producer,
                              struct meter *meter) {
    const struct region_header *header = producer->region.header;
    uint64_t interrupted_ns = header ? header->interrupted_ns : UINT64_MAX;

    if (interrupted_ns != UINT64_MAX)
        meter->tracer.assembly.resumed_ns = interrupted_ns;
    else if (header && header->relay_state == RELAY_STANDING_BY && !producer_is_gone(producer))
        meter->tracer.assembly.resumed_ns = monitor->pass_time_ns;
}

/* Returns how many of `slots` are left. */
static int read_ring(struct monitor *monitor, struct scan_ring *ring, struct meter *meter,
                     const struct event *blank, int slots) {
    struct event events[2] = {*blank, *blank}, *event = events, *start = NULL;
    struct core *core = &meter->core;
    struct scan *scan = &monitor->scan;
    bool may_be_late =
        monitor->clock_step.size_ns != 0 && ring->producer->ledger->hello.source != SOURCE_IMPORT;
    enum scan_step step;

    /* The ring shows its own loss. The ids show what was lost before it, as well as what a filter left out.
     */
    core->tracer->ids_may_skip = producer_misses(ring->producer, MISS_UPSTREAM) == 0 &&
                                 ring->producer->ledger->hello.source != SOURCE_IMPORT;
    if (ring->lost > 0)
        core_spans_gap(&core->tracer->spans);
    for (; slots > 0 && (step = scan_read(scan, ring, event)) != SCAN_END; slots--) {
        if (UNLIKELY(may_be_late) && step == SCAN_EVENT)
            clock_step_restate(monitor, event);
        if (start && LIKELY(step == SCAN_EVENT) && event_ends_leaf(event, start)) {
            core_add_leaf(core, TAKE_PTR(start), event);
            continue;
        }
        if (start)
            add_event(scan, core, TAKE_PTR(start));
        if (UNLIKELY(step == SCAN_GAP))
            core_spans_gap(&core->tracer->spans);
        else if (core_may_begin_leaf(core, event))
            start = TAKE(event, &events[event == events]);
        else
            add_event(scan, core, event);
    }
    if (start)
        add_event(scan, core, start);
    scan->store->table->counters[COUNTER_EVENTS_UNMETERED] += TAKE(core->tracer->spans.evicted, 0);
    return slots;
}

static bool read_some(struct monitor *monitor) {
    struct scan *scan = &monitor->scan;
    int slots = SLOTS_PER_STEP;
    struct event event;

    for (struct scan_ring *ring; (ring = scan_current(scan, &event)); scan_advance(scan)) {
        /* There is nothing to judge in them, and a job may have hundreds. */
        if (producer_has_only_marks(ring->producer)) {
            ring->next = ring->end;
            continue;
        }

        struct meter *meter = meter_for(monitor, ring);
        if (!meter) {
            pass_over(monitor, ring);
            continue;
        }
        uint64_t events = meter->core.events;
        note_interruption(monitor, ring->producer, meter);
        meter->ticket = &ring->next;
        slots = read_ring(monitor, ring, meter, &event, slots);
        meter->next_ticket = ring->next;
        meter->ticket = &meter->next_ticket;
        scan_checkpoint_ring(scan, ring);
        /* Marks are not counted there, and say nothing of whether libnrt has fallen silent. */
        if (meter->core.events != events)
            meter->read_ns = monitor->pass_began_ns;
        meter->lost = cursor_position(monitor->cursor, ring->producer, ring->core)->lost;
        if (slots == 0)
            return true;
    }
    return false;
}

/* A rank that hung fell silent, and only the others show how long an imported trace went on. */
static uint64_t end_of_import(const struct monitor *monitor, const struct watched *process) {
    uint64_t latest = 0;
    struct meter *meter;

    for (const struct watched *other = monitor->processes; other; other = other->hh.next)
        if (producer_same_import(other->producer, process->producer))
            METER_FOREACH(meter, other)
                latest = MAX(latest, meter->core.seen.stop_ns);
    return latest;
}

/* A process counts as live until its last events have been read. */
static void take_origin(const struct monitor *monitor, struct watched *watched) {
    struct process *process = &watched->process;
    struct origin *origin = &process->origin;

    producer_origin(monitor->timer->store, watched->producer, origin);
    if (watched_is_import(watched) && origin->ended_ns == 0)
        origin->ended_ns = watched->ended ? end_of_import(monitor, watched) : process->latest_ns;
    if (!watched_is_import(watched) && !watched->ended) {
        origin->state = PROCESS_LIVE;
        origin->ended_ns = 0;
    }
    process->now_ns = origin->ended_ns ? origin->ended_ns : monitor->now_ns;
    if (watched_is_import(watched) || !is_from_the_future(process->latest_ns, clock_ns(CLOCK_REALTIME)))
        process->now_ns = MAX(process->now_ns, process->latest_ns);
}

static void settle(const struct monitor *monitor, struct watched *process, struct meter *meter) {
    struct core *core = &meter->core;

    note_interruption(monitor, process->producer, meter);
    /* Spans wait a tick for their sync points, however often clients ask, but not for a process that has
     * gone. */
    for (int i = 0; i < (process->ended ? 2 : monitor->ticked); i++)
        core_spans_settle(&core->tracer->spans);
    assembly_drain(&core->tracer->assembly);
    if (process->ended || (meter->read_ns != 0 && !core->tracer->spans.waiting &&
                           monitor->pass_began_ns - meter->read_ns >= QUIET_NS)) {
        assembly_flush(&core->tracer->assembly, process->ended);
        meter->read_ns = 0;
    }
    if (process->ended)
        assembly_release(&core->tracer->assembly);
    process->process.latest_ns = MAX(process->process.latest_ns, core->seen.stop_ns);
}

static void conclude(struct monitor *monitor, struct watched *process) {
    const struct producer *producer = process->producer;
    struct meter *meter;

    process->ended = producer_is_gone(producer) && producer->ledger->since_ns < monitor->pass_began_ns;
    METER_FOREACH(meter, process)
        settle(monitor, process, meter);
    take_origin(monitor, process);
    METER_FOREACH(meter, process)
        recorder_end_pass(&monitor->recorder, &meter->recorded, process->ended);
    if (!producer->region.header)
        return;
    process->relay_cpu_ns = producer_relay_cpu_ns(producer);
    monitor->timer->store->table->counters[COUNTER_FACTS_LOST] +=
        facts_collect(&producer->region, &process->fact_reader, &process->process.facts);
}

/* History hears of an end again when more is known of it. */
static void report(struct monitor *monitor, struct watched *process) {
    bool changed = exits_update(monitor, process);

    if (process->concluded)
        incidents_note(monitor, process);
    if (process->ended && (process->concluded || changed)) {
        process->stops.is_due = true;
        recorder_add_end(&monitor->recorder, &process->process);
    }
}

/* A process may hang or end before its first event. */
static void watch_senders_of_facts(struct monitor *monitor) {
    struct producer *producer;

    DL_FOREACH(monitor->timer->store->producers, producer)
        if (!producer->watched && ring_head(&producer->region.facts) > 0 && !monitor_find(monitor, producer))
            add_process(monitor, producer);
}

static void conclude_all(struct monitor *monitor) {
    bool any_has_just_ended = false;

    watch_senders_of_facts(monitor);
    for (struct watched *process = monitor->processes; process; process = process->hh.next) {
        process->concluded = !process->ended || !producer_is_gone(process->producer);
        if (process->concluded)
            conclude(monitor, process);
        any_has_just_ended |= process->concluded && process->ended;
    }
    exits_count_oom_kills(monitor, any_has_just_ended);
    for (struct watched *process = monitor->processes; process; process = process->hh.next)
        report(monitor, process);
}

static void end_pass(struct monitor *monitor) {
    scan_commit(&monitor->scan);
    monitor->in_pass = false;
    monitor->passes++;
    monitor->now_ns = monitor->pass_time_ns;

    conclude_all(monitor);
    driver_poll(monitor);
    incidents_report(monitor);
    usage_record(monitor, false);
    monitor_expire(monitor);
}

/* Does some of the work that is due. Returns whether there is more. */
static bool monitor_step(struct monitor *monitor) {
    if (!monitor->in_pass) {
        if (!monitor->drain.due && !monitor->asked)
            return false;
        monitor->ticked = TAKE(monitor->drain.due, false);
        monitor->asked = false;
        monitor->in_pass = true;
        monitor->pass_began_ns = clock_ns(CLOCK_MONOTONIC);
        monitor->pass_time_ns = clock_ns(CLOCK_REALTIME);
        /* The pass is then an empty one, and the events wait for the next. */
        if (scan_begin(&monitor->scan, monitor->timer->store, monitor->cursor, &FILTER_ALL) < 0)
            store_count(monitor->timer->store, COUNTER_OUT_OF_RESOURCES);
        clock_step_follow(monitor);
    }
    /* For as long as a step takes, so that other clients are served as ever. */
    if (recorder_needs_a_moment(&monitor->recorder))
        uv_sleep(1);
    else if (!read_some(monitor))
        end_pass(monitor);
    return monitor->in_pass || monitor->drain.due || monitor->asked;
}

bool monitor_advance(struct monitor *monitor, uint64_t pass) {
    if (monitor->passes < pass)
        monitor_step(monitor);
    return monitor->passes >= pass;
}

static bool run(struct drain *drain) {
    return monitor_step(CONTAINER_OF(drain, struct monitor, drain));
}

void monitor_open(struct monitor *monitor, struct timer *timer, struct evidence *evidence) {
    monitor->timer = timer;
    monitor->incidents.evidence = evidence;
    evidence->monitor = monitor;
    monitor->drain.run = run;
    monitor->cursor = cursor_new_private(timer->store, "@metrics", CURSOR_FROM_OLDEST);
    monitor->opened_ns = clock_ns(CLOCK_MONOTONIC);
    monitor->whole_since_ns = clock_ns(CLOCK_REALTIME);
    recorder_open(&monitor->recorder, timer->tick.loop, timer->store, &timer->clock);
    timer_add(timer, &monitor->drain);
}

void monitor_close(struct monitor *monitor) {
    usage_record(monitor, true);
    recorder_close(&monitor->recorder);
    driver_close(monitor);
    incidents_release(&monitor->incidents);
    open_findings_release(&monitor->open_findings);
    scan_release(&monitor->scan);
}

void monitor_release(struct monitor *monitor) {
    HASH_RELEASE(monitor->processes, process_free);
    cursor_remove(TAKE_PTR(monitor->cursor));
    recorder_release(&monitor->recorder);
}
