/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/listing.h"

#include "analysis/explain/wording.h"
#include "client/ctl/csv.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/table.h"

#include <inttypes.h>

#define FLUSH_SIZE (64 * KIB)

void listing_release(struct listing *listing) {
    usual_release(&listing->usual);
    buffer_release(&listing->out);
}

static bool is_known(const struct execution *execution, unsigned duration) {
    return duration == DURATION_GAP ? execution->has_gap
                                    : duration != DURATION_DEVICE || execution->on_device;
}

static struct reason reason_for(const struct listing *listing, const struct listed *row) {
    struct reason reason;

    usual_explain(listing->usual, row->core, &row->execution, listing->by, &reason);
    return reason;
}

/* Tables */

static const char *shown(char *out, const struct execution *execution, unsigned duration) {
    return is_known(execution, duration) ? show_duration(out, duration_of(execution, duration)) : "-";
}

/* Each is a column only if some row has it. */
struct extras {
    bool restart;
    bool step;
    bool memory;
};

static struct extras extras_of(const struct listed *rows, size_t count) {
    struct extras extras = {0};

    for (const struct listed *row = rows; row < rows + count; row++) {
        extras.restart |= row->core->process->origin.restart != 0;
        extras.step |= row->execution.step != 0;
        extras.memory |= row->execution.memory_bytes != 0;
    }
    return extras;
}

static void add_extras(struct table *table, struct extras extras, const struct listed *row) {
    const struct execution *execution = &row->execution;

    if (extras.restart)
        table_cell(table, "%" PRIu32, row->core->process->origin.restart);
    if (extras.step)
        table_cell(table, execution->step != 0 ? "%" PRIu64 : "-", execution->step - 1);
    if (extras.memory)
        table_cell(table, "%s", execution->memory_bytes != 0 ? SHOW_BYTES(execution->memory_bytes) : "-");
}

static void add_table_row(struct table *table, const struct listing *listing, struct extras extras,
                          const struct listed *row) {
    static const unsigned durations[] = {DURATION_LATENCY, DURATION_DEVICE, DURATION_WAIT, DURATION_STEP};
    const struct execution *execution = &row->execution;
    char cell[SHOW_MAX];

    table_cell(table, "%s", execution->unsynced ? "-" : SHOW_TIME(execution->start_ns));
    table_place(table, row->core);
    table_cell(table, "%s", MODEL_LABEL(execution->model));
    add_extras(table, extras, row);
    if (listing->has_reasons) {
        struct reason reason = reason_for(listing, row);

        table_cell(table, "%s", shown(cell, execution, listing->by));
        table_cell(table, "%s", SHOW_DURATION(reason.usual_ns));
        table_cell(table, "%s", reason.text);
        return;
    }
    for (size_t i = 0; i < ELEMENTSOF(durations); i++)
        table_cell(table, "%s%s", shown(cell, execution, durations[i]),
                   i == 0 && execution->timed_out ? ", timed out" : "");
}

static int print_table(const struct listing *listing, const struct listed *rows, size_t count) {
    struct extras extras = extras_of(rows, count);
    char headings[128];
    CLEANUP(table_release) struct table table = {.headings = headings};

    snprintf(headings, sizeof(headings), "START\t" PLACE_HEADINGS "\tMODEL\t%s%s%s%s",
             extras.restart ? ">RESTART\t" : "", extras.step ? ">STEP#\t" : "",
             extras.memory ? ">MEMORY\t" : "",
             listing->has_reasons ? ">TOOK\t>USUAL\tWHY" : ">LATENCY\t>DEVICE\t>WAITED\t>STEP");
    for (size_t i = 0; i < count; i++)
        add_table_row(&table, listing, extras, &rows[i]);
    return count > 0 ? table_print(&table, stdout) : 0;
}

/* CSV */

static void begin_csv(struct listing *listing) {
    buffer_printf(&listing->out, "host,job_id,rank,neuroncore,pid,nc_idx,model,exec_id,start_ns,");
    for (unsigned i = 0; i < DURATION_COLUMNS; i++)
        csv_string(&listing->out, duration_key((i + PART_COUNT) % DURATION_COLUMNS));
    buffer_printf(&listing->out, "call,timed_out,%s", listing->has_reasons ? "usual_ns,reason," : "");
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        csv_string(&listing->out, detail_keys[detail]);
    buffer_printf(&listing->out, "restart,step,memory_bytes,");
    csv_end_row(&listing->out);
}

static void add_csv_row(struct listing *listing, const struct listed *row) {
    const struct origin *origin = &row->core->process->origin;
    const struct execution *execution = &row->execution;
    struct buffer *out = &listing->out;

    csv_string(out, origin->host);
    csv_string(out, origin->job_id);
    csv_u64_if(out, core_rank(row->core) >= 0, (uint64_t)core_rank(row->core));
    csv_u64(out, core_neuroncore(row->core));
    csv_u64_if(out, origin->pid != 0, origin->pid);
    csv_u64(out, row->core->nc_idx);
    if (execution->model.name.data)
        csv_text(out, execution->model.name);
    else
        csv_u64_if(out, execution->model.id != 0, execution->model.id);
    csv_u64_if(out, execution->exec_id != EXEC_ID_NONE, execution->exec_id);
    csv_u64_if(out, !execution->unsynced, execution->start_ns);
    for (unsigned i = 0; i < DURATION_COLUMNS; i++) {
        unsigned duration = (i + PART_COUNT) % DURATION_COLUMNS;

        csv_u64_if(out, is_known(execution, duration), duration_of(execution, duration));
    }
    csv_text(out, execution->call);
    csv_u64(out, execution->timed_out);
    if (listing->has_reasons) {
        struct reason reason = reason_for(listing, row);

        csv_u64(out, reason.usual_ns);
        csv_string(out, reason.text);
    }
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        csv_u64_if(out, execution->has_details, execution->details[detail]);
    csv_u64(out, origin->restart);
    csv_u64_if(out, execution->step != 0, execution->step - 1);
    csv_u64_if(out, execution->memory_bytes != 0, execution->memory_bytes);
    csv_end_row(out);
}

/* JSON */

static void begin_json(struct listing *listing) {
    listing->json.out = &listing->out;
    json_object(&listing->json, NULL);
    json_array(&listing->json, "executions");
}

static void end_json(struct listing *listing) {
    json_end_array(&listing->json);
    if (listing->has_reasons)
        loads_put(&listing->json, &listing->loads);
    json_end_object(&listing->json);
    buffer_append_char(&listing->out, '\n');
}

static void add_json_row(struct listing *listing, const struct listed *row) {
    const struct execution *execution = &row->execution;
    struct json *json = &listing->json;

    json_object(json, NULL);
    put_place(json, row->core);
    put_model(json, execution->model);
    put_optional(json, "exec_id", execution->exec_id != EXEC_ID_NONE, execution->exec_id);
    put_optional(json, "start_ns", !execution->unsynced, execution->start_ns);
    for (unsigned i = 0; i < DURATION_COLUMNS; i++) {
        unsigned duration = (i + PART_COUNT) % DURATION_COLUMNS;

        put_optional(json, duration_key(duration), is_known(execution, duration),
                     duration_of(execution, duration));
    }
    if (execution->call.size > 0)
        json_text(json, "call", execution->call);
    else
        json_string(json, "call", NULL);
    json_bool(json, "timed_out", execution->timed_out);
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        put_optional(json, detail_keys[detail], execution->has_details, execution->details[detail]);
    json_u64(json, "restart", row->core->process->origin.restart);
    put_optional(json, "step", execution->step != 0, execution->step - 1);
    put_optional(json, "memory_bytes", execution->memory_bytes != 0, execution->memory_bytes);
    if (listing->has_reasons) {
        struct reason reason = reason_for(listing, row);

        json_u64(json, "usual_ns", reason.usual_ns);
        json_string(json, "slow_part", reason.part);
        json_u64(json, "excess_ns", reason.excess_ns);
        json_string(json, "reason", reason.text);
    }
    json_end_object(json);
}

void put_model(struct json *json, struct model model) {
    if (model.name.data)
        json_text(json, "model", model.name);
    else
        json_string(json, "model", model.id != 0 ? MODEL_LABEL(model) : NULL);
}

/* The whole */

static int flush(struct listing *listing) {
    if (listing->out.failed)
        return -ENOMEM;
    if (listing->out.size > 0 && fwrite(listing->out.data, listing->out.size, 1, stdout) != 1)
        return errno ? -errno : -EIO;
    buffer_clear(&listing->out);
    return 0;
}

int listing_print(struct listing *listing, const struct listed *rows, size_t count, bool is_last) {
    bool is_json = listing->format == LISTING_JSON;
    int r = 0;

    if (listing->format == LISTING_TABLE)
        return print_table(listing, rows, count);
    if (!TAKE(listing->begun, true))
        (is_json ? begin_json : begin_csv)(listing);
    for (size_t i = 0; i < count && r == 0; i++) {
        (is_json ? add_json_row : add_csv_row)(listing, &rows[i]);
        r = listing->out.size >= FLUSH_SIZE ? flush(listing) : 0;
    }
    if (is_last && is_json)
        end_json(listing);
    return r < 0 ? r : flush(listing);
}
