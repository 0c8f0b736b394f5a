/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl stalls */
#include "analysis/explain/wording.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/input.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"

#include <inttypes.h>

struct row {
    const struct core *core;
    const struct open_span *span;
    size_t order;
};

struct rows {
    struct row *items;
    size_t count;
    size_t capacity;
    uint64_t unlisted;
};

static uint64_t older_than_ns;

static void rows_release(struct rows *rows) {
    free(rows->items);
}

static int oldest_first(const void *first, const void *second) {
    const struct row *a = first, *b = second;
    int order = COMPARE(open_span_age(b->core, b->span), open_span_age(a->core, a->span));

    return order != 0 ? order : COMPARE(a->order, b->order);
}

static int collect(struct rows *rows, const struct trace_source *source) {
    const struct core *core;

    SOURCE_FOREACH(core, source) {
        if (ARRAY_RESERVE(rows->items, rows->capacity, rows->count + core->open_count) < 0)
            return -ENOMEM;
        for (const struct open_span *span = core->open; span < core->open + core->open_count; span++)
            if (span->role != ROLE_MARK && open_span_age(core, span) >= older_than_ns) {
                rows->items[rows->count] = (struct row){core, span, rows->count};
                rows->count++;
            }
        rows->unlisted += core->open_total - core->open_count;
    }
    if (rows->count > 0)
        qsort(rows->items, rows->count, sizeof(*rows->items), oldest_first);
    return 0;
}

static const char *state_of(const struct origin *origin) {
    return origin->ended_ns != 0 || origin->state > PROCESS_LIVE ? "exited"
                                                                 : process_state_names[origin->state];
}

static void add_details(struct table *table, const struct open_span *span) {
    CLEANUP(buffer_release) struct buffer details = {0};

    if (span->exec_id != EXEC_ID_NONE)
        buffer_printf(&details, " exec_id=%" PRIu64, span->exec_id);
    if (span->op_id != OP_ID_NONE)
        buffer_printf(&details, " op_id=%" PRIu64, span->op_id);
    if (span->algorithm.data)
        buffer_printf(&details, " algorithm=%.*s", TEXT_ARG(span->algorithm));
    if (span->model.name.data)
        buffer_printf(&details, " model_name=%.*s", TEXT_ARG(span->model.name));
    if (span->doubtful)
        buffer_printf(&details, " (its stop may have been lost)");
    else if (span->role == ROLE_IDLE)
        buffer_printf(&details, " (idle)");
    table_text(table, details.size > 0 ? text_skip(buffer_text(&details), 1) : TEXT("-"));
}

static int print_table(const struct rows *rows) {
    CLEANUP(table_release)
    struct table table = {.headings = ">AGE\t" PLACE_HEADINGS "\tSTATE\tSPAN\tDETAILS"};

    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        table_cell(&table, "%s", SHOW_DURATION(open_span_age(row->core, row->span)));
        table_place(&table, row->core);
        table_cell(&table, "%s", state_of(&row->core->process->origin));
        table_text(&table, row->span->type);
        add_details(&table, row->span);
    }
    if (rows->count == 0)
        notice("no span%s is open", older_than_ns ? " of that age" : "");
    return rows->count > 0 ? table_print(&table, stdout) : 0;
}

static int print_for_scripts(const struct rows *rows) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};

    json_object(&json, NULL);
    json_array(&json, "spans");
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        json_object(&json, NULL);
        put_place(&json, row->core);
        json_string(&json, "name", row->core->process->origin.name);
        json_string(&json, "state", state_of(&row->core->process->origin));
        snapshot_put_span(&json, row->core, row->span);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    return print_json(&out);
}

static int run_stalls(char **operands, struct error *error) {
    CLEANUP(source_freep) struct trace_source *source = NULL;
    CLEANUP(rows_release) struct rows rows = {0};
    int r = input_read(operands, &(struct input){.records_suffice = true}, &source, error);

    if (r == 0)
        r = collect(&rows, source);
    if (r == 0)
        r = format_is_json() ? print_for_scripts(&rows) : print_table(&rows);
    if (rows.unlisted > 0)
        notice("%s more spans are open; only the oldest and the newest of each core are listed",
               SHOW_COUNT(rows.unlisted));
    return r;
}

static const struct flag flags[] = {
    {"older-than", 0, "TIME", "only spans that have been open this long", flag_duration, &older_than_ns,
     NULL},
    {.group = format_flags},
    {.group = job_flags},
    {.group = pid_flags},
    {.group = window_flags},
    {0},
};

static const struct verb stalls = {
    .name = "stalls",
    INPUT_OPERANDS,
    .summary = "List the spans that are still open, oldest first",
    .details = INPUT_HELP
    "A process that has exited is listed with the spans that it left open. Ranks that wait are not to blame:\n"
    "'nrt-tracectl diagnose' says who is.\n\n"
    "Examples:\n"
    "  nrt-tracectl stalls --older-than 5s\n"
    "  nrt-tracectl stalls --until 03:12 host.json\n"
    "  nrt-tracectl stalls --format json | jq '.spans[0]'\n",
    .flags = flags,
    .run = run_stalls,
};
REGISTER(verbs, stalls);
