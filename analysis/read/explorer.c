/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/explorer.h"

#include "common/base/parse.h"
#include "common/event/event.h"
#include "common/json/build.h"
#include "common/json/scan.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* Above this, a number that has been a double may have been rounded. */
#define EXACT_MAX (UINT64_C(1) << 53)

/* Any other key belongs to the payload. */
enum column {
    COLUMN_NAME,
    COLUMN_START,
    COLUMN_END,
    COLUMN_DURATION,
    COLUMN_UNIT,
    COLUMN_HOST,
    COLUMN_PID,
    COLUMN_THREAD,
    COLUMN_CORE,
    COLUMN_LOGICAL_CORE,
    COLUMN_PHYSICAL_CORE,
    COLUMN_RANK,
    COLUMN_SOURCE,
    COLUMN_EXTRA,
    COLUMN_UNUSED,
    COLUMN_PAYLOAD,
};

static const struct {
    struct text key;
    enum column column;
} columns[] = {
    {TEXT_INIT("name"), COLUMN_NAME},
    {TEXT_INIT("timestamp"), COLUMN_START},
    {TEXT_INIT("start_ts"), COLUMN_START},
    {TEXT_INIT("end_ts"), COLUMN_END},
    {TEXT_INIT("duration"), COLUMN_DURATION},
    {TEXT_INIT("duration_ns"), COLUMN_DURATION},
    {TEXT_INIT("timestamp_unit"), COLUMN_UNIT},
    {TEXT_INIT("instance_id"), COLUMN_HOST},
    {TEXT_INIT("process_id"), COLUMN_PID},
    {TEXT_INIT("thread_id"), COLUMN_THREAD},
    {TEXT_INIT("nc_idx"), COLUMN_CORE},
    {TEXT_INIT("lnc_idx"), COLUMN_LOGICAL_CORE},
    {TEXT_INIT("pcore_idx"), COLUMN_PHYSICAL_CORE},
    {TEXT_INIT("worker_gid"), COLUMN_RANK},
    {TEXT_INIT("trace_event_source"), COLUMN_SOURCE},
    {TEXT_INIT("group"), COLUMN_SOURCE},
    {TEXT_INIT("extra_attributes_json"), COLUMN_EXTRA},
    {TEXT_INIT("id"), COLUMN_UNUSED},
    {TEXT_INIT("parent_id"), COLUMN_UNUSED},
    {TEXT_INIT("type"), COLUMN_UNUSED},
};

/* Those keys and the payload's, in a hash table that is never full. An empty slot describes any other key. */
static struct known_key {
    struct text key;
    enum column column;
    uint64_t bit; /* in the payload */
} known_keys[256];

struct cells {
    struct text keys[COLUMN_PAYLOAD];
    struct text values[COLUMN_PAYLOAD]; /* data is NULL for an empty cell */
    struct json payload;
    struct text device_core; /* in the payload */
    uint64_t payload_keys;
    bool is_too_deep;
};

static struct text unquoted(struct text value) {
    return value.size >= 2 && value.data[0] == '"' ? (struct text){value.data + 1, value.size - 2} : value;
}

static ALWAYS_INLINE struct known_key *find_key(struct text key) {
    size_t slot =
        key.size == 0 ? 0 : key.size * 29 + (size_t)key.data[0] * 7 + (size_t)key.data[key.size / 2];

    while (known_keys[slot %= ELEMENTSOF(known_keys)].key.data && !text_equal(key, known_keys[slot].key))
        slot++;
    return &known_keys[slot];
}

__attribute__((constructor)) static void list_keys(void) {
    for (size_t i = 0; i < ELEMENTSOF(known_keys); i++)
        known_keys[i].column = COLUMN_PAYLOAD;
    for (size_t i = 0; i < ELEMENTSOF(columns); i++)
        *find_key(columns[i].key) = (struct known_key){columns[i].key, columns[i].column, 0};
    for (enum key key = 0; key < KEY_COUNT; key++)
        *find_key(key_names[key]) = (struct known_key){key_names[key], COLUMN_PAYLOAD, KEY_BIT(key)};
    *find_key(TEXT("model_name")) = (struct known_key){TEXT("model_name"), COLUMN_PAYLOAD, MODEL_NAME_BIT};
}

/* pandas writes a column that has empty cells as 3.0. */
static bool read_number(struct text value, uint64_t *ret) {
    struct text digits = unquoted(value);
    bool was_double = text_ends_with(digits, TEXT(".0"));

    digits.size -= was_double ? 2 : 0;
    return parse_u64(digits, ret) == 0 && (!was_double || *ret <= EXACT_MAX);
}

/* An event has the value inside two objects. */
static bool is_too_deep(struct text value) {
    unsigned depth = 2, deepest = depth;

    for (const char *at = value.data, *end = at + value.size; at < end;
         at = *at == '"' ? json_skip_value(at, end) : at + 1) {
        depth += (unsigned)((*at == '{' || *at == '[') - (*at == '}' || *at == ']'));
        deepest = MAX(deepest, depth);
    }
    return deepest > JSON_DEPTH_MAX;
}

/* The key is in its quotes, and its colon follows. */
static void add_to_payload(struct cells *cells, struct text key, uint64_t bit, struct text value) {
    const bool is_libnrt_key = bit & ~MODEL_NAME_BIT;
    struct text bare = unquoted(value);
    uint64_t number;

    cells->payload_keys |= bit;
    if (!cells->device_core.data && bit == KEY_BIT(KEY_DEVICE_CORE_IDX))
        cells->device_core = value;
    if (value.data[0] == '{' || value.data[0] == '[')
        cells->is_too_deep |= is_too_deep(value);
    json_raw(&cells->payload, NULL, (struct text){key.data, key.size + 1});
    cells->payload.need_comma = false;
    if (is_libnrt_key && read_number(value, &number))
        json_u64(&cells->payload, NULL, number);
    else if (is_libnrt_key && (text_equal(bare, TEXT("true")) || text_equal(bare, TEXT("false"))))
        json_raw(&cells->payload, NULL, bare);
    else
        json_raw(&cells->payload, NULL, value);
}

/* Of two cells for one column, the first stands. */
static int read_cells(struct cells *cells, struct text object) {
    struct json_members members = json_members(object);
    struct text key, value;
    int r;

    while ((r = json_members_next(&members, &key, &value)) > 0) {
        const struct known_key *known = find_key(unquoted(key));
        enum column column = known->column;

        if (text_equal(value, TEXT("null")) || text_equal(value, TEXT("\"\"")))
            continue;
        if (column == COLUMN_PAYLOAD)
            add_to_payload(cells, key, known->bit, value);
        else if (!cells->values[column].data) {
            cells->keys[column] = unquoted(key);
            cells->values[column] = value;
        }
    }
    return r;
}

/* `out` may be where the JSON is. A malformed string is kept with all that follows. */
static struct text without_blanks(struct text json, char *out) {
    const char *at = json.data, *end = at + json.size;
    size_t size = 0;

    while (at < end)
        if (*at == '"') {
            const char *after = json_skip_value(at, end);
            size_t count = (size_t)((after ? after : end) - at);

            memmove(out + size, at, count);
            size += count;
            at += count;
        } else if (!isspace((unsigned char)*at++))
            out[size++] = at[-1];
    return (struct text){out, size};
}

/* The cells then point into `*ret_memory`. */
static int read_extra(struct cells *cells, char **ret_memory, struct error *error) {
    struct text extra = cells->values[COLUMN_EXTRA];

    if (!extra.data)
        return 0;
    if (extra.data[0] == '"') {
        if (!(*ret_memory = malloc(extra.size)))
            return -ENOMEM;
        extra = without_blanks(json_unquote(extra, *ret_memory), *ret_memory);
    }
    if (!text_equal(extra, TEXT("null")) && read_cells(cells, extra) < 0)
        return error_set(error, -EBADMSG, "\"extra_attributes_json\" does not hold a JSON object");
    return 0;
}

/* A negative number stands for none, also where an unsigned column has turned -1 into its largest value. */
static bool is_none(struct text value) {
    return !value.data || text_starts_with(unquoted(value), TEXT("-")) ||
           text_equal(unquoted(value), TEXT("18446744073709551615"));
}

static bool looks_like_double(struct text value) {
    return value.data[0] != '"' &&
           (memchr(value.data, '.', value.size) || memmem(value.data, value.size, "e+", 2));
}

/* A cell that stands for none leaves `*ret` alone. */
static int take_number(const struct cells *cells, enum column column, uint64_t max, uint64_t *ret,
                       struct error *error) {
    struct text value = cells->values[column];

    if (is_none(value) || (read_number(value, ret) && *ret <= max))
        return 0;
    if (looks_like_double(value))
        return error_set(
            error, -EBADMSG,
            "\"%.*s\" is %s, and must be an integer. If a tool that keeps numbers as floating point "
            "has rounded it, use the original file",
            TEXT_ARG(cells->keys[column]), PRINTABLE(value));
    return error_set(error, -EBADMSG, "\"%.*s\" is %s, and must be an integer of at most %" PRIu64,
                     TEXT_ARG(cells->keys[column]), PRINTABLE(value), max);
}

static int take_place(const struct cells *cells, struct explorer_row *row, struct error *error) {
    enum column core = is_none(cells->values[COLUMN_LOGICAL_CORE]) ? COLUMN_CORE : COLUMN_LOGICAL_CORE;
    struct text host = cells->values[COLUMN_HOST];
    uint64_t pid = 0, nc_idx = 0, rank = UINT32_MAX;
    char scratch[sizeof(row->host)];
    int r;

    if ((r = take_number(cells, COLUMN_PID, UINT32_MAX, &pid, error)) < 0 ||
        (r = take_number(cells, core, UINT32_MAX, &nc_idx, error)) < 0 ||
        (r = take_number(cells, COLUMN_RANK, UINT32_MAX, &rank, error)) < 0 ||
        (r = take_number(cells, COLUMN_THREAD, UINT64_MAX, &row->thread_id, error)) < 0)
        return r;
    if (host.size > sizeof(scratch))
        return error_set(error, -EBADMSG, "\"instance_id\" is longer than %zu bytes", sizeof(scratch) - 2);
    if (host.data) {
        host = host.data[0] == '"' ? json_unquote(host, scratch) : host;
        memcpy(row->host, host.data, MIN(host.size, sizeof(row->host) - 1));
    }
    row->pid = (uint32_t)pid;
    row->nc_idx = (uint32_t)nc_idx;
    row->worker_gid = rank <= INT32_MAX ? (int32_t)rank : -1;
    return 0;
}

static void take_device_core(struct cells *cells, struct explorer_row *row) {
    struct text value = cells->device_core.data ? cells->device_core : cells->values[COLUMN_PHYSICAL_CORE];
    uint64_t number;

    row->device_core = ROW_NO_DEVICE_CORE;
    if (is_none(value) || !read_number(value, &number))
        return;
    row->device_core = (uint32_t)MIN(number, (uint64_t)ROW_NO_DEVICE_CORE);
    if (!cells->device_core.data)
        json_u64(&cells->payload, "device_core_idx", number);
    cells->payload_keys |= KEY_BIT(KEY_DEVICE_CORE_IDX);
}

static int take_times(const struct cells *cells, struct explorer_row *row, struct error *error) {
    struct text unit = cells->values[COLUMN_UNIT];
    uint64_t duration_ns = UINT64_MAX;
    int r;

    if (unit.data && !text_equal(unit, TEXT("\"ns\"")))
        return error_set(error, -EBADMSG, "\"timestamp_unit\" is %s, and only \"ns\" can be read",
                         PRINTABLE(unit));
    row->start_ns = UINT64_MAX;
    if ((r = take_number(cells, COLUMN_START, INT64_MAX, &row->start_ns, error)) < 0 ||
        (r = take_number(cells, COLUMN_DURATION, INT64_MAX, &duration_ns, error)) < 0)
        return r;
    row->stop_ns = saturating_add(row->start_ns, duration_ns);
    if ((r = take_number(cells, COLUMN_END, INT64_MAX, &row->stop_ns, error)) < 0)
        return r;
    return row->start_ns <= row->stop_ns && row->stop_ns != UINT64_MAX ? ROW_RUNTIME : ROW_UNTIMED;
}

static bool is_framework(const struct cells *cells) {
    struct text name = unquoted(cells->values[COLUMN_NAME]);

    if (cells->values[COLUMN_SOURCE].data)
        return text_starts_with(unquoted(cells->values[COLUMN_SOURCE]), TEXT("framework"));
    return !cells->values[COLUMN_CORE].data && !cells->values[COLUMN_LOGICAL_CORE].data &&
           event_type_from_name(name) == EVENT_TYPE_FOREIGN && !newer_type_find(name);
}

static bool is_row(const struct cells *cells) {
    const struct text *values = cells->values;

    if (values[COLUMN_PID].data && values[COLUMN_START].data)
        return true;
    return values[COLUMN_NAME].data &&
           (values[COLUMN_PID].data || values[COLUMN_SOURCE].data ||
            (values[COLUMN_START].data && (values[COLUMN_DURATION].data || values[COLUMN_END].data)));
}

int explorer_read_row(struct text object, struct explorer_row *ret, struct buffer *data,
                      struct error *error) {
    struct cells cells = {.payload.out = data};
    CLEANUP(freep) char *extra = NULL;
    int r;

    json_object(&cells.payload, NULL);
    if (read_cells(&cells, object) < 0 || !is_row(&cells))
        return ROW_NONE;
    if (!text_starts_with(cells.values[COLUMN_NAME], TEXT("\"")))
        return error_set(error, -EBADMSG, "the row has no text under \"name\"");
    if (is_framework(&cells))
        return ROW_FRAMEWORK;
    *ret = (struct explorer_row){.name = cells.values[COLUMN_NAME]};
    if ((r = read_extra(&cells, &extra, error)) < 0 || (r = take_place(&cells, ret, error)) < 0)
        return r;
    if (cells.is_too_deep)
        return error_set(error, -EBADMSG, "the row has values that are nested too deeply");
    take_device_core(&cells, ret);
    json_end_object(&cells.payload);
    ret->keys = cells.payload_keys;
    return data->failed ? -ENOMEM : take_times(&cells, ret, error);
}
