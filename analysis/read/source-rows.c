/* SPDX-License-Identifier: Apache-2.0 */
/* neuron-explorer's rows, which are whole spans in no order. They wait until every input has been read, and
 * are then played as the starts and stops that each core would have recorded. */
#include "analysis/read/explorer.h"
#include "analysis/read/source-private.h"
#include "common/base/show.h"
#include "common/json/digits.h"
#include "common/json/scan.h"

#define ROWS_BYTES_MAX (4 * GIB)
/* What an event's JSON needs beside its name and its payload. */
#define ENVELOPE_MAX 512U
/* Sorting leaves the rows' texts far apart, so they are fetched this far ahead. */
#define PREFETCH_ROWS 8

/* Rows that do not name their host have one for each document. */
struct row_host {
    char name[256];
    const char *input;
    size_t number;
    UT_hash_handle hh;
    uint64_t key[2];
};

struct row {
    uint64_t start_ns;
    uint64_t stop_ns;
    uint64_t thread_id;
    uint64_t keys;
    uint64_t text_at; /* of the payload, which a foreign name follows */
    uint16_t data_size;
    uint16_t name_size;
    uint32_t type;
    uint32_t device_core;
    uint32_t document;
};

struct row_core {
    /* It has no padding. */
    struct row_place {
        const struct row_host *host;
        uint32_t pid;
        uint32_t nc_idx;
    } place;
    int32_t worker_gid;
    struct row *rows;
    size_t count;
    size_t capacity;
    UT_hash_handle hh;
};

static void row_core_free(struct row_core *core) {
    free(core->rows);
    free(core);
}

void rows_release(struct rows *rows) {
    HASH_RELEASE(rows->cores, row_core_free);
    HASH_RELEASE(rows->hosts, free);
    buffer_release(&rows->texts);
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

static struct row_core *find_core(struct trace_source *source, const struct explorer_row *row) {
    const struct row_place place = {find_host(source, row->host), row->pid, row->nc_idx};
    struct row_core *core;

    HASH_FIND(hh, source->rows.cores, &place, sizeof(place), core);
    if (!core && place.host && (core = malloc(sizeof(*core)))) {
        *core = (struct row_core){.place = place, .worker_gid = -1};
        HASH_ADD(hh, source->rows.cores, place, sizeof(place), core);
        if (!HASH_ADDED(core))
            free(TAKE_PTR(core));
    }
    return core;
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
    if (HASH_COUNT(rows->cores) > TRACED_CORES_MAX)
        return source_explain(-E2BIG, error);

    struct row_core *core = find_core(source, row);
    struct text name = {row->name.data + 1, row->name.size - 2};
    uint32_t type = event_type_from_name(name);

    if (type == EVENT_TYPE_FOREIGN)
        buffer_append(&rows->texts, name);
    if (!core || rows->texts.failed || ARRAY_RESERVE(core->rows, core->capacity, core->count + 1) < 0)
        return source_explain(-ENOMEM, error);
    core->worker_gid = MAX(core->worker_gid, row->worker_gid);
    core->rows[core->count++] = (struct row){
        .start_ns = row->start_ns,
        .stop_ns = row->stop_ns,
        .thread_id = row->thread_id,
        .keys = row->keys,
        .text_at = text_at,
        .data_size = (uint16_t)data_size,
        .name_size = (uint16_t)name.size,
        .type = type,
        .device_core = row->device_core,
        .document = (uint32_t)source->process_table.document,
    };
    rows->count++;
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

static struct text data_of(const struct rows *rows, const struct row *row) {
    return (struct text){rows->texts.data + row->text_at, row->data_size};
}

/* As JSON has it between the quotes. */
static struct text name_of(const struct rows *rows, const struct row *row) {
    if (row->type != EVENT_TYPE_FOREIGN)
        return event_types[row->type].name;
    return (struct text){rows->texts.data + row->text_at + row->data_size, row->name_size};
}

static int by_place(const struct row_core *a, const struct row_core *b) {
    int order = COMPARE(a->place.host->number, b->place.host->number);

    order = order != 0 ? order : COMPARE(a->place.pid, b->place.pid);
    return order != 0 ? order : COMPARE(a->place.nc_idx, b->place.nc_idx);
}

/* Any order would do that does not depend on the input's. */
static NOINLINE int compare_names(struct text a, struct text b) {
    return a.size != b.size ? COMPARE(a.size, b.size) : memcmp(a.data, b.data, a.size);
}

/* An outer span comes before an inner one. */
static int compare_spans(const struct rows *rows, const struct row *a, const struct row *b) {
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    return a->stop_ns != b->stop_ns ? COMPARE(b->stop_ns, a->stop_ns)
                                    : compare_names(name_of(rows, a), name_of(rows, b));
}

static int by_span(const void *left, const void *right, void *rows) {
    const struct row *a = left, *b = right;
    int order = compare_spans(rows, a, b);

    order = order != 0 ? order : COMPARE(a->device_core, b->device_core);
    return order != 0 ? order : COMPARE(a->text_at, b->text_at);
}

/* Two physical cores may well have the same span. A row that names neither is sorted after both. */
static bool is_repeat(const struct rows *rows, const struct row *row, const struct row *earlier) {
    return row->document != earlier->document && compare_spans(rows, earlier, row) == 0 &&
           (row->device_core == earlier->device_core || row->device_core == ROW_NO_DEVICE_CORE);
}

static void sort_rows(struct rows *rows, struct row_core *core) {
    size_t kept = 1;

    qsort_r(core->rows, core->count, sizeof(*core->rows), by_span, rows);
    for (size_t i = 1; i < core->count; i++)
        if (!is_repeat(rows, &core->rows[i], &core->rows[kept - 1]))
            core->rows[kept++] = core->rows[i];
    core->count = kept;
}

static bool is_point(const struct row *row) {
    return row->type != EVENT_TYPE_FOREIGN && !phase_expected(row->type, NRTT_PHASE_START);
}

/* At one time, spans end from the inside out. */
static int by_stop(const void *left, const void *right) {
    const struct row *a = *(const struct row *const *)left, *b = *(const struct row *const *)right;

    return a->stop_ns != b->stop_ns ? COMPARE(a->stop_ns, b->stop_ns) : COMPARE(b, a);
}

/* Lists the spans that have a length, in the order of their ends, and then NULL. */
static const struct row **list_stops(const struct row_core *core) {
    const struct row **stops = calloc(core->count + 1, sizeof(const struct row *));
    size_t count = 0;

    if (!stops)
        return NULL;
    for (const struct row *row = core->rows; row < core->rows + core->count; row++)
        if (!is_point(row) && row->stop_ns > row->start_ns)
            stops[count++] = row;
    qsort(stops, count, sizeof(const struct row *), by_stop);
    return stops;
}

/* Playing */

struct player {
    struct trace_source *source;
    const struct row_core *core;
    uint64_t first_id; /* of that core's rows */
    struct error *error;
};

/* Both ends have a device time, and the row has only the start's. */
static uint64_t keys_of_stop(uint32_t type) {
    uint64_t keys = 0;

    for (size_t i = 0; type != EVENT_TYPE_FOREIGN && i < event_types[type].payloads[NRTT_PHASE_STOP].count;
         i++)
        keys |= KEY_BIT(event_types[type].payloads[NRTT_PHASE_STOP].fields[i].key);
    return keys & ~KEY_BIT(KEY_NC_TIMESTAMP_NS);
}

static bool is_among(struct text key, uint64_t keys) {
    for (; keys != 0; keys &= keys - 1)
        if (text_equal(key, key_names[__builtin_ctzll(keys)]))
            return true;
    return false;
}

static char *put_text(char *out, struct text text) {
    return mempcpy(out, text.data, text.size);
}

static char *put_some_members(char *out, struct text data, uint64_t keys) {
    struct json_members members = json_members(data);
    const char *first = out + 1;

    *out++ = '{';
    for (struct text key, value; keys != 0 && json_members_next(&members, &key, &value) > 0;)
        if (is_among((struct text){key.data + 1, key.size - 2}, keys)) {
            if (out > first)
                *out++ = ',';
            out = put_text(out, text_between(key.data, value.data + value.size));
        }
    *out++ = '}';
    return out;
}

static char *put_envelope(char *out, const struct event *event) {
    const struct nrtt_event *record = &event->record;

    out = put_text(put_text(out, TEXT(",\"phase\":\"")), phase_names[record->phase]);
    out = put_u64(put_text(out, TEXT("\",\"id\":")), record->id);
    out = put_u64(put_text(out, TEXT(",\"nc_idx\":")), record->nc_idx);
    out = put_u64(put_text(out, TEXT(",\"tracking_id\":")), record->tracking_id);
    out = put_u64(put_text(out, TEXT(",\"thread_id\":")), record->thread_id);
    return put_i64(put_text(out, TEXT(",\"worker_gid\":")), event->worker_gid);
}

/* Gives the event its JSON, and notes the parts as event_parse_verbatim() would. What the record has too is
 * written only for a caller that takes whole events. */
static void write_json(struct trace_source *source, const struct row *row, struct event *event) {
    struct verbatim_storage *storage = &source->packets.storage;
    struct text data = data_of(&source->rows, row);
    struct verbatim *verbatim = &event->verbatim;
    char *part = put_text(storage->json, TEXT("{\"event_type\":"));
    char *out = put_text(put_text(put_text(part, TEXT("\"")), name_of(&source->rows, row)), TEXT("\""));

    verbatim->type = text_between(part, out);
    part = put_text(source->options.take_event ? put_envelope(out, event) : out, TEXT(",\"data\":"));
    out = event->record.phase == NRTT_PHASE_STOP ? put_some_members(part, data, ~verbatim->lacks)
                                                 : put_text(part, data);
    verbatim->data = text_between(part, out);
    part = put_text(out, TEXT(",\"timestamp_ns\":"));
    verbatim->timestamp = text_between(part, out = put_u64(part, event->record.timestamp_ns));
    verbatim->json = text_between(storage->json, put_text(out, TEXT("}")));
    verbatim->decoded = storage->decoded;
    event_find_mark(event);
}

/* It has no nc_local_id, since the rows do not show what was lost before or among them. */
static int play(const struct player *player, const struct row *row, uint32_t phase) {
    struct trace_source *source = player->source;
    const struct row_core *core = player->core;
    uint64_t id = player->first_id + 2 * (uint64_t)(row - core->rows);
    struct event event = {
        .record = {.event_type = row->type,
                   .phase = phase,
                   .id = id + (phase == NRTT_PHASE_STOP),
                   .nc_idx = core->place.nc_idx,
                   .tracking_id = id,
                   .thread_id = row->thread_id,
                   .timestamp_ns = phase == NRTT_PHASE_STOP ? row->stop_ns : row->start_ns,
                   .keep_timestamp = 1},
        .is_verbatim = true,
        .worker_gid = core->worker_gid,
        .pid = core->place.pid,
        .verbatim.lacks = ~(phase == NRTT_PHASE_STOP ? row->keys & keys_of_stop(row->type) : row->keys),
    };

    write_json(source, row, &event);
    return source_add_event(source, &event, player->error);
}

static int play_start(const struct player *player, const struct row *row) {
    if (player->core->rows + player->core->count - row > PREFETCH_ROWS) {
        struct text ahead = data_of(&player->source->rows, row + PREFETCH_ROWS);

        __builtin_prefetch(ahead.data);
        __builtin_prefetch(ahead.data + ahead.size);
    }

    int r = play(player, row, is_point(row) ? NRTT_PHASE_INSTANT : NRTT_PHASE_START);

    return r == 0 && !is_point(row) && row->stop_ns == row->start_ns ? play(player, row, NRTT_PHASE_STOP) : r;
}

/* At one time, what ends comes before what begins. */
static int play_core(const struct player *player) {
    struct process_table *process_table = &player->source->process_table;
    const struct row_core *core = player->core;
    CLEANUP(freep) const struct row **stops = list_stops(core);
    struct source_process *process;

    process_table->input = core->place.host->input;

    int r = stops ? process_table_find_process(process_table, 0, core->place.pid, &process) : -ENOMEM;
    if (r < 0)
        return source_explain(r, player->error);
    SET_STRING(process->process.origin.host, core->place.host->name);

    const struct row *row = core->rows, *end = row + core->count, **stop = stops;
    while (r == 0 && (row < end || *stop))
        r = *stop && (row == end || (*stop)->stop_ns <= row->start_ns)
                ? play(player, *stop++, NRTT_PHASE_STOP)
                : play_start(player, row++);
    return r;
}

/* Each host is a document, within which a pid is one process. */
int source_play_rows(struct trace_source *source, struct error *error) {
    struct player player = {source, .first_id = 1, .error = error};
    struct rows *rows = &source->rows;
    int r = 0;

    HASH_SORT(rows->cores, by_place);
    for (struct row_core *core = rows->cores, *next; core && r == 0; core = next) {
        next = core->hh.next;
        sort_rows(rows, core);
        player.core = core;
        r = play_core(&player);
        player.first_id += 2 * core->count;
        free(TAKE_PTR(core->rows));
        if (r == 0 && (!next || next->place.host != core->place.host))
            r = source_end_document(source, error);
    }
    rows_release(rows);
    return r;
}
