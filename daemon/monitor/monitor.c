/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/monitor.h"

#include "daemon/base/log.h"
#include "daemon/monitor/incident.h"

#define SLOTS_PER_STEP 32768
/* For the open spans of one core. Past this, the oldest are given up. */
#define PAIRING_BYTES_PER_CORE MIB

static void process_free(struct process *process) {
    struct meter *meter;

    METER_FOREACH(meter, process) {
        core_spans_release(&meter->spans);
        free(meter);
    }
    pairing_release(&process->pairing);
    producer_unref(process->producer);
    free(process);
}

static void forget(struct monitor *monitor, struct process *process) {
    HASH_DEL(monitor->processes, process);
    process_free(process);
}

void monitor_expire(struct monitor *monitor) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct process *process, *next;

    HASH_ITER(hh, monitor->processes, process, next)
        if (process->ended_ns &&
            now - process->producer->ledger->since_ns >= monitor->timer->store->config->metrics_linger_ns)
            forget(monitor, process);
}

/* Returns whether another of the user's cores fits, once ended processes have made way. */
static bool make_room(struct monitor *monitor, uid_t uid) {
    const struct limit *limit = &monitor->timer->store->config->metrics_cores;
    struct process *process, *next;
    uint64_t total = 0, own = 0;

    HASH_ITER(hh, monitor->processes, process, next) {
        total += process->meter_count;
        own += process->producer->ledger->uid == uid ? process->meter_count : 0;
    }
    HASH_ITER(hh, monitor->processes, process, next) {
        bool is_own = process->producer->ledger->uid == uid;

        if (process->ended_ns && (own >= limit->per_user ? is_own : total >= limit->total)) {
            total -= process->meter_count;
            own -= is_own ? process->meter_count : 0;
            forget(monitor, process);
        }
    }
    return total < limit->total && own < limit->per_user;
}

static struct process *add_process(struct monitor *monitor, struct producer *producer) {
    CLEANUP(freep)
    struct process *process =
        calloc(1, sizeof(*process) + producer_core_count(producer) * sizeof(struct meter *));

    if (!process)
        return NULL;
    process->id = producer->id;
    process->pairing.handlers = &meter_handlers;
    HASH_ADD(hh, monitor->processes, id, sizeof(process->id), process);
    if (!HASH_ADDED(process))
        return NULL;
    process->producer = producer_ref(producer);
    return TAKE_PTR(process);
}

static struct meter *add_meter(struct process *process, uint32_t core) {
    struct meter *meter = process->meters[core] = calloc(1, sizeof(*meter));

    if (meter) {
        meter->nc_idx = core;
        meter->spans = (struct core_spans){.pairing = &process->pairing, .user = process};
        process->pairing.bytes_max = ++process->meter_count * PAIRING_BYTES_PER_CORE;
    }
    return meter;
}

static struct meter *meter_for(struct monitor *monitor, const struct scan_ring *ring) {
    struct producer *producer = ring->producer;
    struct process *process;

    HASH_FIND(hh, monitor->processes, &producer->id, sizeof(producer->id), process);
    /* Rings that were evicted have been offered again. */
    if (process && process->producer != producer)
        forget(monitor, TAKE_PTR(process));
    if (process)
        process->ended_ns = 0;
    if (!process || !process->meters[ring->core]) {
        if (!make_room(monitor, producer->ledger->uid) ||
            (!process && !(process = add_process(monitor, producer))))
            return NULL;
        add_meter(process, ring->core);
    }
    process->drops_upstream = producer_misses(producer, MISS_UPSTREAM) > 0;
    return process->meters[ring->core];
}

static void pass_over(struct monitor *monitor, struct scan_ring *ring) {
    monitor->timer->store->table->counters[COUNTER_EVENTS_UNMETERED] += ring->end - ring->next;
    ring->next = ring->end;
    LOG(LOG_WARNING, "unmetered", PRODUCER_PEER(ring->producer),
        "core %u of " PRODUCER_FORMAT " has no metrics; raise MetricsCoresMax or MetricsCoresMaxPerUser",
        ring->core, PRODUCER_ARG(ring->producer));
}

/* Returns how many of `slots` are left. */
static int read_ring(struct scan *scan, struct scan_ring *ring, struct meter *meter, struct event *event,
                     int slots) {
    const bool numbered = ((const struct process *)meter->spans.user)->drops_upstream;
    enum scan_step step;

    if (ring->lost > 0)
        core_spans_gap(&meter->spans);
    for (; slots > 0 && (step = scan_read(scan, ring, event)) != SCAN_END; slots--) {
        if (UNLIKELY(step == SCAN_GAP || (numbered && event->record.nc_local_id != meter->next_local_id)))
            core_spans_gap(&meter->spans);
        if (UNLIKELY(step == SCAN_GAP))
            continue;
        meter->events++;
        meter->next_local_id = event->record.nc_local_id + 1;
        meter->latest_ns = event->record.timestamp_ns;
        meter->numerical_errors += event->record.event_type == NRTT_NUMERICAL_ERR;
        if (UNLIKELY(core_spans_add(&meter->spans, event) < 0)) {
            store_count(scan->store, COUNTER_EVENTS_UNMETERED);
            core_spans_gap(&meter->spans);
        }
    }
    scan->store->table->counters[COUNTER_EVENTS_UNMETERED] += TAKE(meter->spans.evicted, 0);
    return slots;
}

static bool read_some(struct monitor *monitor) {
    struct scan *scan = &monitor->scan;
    int slots = SLOTS_PER_STEP;
    struct event event;

    for (struct scan_ring *ring; (ring = scan_current(scan, &event)); scan_advance(scan)) {
        struct meter *meter = meter_for(monitor, ring);

        if (!meter) {
            pass_over(monitor, ring);
            continue;
        }
        slots = read_ring(scan, ring, meter, &event, slots);
        scan_checkpoint_ring(scan, ring);
        meter->lost = cursor_position(monitor->cursor, ring->producer, ring->core)->lost;
        if (slots == 0)
            return true;
    }
    return false;
}

static uint64_t time_of_end(const struct monitor *monitor, const struct process *process) {
    const struct ledger *ledger = process->producer->ledger;
    uint64_t latest = 1;
    struct meter *meter;

    if (ledger->hello.source != SOURCE_IMPORT)
        return clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - ledger->since_ns);
    /* A rank that hung fell silent, and only the others show how long the trace went on. */
    for (const struct process *other = monitor->processes; other; other = other->hh.next)
        if (producer_same_import(other->producer, process->producer))
            METER_FOREACH(meter, other)
                latest = MAX(latest, meter->latest_ns);
    return latest;
}

static void conclude(struct monitor *monitor, struct process *process) {
    const struct producer *producer = process->producer;
    bool ended = producer_is_gone(producer) && producer->ledger->since_ns < monitor->pass_began_ns;
    struct meter *meter;

    METER_FOREACH(meter, process) {
        /* Spans wait a tick for their sync points, however often clients ask, but not for a process that has
         * gone. */
        for (int i = 0; i < (ended ? 2 : monitor->ticked); i++)
            core_spans_settle(&meter->spans);
        core_spans_report(&meter->spans);
    }
    process->ended_ns = ended ? time_of_end(monitor, process) : 0;
}

static void end_pass(struct monitor *monitor) {
    struct process *process, *next;

    scan_commit(&monitor->scan);
    monitor->in_pass = false;
    monitor->passes++;

    bool check_stalls = stalls_are_due(monitor);
    HASH_ITER(hh, monitor->processes, process, next)
        if (!process->ended_ns || !producer_is_gone(process->producer)) {
            conclude(monitor, process);
            incidents_report(monitor, process, check_stalls);
        }
    monitor_expire(monitor);
}

bool monitor_step(struct monitor *monitor) {
    if (!monitor->in_pass) {
        if (!monitor->drain.due && !monitor->asked)
            return false;
        monitor->ticked = TAKE(monitor->drain.due, false);
        monitor->asked = false;
        monitor->in_pass = true;
        monitor->pass_began_ns = clock_ns(CLOCK_MONOTONIC);
        /* The pass is then an empty one, and the events wait for the next. */
        if (scan_begin(&monitor->scan, monitor->timer->store, monitor->cursor, &FILTER_ALL) < 0)
            store_count(monitor->timer->store, COUNTER_OUT_OF_RESOURCES);
    }
    if (!read_some(monitor))
        end_pass(monitor);
    return monitor->in_pass || monitor->drain.due || monitor->asked;
}

uint64_t monitor_ask(struct monitor *monitor) {
    monitor->asked = true;
    timer_resume(monitor->timer, &monitor->drain);
    return monitor->passes + 1 + monitor->in_pass;
}

static bool run(struct drain *drain) {
    return monitor_step(CONTAINER_OF(drain, struct monitor, drain));
}

void monitor_open(struct monitor *monitor, struct timer *timer, struct evidence *evidence) {
    monitor->timer = timer;
    monitor->evidence = evidence;
    monitor->drain.run = run;
    monitor->cursor = cursor_new_private(timer->store, "@metrics", CURSOR_FROM_OLDEST);
    monitor->opened_ns = clock_ns(CLOCK_MONOTONIC);
    timer_add(timer, &monitor->drain);
}

void monitor_close(struct monitor *monitor) {
    HASH_RELEASE(monitor->processes, process_free);
    scan_release(&monitor->scan);
    cursor_remove(TAKE_PTR(monitor->cursor));
}

uint32_t process_neuroncore(const struct process *process, const struct meter *meter) {
    return (uint32_t)MAX(process->producer->ledger->hello.first_core, 0) + meter->nc_idx;
}

uint64_t process_now(const struct process *process) {
    return process->ended_ns ? process->ended_ns : clock_ns(CLOCK_REALTIME);
}

uint64_t process_oldest_open_age(const struct process *process, struct meter *meter) {
    if (process->ended_ns || process->producer->ledger->hello.source == SOURCE_IMPORT)
        return 0;
    return saturating_sub(process_now(process), meter_oldest_open(meter));
}
