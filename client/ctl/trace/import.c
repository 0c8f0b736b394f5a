/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl import: gives a saved trace to the daemon, as a producer for each of its processes. */
#include "client/ctl/input.h"
#include "client/ctl/progress.h"
#include "client/ctl/reply.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"
#include "client/ctl/trace/stage.h"
#include "client/producer/producer.h"

#include <sys/mman.h>

#define BATCH_EVENTS 16384U

struct producers {
    struct nrtt_producer *items[STAGE_PROCESSES_MAX];
    size_t count;
    bool whole; /* otherwise the daemon is to discard them */
};

static void producers_close(struct producers *producers) {
    while (producers->count > 0)
        (producers->whole ? nrtt_close : producer_abandon)(producers->items[--producers->count]);
}

/* Asked before the input is read, since a pipe cannot be read again. */
static int find_daemon(struct error *error) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;

    return connection_open(&connection, error);
}

struct demand {
    uint64_t producers;
    uint64_t bytes;
};

static struct demand usage_of(const struct stage *stage) {
    struct demand usage = {.producers = stage->process_count};

    for (size_t i = 0; i < stage->process_count; i++) {
        const struct geometry geometry = stage_geometry(&stage->processes[i]);

        usage.bytes += geometry_bytes(&geometry);
    }
    return usage;
}

/* What cannot be evicted, of this user or of all. */
static struct demand usage_of_running(yajl_val status, bool own) {
    struct demand usage = {0};
    yajl_val producer;

    REPLY_FOREACH(producer, status, "producers")
        if (!streq(reply_string(producer, "state"), "exited") &&
            (!own || reply_u64(producer, "uid") == geteuid())) {
            usage.producers++;
            usage.bytes += reply_u64(producer, "memory_bytes");
        }
    return usage;
}

static int check_limits(struct demand needed, yajl_val status, bool own, struct error *error) {
    const char *count_name = own ? "ProducersMaxPerUser" : "ProducersMax";
    const char *bytes_name = own ? "MemoryMaxPerUser" : "MemoryMax";
    yajl_val settings = reply_member(status, "settings");
    struct demand used = usage_of_running(status, own);

    if (used.producers + needed.producers > reply_u64(settings, count_name))
        return error_set(
            error, -EUSERS,
            "the trace has %s processes, and the daemon's limit %s (%s) leaves no room for them. "
            "Raise the limit, or import one at a time with --pid",
            SHOW_COUNT(needed.producers), count_name, SHOW_COUNT(reply_u64(settings, count_name)));
    if (used.bytes + needed.bytes > reply_u64(settings, bytes_name))
        return error_set(
            error, -ENOSPC,
            "the trace needs %s of rings, and the daemon's limit %s (%s) leaves no room for that. "
            "Raise the limit, or import fewer events with --pid, --nc or --types",
            SHOW_BYTES(needed.bytes), bytes_name, SHOW_BYTES(reply_u64(settings, bytes_name)));
    return 0;
}

/* Each ring that is granted may evict an exited producer, so an import that cannot fit asks for none. */
static int check_room(const struct stage *stage, struct error *error) {
    CLEANUP(reply_release) struct reply status = {0};
    const struct demand needed = usage_of(stage);
    int r = reply_ask_command("status", &status, error);

    if (r == 0)
        r = check_limits(needed, status.root, true, error);
    return r < 0 ? r : check_limits(needed, status.root, false, error);
}

static int explain_refusal(int r, struct error *error) {
    if (r == -EDQUOT || r == -ENOSPC || r == -EUSERS)
        return error_set(
            error, r,
            "other producers leave the daemon no room for the trace. Raise the limit that its log "
            "names, or import fewer events with --pid, --nc or --types");
    return error_set(error, r, "cannot attach to the daemon as a producer: %s", strerror(-r));
}

/* Unlike a workload, an import can wait for a busy daemon. */
static int attach(struct nrtt_producer *producer) {
    int r;

    while ((r = nrtt_attach(producer)) == -ETIMEDOUT)
        continue;
    return r;
}

static int open_producer(struct producers *producers, const struct staged_process *process,
                         const char *path) {
    const struct geometry geometry = stage_geometry(process);
    struct nrtt_producer *producer;
    struct origin origin = process->process->origin;

    if (!origin.name[0]) {
        path = process->process->input ? process->process->input : path;
        text_printable(origin.name, sizeof(origin.name),
                       text_of(streq(path, "-") ? "stdin" : basename(path)));
    }
    origin.ended_ns = process->process->now_ns;

    int r = producer_open_as(&producer, &geometry, SOURCE_IMPORT, &origin);
    if (r < 0)
        return r;
    producers->items[producers->count++] = producer;

    for (uint32_t core = 0; core < process->core_count; core++)
        nrtt_set_worker_gid(producer, core, process->worker_gids[core]);
    for (const struct name *model = process->names.by_id; model; model = model->hh.next)
        if (producer_intern(producer, (struct text){model->data, model->size}) == 0)
            return -ENOMEM;
    return attach(producer);
}

/* The pages are the daemon's to keep. Left mapped, they would count as this process's memory too. */
static void unmap_pages(const struct producers *producers) {
    for (size_t i = 0; i < producers->count; i++) {
        const struct region *region = &producers->items[i]->region;

        madvise(region->header, geometry_bytes(&region->geometry), MADV_DONTNEED);
    }
}

static int write_events(struct stage *stage, const struct producers *producers, uint64_t count,
                        struct error *error) {
    CLEANUP(progress_end) struct progress progress = progress_begin("importing");

    for (uint64_t done = 1; done <= count; done++) {
        struct event event;
        size_t process;
        int r = stage_next(stage, &process, &event, error);

        if (r == 0)
            r = producer_write_event(producers->items[process], &event);
        if (r < 0)
            return r;
        if (done % BATCH_EVENTS == 0) {
            unmap_pages(producers);
            progress_update(&progress, done, done, count);
        }
    }
    return 0;
}

static int import_staged(struct stage *stage, const char *path, uint64_t count, struct error *error) {
    CLEANUP(producers_close) struct producers producers = {0};
    int r = 0;

    /* All rings are granted before any is filled, so that a refusal imports nothing. */
    for (size_t i = 0; r == 0 && i < stage->process_count; i++)
        r = open_producer(&producers, &stage->processes[i], path);
    if (r < 0)
        return explain_refusal(r, error);

    r = write_events(stage, &producers, count, error);
    for (size_t i = 0; r == 0 && i < producers.count; i++)
        if (attach(producers.items[i]) < 0)
            r = error_set(error, -ECONNRESET,
                          "the daemon stopped during the import. Start it, and import again");
    producers.whole = r == 0;
    return r;
}

static int run_import(char **operands, struct error *error) {
    CLEANUP(source_freep) struct trace_source *source = NULL;
    CLEANUP(stage_freep) struct stage *stage = NULL;
    int r = find_daemon(error);

    if (r == 0)
        r = stage_new(&stage, error);
    if (r == 0)
        r = input_read(operands, &(struct input){.options = {.take_event = stage_add, .context = stage}},
                       &source, error);

    uint64_t count = r == 0 ? source_totals(source)->events : 0;
    if (count == 0)
        return r;
    r = stage_rewind(stage, error);
    if (r == 0)
        r = check_room(stage, error);
    if (r == 0)
        r = import_staged(stage, operands[0], count, error);
    if (r == 0)
        notice("imported %s event%s of %zu process%s", SHOW_COUNT(count), PLURAL(count), stage->process_count,
               stage->process_count == 1 ? "" : "es");
    return r;
}

static const struct verb import = {
    .name = "import",
    .operands = "PATH...",
    .summary = "Load saved traces into the daemon",
    .details =
        "Reads files and folders; - is stdin. Each process in them becomes a producer, with its own pid and\n"
        "origin. Nothing is imported unless all of it can be.\n\n"
        "Examples:\n"
        "  nrt-tracectl import trace.json\n"
        "  nrt-tracectl import --nc 0-3 system_profile.json.gz\n",
    .flags = selection_flags,
    .operands_min = 1,
    .operands_max = INT_MAX,
    .run = run_import,
};
REGISTER(verbs, import);
