/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl history */
#include "analysis/account/books.h"
#include "analysis/model/job-key.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/history/chronicle.h"
#include "client/ctl/input.h"
#include "client/ctl/selection.h"
#include "common/base/show.h"

#include <stdio.h>

static struct choice format = {.list = "table, json, html"};

struct collector {
    struct sink sink;
    struct books books;
    struct verdict verdict;
    struct chronicle chronicle; /* it refers to both */
};

static void series_free(void *series) {
    if (series)
        step_series_release(series);
    free(series);
}

static void collector_release(struct collector *collector) {
    books_release(&collector->books);
    verdict_release(&collector->verdict);
    free(collector->chronicle.gaps);
}

static struct chronicle *chronicle_of(struct sink *sink) {
    return &CONTAINER_OF(sink, struct collector, sink)->chronicle;
}

static struct books *books_of(struct sink *sink) {
    return &CONTAINER_OF(sink, struct collector, sink)->books;
}

static struct step_series *series_of(struct job_account *job) {
    if (job && !job->user)
        job->user = calloc(1, sizeof(struct step_series));
    return job ? job->user : NULL;
}

static int add_steps(struct sink *sink, const struct core *core, struct interval time, uint64_t count,
                     const uint64_t *parts_ns) {
    struct step_series *series = series_of(books_job_of(books_of(sink), core));

    return series ? step_series_add(series, time, count, parts_ns) : -ENOMEM;
}

static int take_execution(struct sink *sink, const struct core *core, const struct execution *execution) {
    if (execution->unsynced)
        return 0;

    int r = books_add_execution(books_of(sink), core, execution);
    return r < 0 ? r
                 : add_steps(sink, core, (struct interval){execution->start_ns, execution->start_ns}, 1,
                             execution->parts_ns);
}

static int take_rollup(struct sink *sink, const struct core *core, const struct rollup *rollup) {
    int r = books_add_rollup(books_of(sink), core, rollup);

    return r < 0 ? r : add_steps(sink, core, rollup->time, rollup->count, rollup->parts_ns);
}

static int take_forgotten(void *sink, const struct core *core, const struct rollup *rollup) {
    return take_rollup(sink, core, rollup);
}

static int take_retired(struct sink *sink, const struct core *const *cores, size_t count) {
    return books_settle(books_of(sink), cores, count);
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
    return books_add_gap(books_of(sink), time);
}

static int by_time_with_undecided_last(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = COMPARE(a->kind == FINDING_UNDECIDED, b->kind == FINDING_UNDECIDED);

    order = order != 0 ? order : COMPARE(a->since_ns, b->since_ns);
    order = order != 0 ? order : compare_attempts(&a->subject->process->origin, &b->subject->process->origin);
    return order != 0 ? order : strcmp(a->message.data, b->message.data);
}

/* What could not be checked is no incident, and is told with its job. */
static int list_incidents(struct collector *collector) {
    const struct verdict *verdict = &collector->verdict;
    struct verdict *incidents = &collector->chronicle.verdict;

    if (verdict->count > 1)
        qsort(verdict->findings, verdict->count, sizeof(*verdict->findings), by_time_with_undecided_last);
    *incidents = *verdict;
    while (incidents->count > 0 && incidents->findings[incidents->count - 1].kind == FINDING_UNDECIDED) {
        const struct finding *note = &incidents->findings[--incidents->count];
        struct job_account *job = books_job_of(&collector->books, note->subject);

        if (!job)
            return -ENOMEM;
        job->undecided = note->message.data;
    }
    return 0;
}

static int close_books(struct collector *collector, const struct trace_source *source) {
    struct chronicle *chronicle = &collector->chronicle;
    struct books *books = &collector->books;
    size_t count;
    const struct core *const *cores = (const struct core *const *)source_cores(source, &count);
    int r = 0;

    for (size_t i = 0; i < count && r == 0; i++)
        r = books_visit_forgotten(cores[i], take_forgotten, &collector->sink);
    if (r < 0 || (r = books_settle(books, cores, count)) < 0 || (r = list_incidents(collector)) < 0 ||
        (r = books_close(books, &chronicle->verdict)) < 0)
        return r;
    for (struct job_account *job = books->jobs; job && r == 0; job = job->next)
        r = series_of(job) ? step_series_finish(job->user, job) : -ENOMEM;
    chronicle->jobs = books->jobs;
    chronicle->hosts = books->hosts;
    chronicle->host_count = books->host_count;
    return r;
}

static int run_history(char **operands, struct error *error) {
    static void (*const writers[])(struct buffer *, const struct chronicle *) = {
        chronicle_put_text, chronicle_put_json, chronicle_put_html};
    CLEANUP(source_freep) struct trace_source *source = NULL;
    CLEANUP(collector_release)
    struct collector collector = {.sink = {take_execution, take_rollup, take_gap, .retire = take_retired,
                                           .wants_history = true, .wants_periods = true},
                                  .books.release_user = series_free};
    CLEANUP(buffer_release) struct buffer out = {0};
    struct input input = {
        .options.user_size = sizeof(struct core_book), .wants_usage = USAGE_ENOUGH, .sink = &collector.sink};
    int r = input_read(operands, &input, &source, error);

    if (r == 0)
        r = verdict_of(source, &collector.verdict, error);
    if (r < 0 || (r = close_books(&collector, source)) < 0)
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
    .summary = "Show where each job's time went, its incidents, and what each host cost",
    .details = "Reads histories, snapshots and traces, or else the daemon's history.\n\n"
               "Examples:\n"
               "  nrt-tracectl history --since yesterday\n"
               "  nrt-tracectl history --job 4711 --format html /shared/history >history.html\n",
    .flags = flags,
    .run = run_history,
};
REGISTER(verbs, history);
