/* SPDX-License-Identifier: Apache-2.0 */
#include "tests/libnrt/libnrt.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CORES 4U
#define TYPES 3U
#define EPOCH_NS UINT64_C(1760000000000000001)

enum {
    SUCCESS = 0,
    FAILURE = 1,
    INVALID = 2,
    RESOURCE = 4,
    UNINITIALIZED = 13
};
enum {
    EXECUTE,
    RUNNING
};

static const char *const type_names[TYPES] = {"nrt_execute", "nc_exec_running", "nrta_execute_schedule"};

struct config {
    uint64_t ring_size;
    bool core_off[256];
    bool type_off[TYPES];
};

struct event {
    uint64_t id;
    uint64_t start_id;
    unsigned type;
};

/* It overwrites its oldest event. */
struct ring {
    struct event *events;
    uint64_t written;
    uint64_t read;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialised, capturing, inspecting, destroyed;
static struct config active;
static struct ring rings[CORES];
static uint64_t last_ids[CORES];
static char *next_document;
static long inspected;

static void unlock(pthread_mutex_t **held) {
    pthread_mutex_unlock(*held);
}

#define LOCKED() \
    __attribute__((cleanup(unlock), unused)) pthread_mutex_t *held = (pthread_mutex_lock(&lock), &lock)

static bool chosen(const char *alternative) {
    const char *list = getenv("STANDIN");

    return list && strstr(list, alternative);
}

/* The real one is C++, and has statics that are destroyed at exit. */
static void destroy_statics(void) {
    LOCKED();
    destroyed = true;
}

int nrt_init(int framework, const char *framework_version, const char *fal_version) {
    const char *inspect = getenv("NEURON_RT_INSPECT_ENABLE");

    if (framework != 1 || strcmp(framework_version, "framework") != 0 || strcmp(fal_version, "fal") != 0)
        return INVALID;
    if (chosen("no-init"))
        return RESOURCE;
    {
        LOCKED();
        if (initialised)
            return SUCCESS;
        initialised = true;
    }
    atexit(destroy_statics);
    return inspect && strcmp(inspect, "1") == 0 ? nrt_inspect_begin() : SUCCESS;
}

void nrt_close(void) {
    nrt_inspect_stop();
    nrt_sys_trace_stop();
    LOCKED();
    initialised = false;
}

int nrt_get_visible_vnc_count(uint32_t *count) {
    if (chosen("no-core-count"))
        return FAILURE;
    *count = CORES;
    return SUCCESS;
}

int nrt_sys_trace_config_allocate(struct config **config) {
    *config = malloc(sizeof(**config));
    **config = (struct config){.ring_size = 4096};
    return SUCCESS;
}

void nrt_sys_trace_config_free(struct config *config) {
    free(config);
}

void nrt_sys_trace_config_set_max_events_per_nc(struct config *config, uint64_t count) {
    config->ring_size = count < 1024 ? 1024 : count > 1048576 ? 1048576 : count;
}

void nrt_sys_trace_config_set_capture_enabled_for_nc(struct config *config, uint32_t core, bool enabled) {
    config->core_off[core] = !enabled;
}

int nrt_sys_trace_config_set_capture_enabled_for_event_type(struct config *config, const char *name,
                                                            bool enabled) {
    for (unsigned type = 0; type < TYPES; type++)
        if (strcmp(name, type_names[type]) == 0) {
            config->type_off[type] = !enabled;
            return SUCCESS;
        }
    return INVALID;
}

int nrt_sys_trace_config_get_enabled_event_types(struct config *config, const char ***names, size_t *count) {
    *names = calloc(TYPES, sizeof(**names));
    *count = 0;
    for (unsigned type = 0; type < TYPES; type++)
        if (!config->type_off[type])
            (*names)[(*count)++] = strdup(type_names[type]);
    return SUCCESS;
}

int nrt_sys_trace_get_event_types(const char ***names, size_t *count) {
    return nrt_sys_trace_config_get_enabled_event_types(&(struct config){0}, names, count);
}

void nrt_sys_trace_free_event_types(const char **names, size_t count) {
    while (count > 0)
        free((char *)names[--count]);
    free(names);
}

int nrt_sys_trace_start(struct config *config) {
    LOCKED();
    if (!config)
        abort();
    if (!initialised)
        return UNINITIALIZED;
    if (capturing)
        return FAILURE;
    if (chosen("no-start"))
        return RESOURCE;

    active = *config;
    for (unsigned core = 0; core < CORES; core++)
        rings[core] = (struct ring){.events = calloc(active.ring_size, sizeof(struct event))};
    if (!chosen("ids-continue"))
        memset(last_ids, 0, sizeof(last_ids));
    capturing = true;
    return SUCCESS;
}

int nrt_sys_trace_stop(void) {
    LOCKED();
    if (!capturing)
        return FAILURE;
    for (unsigned core = 0; core < CORES; core++)
        free(rings[core].events);
    capturing = false;
    return SUCCESS;
}

static void print_event(FILE *out, uint64_t core, const struct event *event) {
    bool start = event->id == event->start_id;

    fprintf(out,
            "{\"event_type\":\"%s\",\"phase\":\"%s\",\"id\":%" PRIu64 ",\"nc_idx\":%" PRIu64
            ",\"nc_local_id\":%" PRIu64 ",\"tracking_id\":%" PRIu64
            ",\"thread_id\":77,\"worker_gid\":%" PRIu64 ",\"data\":{",
            type_names[event->type], start ? "start" : "stop", core << 50 | event->id, core, event->id,
            core << 50 | event->start_id, 8 + core);
    if (event->type == RUNNING && start)
        fprintf(out, "\"device_core_idx\":%" PRIu64 ",\"exec_id\":%" PRIu64 ",", core, event->id / 4);
    if (event->type == RUNNING)
        fprintf(out, "\"nc_timestamp_ns\":%" PRIu64 "%s", 1000 * event->id, start ? "," : "");
    if (start)
        fputs("\"model_id\":605291374318702,\"model_name\":\"file.neff\"", out);
    fprintf(out, "},\"timestamp_ns\":%" PRIu64 "}", EPOCH_NS + 1000 * event->id);
}

static void print_events(FILE *out) {
    const char *separator = "";

    fputs("{\"events\":[", out);
    for (unsigned core = 0; core < CORES; core++)
        for (struct ring *ring = &rings[core]; ring->read < ring->written; separator = ",") {
            fputs(separator, out);
            print_event(out, core, &ring->events[ring->read++ % active.ring_size]);
        }
    fputs("],\"data_version\":2}", out);
}

int nrt_sys_trace_fetch_events(char **buffer, size_t *size, const void *options) {
    LOCKED();
    if (destroyed)
        abort();
    if (*buffer || options)
        return INVALID;
    if (!capturing || chosen("no-fetch"))
        return FAILURE;

    FILE *out = open_memstream(buffer, size);
    if (next_document)
        fputs(next_document, out);
    else
        print_events(out);
    free(next_document);
    next_document = NULL;
    return fclose(out) == 0 ? SUCCESS : RESOURCE;
}

void nrt_sys_trace_buffer_free(char *buffer) {
    free(buffer);
}

/* The inspect calls go through the exported functions, and so through the relay once more. */
int nrt_inspect_begin_with_options(void *options) {
    int status = nrt_sys_trace_start(options ? options : &(struct config){.ring_size = 4096});

    LOCKED();
    inspecting |= status == SUCCESS;
    return status;
}

int nrt_inspect_begin(void) {
    return nrt_inspect_begin_with_options(NULL);
}

int nrt_inspect_stop(void) {
    {
        LOCKED();
        if (!inspecting)
            return FAILURE;
        inspecting = false;
        inspected = 0;
        for (unsigned core = 0; core < CORES; core++)
            inspected += (long)(rings[core].written - rings[core].read);
    }
    return nrt_sys_trace_stop();
}

/* Returns the event's id. */
static uint64_t record(uint32_t core, unsigned type, uint64_t start_id, bool ids_before_filter) {
    struct ring *ring = &rings[core];

    if (active.type_off[type])
        return last_ids[core] += ids_before_filter;

    uint64_t id = ++last_ids[core];
    if (ring->written - ring->read == active.ring_size)
        ring->read++;
    ring->events[ring->written++ % active.ring_size] = (struct event){id, start_id ? start_id : id, type};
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

void standin_serve(char *document) {
    LOCKED();
    next_document = document;
}

long standin_capturing(void) {
    LOCKED();
    return capturing;
}

long standin_inspected(void) {
    LOCKED();
    return inspected;
}
