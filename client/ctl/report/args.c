/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/args.h"

#include "common/base/parse.h"
#include "common/json/scan.h"

#define DOUBLE_EXACT_MAX (UINT64_C(1) << 53)
/* A foreign payload may have thousands of keys, and is searched once for each key of its stop. */
#define KEYS_SEARCHED_MAX 64U

/* `room` holds WRITER_ROOM bytes. */
static struct text payload_of(const struct event *event, struct writer *writer, char *room) {
    if (event->is_verbatim)
        return event->verbatim.data;
    if (event_types[event->record.event_type].payloads[phase_index(event->record.phase)].count == 0)
        return TEXT("{}");

    const char *end = writer_put(writer, room, event);
    const char *data = memchr(room + 1, '{', (size_t)(end - room - 1));
    return text_between(data, json_skip_value(data, end));
}

static bool has_key(struct text object, struct text wanted) {
    struct json_members members = json_members(object);
    struct text key, value;

    for (size_t i = 0; i < KEYS_SEARCHED_MAX && json_members_next(&members, &key, &value) > 0; i++)
        if (text_equal(key, wanted))
            return true;
    return false;
}

/* The key is JSON text, quotes included. */
static void put_member(struct json *json, struct text prefix, struct text key, struct text value) {
    uint64_t number;

    json_raw(json, NULL, prefix);
    buffer_append(json->out, text_skip(key, 1));
    buffer_append_char(json->out, ':');
    json->need_comma = false;
    if (parse_u64(value, &number) == 0 && number > DOUBLE_EXACT_MAX)
        json_text(json, NULL, value);
    else
        json_raw(json, NULL, value);
}

static void put_payload(struct json *json, struct text payload, struct text earlier, bool has_model_name) {
    struct json_members members = json_members(payload);

    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (!has_model_name || !text_equal(key, TEXT("\"model_name\"")))
            put_member(json, has_key(earlier, key) ? TEXT("\"stop_") : TEXT("\""), key, value);
}

void args_put(struct json *json, const struct span *span, struct writer *writer, struct buffer *scratch) {
    char *room = buffer_reserve(scratch, 2 * WRITER_ROOM);

    if (!room) {
        json->out->failed = true;
        return;
    }

    struct text start = payload_of(span->start, writer, room);
    put_payload(json, start, TEXT("{}"), span->model.name.data);
    if (span->stop)
        put_payload(json, payload_of(span->stop, writer, room + WRITER_ROOM), start, span->model.name.data);
    if (span->model.name.data)
        json_text(json, "model_name", span->model.name);
}
