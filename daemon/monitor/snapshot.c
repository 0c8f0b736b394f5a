/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/snapshot.h"

#include "analysis/model/usage-table.h"
#include "analysis/read/source.h"
#include "daemon/monitor/driver.h"
#include "daemon/monitor/meter.h"
#include "daemon/store/cursor.h"
#include "daemon/store/origin.h"

#include <stdio.h>

/* A brief snapshot of up to 128 cores fits in 1 MiB, and one of more grows with them. */
#define BRIEF_BYTES_PER_CORE (8 * KIB - 64)
#define BRIEF_CORES 128U
#define BRIEF_EXECUTIONS_MAX 256U
#define BRIEF_SPANS_MIN 8U
#define BRIEF_MARKS_MAX 4U
/* Facts take at most a tenth of the room, and no more than this for each process. */
#define FACT_BYTES_PER_PROCESS (64 * KIB)
/* Usage takes at most a fifth of the room, and no more than this for each process, or the second for all. */
#define USAGE_BYTES_PER_PROCESS (8 * KIB)
#define USAGE_BYTES_FOR_FEW (512 * KIB)
/* In a small space, longer would be too coarse to be of use. */
#define BRIEF_USAGE_REACH_NS NS_PER_HOUR
/* Periods cover at least this, however little room there is. */
#define BRIEF_REACH_NS (10 * NS_PER_MINUTE)
/* More than an event of a real job takes, once compressed. */
#define STORED_BYTES_PER_EVENT 48U

struct entry {
    const struct producer *producer;
    const struct meter *meter; /* or NULL */
    uint32_t nc_idx;
    uint64_t overwritten;
};

struct taking {
    struct snapshot *snapshot;
    struct monitor *monitor;
    const struct watched *only; /* NULL for the whole host */
    struct entry *entries;
    size_t count;
    size_t capacity;
    struct buffer usage; /* its members, after a comma */
};

static void taking_release(struct taking *taking) {
    free(taking->entries);
    buffer_release(&taking->usage);
}

/* Returns whether the snapshot wants that producer. */
static bool take_origin(const struct taking *taking, const struct producer *producer, struct origin *ret) {
    const struct watched *watched = monitor_find(taking->monitor, producer);
    const struct snapshot *snapshot = taking->snapshot;

    if (taking->only && watched != taking->only)
        return false;
    if (watched)
        *ret = watched->process.origin;
    else
        producer_origin(taking->monitor->timer->store, producer, ret);
    return (snapshot->filter.pid == 0 || snapshot->filter.pid == ret->pid) &&
           user_filter_wants(snapshot->filter.users, producer->ledger->uid) &&
           job_id_matches(ret->job_id, snapshot->job);
}

/* Which events */

static int add_entry(struct taking *taking, const struct producer *producer, uint32_t nc_idx,
                     uint64_t overwritten) {
    const struct watched *watched = monitor_find(taking->monitor, producer);
    struct meter *meter = watched ? watched->meters[nc_idx] : NULL;

    if (ARRAY_RESERVE(taking->entries, taking->capacity, taking->count + 1) < 0)
        return -ENOMEM;
    if (meter)
        core_list_open(&meter->core);
    taking->entries[taking->count++] = (struct entry){producer, meter, nc_idx, overwritten};
    return 0;
}

/* The events end where the monitor stands, so that they agree with its records. */
static int choose_rings(struct taking *taking, struct scan *scan) {
    struct origin origin;
    int r = 0;

    for (struct scan_ring *ring = scan->rings; ring < scan->rings + scan->count && r == 0; ring++) {
        uint64_t read = position_next(cursor_position(taking->monitor->cursor, ring->producer, ring->core));
        bool wanted = take_origin(taking, ring->producer, &origin);

        if (wanted)
            r = add_entry(taking, ring->producer, ring->core, ring->lost - ring->lost_unwanted);
        ring->end =
            wanted && !taking->snapshot->header.brief ? MAX(MIN(ring->end, read), ring->next) : ring->next;
        ring->first = ring->next;
        ring->lost = ring->lost_unwanted = 0;
    }
    return r;
}

static bool is_evicted(const struct watched *watched) {
    return producer_state(watched->producer) == PRODUCER_EVICTED;
}

static int add_evicted(struct taking *taking) {
    struct origin origin;
    struct meter *meter;
    int r = 0;

    for (const struct watched *each = taking->monitor->processes; each; each = each->hh.next)
        if (is_evicted(each) && take_origin(taking, each->producer, &origin))
            METER_FOREACH(meter, each)
                if (r == 0 && core_set_has(&taking->snapshot->filter.cores, meter->core.nc_idx))
                    r = add_entry(taking, each->producer, meter->core.nc_idx, 0);
    return r;
}

/* The most events of each ring that keep the sum within `total`. Small rings leave their share to the others.
 */
static uint64_t fair_share(const struct scan *scan, uint64_t total) {
    uint64_t low = 0, high = RING_SIZE_MAX;

    while (low < high) {
        uint64_t middle = (low + high + 1) / 2, sum = 0;

        for (size_t i = 0; i < scan->count; i++)
            sum += MIN(scan->rings[i].end - scan->rings[i].next, middle);
        if (sum <= total)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Returns whether anything that the filter wants was left out. */
static bool cut_to_size(const struct snapshot *snapshot, struct scan *scan) {
    uint64_t share = fair_share(scan, snapshot->size_max * 3 / 4 / STORED_BYTES_PER_EVENT);
    bool cut = false;

    for (struct scan_ring *ring = scan->rings; ring < scan->rings + scan->count; ring++) {
        struct event event;

        if (ring->end - ring->next <= share)
            continue;
        ring->first = ring->next = ring->end - share;
        cut = cut || scan_look(scan, ring, ring->first - 1, &event) < 0 ||
              !filter_is_too_old(&snapshot->filter, &(struct filter_clock){0}, &event);
    }
    return cut;
}

/* Writing */

static void put_process(const struct taking *taking, const struct producer *producer, struct json *json) {
    struct origin origin;

    if (!take_origin(taking, producer, &origin))
        return;
    json_object(json, NULL);
    origin_put(json, &origin);
    json_end_object(json);
}

static void put_processes(const struct taking *taking, struct json *json) {
    const struct producer *producer;

    json_array(json, "processes");
    for (const struct watched *each = taking->monitor->processes; each; each = each->hh.next)
        if (is_evicted(each))
            put_process(taking, each->producer, json);
    DL_FOREACH(taking->monitor->timer->store->producers, producer)
        put_process(taking, producer, json);
    json_end_array(json);
}

static struct core_record record_of(const struct entry *entry, struct catalog *catalog) {
    const struct core *core = entry->meter ? &entry->meter->core : NULL;
    struct core_record record = {.worker_gid = -1, .joined_rank = -1};

    if (core)
        record = (struct core_record){
            .measured = true,
            .worker_gid = core->worker_gid,
            .joined_rank = core->joined_rank,
            .world_size = core->world_size,
            .first_ns = core->seen.start_ns,
            .last_ns = core->seen.stop_ns,
            .lost = entry->meter->lost,
            .begun = core->begun,
            .numerical_errors = core->numerical_errors,
            .first_error_ns = core->first_error_ns,
            .open = core->open_total,
            .last_call = catalog_number(catalog, (struct model){0, core->last_call}),
            .last_call_ns = core->last_call_ns,
            .read_bytes = core->read_bytes,
            .has_driver = fact_list_last(&core->process->facts, FACT_DRIVER, (int32_t)core->nc_idx) &&
                          core_driver(core)->gap == DRIVER_GAP_NONE,
            .driver = *core_driver(core),
        };
    record.producer = entry->producer->id;
    record.pid = producer_pid(entry->producer);
    record.nc_idx = entry->nc_idx;
    record.overwritten = entry->overwritten;
    return record;
}

/* The latest `most`, made longer if so few would not reach back far enough. */
static void put_periods(const struct core *core, size_t most, struct json *json) {
    CLEANUP(period_series_release) struct period_series longer = {0};

    most = MAX(most, BRIEF_REACH_NS / NS_PER_MINUTE + 1);
    period_series_lengthen(&longer, core->period_count > most ? BRIEF_REACH_NS / (most - 1) : 0);
    for (size_t i = 0; i < core->period_count; i++)
        json->out->failed |= period_series_add(&longer, &core->periods[i]) < 0;

    size_t first = saturating_sub(longer.count, most);
    if (longer.count > 0)
        periods_put(json, longer.items + first, longer.count - first);
}

static void put_cores(const struct taking *taking, size_t most, struct catalog *catalog, struct json *json) {
    json_array(json, "cores");
    for (const struct entry *entry = taking->entries; entry < taking->entries + taking->count; entry++) {
        const struct core_record record = record_of(entry, catalog);
        const struct core *core = entry->meter ? &entry->meter->core : NULL;
        size_t count = core ? MIN(core->execution_count, most) : 0;

        json_object(json, NULL);
        snapshot_put_core(json, &record);
        if (count > 0)
            executions_put(json, catalog, core->executions + core->execution_count - count, count);
        if (core && !taking->only && (count < core->execution_count || core->executions_forgotten > 0))
            put_periods(core, most, json);
        json_end_object(json);
    }
    json_end_array(json);
}

/* The newest `calls` of libnrt's, and the newest `marks`. */
static void put_open_spans_of(const struct entry *entry, size_t calls, size_t marks, struct json *json) {
    const struct core *core = &entry->meter->core;
    size_t later_marks = 0;

    for (size_t i = 0; i < core->open_count; i++)
        later_marks += core->open[i].role == ROLE_MARK;
    for (size_t i = 0; i < core->open_count; i++) {
        if (core->open[i].role == ROLE_MARK ? later_marks-- > marks
                                            : core->open_count - i - later_marks > calls)
            continue;
        json_object(json, NULL);
        json_u64(json, "producer", entry->producer->id);
        json_u64(json, "pid", producer_pid(entry->producer));
        json_u64(json, "nc_idx", entry->nc_idx);
        snapshot_put_span(json, core, &core->open[i]);
        json_end_object(json);
    }
}

static void put_open_spans(const struct taking *taking, size_t most, struct json *json) {
    json_array(json, "open_spans");
    for (const struct entry *entry = taking->entries; entry < taking->entries + taking->count; entry++)
        if (entry->meter)
            put_open_spans_of(
                entry, most,
                taking->snapshot->header.brief && !taking->snapshot->whole_records ? BRIEF_MARKS_MAX : most,
                json);
    json_end_array(json);
}

/* Text compresses to a third or less. */
static uint64_t preface_limit(const struct taking *taking) {
    if (taking->snapshot->size_max > 0)
        return taking->snapshot->size_max / 2;
    return taking->snapshot->header.brief && !taking->snapshot->whole_records
               ? MAX(taking->count, BRIEF_CORES) * BRIEF_BYTES_PER_CORE
               : UINT64_MAX;
}

static void put_facts(const struct taking *taking, struct json *json) {
    const struct watched *processes = taking->monitor->processes;
    CLEANUP(freep) struct fact_owner *owners = calloc(HASH_COUNT(processes) + 1, sizeof(*owners));
    struct origin origin;
    size_t count = 0;

    json->out->failed |= !owners;
    for (const struct watched *each = processes; each && owners; each = each->hh.next)
        if ((!taking->only || each == taking->only) && take_origin(taking, each->producer, &origin))
            owners[count++] = (struct fact_owner){each->id, &each->process.facts};
    fact_table_put(json, owners, count, MIN(preface_limit(taking) / 10, count * FACT_BYTES_PER_PROCESS));
}

static void take_usage(struct taking *taking) {
    const struct watched *processes = taking->monitor->processes;
    CLEANUP(freep) struct usage_owner *owners = calloc(HASH_COUNT(processes) + 1, sizeof(*owners));
    uint64_t room = preface_limit(taking) / 5,
             reach_ns = preface_limit(taking) < UINT64_MAX ? BRIEF_USAGE_REACH_NS : UINT64_MAX;
    struct origin origin;
    size_t count = 0;

    taking->usage.failed |= !owners;
    for (const struct watched *each = processes; each && owners; each = each->hh.next)
        if (each->process.facts.usage.count > 0 && take_origin(taking, each->producer, &origin))
            owners[count++] =
                (struct usage_owner){each->id,
                                     &each->process.facts.usage,
                                     {saturating_sub(each->process.latest_ns, reach_ns), UINT64_MAX}};
    room = MIN(room, MAX(count * USAGE_BYTES_PER_PROCESS, USAGE_BYTES_FOR_FEW));
    usage_table_put(&(struct json){.out = &taking->usage, .need_comma = true}, owners, count,
                    (struct usage_limits){room, SLICES_MAX, false});
}

/* With at most `most` executions of each core. A reader needs the catalog before the cores that fill it. */
static void put_preface(const struct taking *taking, size_t most, struct buffer *out) {
    CLEANUP(catalog_release) struct catalog catalog = {0};
    CLEANUP(buffer_release) struct buffer cores = {0};
    struct json json = {.out = out};

    put_cores(taking, most, &catalog, &(struct json){.out = &cores, .need_comma = true});
    json_object(&json, NULL);
    json_object(&json, "snapshot");
    snapshot_put_header(&json, &taking->snapshot->header);
    json_end_object(&json);
    if (!taking->only && !taking->snapshot->filter.users.is_one)
        driver_to_json(taking->monitor, &json);
    put_processes(taking, &json);
    put_facts(taking, &json);
    buffer_append(out, buffer_text(&taking->usage));
    catalog_put(&json, &catalog);
    buffer_append(out, buffer_text(&cores));
    put_open_spans(taking, MAX(most, BRIEF_SPANS_MIN), &json);
    buffer_append_char(out, ',');
    out->failed |= cores.failed || taking->usage.failed;
}

static void put_fitting_preface(const struct taking *taking, struct buffer *out) {
    uint64_t limit = preface_limit(taking);
    size_t start = out->size, most = 0;

    for (size_t i = 0; i < taking->count; i++)
        most = MAX(most, taking->entries[i].meter ? taking->entries[i].meter->core.execution_count : 0);
    most = taking->snapshot->header.brief && limit < UINT64_MAX
               ? MIN(most, BRIEF_EXECUTIONS_MAX)
               : MAX(most, OPEN_OLDEST_MAX + OPEN_NEWEST_MAX);
    for (;; out->size = start) {
        put_preface(taking, most, out);
        if (out->size - start <= limit || most == 0 || out->failed)
            return;
        most = most * limit / (out->size - start) * 15 / 16;
    }
}

int snapshot_begin(struct snapshot *snapshot, struct monitor *monitor, struct feed *feed,
                   struct buffer *out) {
    CLEANUP(taking_release) struct taking taking = {.snapshot = snapshot, .monitor = monitor};

    feed->options = (struct feed_options){.filter = snapshot->filter,
                                          .host_clock = true,
                                          .with_pid = true,
                                          .with_producer = true,
                                          .with_marks = true,
                                          .prefaced = true};

    int r = feed_begin(feed, monitor->timer->store, NULL);
    if (r < 0 || (r = add_evicted(&taking)) < 0 || (r = choose_rings(&taking, &feed->scan)) < 0)
        return r;
    snapshot->header.taken_ns = monitor->now_ns;
    snapshot->header.cut = snapshot->size_max > 0 && cut_to_size(snapshot, &feed->scan);
    if (!snapshot->without_usage)
        take_usage(&taking);
    put_fitting_preface(&taking, out);
    return out->failed ? -ENOMEM : 0;
}

int snapshot_begin_process(struct monitor *monitor, const struct watched *process, size_t most,
                           struct buffer *out) {
    struct snapshot snapshot = {.header = snapshot_header_of(monitor->timer->store)};
    CLEANUP(taking_release)
    struct taking taking = {.snapshot = &snapshot, .monitor = monitor, .only = process};
    const struct meter *meter;

    snapshot.header.taken_ns = monitor->now_ns;
    snapshot.header.brief = true;
    METER_FOREACH(meter, process)
        if (add_entry(&taking, process->producer, meter->core.nc_idx, 0) < 0)
            return -ENOMEM;
    put_preface(&taking, most, out);
    return out->failed ? -ENOMEM : 0;
}

void snapshot_end(struct feed *feed, struct buffer *out, bool cut) {
    struct json json = feed_end_events(feed, out);

    json_u64(&json, "lost", scan_lost(&feed->scan));
    if (cut)
        json_bool(&json, "cut", true);
    feed_end_document(&json);
}
