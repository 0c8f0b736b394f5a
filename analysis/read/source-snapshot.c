/* SPDX-License-Identifier: Apache-2.0 */
/* What snapshots and spool files say beside their events. */
#include "analysis/read/source-private.h"

/* Headers */

static int take_header(struct trace_source *source, struct text value, struct error *error) {
    struct snapshot_header *header = &source->document.header;
    int r = snapshot_read_header(value, header, error);

    if (r < 0)
        return r;
    source->process_table.recorder = process_table_recorder(header->host, header->boot);
    return 0;
}

static int take_snapshot(void *context, struct text value, struct error *error) {
    struct trace_source *source = context;
    const struct snapshot_header *header = &source->document.header;
    int r = take_header(source, value, error);

    source->document.is_snapshot = true;
    source->totals.is_cut |= header->cut;
    source->totals.is_brief |= header->brief;
    if (header->trigger[0])
        source->totals.evidence = *header;
    return r;
}

static int take_spool(void *context, struct text value, struct error *error) {
    ((struct trace_source *)context)->totals.is_spool = true;
    return take_header(context, value, error);
}

static int take_number(struct text value, uint64_t *ret) {
    return parse_u64(value, ret) < 0 ? -EBADMSG : 0;
}

static int take_lost(void *context, struct text value, struct error *error) {
    (void)error;
    return take_number(value, &((struct trace_source *)context)->document.lost);
}

static int take_cut(void *context, struct text value, struct error *error) {
    (void)error;
    ((struct trace_source *)context)->totals.is_cut |= text_equal(value, TEXT("true"));
    return 0;
}

static int take_filtered(void *context, struct text value, struct error *error) {
    (void)error;
    ((struct trace_source *)context)->document.is_filtered = text_equal(value, TEXT("true"));
    return 0;
}

static int take_complete(void *context, struct text value, struct error *error) {
    (void)error;
    return take_number(value, &((struct trace_source *)context)->document.header.taken_ns);
}

/* Statements */

struct stated_core {
    struct core_record record;
    size_t rows_at;
    size_t executions_size;
    size_t periods_size;
};

struct stated_span {
    struct core_record core;
    struct open_span span;
};

void statements_release(struct statements *statements) {
    free(statements->origins);
    free(statements->cores);
    free(statements->spans);
    buffer_release(&statements->facts);
    frame_table_release(&statements->frames);
    buffer_release(&statements->usage);
    usage_table_release(&statements->usage_table);
    buffer_release(&statements->rows);
}

static int take_process(void *context, struct text value, struct error *error) {
    struct trace_source *source = context;
    struct statements *stated = &source->document.statements;
    const struct filter *filter = source->options.filter;
    struct origin origin;
    int r = origin_read(value, &origin, error);

    if (r < 0 || (filter->pid != 0 && filter->pid != origin.pid))
        return r;
    if (stated->origin_count == TRACED_CORES_MAX)
        return source_explain(-E2BIG, error);
    if (ARRAY_RESERVE(stated->origins, stated->origin_capacity, stated->origin_count + 1) < 0)
        return source_explain(-ENOMEM, error);
    stated->origins[stated->origin_count++] = origin;
    source->document.read_at_origins = source->totals.read;
    return 0;
}

static int take_core(void *context, struct text value, struct error *error) {
    struct trace_source *source = context;
    struct statements *stated = &source->document.statements;
    struct stated_core core = {.rows_at = stated->rows.size};
    struct core_rows rows;
    int r = snapshot_read_core(value, &core.record, &rows, error);

    if (r < 0 || !source_wants(source, core.record.pid, core.record.nc_idx))
        return r;
    if (stated->core_count == TRACED_CORES_MAX)
        return source_explain(-E2BIG, error);
    core.executions_size = rows.executions.size;
    core.periods_size = rows.periods.size;
    buffer_append(&stated->rows, rows.executions);
    buffer_append(&stated->rows, rows.periods);
    if (stated->rows.failed ||
        ARRAY_RESERVE(stated->cores, stated->core_capacity, stated->core_count + 1) < 0)
        return source_explain(-ENOMEM, error);
    stated->cores[stated->core_count++] = core;
    return 0;
}

static bool wants_span(const struct trace_source *source, const struct stated_span *stated) {
    const struct filter *filter = source->options.filter;
    const struct open_span *span = &stated->span;

    return source_wants(source, stated->core.pid, stated->core.nc_idx) &&
           (!filter->has_types ||
            (span->role == ROLE_MARK ? type_filter_wants_mark(&filter->types, span->type)
                                     : type_filter_wants_name(&filter->types, span->type, span->on_device)));
}

static int take_open_span(void *context, struct text value, struct error *error) {
    struct trace_source *source = context;
    struct statements *stated = &source->document.statements;
    struct stated_span span;
    int r = snapshot_read_span(value, &source->tracker.pairing, &span.core, &span.span, error);

    if (r < 0 || !wants_span(source, &span))
        return r;
    if (stated->span_count == (size_t)TRACED_CORES_MAX * (OPEN_OLDEST_MAX + OPEN_NEWEST_MAX))
        return source_explain(-E2BIG, error);
    if (ARRAY_RESERVE(stated->spans, stated->span_capacity, stated->span_count + 1) < 0)
        return source_explain(-ENOMEM, error);
    stated->spans[stated->span_count++] = span;
    return 0;
}

static int take_catalog(void *context, struct text value, struct error *error) {
    struct trace_source *source = context;
    int r = snapshot_read_catalog(value, &source->tracker.pairing, &source->document.catalog, error);

    return r == -ENOMEM ? source_explain(r, error) : r;
}

/* Go writes an empty list as null. */
static int take_row(void *context, struct text value, struct error *error) {
    struct trace_source *source = context;
    int r = text_equal(value, TEXT("null")) ? 1 : source_take_row(source, value, error);

    source->document.is_profile = true;
    return r == 0 ? error_set(error, -EBADMSG, "the item is no span: it needs a name, a time and a duration")
                  : r;
}

const struct reader_section source_sections[] = {
    {"\"snapshot\"", take_snapshot, .makes_document = true},
    {"\"spool\"", take_spool, .makes_document = true},
    {"\"catalog\"", take_catalog, .makes_document = true},
    {"\"processes\"", take_process, .makes_document = false},
    {"\"cores\"", take_core, .makes_document = false},
    {"\"open_spans\"", take_open_span, .makes_document = false},
    {"\"frames\"", source_take_frame, .makes_document = false},
    {"\"facts\"", source_take_fact, .makes_document = false},
    {"\"sampled_frames\"", source_take_sampled_frame, .makes_document = false},
    {"\"usage\"", source_take_usage, .makes_document = false},
    {"\"lost\"", take_lost, .makes_document = false},
    {"\"filtered\"", take_filtered, .makes_document = false},
    {"\"cut\"", take_cut, .makes_document = false},
    {"\"complete_ns\"", take_complete, .makes_document = false},
    {"\"trace_event\"", take_row, .makes_document = true, .holds_events = true},
    {"\"trace_events\"", take_row, .makes_document = true, .holds_events = true},
    {"\"events_json\"", source_take_nkipy, .makes_document = true, .in_pieces = true},
    {0},
};

/* Processes */

bool source_names_jobs_first(const struct trace_source *source) {
    return source->document.statements.origin_count > 0 &&
           source->totals.read > source->document.read_at_origins;
}

/* Where the header comes last too, the file stands for the host. */
static const struct source_process *find_scouted(const struct trace_source *source,
                                                 const struct origin *origin) {
    const struct process_table *scouted = &source->scout->process_table;
    const char *input = source->process_table.input;

    if (source->process_table.recorder != 0)
        return process_table_named(
            scouted, (struct process_name){source->process_table.recorder, origin->producer, origin->pid});
    for (const struct source_process *each = scouted->processes; each; each = each->next)
        if (each->process.origin.producer == origin->producer && each->process.origin.pid == origin->pid &&
            (!input || (each->process.input && streq(each->process.input, input))))
            return each;
    return NULL;
}

void source_meet_core(struct trace_source *source, struct source_core *core) {
    const struct statements *stated = &source->document.statements;
    struct source_process *process = source_process_of(&core->core);
    struct origin *origin = &process->process.origin;

    core->met_after = source->process_table.document + 1;
    for (size_t i = 0; i < stated->origin_count && process->known_at_ns == 0; i++)
        if (stated->origins[i].producer == origin->producer && stated->origins[i].pid == origin->pid)
            *origin = stated->origins[i];

    const struct source_process *scouted =
        source->scout && !origin->job_id[0] ? find_scouted(source, origin) : NULL;
    if (scouted)
        SET_STRING(origin->job_id, scouted->process.origin.job_id);
    if (stated->core_count > 0)
        core->core.tracer->ids_may_skip = origin->dropped == 0;
}

/* A spool file that ends in the middle of a pass gives no time, and its processes may have gone further. */
static int apply_origin(struct trace_source *source, const struct origin *origin) {
    uint64_t taken_ns = source->document.header.taken_ns;
    struct source_process *process;
    int r = process_table_find_process(&source->process_table, origin->producer, origin->pid, &process);

    if (r < 0)
        return r;

    uint64_t at_ns = taken_ns ? taken_ns : source_latest_time(process);
    if (at_ns < process->known_at_ns)
        return 0;
    process->process.origin = *origin;
    process->process.origin.state = taken_ns ? origin->state : PROCESS_UNKNOWN;
    process->process.now_ns = origin->ended_ns && taken_ns ? origin->ended_ns : at_ns;
    process->known_at_ns = at_ns;
    process->in_snapshot |= source->document.is_snapshot;
    return 0;
}

/* Cores */

static struct execution_rows rows_of(const struct statements *stated, const struct stated_core *core) {
    return (struct execution_rows){.rest = {stated->rows.data + core->rows_at, core->executions_size}};
}

static int compare_starts(const void *left, const void *right) {
    return COMPARE(((const struct execution *)left)->start_ns, ((const struct execution *)right)->start_ns);
}

static bool shares_an_execution(const struct core *core, struct execution_rows rows) {
    static const struct catalog none;
    struct execution execution;

    while (core->execution_count > 0 && executions_next(&rows, &none, &execution) > 0)
        if (bsearch(&execution, core->executions, core->execution_count, sizeof(execution), compare_starts))
            return true;
    return false;
}

/* A brief snapshot has no events to show that a fetched trace is of the same process. Its executions do. */
static int recognise_core(struct trace_source *source, const struct stated_core *stated) {
    const struct core_record *record = &stated->record;
    struct source_process *first = NULL;

    RANK_FOREACH(core, &source->process_table, record->worker_gid) {
        struct source_process *each = source_process_of(&core->core);

        if (each->recorder != 0 || each->document == source->process_table.document ||
            (each->process.origin.pid != record->pid && each->process.origin.pid != 0) ||
            (first && first->process.number < each->process.number))
            continue;
        if (core->core.nc_idx == record->nc_idx && core->core.worker_gid == record->worker_gid &&
            shares_an_execution(&core->core, rows_of(&source->document.statements, stated)))
            first = each;
    }
    return first ? process_table_bind(&source->process_table, record->producer, record->pid, first) : 0;
}

static int find_core(struct trace_source *source, const struct core_record *record,
                     struct source_core **ret) {
    struct source_process *process;
    int r = process_table_find_process(&source->process_table, record->producer, record->pid, &process);

    return r < 0 ? r : process_table_find_core(&source->process_table, process, record->nc_idx, ret);
}

static int take_rows(struct trace_source *source, struct source_core *core,
                     const struct stated_core *stated) {
    CLEANUP(period_series_release) struct period_series periods = {0};
    struct execution_rows rows = rows_of(&source->document.statements, stated);
    int r = periods_read((struct text){rows.rest.data + rows.rest.size, stated->periods_size}, &periods);
    struct execution execution;

    source_share_memory(source);
    while (r == 0 && (r = executions_next(&rows, &source->document.catalog, &execution)) > 0)
        r = core_store_add(&core->store, &execution);
    r = r < 0 ? r : core_store_add_periods(&core->store, &periods);
    core_store_shrink(&core->store);
    return r;
}

static int apply_core(struct trace_source *source, const struct stated_core *stated) {
    const struct core_record *record = &stated->record;
    struct source_core *core;
    int r = find_core(source, record, &core);

    if (r < 0)
        return r;
    if (!core->has_record &&
        (core->core.events == 0 || (core->document == source->process_table.document && !core->is_returning)))
        core->overwritten = record->overwritten;
    source_check_clock(source, &core->core, record->last_ns);
    core->has_record = true;
    core->record_document = UINT64_MAX;
    if (source->document.header.taken_ns >= source_process_of(&core->core)->known_at_ns) {
        core->record = *record;
        core->record_document = source->process_table.document;
        core->last_call = catalog_entry(&source->document.catalog, record->last_call).name;
        core->open_count = 0;
    }
    return take_rows(source, core, stated);
}

static int apply_span(struct trace_source *source, const struct stated_span *stated) {
    struct source_core *core;
    int r = find_core(source, &stated->core, &core);

    if (r < 0 || core->record_document != source->process_table.document ||
        core->open_count == OPEN_OLDEST_MAX + OPEN_NEWEST_MAX)
        return r;
    if (ARRAY_RESERVE(core->open, core->open_capacity, core->open_count + 1) < 0)
        return -ENOMEM;
    core->open[core->open_count++] = stated->span;
    return 0;
}

int source_apply_statements(struct trace_source *source) {
    const struct statements *stated = &source->document.statements;
    int r = 0;

    for (size_t i = 0; i < stated->core_count && r == 0 && source->has_plain_input; i++)
        r = recognise_core(source, &stated->cores[i]);
    for (size_t i = 0; i < stated->origin_count && r == 0; i++)
        r = apply_origin(source, &stated->origins[i]);
    for (size_t i = 0; i < stated->core_count && r == 0; i++)
        r = apply_core(source, &stated->cores[i]);
    for (size_t i = 0; i < stated->span_count && r == 0; i++)
        r = apply_span(source, &stated->spans[i]);
    source->has_plain_input |= source->process_table.recorder == 0 && source->process_table.present_count > 0;
    return r < 0 ? r : source_apply_facts(source);
}
