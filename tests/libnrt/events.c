/* SPDX-License-Identifier: Apache-2.0 */
#include "tests/libnrt/events.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define EPOCH_NS UINT64_C(1760000000000000001)

const char *const type_names[TYPES] = {
    "nrt_execute",  "nc_exec_running",      "nrta_execute_schedule", "nrt_load_collectives",
    "kbl_exec_pre", "kbl_exec_wait",        "kbl_exec_post",         "cc_exec_barrier",
    "cc_running",   "timestamp_sync_point",
};

struct event {
    uint64_t id;
    uint64_t start_id;
    unsigned type;
    char *timed; /* from "thread_id" to the end, for an event that has a real time */
};

/* It overwrites its oldest event. */
struct ring {
    struct event *events;
    uint64_t written;
    uint64_t read;
};

/* Those that are needed for each event. */
static struct { bool renamed_type, host_cores, unpaired; } flaws;

static bool capturing;
static struct config active;
static struct ring rings[CORES];
static uint64_t last_ids[CORES];

void events_start(const struct config *config) {
    active = *config;
    for (unsigned core = 0; core < CORES; core++)
        rings[core] = (struct ring){.events = calloc(active.ring_size, sizeof(struct event))};
    if (!chosen("ids-continue"))
        memset(last_ids, 0, sizeof(last_ids));
    flaws.renamed_type = chosen("renamed-type");
    flaws.host_cores = chosen("host-cores");
    flaws.unpaired = chosen("unpaired");
    capturing = true;
}

static void drop_oldest(struct ring *ring) {
    free(ring->events[ring->read++ % active.ring_size].timed);
}

void events_stop(void) {
    for (struct ring *ring = rings; ring < rings + CORES; ring++) {
        while (ring->read < ring->written)
            drop_oldest(ring);
        free(ring->events);
    }
    capturing = false;
}

bool events_capturing(void) {
    return capturing;
}

long events_unread(void) {
    long count = 0;

    for (unsigned core = 0; core < CORES; core++)
        count += (long)(rings[core].written - rings[core].read);
    return count;
}

static void print_event(FILE *out, uint64_t core, const struct event *event) {
    bool start = event->id == event->start_id;
    const char *phase = start ? "start" : "stop";
    const char *type = event->type == POST && flaws.renamed_type ? "kbl_exec_after" : type_names[event->type];

    fprintf(out,
            "{\"event_type\":\"%s\",\"phase\":\"%s\",\"id\":%" PRIu64 ",\"nc_idx\":%" PRIu64
            ",\"nc_local_id\":%" PRIu64 ",\"tracking_id\":%" PRIu64 ",",
            type, event->type == SYNC_POINT ? "instant" : phase, core << 50 | event->id,
            flaws.host_cores ? core + CORES : core, event->id,
            core << 50 | (flaws.unpaired ? event->id : event->start_id));
    if (event->timed) {
        fputs(event->timed, out);
        return;
    }
    fprintf(out, "\"thread_id\":77,\"worker_gid\":%" PRIu64 ",\"data\":{", 8 + core);
    if (event->type == RUNNING && start)
        fprintf(out, "\"device_core_idx\":%" PRIu64 ",\"exec_id\":%" PRIu64 ",", core, event->id / 4);
    if (event->type == RUNNING)
        fprintf(out, "\"nc_timestamp_ns\":%" PRIu64 "%s", 1000 * event->id, start ? "," : "");
    if (start)
        fputs("\"model_id\":605291374318702,\"model_name\":\"file.neff\"", out);
    fprintf(out, "},\"timestamp_ns\":%" PRIu64 "}", EPOCH_NS + 1000 * event->id);
}

void events_print(FILE *out, uint64_t most) {
    const char *separator = "", *comma = chosen("spaced") ? ", " : ",";

    most = chosen("limit-ignored") ? UINT64_MAX : most;
    fputs("{\"events\":[", out);
    for (unsigned core = 0; core < CORES; core++)
        for (uint64_t count = 0; count < most && rings[core].read < rings[core].written;
             count++, separator = comma) {
            struct ring *ring = &rings[core];

            fputs(separator, out);
            print_event(out, core, &ring->events[ring->read % active.ring_size]);
            drop_oldest(ring);
        }
    for (struct ring *ring = chosen("limit-drops") ? rings : rings + CORES; ring < rings + CORES; ring++)
        while (ring->read < ring->written)
            drop_oldest(ring);
    fputs(chosen("extra-member") ? "],\"dropped\":0" : "]", out);
    fputs(chosen("version-3") ? ",\"data_version\":3}" : ",\"data_version\":2}", out);
}

/* Returns the event's id. */
static uint64_t record(uint32_t core, unsigned type, uint64_t start_id, bool ids_before_filter) {
    struct ring *ring = &rings[core];

    if (active.type_off[type])
        return last_ids[core] += ids_before_filter;

    uint64_t id = ++last_ids[core];
    if (ring->written - ring->read == active.ring_size)
        drop_oldest(ring);
    ring->events[ring->written++ % active.ring_size] =
        (struct event){id, start_id ? start_id : id, type, NULL};
    return id;
}

uint64_t events_record(enum type type, uint64_t start_id, const char *timed) {
    bool early = chosen("ids-before-filter");

    LOCKED();
    if (!capturing || active.core_off[0])
        return 0;

    uint64_t id = record(0, type, start_id, early);
    if (!active.type_off[type])
        rings[0].events[(rings[0].written - 1) % active.ring_size].timed = strdup(timed);
    return id;
}

long standin_execute(uint32_t core, long count) {
    bool early = chosen("ids-before-filter");

    LOCKED();
    if (!capturing || active.core_off[core])
        return 0;

    uint64_t before = rings[core].written;
    while (count-- > 0) {
        uint64_t call = record(core, EXECUTE, 0, early);

        record(core, RUNNING, record(core, RUNNING, 0, early), early);
        record(core, EXECUTE, call, early);
    }
    return (long)(rings[core].written - before);
}
