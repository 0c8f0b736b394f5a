/* SPDX-License-Identifier: Apache-2.0 */
/* Writes a simulated job to files, as if they had been collected from its hosts. */
#include "analysis/read/snapshot.h"
#include "client/ctl/simulate/process.h"
#include "client/ctl/verb.h"
#include "common/base/clock.h"
#include "common/json/build.h"
#include "common/trace/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* 2026-01-01 00:00 UTC, so that a seed gives the same bytes on any day. */
#define START_NS (1767225600 * NS_PER_SEC)
#define CLOCK_OFFSET_MAX_NS (4 * NS_PER_SEC)
#define RESTART_NS (5 * NS_PER_SEC)
#define FIRST_PID 10000U
/* Every rank's every step is held in memory, at under 200 bytes each. */
#define TIMINGS_MAX 2000000U

struct saver {
    const struct simulation *simulation;
    const char *folder;
    enum save_as save_as;
    struct simulated_job *runs[2]; /* the second is the restart, if there is one */
    uint64_t taken_ns;

    uint32_t host;
    char host_name[32];
    char boot[20];
    uint64_t offset_ns;

    char path[PATH_MAX];
    FILE *file;
    bool is_empty;
    struct writer writer;
    char text[WRITER_ROOM];
};

static void saver_free(struct saver *saver) {
    if (saver->file)
        fclose(saver->file);
    job_free(saver->runs[0]);
    job_free(saver->runs[1]);
    free(saver);
}
DEFINE_CLEANUP(struct saver *, saver_free);

/* A preface is the keys that come before "events", each with its comma. */
static int open_document(struct saver *saver, const char *name, struct text preface) {
    if (snprintf(saver->path, sizeof(saver->path), "%s/%s.json", saver->folder, name) >=
        (int)sizeof(saver->path))
        return -ENAMETOOLONG;
    saver->file = fopen(saver->path, "we");
    saver->is_empty = true;
    return saver->file &&
                   fprintf(saver->file, "{%.*s%s", (int)preface.size, preface.data, &DOCUMENT_HEAD[1]) >= 0
               ? 0
               : -errno;
}

static int close_document(struct saver *saver) {
    return fputs(DOCUMENT_TAIL, saver->file) >= 0 && fclose(TAKE_PTR(saver->file)) == 0 ? 0 : -errno;
}

/* No two hosts' clocks agree. */
static uint64_t clock_offset(const struct plan *plan, uint32_t host) {
    return host == 0 ? 0 : plan_draw(plan, NEVER, NEVER - host, CLOCK_OFFSET_MAX_NS);
}

static void shift_clock(struct nrtt_event *record, uint64_t offset_ns) {
    record->timestamp_ns += offset_ns;
    if (record->event_type == NRTT_TIMESTAMP_SYNC_POINT)
        record->data.timestamp_sync_point.cpu_timestamp_ns += offset_ns;
}

/* A host's processes are numbered from 0, through all runs. */
static struct simulated_job *run_of(const struct saver *saver, uint32_t number) {
    return saver->runs[number / saver->simulation->plan.processes];
}

static uint32_t index_of(const struct saver *saver, uint32_t number) {
    uint32_t processes = saver->simulation->plan.processes;

    return saver->host * processes + number % processes;
}

/* Far enough apart for the ids of their threads. */
static uint32_t pid_of(const struct saver *saver, uint32_t number) {
    return FIRST_PID + number * 2 * saver->simulation->plan.cores;
}

static uint32_t process_count(const struct saver *saver) {
    return saver->simulation->plan.processes * (saver->runs[1] ? 2 : 1);
}

static int save_core(struct saver *saver, struct simulated_process *process, uint32_t core) {
    struct event event = {
        .worker_gid = process_worker_gid(process, core),
        .pid = process->origin.pid,
        .producer = process->origin.producer,
        .names = &process->names,
    };

    while (rank_read(process->ranks[core], NEVER, &event.record, 1) > 0) {
        char *end = saver->text;

        if (!TAKE(saver->is_empty, false))
            *end++ = ',';
        shift_clock(&event.record, saver->offset_ns);
        end = writer_put(&saver->writer, end, &event);
        if (fwrite(saver->text, (size_t)(end - saver->text), 1, saver->file) != 1)
            return -errno;
    }
    return 0;
}

static int save_process(struct saver *saver, uint32_t number) {
    CLEANUP(process_release) struct simulated_process process = {0};
    int r = process_init(&process, saver->simulation, run_of(saver, number), index_of(saver, number),
                         pid_of(saver, number));

    process.origin.producer = number + 1;
    saver->writer = (struct writer){.with_pid = saver->save_as != SAVE_AS_PROCESS,
                                    .with_producer = saver->save_as == SAVE_AS_SNAPSHOT};
    for (uint32_t core = 0; r == 0 && core < process.cores; core++)
        r = save_core(saver, &process, core);
    return r;
}

static void describe_process(const struct saver *saver, uint32_t number, struct json *json) {
    struct simulated_job *job = run_of(saver, number);
    struct origin origin =
        process_origin(saver->simulation, job_plan(job), index_of(saver, number), pid_of(saver, number));
    struct ending ending = job_ending(job, index_of(saver, number));

    origin.producer = number + 1;
    SET_STRING(origin.host, saver->host_name);
    SET_STRING(origin.boot, saver->boot);
    origin.state = ending.time_ns == NEVER ? PROCESS_LIVE : ending.killed ? PROCESS_DIED : PROCESS_CLOSED;
    origin.ended_ns = ending.time_ns == NEVER ? 0 : ending.time_ns + saver->offset_ns;
    json_object(json, NULL);
    origin_put(json, &origin);
    json_end_object(json);
}

static void describe_host(const struct saver *saver, struct buffer *preface) {
    struct snapshot_header header = {.version = SNAPSHOT_VERSION,
                                     .taken_ns = saturating_add(saver->taken_ns, saver->offset_ns)};
    struct json json = {.out = preface};

    SET_STRING(header.host, saver->host_name);
    SET_STRING(header.boot, saver->boot);
    json_object(&json, "snapshot");
    snapshot_put_header(&json, &header);
    json_end_object(&json);
    json_array(&json, "processes");
    for (uint32_t number = 0; number < process_count(saver); number++)
        describe_process(saver, number, &json);
    json_end_array(&json);
    buffer_append_char(preface, ',');
}

static int save_together(struct saver *saver) {
    CLEANUP(buffer_release) struct buffer preface = {0};

    if (saver->save_as == SAVE_AS_SNAPSHOT)
        describe_host(saver, &preface);
    if (preface.failed)
        return -ENOMEM;

    int r = open_document(saver, saver->host_name, preface.size > 0 ? buffer_text(&preface) : TEXT(""));
    for (uint32_t number = 0; r == 0 && number < process_count(saver); number++)
        r = save_process(saver, number);
    return r < 0 ? r : close_document(saver);
}

static int save_apart(struct saver *saver) {
    int r = 0;

    for (uint32_t number = 0; r == 0 && number < process_count(saver); number++) {
        char name[64];

        snprintf(name, sizeof(name), "%s-%u", saver->host_name, pid_of(saver, number));
        r = open_document(saver, name, TEXT(""));
        if (r == 0)
            r = save_process(saver, number);
        if (r == 0)
            r = close_document(saver);
    }
    return r;
}

static int save_host(struct saver *saver, uint32_t host) {
    saver->host = host;
    saver->offset_ns = clock_offset(&saver->simulation->plan, host);
    snprintf(saver->host_name, sizeof(saver->host_name), HOST_NAME_FORMAT, host);
    return saver->save_as == SAVE_AS_PROCESS ? save_apart(saver) : save_together(saver);
}

static int plan_run(struct saver *saver, uint32_t restart, uint64_t start_ns) {
    struct plan plan = saver->simulation->plan;

    plan.restart = restart;
    plan.start_ns = start_ns;
    int r = job_new(&saver->runs[restart], &plan, plan.steps + 1);
    if (r == 0)
        saver->taken_ns = MAX(job_settled_ns(saver->runs[restart]),
                              saturating_add(start_ns, saver->simulation->lifetime_ns));
    return r;
}

static int plan_runs(struct saver *saver) {
    int r = plan_run(saver, 0, START_NS);

    if (r < 0 || !scenario_restarts(&saver->simulation->plan))
        return r;
    return plan_run(saver, 1, job_ending(saver->runs[0], 0).time_ns + RESTART_NS);
}

int simulation_save(const struct simulation *simulation, const char *folder, enum save_as save_as,
                    struct error *error) {
    if (simulation->plan.steps > TIMINGS_MAX / plan_ranks(&simulation->plan))
        return error_set(
            error, -EUSAGE,
            "--save takes %u executions at most, over all ranks; ask for fewer with --executions",
            TIMINGS_MAX);
    if (mkdir(folder, 0777) < 0 && errno != EEXIST)
        return error_set(error, -errno, "cannot make %s: %s", PRINTABLE(text_of(folder)), strerror(errno));

    CLEANUP(saver_freep) struct saver *saver = calloc(1, sizeof(*saver));
    if (!saver)
        return -ENOMEM;
    saver->simulation = simulation;
    saver->folder = folder;
    saver->save_as = save_as;
    /* All jobs have the same hosts and pids, so each gets a boot of its own. */
    snprintf(saver->boot, sizeof(saver->boot), "%016" PRIx64,
             siphash13((uint64_t[2]){0}, simulation->job_id, strlen(simulation->job_id)));

    int r = plan_runs(saver);
    if (r < 0)
        return r;

    for (uint32_t i = 0; r == 0 && i < simulation->host_count; i++)
        r = save_host(saver, simulation->first_host + i);
    return r < 0 ? error_set(error, r, "cannot write %s: %s", PRINTABLE(text_of(saver->path)), strerror(-r))
                 : 0;
}
