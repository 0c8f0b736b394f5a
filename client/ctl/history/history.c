/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl history */
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/history/chronicle.h"
#include "client/ctl/input.h"
#include "client/ctl/selection.h"
#include "common/base/show.h"

#include <stdio.h>

static struct choice format = {.list = "table, json, html"};

/* As compare_jobs() tells them apart. It is zeroed first, so that it can be hashed whole. */
struct job_key {
    char id[sizeof(ORIGIN_UNKNOWN.job_id)];
    char namespace[sizeof(ORIGIN_UNKNOWN.namespace)];
    uint32_t uid;
};

struct known_job {
    struct job_key key;
    struct chronicle_job job;
    UT_hash_handle hh;
};

struct collector {
    struct sink sink;
    struct chronicle chronicle;
    struct known_job *jobs;
    struct chronicle_job *last_job;
};

static void known_job_free(struct known_job *known) {
    step_series_release(&known->job.step_series);
    free(known);
}

static void collector_release(struct collector *collector) {
    HASH_RELEASE(collector->jobs, known_job_free);
    verdict_release(&collector->chronicle.verdict);
    free(collector->chronicle.gaps);
}

static struct chronicle *chronicle_of(struct sink *sink) {
    return &CONTAINER_OF(sink, struct collector, sink)->chronicle;
}

static struct chronicle_job *add_job(struct collector *collector, const struct job_key *key) {
    CLEANUP(freep) struct known_job *known = calloc(1, sizeof(*known));

    if (!known)
        return NULL;
    known->key = *key;
    known->job =
        (struct chronicle_job){.id = known->key.id, .namespace = known->key.namespace, .uid = key->uid};
    HASH_ADD(hh, collector->jobs, key, sizeof(*key), known);
    if (!HASH_ADDED(known))
        return NULL;
    *(collector->last_job ? &collector->last_job->next : &collector->chronicle.jobs) = &known->job;
    return collector->last_job = &TAKE_PTR(known)->job;
}

static struct chronicle_job *find_job(struct collector *collector, const struct origin *origin) {
    struct job_key key = {.uid = origin->uid};
    struct known_job *known;

    SET_STRING(key.id, origin->job_id);
    SET_STRING(key.namespace, origin->namespace);
    HASH_FIND(hh, collector->jobs, &key, sizeof(key), known);
    return known ? &known->job : add_job(collector, &key);
}

/* Each core's `user` remembers it. */
static struct chronicle_job *job_of(struct sink *sink, const struct core *core) {
    struct chronicle_job **known = core->user;

    if (!*known && (*known = find_job(CONTAINER_OF(sink, struct collector, sink), &core->process->origin)))
        (*known)->cores++;
    return *known;
}

static int add_steps(struct sink *sink, const struct core *core, struct interval time, uint64_t count,
                     const uint64_t *parts_ns) {
    struct chronicle_job *job = job_of(sink, core);

    if (!job)
        return -ENOMEM;
    interval_widen(&job->time, time);
    return step_series_add(&job->step_series, time, count, parts_ns);
}

static int take_execution(struct sink *sink, const struct core *core, const struct execution *execution) {
    return execution->unsynced
               ? 0
               : add_steps(sink, core, (struct interval){execution->start_ns, execution->start_ns}, 1,
                           execution->parts_ns);
}

static int take_rollup(struct sink *sink, const struct core *core, const struct rollup *rollup) {
    return add_steps(sink, core, rollup->time, rollup->count, rollup->parts_ns);
}

static int take_gap(struct sink *sink, const char *host, struct interval time, const char *reason) {
    struct chronicle *chronicle = chronicle_of(sink);

    if (ARRAY_RESERVE(chronicle->gaps, chronicle->gap_capacity, chronicle->gap_count + 1) < 0)
        return -ENOMEM;

    struct chronicle_gap *gap = &chronicle->gaps[chronicle->gap_count];
    gap->time = time;
    snprintf(gap->text, sizeof(gap->text), "Possible gap on %s from %s to %s: %s.", PRINTABLE(text_of(host)),
             SHOW_TIME(time.start_ns), SHOW_TIME(time.stop_ns), PRINTABLE(text_of(reason)));
    chronicle->gap_count++;
    return 0;
}

static int run_history(char **operands, struct error *error) {
    static void (*const writers[])(struct buffer *, const struct chronicle *) = {
        chronicle_put_text, chronicle_put_json, chronicle_put_html};
    CLEANUP(source_freep) struct trace_source *source = NULL;
    CLEANUP(collector_release)
    struct collector collector = {.sink = {take_execution, take_rollup, take_gap, .wants_history = true}};
    CLEANUP(buffer_release) struct buffer out = {0};
    struct input input = {.options.user_size = sizeof(void *), .sink = &collector.sink};
    int r = input_read(operands, &input, &source, error);

    if (r == 0)
        r = verdict_of(source, &collector.chronicle.verdict, error);
    for (struct chronicle_job *job = collector.chronicle.jobs; job && r == 0; job = job->next)
        r = step_series_find_changes(&job->step_series);
    if (r < 0)
        return r;
    writers[format.index](&out, &collector.chronicle);
    if (out.size > 0 && !out.failed)
        fwrite(out.data, 1, out.size, stdout);
    return out.failed ? -ENOMEM : 0;
}

static const struct flag flags[] = {
    {"format", 0, "FORMAT", "table (the default), json or html", flag_choice, &format, NULL},
    {.group = job_flags},
    {.group = window_flags},
    {0},
};

static const struct verb history = {
    .name = "history",
    INPUT_OPERANDS,
    .summary = "Show jobs and incidents, and when a job's step time changed",
    .details = "Reads histories, snapshots and traces, or else the daemon's history.\n\n"
               "Examples:\n"
               "  nrt-tracectl history --since yesterday\n"
               "  nrt-tracectl history --job 4711 --format html /shared/history >history.html\n",
    .flags = flags,
    .run = run_history,
};
REGISTER(verbs, history);
