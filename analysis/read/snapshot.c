/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/snapshot.h"

#include "common/base/parse.h"
#include "common/json/members.h"

/* The header */

#define HEADER(kind, member) JSON_MEMBER(kind, struct snapshot_header, member)
static const struct json_member header_members[] = {
    HEADER(JSON_U32, version),   HEADER(JSON_CHARS, host),    HEADER(JSON_CHARS, boot),
    HEADER(JSON_U64, taken_ns),  HEADER(JSON_BOOL, brief),    HEADER(JSON_BOOL, cut),
    HEADER(JSON_CHARS, trigger), HEADER(JSON_CHARS, message), {0},
};

void snapshot_put_header(struct json *json, const struct snapshot_header *header) {
    json_put_members(json, header_members, header);
}

int snapshot_read_header(struct text object, struct snapshot_header *ret, struct error *error) {
    struct snapshot_header header = {.version = SNAPSHOT_VERSION};
    int r = json_read_members(object, header_members, &header, error);

    if (r == 0 && header.version != SNAPSHOT_VERSION)
        return error_set(error, -EBADMSG, "its version is %u, and this release reads only version %u",
                         header.version, SNAPSHOT_VERSION);
    if (r == 0)
        *ret = header;
    return r;
}

/* The catalog */

static struct text keep(struct pairing *pairing, const char *string) {
    return string[0] ? pairing_keep(pairing, text_of(string)) : (struct text){0};
}

int snapshot_read_catalog(struct text object, struct pairing *pairing, struct catalog *catalog,
                          struct error *error) {
    struct entry {
        uint64_t id;
        char name[NAME_SIZE_MAX + 1];
    } entry = {0};
    static const struct json_member members[] = {
        JSON_MEMBER(JSON_U64, struct entry, id), JSON_MEMBER(JSON_CHARS, struct entry, name), {0}};
    int r = json_read_members(object, members, &entry, error);

    return r < 0 ? r : catalog_add(catalog, (struct model){entry.id, keep(pairing, entry.name)});
}

/* Open spans */

void snapshot_put_span(struct json *json, const struct core *core, const struct open_span *span) {
    json_text(json, "event_type", span->type);
    json_u64(json, "tracking_id", span->tracking_id);
    json_u64(json, "thread_id", span->thread_id);
    json_u64(json, "start_ns", span->start_ns);
    json_u64(json, "age_ns", open_span_age(core, span));
    json_bool(json, "doubtful", span->doubtful);
    if (span->unsynced)
        json_bool(json, "unsynced", true);
    if (span->role == ROLE_MARK)
        json_bool(json, "mark", true);
    if (span->exec_id != EXEC_ID_NONE)
        json_u64(json, "exec_id", span->exec_id);
    if (span->op_id != OP_ID_NONE)
        json_u64(json, "op_id", span->op_id);
    if (span->algorithm.data)
        json_text(json, "algorithm", span->algorithm);
    if (span->model.id != 0)
        json_u64(json, "model_id", span->model.id);
    if (span->model.name.data)
        json_text(json, "model_name", span->model.name);
}

struct stored_span {
    struct core_record core;
    struct open_span span;
    bool mark;
    char event_type[NAME_SIZE_MAX + 1];
    char algorithm[256];
    char model_name[NAME_SIZE_MAX + 1];
};

#define SPAN(kind, in, member) JSON_MEMBER_AS(#member, kind, struct stored_span, in.member)
static const struct json_member span_members[] = {
    SPAN(JSON_U64, core, producer),
    SPAN(JSON_U32, core, pid),
    SPAN(JSON_U32, core, nc_idx),
    JSON_MEMBER(JSON_CHARS, struct stored_span, event_type),
    SPAN(JSON_U64, span, tracking_id),
    SPAN(JSON_U64, span, thread_id),
    SPAN(JSON_U64, span, start_ns),
    SPAN(JSON_BOOL, span, doubtful),
    SPAN(JSON_BOOL, span, unsynced),
    JSON_MEMBER(JSON_BOOL, struct stored_span, mark),
    SPAN(JSON_U64, span, exec_id),
    SPAN(JSON_U64, span, op_id),
    JSON_MEMBER(JSON_CHARS, struct stored_span, algorithm),
    JSON_MEMBER_AS("model_id", JSON_U64, struct stored_span, span.model.id),
    JSON_MEMBER(JSON_CHARS, struct stored_span, model_name),
    {0},
};

int snapshot_read_span(struct text object, struct pairing *pairing, struct core_record *ret_core,
                       struct open_span *ret, struct error *error) {
    struct stored_span stored = {.span = {.exec_id = EXEC_ID_NONE, .op_id = OP_ID_NONE}};
    struct open_span *span = &stored.span;
    int r = json_read_members(object, span_members, &stored, error);

    if (r < 0)
        return r;
    span->type = (stored.mark ? pairing_keep_mark : pairing_keep)(pairing, text_of(stored.event_type));
    span->algorithm = keep(pairing, stored.algorithm);
    span->model.name = keep(pairing, stored.model_name);
    span->code = stored.mark ? EVENT_TYPE_FOREIGN : event_type_from_name(span->type);
    if (span->code != EVENT_TYPE_FOREIGN) {
        span->role = event_types[span->code].role;
        span->on_device = event_types[span->code].hardware;
    } else
        span->role = stored.mark                   ? ROLE_MARK
                     : newer_type_find(span->type) ? newer_type_find(span->type)->role
                                                   : ROLE_OTHER;
    *ret_core = stored.core;
    *ret = *span;
    return 0;
}

/* Cores and their executions */

struct stored_core {
    struct core_record record;
    struct text hardware;
    struct text executions;
    struct text periods;
};

#define CORE(kind, member) JSON_MEMBER_AS(#member, kind, struct stored_core, record.member)
static const struct json_member core_members[] = {
    CORE(JSON_U64, producer),
    CORE(JSON_U32, pid),
    CORE(JSON_U32, nc_idx),
    CORE(JSON_U64, overwritten),
    CORE(JSON_BOOL, measured),
    CORE(JSON_I32, worker_gid),
    CORE(JSON_I32, joined_rank),
    CORE(JSON_U32, world_size),
    CORE(JSON_U64, first_ns),
    CORE(JSON_U64, last_ns),
    CORE(JSON_U64, lost),
    CORE(JSON_U64, begun),
    CORE(JSON_U64, numerical_errors),
    CORE(JSON_U64, first_error_ns),
    CORE(JSON_U64, open),
    CORE(JSON_U64, last_call),
    CORE(JSON_U64, last_call_ns),
    CORE(JSON_U64, read_bytes),
    JSON_MEMBER(JSON_RAW, struct stored_core, hardware),
    JSON_MEMBER(JSON_RAW, struct stored_core, executions),
    JSON_MEMBER(JSON_RAW, struct stored_core, periods),
    {0},
};

void snapshot_put_core(struct json *json, const struct core_record *record) {
    json_put_members(json, core_members, &(struct stored_core){.record = *record});
    if (!record->has_driver)
        return;
    json_object(json, "hardware");
    json_put_members(json, fact_members(FACT_DRIVER), &(struct fact){.driver = record->driver});
    json_end_object(json);
}

int snapshot_read_core(struct text object, struct core_record *ret, struct core_rows *ret_rows,
                       struct error *error) {
    struct stored_core stored = {
        .record = {.worker_gid = -1, .joined_rank = -1}, .executions = TEXT("[]"), .periods = TEXT("[]")};
    int r = json_read_members(object, core_members, &stored, error);

    struct fact fact = fact_at(FACT_DRIVER, 0);
    stored.record.has_driver = stored.hardware.size > 0;
    if (r == 0 && stored.record.has_driver)
        r = json_read_members(stored.hardware, fact_members(FACT_DRIVER), &fact, error);
    stored.record.driver = fact.driver;
    if (r < 0)
        return r;
    *ret = stored.record;
    *ret_rows = (struct core_rows){stored.executions, stored.periods};
    return 0;
}
