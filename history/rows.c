/* SPDX-License-Identifier: Apache-2.0 */
#include "history/rows.h"

#include "common/base/clock.h"
#include "common/json/digits.h"

#include <inttypes.h>
#include <stdio.h>

#define LABEL_COLUMNS 7
#define STRING_MAX 2048
#define NONE UINT64_MAX

#define LABEL_HEADING "process,job_id,rank,neuroncore,nc_idx,model,model_id,"
#define PARTS_HEADING(p)                                                                                   \
    p "collectives_us," p "barrier_us," p "compute_us," p "copies_us," p "allocation_us," p "switch_us," p \
      "runtime_us," p "marks_us," p "code_us"
#define EXECUTION_HEADING(p)                                                                          \
    p "call," p "timed_out," p "start_ns," p "exec_id," p "device_ns," p "total_ns," p "queued_us," p \
      "idle_us," p "gap_us," PARTS_HEADING(p)
#define DETAILS_HEADING ",collective_count,lead_us,last_collective_us,load_us,step_marks"
_Static_assert(DETAIL_COUNT == 5, "each detail needs a heading");

struct text rows_heading(enum history_table table) {
    if (table == TABLE_EXECUTIONS)
        return TEXT(LABEL_HEADING EXECUTION_HEADING("") DETAILS_HEADING ",restart,memory_bytes,step\n");
    if (table == TABLE_ROLLUPS)
        return TEXT(LABEL_HEADING
                    "start_s,seconds,executions,timeouts,device_us,total_us,latency_us," PARTS_HEADING(
                        "") ",buckets," EXECUTION_HEADING("slowest_") DETAILS_HEADING
                    ",restart,memory_bytes,first_step,last_step\n");
    return TEXT("");
}

uint64_t process_key(const struct origin *origin) {
    char name[sizeof(origin->host) + sizeof(origin->boot) + 40];
    int size = sprintf(name, "%s/%s/%" PRIu64 "/%" PRIu32, origin->host, origin->boot, origin->producer,
                       origin->pid);

    return siphash13((const uint64_t[2]){0}, name, (size_t)size) >> 11;
}

/* Writing. Each cell ends in a comma. */

/* Inlined, so that each column has branches of its own to predict. */
static ALWAYS_INLINE void put_number(struct buffer *out, uint64_t value, char separator) {
    char *end = out->capacity - out->size > 64 ? out->data + out->size : buffer_reserve(out, 64);

    if (!end)
        return;
    end = value == NONE ? end : put_u64(end, value);
    *end = separator;
    buffer_commit(out, end + 1);
}

static ALWAYS_INLINE void put_us(struct buffer *out, uint64_t ns, char separator) {
    put_number(out, saturating_add(ns, NS_PER_US / 2) / NS_PER_US, separator);
}

/* A spreadsheet would run it, or would once reading had taken an apostrophe off its front. */
static bool is_formula(struct text text) {
    while (text.size > 0 && text.data[0] == '\'')
        text = text_skip(text, 1);
    return text.size > 0 && text.data[0] != '\0' && strchr("=+-@ ", text.data[0]);
}

static void put_string(struct buffer *out, struct text text) {
    char printable[STRING_MAX], *end = buffer_reserve(out, 2 * STRING_MAX + 4);

    if (!end)
        return;
    *end++ = '"';
    if (is_formula(text))
        *end++ = '\'';
    for (const char *at = text.size > 0 ? text_printable(printable, sizeof(printable) - 1, text) : ""; *at;
         *end++ = *at++)
        if (*at == '"')
            *end++ = '"';
    buffer_commit(out, mempcpy(end, "\",", 2));
}

void row_put_label(struct buffer *out, uint64_t process, const struct core *core, struct model model) {
    put_number(out, process, ',');
    put_string(out, text_of(core->process->origin.job_id));
    put_number(out, core_rank(core) >= 0 ? (uint64_t)core_rank(core) : NONE, ',');
    put_number(out, core_neuroncore(core), ',');
    put_number(out, core->nc_idx, ',');
    put_string(out, model.name);
    put_number(out, model.id, ',');
}

static void put_execution(struct buffer *out, const struct execution *execution) {
    put_string(out, execution->call);
    put_number(out, execution->timed_out, ',');
    put_number(out, execution->start_ns, ',');
    put_number(out, execution->exec_id, ',');
    put_number(out, execution->on_device ? execution->device_ns : NONE, ',');
    put_number(out, execution_total(execution), ',');
    put_us(out, execution->start_ns - execution->submit_ns, ',');
    put_us(out, saturating_sub(execution->stop_ns - execution->start_ns, execution->device_ns), ',');
    if (execution->has_gap)
        put_us(out, execution->gap_ns, ',');
    else
        put_number(out, NONE, ',');
    for (enum part part = 0; part < PART_COUNT; part++)
        put_us(out, execution->parts_ns[part], ',');
}

/* NULL leaves the cells empty. */
static void put_details(struct buffer *out, const uint64_t *details) {
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        if (details && detail_is_time(detail))
            put_us(out, details[detail], ',');
        else
            put_number(out, details ? details[detail] : NONE, ',');
}

void row_put_execution(struct buffer *out, const struct execution *execution, uint32_t restart) {
    put_execution(out, execution);
    put_details(out, execution->has_details ? execution->details : NULL);
    put_number(out, restart, ',');
    put_number(out, execution->memory_bytes > 0 ? execution->memory_bytes : NONE, ',');
    put_number(out, execution->step - 1, '\n');
}

void row_put_rollup(struct buffer *out, const struct rollup *rollup) {
    put_number(out, rollup->time.start_ns / NS_PER_SEC, ',');
    put_number(out, (rollup->time.stop_ns - rollup->time.start_ns) / NS_PER_SEC, ',');
    put_number(out, rollup->count, ',');
    put_number(out, rollup->timeouts, ',');
    put_us(out, rollup->device_ns, ',');
    put_us(out, rollup->total_ns, ',');
    put_us(out, rollup->latency_ns, ',');
    for (enum part part = 0; part < PART_COUNT; part++)
        put_us(out, rollup->parts_ns[part], ',');
    for (size_t i = 0; i < rollup->bucket_count; i++) {
        put_number(out, rollup->buckets[i].number, '*');
        put_number(out, rollup->buckets[i].count, i + 1 < rollup->bucket_count ? ' ' : ',');
    }
    put_execution(out, &rollup->slowest);
    put_details(out, rollup->has_details ? rollup->details : NULL);
    put_number(out, rollup->restart, ',');
    put_number(out, rollup->memory_bytes > 0 ? rollup->memory_bytes : NONE, ',');
    put_number(out, rollup->first_step - 1, ',');
    put_number(out, rollup->last_step - 1, '\n');
}

/* Reading. A mistake sets `bad`, so that a row is checked once. */

struct cells {
    const char *at;
    const char *end;
    char separator; /* that ended the last cell; a newline at the end of the line */
    bool bad;
};

static struct cells cells_of(struct text text) {
    return (struct cells){text.data, text.data + text.size, ',', false};
}

static void end_cell(struct cells *cells) {
    cells->bad |= cells->separator == '\n';
    cells->separator = (char)(cells->at < cells->end ? *cells->at++ : '\n');
}

static uint64_t take_digits(struct cells *cells) {
    const char *begin = cells->at;
    uint64_t value = 0;

    for (; cells->at < cells->end && (unsigned)(*cells->at - '0') < 10; cells->at++)
        cells->bad |= __builtin_mul_overflow(value, 10, &value) ||
                      __builtin_add_overflow(value, *cells->at - '0', &value);
    value = cells->at == begin ? NONE : value;
    end_cell(cells);
    return value;
}

static uint64_t take_optional(struct cells *cells) {
    uint64_t value = take_digits(cells);

    cells->bad |= cells->separator != ',' && cells->separator != '\n';
    return value;
}

static uint64_t take_number(struct cells *cells) {
    uint64_t value = take_optional(cells);

    cells->bad |= value == NONE;
    return value;
}

static uint64_t scale(uint64_t value, uint64_t unit) {
    return value > UINT64_MAX / unit ? UINT64_MAX : value * unit;
}

static uint64_t take_us(struct cells *cells) {
    return scale(take_number(cells), NS_PER_US);
}

/* `out` has STRING_MAX bytes. */
static struct text take_string(struct cells *cells, char *out) {
    size_t size = 0;
    bool closed = false;

    cells->bad |= cells->at == cells->end || *cells->at++ != '"';
    while (!cells->bad && !closed && cells->at < cells->end && size < STRING_MAX) {
        char character = *cells->at++;

        closed = character == '"' && (cells->at == cells->end || *cells->at != '"');
        cells->at += character == '"' && !closed;
        out[size] = character;
        size += !closed;
    }
    end_cell(cells);
    cells->bad |= !closed || cells->separator != ',';
    return text_skip((struct text){out, size}, is_formula((struct text){out, size}) && out[0] == '\'');
}

static struct text keep(struct names *texts, struct text text) {
    return text.size > 0 ? names_keep(texts, text) : (struct text){0};
}

bool row_split(struct text *line, struct text *ret_label) {
    size_t size = 0;
    bool quoted = false;

    for (unsigned commas = 0; size < line->size && commas < LABEL_COLUMNS; size++) {
        quoted ^= line->data[size] == '"';
        commas += line->data[size] == ',' && !quoted;
    }
    *ret_label = (struct text){line->data, size};
    *line = text_skip(*line, size);
    return !text_equal(*ret_label, TEXT(LABEL_HEADING));
}

int row_read_label(struct text label, struct names *texts, struct row_label *ret) {
    struct cells cells = cells_of(label);
    char string[STRING_MAX];

    ret->process = take_number(&cells);

    struct text job_id = take_string(&cells, string);
    snprintf(ret->job_id, sizeof(ret->job_id), "%.*s", TEXT_ARG(job_id));

    uint64_t rank = take_optional(&cells);
    take_number(&cells);

    uint64_t nc_idx = take_number(&cells);
    struct text name = take_string(&cells, string);
    ret->model.id = take_optional(&cells);
    if (cells.bad || nc_idx > UINT32_MAX)
        return -EBADMSG;
    ret->rank = rank <= INT32_MAX ? (int32_t)rank : -1;
    ret->nc_idx = (uint32_t)nc_idx;
    ret->model.name = keep(texts, name);
    return 0;
}

static int take_execution(struct cells *cells, struct interval window, struct names *texts,
                          struct execution *ret) {
    char string[STRING_MAX];
    struct text call = take_string(cells, string);

    ret->timed_out = take_number(cells);
    ret->start_ns = take_number(cells);
    if (!cells->bad && (ret->start_ns < window.start_ns || ret->start_ns >= window.stop_ns))
        return 0;
    ret->exec_id = take_optional(cells);

    uint64_t device_ns = take_optional(cells), total_ns = take_number(cells), queued_ns = take_us(cells);
    uint64_t idle_ns = take_us(cells), gap_us = take_optional(cells);
    for (enum part part = 0; part < PART_COUNT; part++)
        ret->parts_ns[part] = take_us(cells);
    if (cells->bad)
        return -EBADMSG;
    ret->on_device = device_ns != NONE;
    ret->device_ns = ret->on_device ? device_ns : 0;
    ret->has_gap = gap_us != NONE;
    ret->gap_ns = ret->has_gap ? scale(gap_us, NS_PER_US) : 0;
    ret->submit_ns = saturating_sub(ret->start_ns, MIN(queued_ns, saturating_sub(total_ns, ret->device_ns)));
    ret->finish_ns = MAX(saturating_add(ret->submit_ns, total_ns), ret->start_ns);
    ret->stop_ns =
        MIN(saturating_add(ret->start_ns, saturating_add(ret->device_ns, idle_ns)), ret->finish_ns);
    ret->call = keep(texts, call);
    ret->unsynced = false;
    ret->source = FROM_HISTORY;
    ret->has_details = false;
    ret->step = ret->memory_bytes = 0;
    memset(ret->details, 0, sizeof(ret->details));
    return 1;
}

/* A row of 1.1.0 ends before these columns. */
static uint64_t take_added(struct cells *cells, uint64_t otherwise) {
    uint64_t value = cells->separator == ',' ? take_optional(cells) : NONE;

    return value == NONE ? otherwise : value;
}

static void take_details(struct cells *cells, uint64_t details[DETAIL_COUNT], bool *ret_known) {
    *ret_known = cells->at < cells->end && *cells->at != ',';
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        details[detail] = scale(*ret_known ? take_number(cells) : take_added(cells, 0),
                                detail_is_time(detail) ? NS_PER_US : 1);
}

int row_read_execution(struct text rest, struct interval window, struct names *texts, struct execution *ret) {
    struct cells cells = cells_of(rest);
    int r = take_execution(&cells, window, texts, ret);

    if (r <= 0)
        return r;
    take_details(&cells, ret->details, &ret->has_details);
    take_added(&cells, 0); /* the restart, which its process has too */
    ret->memory_bytes = take_added(&cells, 0);
    ret->step = take_added(&cells, NONE) + 1;
    return cells.bad ? -EBADMSG : 1;
}

static int take_buckets(struct cells *cells, struct rollup *rollup) {
    int r = 0;

    rollup->bucket_count = 0;
    do {
        uint64_t number = take_digits(cells);

        cells->bad |= cells->separator != '*' || number > BUCKET_MAX;

        uint64_t count = take_digits(cells);
        cells->bad |= count == NONE;
        r = cells->bad ? -EBADMSG : rollup_add_bucket(rollup, (struct bucket){(uint32_t)number, count});
    } while (r == 0 && cells->separator == ' ');
    return r;
}

int row_read_rollup(struct text rest, struct interval window, struct names *texts, struct rollup *rollup) {
    struct cells cells = cells_of(rest);

    rollup->time.start_ns = scale(take_number(&cells), NS_PER_SEC);
    rollup->time.stop_ns = saturating_add(rollup->time.start_ns, scale(take_number(&cells), NS_PER_SEC));
    if (!cells.bad && interval_overlap(rollup->time, window) == 0)
        return 0;
    rollup->count = take_number(&cells);
    rollup->timeouts = take_number(&cells);
    rollup->device_ns = take_us(&cells);
    rollup->total_ns = take_us(&cells);
    rollup->latency_ns = take_us(&cells);
    for (enum part part = 0; part < PART_COUNT; part++)
        rollup->parts_ns[part] = take_us(&cells);
    cells.bad |= rollup->count == 0;

    int r = take_buckets(&cells, rollup);
    if (r == 0)
        r = take_execution(&cells, (struct interval){0, UINT64_MAX}, texts, &rollup->slowest);
    if (r <= 0)
        return r;
    take_details(&cells, rollup->details, &rollup->has_details);
    rollup->restart = (uint32_t)take_added(&cells, 0);
    rollup->memory_bytes = take_added(&cells, 0);
    rollup->first_step = take_added(&cells, NONE) + 1;
    rollup->last_step = take_added(&cells, NONE) + 1;
    return cells.bad ? -EBADMSG : 1;
}
