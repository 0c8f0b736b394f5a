/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/job-key.h"
#include "analysis/read/source-private.h"

/* Over all cores: 170 MiB of executions, as much of periods, and 16 MiB of fingerprints. */
#define EXECUTIONS_MAX 640000U
#define PERIODS_MAX 1100000U
#define PRINTS_MAX (8 * MIB)

/* Of one core: a night in periods of a minute, or an hour in those of 10 s, and the fewest that are of use.
 */
#define CORE_PERIODS_MAX 1024U
#define CORE_PERIODS_MIN 16U

static struct trace_source *source_of(const struct core *core) {
    return CONTAINER_OF(source_core_of(core)->table, struct trace_source, process_table);
}

void *source_context(const struct core *core) {
    return source_of(core)->options.context;
}

void source_fail(const struct core *core, int r) {
    if (r < 0)
        source_of(core)->failure = r;
}

bool source_is_out_of_order(const struct core *core) {
    return source_core_of(core)->out_of_order;
}

int source_explain(int r, struct error *error) {
    if (r == -E2BIG)
        return error_set(
            error, r,
            "the input has too many cores: at most %u with events, and %u in all; choose some with --pid or --nc, or give fewer files",
            TRACED_CORES_MAX, PROCESS_TABLE_CORES_MAX);
    return r < 0 ? error_set(error, r, "%s", r == -ENOMEM ? "out of memory" : strerror(-r)) : r;
}

/* A file may have cores that no list can name, and they are wanted when there is no list. */
bool source_wants(const struct trace_source *source, uint32_t pid, uint32_t nc_idx) {
    const struct filter *filter = source->options.filter;

    return (filter->pid == 0 || filter->pid == pid) &&
           (core_set_has(&filter->cores, nc_idx) ||
            memcmp(&filter->cores, &CORE_SET_ALL, sizeof(filter->cores)) == 0);
}

static bool wants_job(const struct trace_source *source, const struct process *process) {
    return job_id_matches(process->origin.job_id, source->options.job);
}

void source_share_memory(struct trace_source *source) {
    struct process_table *process_table = &source->process_table;

    if (process_table->count <= source->trimmed_cores)
        return;
    source->trimmed_cores = process_table->count + process_table->count / 8;
    process_table->limits = (struct store_limits){
        .executions = MAX(source->options.executions_max / source->trimmed_cores, (size_t)1),
        .periods = MIN(MAX(PERIODS_MAX / source->trimmed_cores, CORE_PERIODS_MIN), CORE_PERIODS_MAX),
    };
    for (size_t i = 0; i < process_table->count; i++)
        source_fail(process_table->cores[i],
                    core_store_settle(&source_core_of(process_table->cores[i])->store));
}

static int keep_execution(struct core *core, const struct execution *execution) {
    return core_store_add(&source_core_of(core)->store, execution);
}

/* Events */

/* An event whose time cannot be told is let through. */
static int is_in_window(const struct trace_source *source, struct source_core *core,
                        const struct event *event) {
    if (!core->clock && !(core->clock = calloc(1, sizeof(*core->clock))))
        return -ENOMEM;

    uint64_t time_ns = filter_clock_time(core->clock, event);
    return time_ns == 0 || (time_ns >= source->process_table.window.start_ns &&
                            time_ns < source->process_table.window.stop_ns);
}

/* Within a snapshot, loss is known by other means, and ids may skip for a filter in the job. */
static void count_missing(struct trace_source *source, struct source_core *core, uint64_t id,
                          bool in_window) {
    const struct seen_ids *ids = &core->ids;
    bool has_records = source->document.statements.core_count > 0;

    if (id == 0)
        return;
    if (ids->highest == 0)
        source->document.earlier =
            saturating_add(source->document.earlier, in_window && !has_records ? id - 1 : 0);
    else if (has_records && core->added_in == source->process_table.document)
        return;
    else if (id > ids->highest && core->entered_window && in_window)
        core->missing = saturating_add(core->missing, id - ids->highest - 1);
    else if (id < ids->lowest && in_window)
        core->missing = saturating_add(core->missing, ids->lowest - id - 1);
    else if (id < ids->highest)
        core->missing = saturating_sub(core->missing, 1);
}

struct announcement {
    struct core *core;
    struct error *error;
    int result;
};

static void announce_span(void *context, const struct span *span) {
    struct announcement *announcement = context;
    struct trace_source *source = source_of(announcement->core);
    struct event start = *span->start;

    if (announcement->result < 0 || span->doubtful || span->start_ns >= source->process_table.window.start_ns)
        return;
    start.names = &source->tracker.pairing.names;
    source->totals.events++;
    announcement->result = source->options.take_event(announcement->core, &start, announcement->error);
}

static int enter_window(struct trace_source *source, struct source_core *core, struct error *error) {
    struct announcement announcement = {&core->core, error, 0};

    core->entered_window = true;
    if (source->options.take_event)
        core_spans_each_open(&core->core.tracer->spans, announce_span, &announcement);
    return announcement.result;
}

static int add_to_core(struct trace_source *source, struct source_core *core, const struct event *event,
                       struct error *error) {
    int in_window = source->has_window ? is_in_window(source, core, event) : 1, r = 0;

    if (UNLIKELY(in_window < 0))
        return source_explain(in_window, error);
    if (UNLIKELY(core->core.events == 0)) {
        core->began_in_window = in_window;
        source_share_memory(source);
    }
    if (!source->document.has_packets) {
        if (UNLIKELY(event->record.nc_local_id != core->ids.highest + 1))
            count_missing(source, core, event->record.nc_local_id, in_window);
        seen_ids_add(event_is_mark(event) ? &core->marks : &core->ids, event, &source->prints_budget);
        core->added_in = source->process_table.document;
    }
    core_count(&core->core, event);
    if (UNLIKELY(in_window && !core->entered_window) && (r = enter_window(source, core, error)) < 0)
        return r;
    if (!filter_wants_type(source->options.filter, event))
        return 0;

    source->packets.core = &core->core;
    source->totals.events += (uint64_t)in_window;
    if (source->options.take_event && in_window &&
        (r = source->options.take_event(&core->core, event, error)) < 0)
        return r;
    r = core_add(&core->core, event, in_window);
    return UNLIKELY(r < 0 || source->failure < 0) ? source_explain(r < 0 ? r : source->failure, error) : 0;
}

/* What a handler has had cannot be taken back. Without one, jobs are chosen at the end, when all is known. */
static bool leave_out_for_job(struct trace_source *source, struct source_core *core,
                              const struct event *event) {
    if ((!source->options.handlers && !source->options.take_event) || wants_job(source, core->core.process))
        return false;
    /* They still tell its process from one of another document. */
    seen_ids_add(event_is_mark(event) ? &core->marks : &core->ids, event, &source->prints_budget);
    source_process_of(&core->core)->left_out++;
    return true;
}

int source_add_event(void *context, const struct event *event, struct error *error) {
    struct trace_source *source = context;
    struct source_core *core;

    source->totals.read++;
    source->totals.has_pids |= event->pid != 0;
    if (!source_wants(source, event->pid, event->record.nc_idx))
        return 0;

    int r = process_table_place(&source->process_table, event, &core);
    if (UNLIKELY(r < 0))
        return source_explain(r, error);
    if (UNLIKELY(core->met_after <= source->process_table.document))
        source_meet_core(source, core);
    if (UNLIKELY(source->options.job) && leave_out_for_job(source, core, event))
        return 0;
    if (source->document.is_snapshot)
        source_check_clock(source, &core->core, event->record.timestamp_ns);
    if (UNLIKELY(source->packets.after_gap))
        core_spans_gap(&core->core.tracer->spans);
    source->packets.after_gap = false;
    if (UNLIKELY(core->is_returning) &&
        seen_ids_compare(event_is_mark(event) ? &core->marks : &core->ids, event) != ID_NEW)
        return 0;
    return add_to_core(source, core, event, error);
}

/* Documents */

uint64_t source_latest_time(struct source_process *process) {
    for (const struct source_core *core = process->cores; core; core = core->sibling)
        process->process.latest_ns =
            MAX(process->process.latest_ns, MAX(core->core.seen.stop_ns, core->record.last_ns));
    return process->process.latest_ns;
}

static void document_release(struct document *document) {
    catalog_release(&document->catalog);
    statements_release(&document->statements);
    *document = (struct document){0};
}

static void note_filter(const struct process_table *process_table) {
    for (size_t i = 0; i < process_table->present_count; i++)
        for (struct source_core *core = process_table->present[i]->cores; core; core = core->sibling)
            if (core->document == process_table->document)
                core->core.tracer->is_filtered = true;
}

/* A document that says what it lost means the events before it, or else those that its ids show. */
int source_end_document(struct trace_source *source, struct error *error) {
    struct document *document = &source->document;
    struct process_table *process_table = &source->process_table;
    uint64_t latest_ns = 0, lost = document->is_snapshot || document->is_filtered
                                       ? document->lost
                                       : MIN(document->lost, document->earlier);
    int r = source_apply_statements(source);

    for (size_t i = 0; i < process_table->present_count; i++)
        latest_ns = MAX(latest_ns, source_latest_time(process_table->present[i]));
    for (size_t i = 0; i < process_table->present_count; i++)
        if (process_table->present[i]->process.origin.state == PROCESS_UNKNOWN)
            process_table->present[i]->process.now_ns =
                MAX(process_table->present[i]->process.now_ns, latest_ns);
    source->totals.lost = saturating_add(source->totals.lost, lost);
    if (document->is_filtered)
        note_filter(process_table);
    else
        source->totals.earlier =
            saturating_add(source->totals.earlier, saturating_sub(document->earlier, lost));
    document_release(document);
    process_table_end_document(process_table);
    return r == -EBADMSG
               ? error_set(error, r, "in \"cores\": a row of \"executions\" or \"periods\" is damaged")
               : source_explain(r, error);
}

static int on_document_end(void *context, bool had_events, struct error *error) {
    struct trace_source *source = context;
    int r = source_end_nkipy(source, error);

    if (r < 0)
        return r;
    if (!had_events && !source->document.is_snapshot && !source->document.is_profile)
        return error_set(error, -EBADMSG, "not a Neuron trace: it has no \"events\" array");
    return source->document.has_packets ? 0 : source_end_document(source, error);
}

void source_take_scout(struct trace_source *source, struct trace_source *scout) {
    source->scout = scout;
}

void source_begin(struct trace_source *source, const char *name) {
    uint64_t id;

    reader_reset(source->reader);
    document_release(&source->document);
    /* The NUL is kept with it. A name that cannot be kept is done without. */
    source->process_table.input =
        name && names_add(&source->inputs, (struct text){name, strlen(name) + 1}, &id) >= 0
            ? names_find(&source->inputs, id).data
            : NULL;
}

int source_feed(struct trace_source *source, struct text chunk, struct error *error) {
    return reader_feed(source->reader, chunk, error);
}

int source_end(struct trace_source *source, struct error *error) {
    int r = reader_finish(source->reader, error);

    return r < 0 || source->document.has_packets ? r : source_end_document(source, error);
}

bool source_is_foreign(const struct trace_source *source) {
    return reader_is_foreign(source->reader);
}

/* The end */

/* A process that went on past the end of the window was alive then. */
void source_finish_process(struct trace_source *source, struct process *process) {
    struct origin *origin = &process->origin;
    uint64_t until_ns = source->process_table.window.stop_ns;

    if (!CONTAINER_OF(process, struct source_process, process)->was_set_back)
        process->now_ns = MAX(process->now_ns, process->latest_ns);
    if ((origin->state == PROCESS_UNKNOWN ? process->latest_ns : process->now_ns) >= until_ns) {
        origin->state = PROCESS_LIVE;
        origin->ended_ns = 0;
    }
    process->now_ns = MIN(process->now_ns, until_ns);
    process->latest_ns = MIN(process->latest_ns, until_ns);
}

/* A rank that has had no event at all may be the one that the others wait for. */
static int add_silent_rank(struct trace_source *source, struct source_process *process) {
    struct source_core *core;

    if (process->cores || !process->in_snapshot || process->process.origin.rank < 0 ||
        !source_wants(source, process->process.origin.pid, UINT32_MAX))
        return 0;

    int r = process_table_find_core(&source->process_table, process, 0, &core);
    if (r == 0)
        core->core.known_from_start = true;
    return r;
}

static int by_start(const void *left, const void *right) {
    const struct open_span *a = left, *b = right;
    int order = COMPARE(a->start_ns, b->start_ns);

    return order != 0 ? order : COMPARE(a->tracking_id, b->tracking_id);
}

/* A report on events may look at the tracer of any core. */
static int finish_events(struct trace_source *source, struct source_core *each, struct error *error) {
    struct core *core = &each->core;
    int r = source->options.handlers ? source_explain(process_table_trace(each), error) : 0;

    if (r < 0 || !core->tracer || core->tracer->finishing ||
        (!each->entered_window && (r = enter_window(source, each, error)) < 0))
        return r;
    core_finish(core);
    if (source->options.until_ns != 0 && core->open_count > 1)
        qsort(core->open, core->open_count, sizeof(*core->open), by_start);
    return 0;
}

int source_end_events(struct trace_source *source, struct error *error) {
    struct process_table *process_table = &source->process_table;
    int r = source_play_rows(source, error);

    source->events_ended = true;
    for (size_t i = 0; i < process_table->count && r == 0; i++) {
        struct source_core *core = source_core_of(process_table->cores[i]);

        if ((r = finish_events(source, core, error)) == 0)
            r = source_explain(core_store_settle(&core->store), error);
    }
    return r;
}

static int finish_core(struct trace_source *source, struct source_core *each, struct error *error) {
    struct source_totals *totals = &source->totals;
    struct core *core = &each->core;
    int r = finish_events(source, each, error);

    if (r < 0)
        return r;
    totals->lost = saturating_add(totals->lost, core_is_filtered(core) ? 0 : each->missing);
    if (each->began_in_window || !source->has_window)
        totals->lost = saturating_add(totals->lost, each->overwritten);
    if ((r = core_store_finish(&each->store)) == 0)
        r = source_apply_record(source, each);
    totals->unknown_phases += core->unknown_phases;
    totals->untimed_spans += core->untimed_spans;
    totals->executions_forgotten += core->executions_forgotten;
    return source_explain(r < 0 ? r : source->failure, error);
}

int source_finish(struct trace_source *source, struct error *error) {
    struct process_table *process_table = &source->process_table;
    size_t kept = 0;
    int r = source->events_ended ? 0 : source_play_rows(source, error);

    process_table_unlist_retired(process_table);
    source->totals.may_be_split = process_table_has_split_core(process_table);
    for (struct source_process *each = process_table->processes; each && r == 0; each = each->next) {
        source_finish_process(source, &each->process);
        source->totals.ownerless += each->known_at_ns == 0 && !each->in_snapshot ? each->left_out : 0;
        if (each->is_retired || !wants_job(source, &each->process))
            continue;
        if (each->left_out > 0)
            return error_set(
                error, -ESPIPE,
                "the input names the job only after its events, so --job must read it twice; give it as a file, not through a pipe");
        source->totals.processes++;
        source->totals.dropped = saturating_add(source->totals.dropped, each->process.origin.dropped);
        r = source_explain(add_silent_rank(source, each), error);
    }
    for (size_t i = 0; i < process_table->count && r == 0; i++)
        if (wants_job(source, process_table->cores[i]->process))
            r = finish_core(source, source_core_of(process_table->cores[i]), error);
    for (size_t i = 0; i < process_table->count && r == 0; i++)
        if (wants_job(source, process_table->cores[i]->process))
            process_table->cores[kept++] = process_table->cores[i];
    process_table->count = r == 0 ? kept : process_table->count;
    return r;
}

struct core *const *source_cores(const struct trace_source *source, size_t *ret_count) {
    *ret_count = source->process_table.count;
    return source->process_table.cores;
}

const struct process *source_next_process(const struct trace_source *source, const struct process *previous) {
    const struct source_process *each = previous
                                            ? CONTAINER_OF(previous, struct source_process, process)->next
                                            : source->process_table.processes;

    while (each && (each->is_retired || !wants_job(source, &each->process)))
        each = each->next;
    return each ? &each->process : NULL;
}

const struct source_totals *source_totals(const struct trace_source *source) {
    return &source->totals;
}

struct trace_source *source_new(const struct source_options *options) {
    CLEANUP(source_freep) struct trace_source *source = calloc(1, sizeof(*source));

    if (!source || !(source->reader = reader_new(source_add_event, source)))
        return NULL;
    reader_take_sections(source->reader, source_sections, on_document_end);
    reader_take_others(source->reader, source_take_row);
    source->options = *options;
    source->options.executions_max = options->executions_max ? options->executions_max : EXECUTIONS_MAX;
    source->has_window = options->filter->since_ns != 0 || options->until_ns != 0;
    source->prints_budget = PRINTS_MAX;
    tracker_init(&source->tracker, options->handlers, options->context, keep_execution);
    source->process_table = (struct process_table){
        .tracker = &source->tracker,
        .user_size = options->user_size,
        .window = {options->filter->since_ns, options->until_ns ? options->until_ns : UINT64_MAX},
        .limits = {source->options.executions_max, CORE_PERIODS_MAX},
    };
    return TAKE_PTR(source);
}

void source_free(struct trace_source *source) {
    if (!source)
        return;
    verdict_release(&source->recalled);
    verdict_release(&source->retired);
    process_table_release(&source->process_table);
    tracker_release(&source->tracker);
    source_free(source->scout);
    reader_free(source->reader);
    reader_free(source->inner_reader);
    rows_release(&source->rows);
    document_release(&source->document);
    names_release(&source->inputs);
    names_release(&source->packets.names);
    free(source);
}
