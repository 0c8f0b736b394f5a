/* SPDX-License-Identifier: Apache-2.0 */
#include "common/event/event.h"

#include "common/base/parse.h"
#include "common/event/mark-event.h"
#include "common/json/scan.h"

#include <errno.h>

_Static_assert(KEY_COUNT < 64, "each key has a bit, and so has the model's name");

static struct text verbatim_string(const struct verbatim *verbatim, struct text value) {
    if (value.size == 0 || value.data[0] != '"')
        return (struct text){0};
    return json_unquote(value, verbatim->decoded + (value.data - verbatim->json.data));
}

static bool parse_u32(struct text value, uint32_t *ret) {
    uint64_t number;

    if (parse_u64(value, &number) < 0 || number > UINT32_MAX)
        return false;
    *ret = (uint32_t)number;
    return true;
}

static bool parse_i32(struct text value, int32_t *ret) {
    int64_t number;

    if (parse_i64(value, &number) < 0 || number < INT32_MIN || number > INT32_MAX)
        return false;
    *ret = (int32_t)number;
    return true;
}

static bool take_number(struct event *event, struct text key, struct text value) {
    struct nrtt_event *record = &event->record;

    if (text_equal(key, TEXT("id")))
        return parse_u64(value, &record->id) == 0;
    if (text_equal(key, TEXT("nc_idx")))
        return parse_u32(value, &record->nc_idx);
    if (text_equal(key, TEXT("nc_local_id")))
        return parse_u64(value, &record->nc_local_id) == 0;
    if (text_equal(key, TEXT("tracking_id")))
        return parse_u64(value, &record->tracking_id) == 0;
    if (text_equal(key, TEXT("thread_id")))
        return parse_u64(value, &record->thread_id) == 0;
    if (text_equal(key, TEXT("worker_gid")))
        return parse_i32(value, &event->worker_gid);
    if (text_equal(key, TEXT("nrta_seq_id")))
        record->has_nrta_seq_id = parse_u64(value, &record->nrta_seq_id) == 0;
    return true;
}

static bool take_member(struct event *event, struct text key, struct text value) {
    struct verbatim *verbatim = &event->verbatim;

    if (text_equal(key, TEXT("event_type"))) {
        verbatim->type = value;
        return value.data[0] == '"';
    }
    if (text_equal(key, TEXT("phase"))) {
        event->record.phase = phase_from_name(verbatim_string(verbatim, value));
        return value.data[0] == '"';
    }
    if (text_equal(key, TEXT("data"))) {
        verbatim->data = value;
        return true;
    }
    if (text_equal(key, TEXT("timestamp_ns"))) {
        verbatim->timestamp = value;
        return parse_u64(value, &event->record.timestamp_ns) == 0;
    }
    /* Only the daemon says where an event came from. */
    if (text_equal(key, TEXT("pid")) || text_equal(key, TEXT("producer")))
        return false;
    return take_number(event, key, value);
}

/* The JSON text of a key of "data", or an empty text. */
static struct text verbatim_member(const struct verbatim *verbatim, struct text name) {
    struct json_members members = json_members(verbatim->data);

    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (text_equal(verbatim_string(verbatim, key), name))
            return value;
    return TEXT("");
}

void event_find_mark(struct event *event) {
    struct text name = text_equal(event->verbatim.type, TEXT("\"" MARK_TYPE "\""))
                           ? verbatim_member(&event->verbatim, TEXT("name"))
                           : TEXT("");

    event->is_mark = text_starts_with(name, TEXT("\""));
    if (event->is_mark)
        event->verbatim.type = name;
}

int event_parse_verbatim(struct event *event, struct verbatim_storage *storage, size_t size) {
    struct text json = {storage->json, size}, key, value;
    struct json_members members = json_members(json);
    int r;

    event->record = (struct nrtt_event){.phase = PHASE_UNKNOWN, .keep_timestamp = 1};
    event->verbatim = (struct verbatim){.json = json, .decoded = storage->decoded};
    event->is_verbatim = true;
    event->worker_gid = -1;

    while ((r = json_members_next(&members, &key, &value)) > 0)
        if (!take_member(event, verbatim_string(&event->verbatim, key), value))
            return -EINVAL;
    if (r < 0 || !event->verbatim.type.data)
        return -EINVAL;
    event->record.event_type = event_type_from_name(event_type_name(event));
    event_find_mark(event);
    return 0;
}

bool verbatim_number(const struct verbatim *verbatim, enum key key, uint64_t *ret) {
    if (verbatim->lacks & KEY_BIT(key))
        return false;

    struct text value = verbatim_member(verbatim, key_names[key]);
    int64_t negative;

    if (text_equal(value, TEXT("true")) || text_equal(value, TEXT("false")))
        *ret = value.data[0] == 't';
    else if (parse_i64(value, &negative) == 0)
        *ret = (uint64_t)negative;
    else
        return parse_u64(value, ret) == 0;
    return true;
}

struct text event_type_name(const struct event *event) {
    if (event->is_verbatim)
        return verbatim_string(&event->verbatim, event->verbatim.type);
    if (event->record.event_type != EVENT_TYPE_FOREIGN)
        return event_types[event->record.event_type].name;

    struct text name = names_find(event->names, event->record.data.words[MARK_NAME_ID]);
    return name.data ? name : TEXT("(other)");
}

bool event_mark_step(const struct event *mark, uint64_t *ret) {
    if (mark->is_verbatim)
        return parse_u64(verbatim_member(&mark->verbatim, TEXT("step")), ret) == 0;
    if (mark->record.data.words[MARK_STEP] == MARK_NO_STEP || mark->record.phase == NRTT_PHASE_STOP)
        return false;
    *ret = mark->record.data.words[MARK_STEP];
    return true;
}

bool event_is_hardware(const struct event *event) {
    uint64_t device_time;

    if (event->record.event_type == EVENT_TYPE_FOREIGN)
        return event_number(event, KEY_NC_TIMESTAMP_NS, &device_time);
    return event_types[event->record.event_type].hardware;
}

enum role foreign_role(const struct event *event) {
    if (event_is_mark(event))
        return ROLE_MARK;

    const struct newer_type *type = newer_type_find(event_type_name(event));
    return type ? type->role : ROLE_OTHER;
}

struct text event_string(const struct event *event, enum key key) {
    if (event->is_verbatim)
        return verbatim_string(&event->verbatim, verbatim_member(&event->verbatim, key_names[key]));

    const struct field *field = record_field(&event->record, key);
    if (!field || value_names[field->kind].count == 0)
        return (struct text){0};

    uint64_t value = field_load(field, &event->record.data);
    if (field->kind == FIELD_ALGORITHM && value >= value_names[FIELD_ALGORITHM].count)
        return (struct text){0};
    return value_name(field->kind, value);
}

struct text event_model_name(const struct event *event) {
    uint64_t id;

    if (event->is_verbatim && (event->verbatim.lacks & MODEL_NAME_BIT))
        return (struct text){0};
    if (event->is_verbatim)
        return verbatim_string(&event->verbatim, verbatim_member(&event->verbatim, TEXT("model_name")));
    if (event->hide_model_name || !event_number(event, KEY_MODEL_ID, &id))
        return (struct text){0};
    return names_find(event->names, id);
}

struct span_key event_span_key(const struct event *event) {
    struct span_key key = {event->record.event_type, event->record.tracking_id};

    if (key.type == EVENT_TYPE_FOREIGN && !event_is_mark(event)) {
        struct text name = verbatim_string(&event->verbatim, event->verbatim.type);

        key.type = hash_bytes(name.data, name.size) | UINT64_C(1) << 63;
    }
    return key;
}
