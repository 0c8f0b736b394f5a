/* SPDX-License-Identifier: Apache-2.0 */
/* neuron-explorer's rows, which are whole spans in no order. They wait until every input has been read, and
 * are then played as the starts and stops that each core would have recorded. */
#include "analysis/read/explorer.h"
#include "analysis/read/source-private.h"
#include "common/base/show.h"
#include "common/json/scan.h"

#define ROWS_BYTES_MAX (4 * GIB)
/* What an event's JSON needs beside its name and its payload. */
#define ENVELOPE_MAX 512U

/* Rows that do not name their host have one for each document. */
struct row_host {
    char name[256];
    const char *input;
    size_t number;
    UT_hash_handle hh;
    uint64_t key[2];
};

struct row {
    const struct row_host *host;
    uint32_t pid;
    uint32_t nc_idx;
    uint64_t start_ns;
    uint64_t stop_ns;
    uint64_t thread_id;
    uint64_t text_at; /* of the payload, which the name follows */
    uint16_t data_size;
    uint16_t name_size;
    uint32_t name_hash;
    int32_t worker_gid;
    uint32_t device_core;
    uint64_t document;
};

/* A start or a stop. */
struct edge {
    uint64_t time_ns;
    int64_t order; /* among those of one time */
    const struct row *row;
    uint32_t phase;
};

void rows_release(struct rows *rows) {
    HASH_RELEASE(rows->hosts, free);
    buffer_release(&rows->texts);
    free(rows->items);
    *rows = (struct rows){0};
}

/* Keeping */

static const struct row_host *find_host(struct trace_source *source, const char *name) {
    uint64_t key[2] = {hash_bytes(name, strlen(name)), name[0] ? 0 : source->process_table.document};
    struct rows *rows = &source->rows;
    struct row_host *host;

    HASH_FIND(hh, rows->hosts, key, sizeof(key), host);
    if (!host && (host = malloc(sizeof(*host)))) {
        *host = (struct row_host){
            .input = source->process_table.input, .number = HASH_COUNT(rows->hosts), .key = {key[0], key[1]}};
        SET_STRING(host->name, name);
        HASH_ADD(hh, rows->hosts, key, sizeof(key), host);
        if (!HASH_ADDED(host))
            free(TAKE_PTR(host));
    }
    return host;
}

/* Its payload is the end of the texts, from `text_at`. */
static int keep_row(struct trace_source *source, const struct explorer_row *row, size_t text_at,
                    struct error *error) {
    struct rows *rows = &source->rows;
    size_t data_size = rows->texts.size - text_at;

    if (data_size + row->name.size + ENVELOPE_MAX > VERBATIM_SIZE_MAX)
        return error_set(error, -EBADMSG, "a row is larger than the limit of %u bytes",
                         VERBATIM_SIZE_MAX - ENVELOPE_MAX);
    if (rows->count * sizeof(struct row) + rows->texts.size > ROWS_BYTES_MAX)
        return error_set(error, -EFBIG,
                         "sorting neuron-explorer's rows takes more than the limit of %s; choose some with "
                         "--pid or --nc",
                         SHOW_BYTES(ROWS_BYTES_MAX));
    if (HASH_COUNT(rows->hosts) > PROCESS_TABLE_CORES_MAX)
        return source_explain(-E2BIG, error);

    const struct row_host *host = find_host(source, row->host);
    buffer_append(&rows->texts, row->name);
    if (!host || rows->texts.failed || ARRAY_RESERVE(rows->items, rows->capacity, rows->count + 1) < 0)
        return source_explain(-ENOMEM, error);
    rows->items[rows->count++] = (struct row){
        .host = host,
        .pid = row->pid,
        .nc_idx = row->nc_idx,
        .start_ns = row->start_ns,
        .stop_ns = row->stop_ns,
        .thread_id = row->thread_id,
        .text_at = text_at,
        .data_size = (uint16_t)data_size,
        .name_size = (uint16_t)row->name.size,
        .name_hash = (uint32_t)siphash13((uint64_t[2]){0}, row->name.data, row->name.size),
        .worker_gid = row->worker_gid,
        .device_core = row->device_core,
        .document = source->process_table.document,
    };
    return 1;
}

int source_take_row(void *context, struct text object, struct error *error) {
    struct trace_source *source = context;
    size_t text_at = source->rows.texts.size;
    struct explorer_row row;
    int kind = explorer_read_row(object, &row, &source->rows.texts, error);

    if (kind == ROW_RUNTIME && source_wants(source, row.pid, row.nc_idx))
        return keep_row(source, &row, text_at, error);
    source->rows.texts.size = text_at;
    source->totals.read += kind == ROW_RUNTIME ? 2 : 0;
    source->totals.has_pids |= kind == ROW_RUNTIME && row.pid != 0;
    source->totals.framework_rows += kind == ROW_FRAMEWORK;
    source->totals.untimed_spans += kind == ROW_UNTIMED;
    return kind == -ENOMEM ? source_explain(kind, error) : kind < 0 ? kind : kind != ROW_NONE;
}

/* Sorting */

static int compare_cores(const struct row *a, const struct row *b) {
    int order = COMPARE(a->host->number, b->host->number);

    order = order != 0 ? order : COMPARE(a->pid, b->pid);
    return order != 0 ? order : COMPARE(a->nc_idx, b->nc_idx);
}

/* An outer span comes before an inner one. */
static int compare_spans(const struct row *a, const struct row *b) {
    int order = compare_cores(a, b);

    order = order != 0 ? order : COMPARE(a->start_ns, b->start_ns);
    order = order != 0 ? order : COMPARE(b->stop_ns, a->stop_ns);
    return order != 0 ? order : COMPARE(a->name_hash, b->name_hash);
}

static int by_span(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    int order = compare_spans(a, b);

    order = order != 0 ? order : COMPARE(a->device_core, b->device_core);
    return order != 0 ? order : COMPARE(a->text_at, b->text_at);
}

/* Two physical cores may well have the same span. A row that names neither is sorted after both. */
static bool is_repeat(const struct row *row, const struct row *earlier) {
    return row->document != earlier->document && compare_spans(earlier, row) == 0 &&
           (row->device_core == earlier->device_core || row->device_core == ROW_NO_DEVICE_CORE);
}

static void drop_repeats(struct rows *rows) {
    size_t kept = 1;

    for (size_t i = 1; i < rows->count; i++)
        if (!is_repeat(&rows->items[i], &rows->items[kept - 1]))
            rows->items[kept++] = rows->items[i];
    rows->count = kept;
}

static int by_time(const void *left, const void *right) {
    const struct edge *a = left, *b = right;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

static struct text name_of(const struct rows *rows, const struct row *row) {
    return (struct text){rows->texts.data + row->text_at + row->data_size, row->name_size};
}

static uint32_t type_of(const struct rows *rows, const struct row *row) {
    struct text name = name_of(rows, row);

    return event_type_from_name((struct text){name.data + 1, name.size - 2});
}

/* At one time, what ends comes first, from the inside out, and then what begins, from the outside in. */
static size_t list_edges(const struct rows *rows, const struct row *first, size_t count, struct edge *edges) {
    size_t used = 0;

    for (const struct row *row = first; row < first + count; row++) {
        uint32_t type = type_of(rows, row);
        bool is_point = type != EVENT_TYPE_FOREIGN && !phase_expected(type, NRTT_PHASE_START);
        int64_t order = 2 * (row - first + 1);

        edges[used++] =
            (struct edge){row->start_ns, order, row, is_point ? NRTT_PHASE_INSTANT : NRTT_PHASE_START};
        if (!is_point)
            edges[used++] = (struct edge){row->stop_ns, row->stop_ns == row->start_ns ? order + 1 : -order,
                                          row, NRTT_PHASE_STOP};
    }
    qsort(edges, used, sizeof(*edges), by_time);
    return used;
}

/* Playing */

/* Both ends have a device time, and the row has only the start's. */
static bool belongs_to_stop(uint32_t type, struct text key) {
    const struct payload *payload = &event_types[type].payloads[NRTT_PHASE_STOP];

    for (size_t i = 0; i < payload->count; i++)
        if (payload->fields[i].key != KEY_NC_TIMESTAMP_NS &&
            text_equal(key, key_names[payload->fields[i].key]))
            return true;
    return false;
}

static void put_payload(struct json *json, const struct rows *rows, const struct edge *edge) {
    struct text data = {rows->texts.data + edge->row->text_at, edge->row->data_size};
    struct json_members members = json_members(data);
    uint32_t type = type_of(rows, edge->row);

    if (edge->phase != NRTT_PHASE_STOP) {
        json_raw(json, "data", data);
        return;
    }
    json_object(json, "data");
    for (struct text key, value; type != EVENT_TYPE_FOREIGN &&
                                 event_types[type].payloads[edge->phase].count &&
                                 json_members_next(&members, &key, &value) > 0;)
        if (belongs_to_stop(type, key = (struct text){key.data + 1, key.size - 2})) {
            json_key(json, key);
            json_raw(json, NULL, value);
        }
    json_end_object(json);
}

/* It has no nc_local_id, since the rows do not show what was lost before or among them. */
static int play_edge(struct trace_source *source, const struct edge *edge, int32_t worker_gid,
                     struct buffer *text, struct error *error) {
    const struct row *row = edge->row;
    uint64_t id = 2 * (uint64_t)(row - source->rows.items) + 1;
    struct event event = {.pid = row->pid};
    struct json json = {.out = text};

    buffer_clear(text);
    json_object(&json, NULL);
    json_raw(&json, "event_type", name_of(&source->rows, row));
    json_text(&json, "phase", phase_names[edge->phase]);
    json_u64(&json, "id", id + (edge->phase == NRTT_PHASE_STOP));
    json_u64(&json, "nc_idx", row->nc_idx);
    json_u64(&json, "tracking_id", id);
    json_u64(&json, "thread_id", row->thread_id);
    json_i64(&json, "worker_gid", worker_gid);
    put_payload(&json, &source->rows, edge);
    json_u64(&json, "timestamp_ns", edge->time_ns);
    json_end_object(&json);
    if (text->failed)
        return source_explain(-ENOMEM, error);
    memcpy(source->packets.storage.json, text->data, text->size);
    if (event_parse_verbatim(&event, &source->packets.storage, text->size) < 0)
        return error_set(error, -EBADMSG, "a row of %s has values that are nested too deeply",
                         PRINTABLE(name_of(&source->rows, row)));
    return source_add_event(source, &event, error);
}

static int play_core(struct trace_source *source, const struct row *first, size_t count,
                     struct error *error) {
    CLEANUP(freep) struct edge *edges = calloc(2 * count, sizeof(*edges));
    CLEANUP(buffer_release) struct buffer text = {0};
    struct source_process *process;
    int32_t worker_gid = -1;

    source->process_table.input = first->host->input;

    int r = edges ? process_table_find_process(&source->process_table, 0, first->pid, &process) : -ENOMEM;
    if (r < 0)
        return source_explain(r, error);
    SET_STRING(process->process.origin.host, first->host->name);
    for (size_t i = 0; i < count; i++)
        worker_gid = MAX(worker_gid, first[i].worker_gid);
    count = list_edges(&source->rows, first, count, edges);
    for (size_t i = 0; i < count && r == 0; i++)
        r = play_edge(source, &edges[i], worker_gid, &text, error);
    return r;
}

/* Each host is a document, within which a pid is one process. */
int source_play_rows(struct trace_source *source, struct error *error) {
    struct rows *rows = &source->rows;
    int r = 0;

    if (rows->count == 0)
        return 0;
    qsort(rows->items, rows->count, sizeof(*rows->items), by_span);
    drop_repeats(rows);
    for (const struct row *first = rows->items, *next = first, *end = first + rows->count;
         first < end && r == 0; first = next) {
        while (next < end && compare_cores(first, next) == 0)
            next++;
        r = play_core(source, first, (size_t)(next - first), error);
        if (r == 0 && (next == end || next->host != first->host))
            r = source_end_document(source, error);
    }
    rows_release(rows);
    return r;
}
