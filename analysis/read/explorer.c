/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/explorer.h"

#include "common/base/parse.h"
#include "common/event/types.h"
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

struct cells {
    struct text keys[COLUMN_PAYLOAD];
    struct text values[COLUMN_PAYLOAD]; /* data is NULL for an empty cell */
    struct json payload;
    struct text device_core; /* in the payload */
};

static struct text unquoted(struct text value) {
    return value.size >= 2 && value.data[0] == '"' ? (struct text){value.data + 1, value.size - 2} : value;
}

static enum column column_of(struct text key) {
    for (size_t i = 0; i < ELEMENTSOF(columns); i++)
        if (text_equal(key, columns[i].key))
            return columns[i].column;
    return COLUMN_PAYLOAD;
}

/* pandas writes a column that has empty cells as 3.0. */
static bool read_number(struct text value, uint64_t *ret) {
    struct text digits = unquoted(value);
    bool was_double = text_ends_with(digits, TEXT(".0"));

    digits.size -= was_double ? 2 : 0;
    return parse_u64(digits, ret) == 0 && (!was_double || *ret <= EXACT_MAX);
}

static bool is_libnrt_key(struct text key) {
    for (enum key known = 0; known < KEY_COUNT; known++)
        if (text_equal(key, key_names[known]))
            return true;
    return false;
}

static void add_to_payload(struct cells *cells, struct text key, struct text value) {
    struct text bare = unquoted(value);
    uint64_t number;

    if (!cells->device_core.data && text_equal(key, key_names[KEY_DEVICE_CORE_IDX]))
        cells->device_core = value;
    json_key(&cells->payload, key);
    if (read_number(value, &number) && is_libnrt_key(key))
        json_u64(&cells->payload, NULL, number);
    else if ((text_equal(bare, TEXT("true")) || text_equal(bare, TEXT("false"))) && is_libnrt_key(key))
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
        enum column column = column_of(key = unquoted(key));

        if (text_equal(value, TEXT("null")) || text_equal(value, TEXT("\"\"")))
            continue;
        if (column == COLUMN_PAYLOAD)
            add_to_payload(cells, key, value);
        else if (!cells->values[column].data) {
            cells->keys[column] = key;
            cells->values[column] = value;
        }
    }
    return r;
}

/* `out` may be where the JSON is. */
static struct text without_blanks(struct text json, char *out) {
    bool in_string = false, escaped = false;
    size_t size = 0;

    for (size_t i = 0; i < json.size; i++) {
        char byte = json.data[i];

        if (in_string || !isspace((unsigned char)byte))
            out[size++] = byte;
        in_string ^= byte == '"' && !escaped;
        escaped = byte == '\\' && !escaped;
    }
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
        snprintf(row->host, sizeof(row->host), "%.*s", TEXT_ARG(host));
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
    take_device_core(&cells, ret);
    json_end_object(&cells.payload);
    return data->failed ? -ENOMEM : take_times(&cells, ret, error);
}
