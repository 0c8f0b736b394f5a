/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/args.h"

#include "common/base/parse.h"
#include "common/json/scan.h"

#define DOUBLE_EXACT_MAX (UINT64_C(1) << 53)
#define DOUBLE_EXACT_DIGITS 15U
/* A foreign payload may have thousands of keys, and is searched once for each key of its stop. */
#define KEYS_SEARCHED_MAX 64U

static const struct payload *payload_of(const struct event *event) {
    return &event_types[event->record.event_type].payloads[phase_index(event->record.phase)];
}

static struct text unquoted(struct text key) {
    return (struct text){key.data + 1, key.size - 2};
}

static bool has_key(const struct event *event, struct text wanted) {
    if (event_is_recorded_mark(event))
        return text_equal(wanted, TEXT("name"));
    if (!event->is_verbatim) {
        const struct payload *payload = payload_of(event);

        for (size_t i = 0; i < payload->count; i++)
            if (text_equal(key_names[payload->fields[i].key], wanted))
                return true;
        return false;
    }

    struct json_members members = json_members(event->verbatim.data);
    struct text key, value;
    for (size_t i = 0; i < KEYS_SEARCHED_MAX && json_members_next(&members, &key, &value) > 0; i++)
        if (text_equal(unquoted(key), wanted))
            return true;
    return false;
}

/* Both texts are JSON already. `start` is NULL unless the member is a stop's. */
static void put_member(struct json *json, struct text key, struct text value, const struct event *start) {
    char *out = buffer_reserve(json->out, key.size + value.size + sizeof(",\"stop_\":\"\""));
    uint64_t number;
    bool is_long =
        value.size > DOUBLE_EXACT_DIGITS && parse_u64(value, &number) == 0 && number > DOUBLE_EXACT_MAX;

    if (!out)
        return;
    if (TAKE(json->need_comma, true))
        *out++ = ',';
    *out++ = '"';
    if (start && has_key(start, key))
        out = stpcpy(out, "stop_");
    out = stpcpy(mempcpy(out, key.data, key.size), "\":\"") - !is_long;
    out = mempcpy(out, value.data, value.size);
    *out = '"';
    buffer_commit(json->out, out + is_long);
}

static void put_fields(struct json *json, const struct event *event, const struct event *start,
                       struct writer *writer) {
    const struct payload *payload = payload_of(event);

    for (size_t i = 0; i < payload->count; i++) {
        char room[WRITER_VALUE_ROOM];
        struct text value = text_between(room, writer_put_value(writer, room, event, i));

        if (value.size > 0)
            put_member(json, key_names[payload->fields[i].key], value, start);
    }
}

static void put_mark(struct json *json, const struct event *mark, const struct event *start) {
    char digits[DIGITS_ROOM];
    uint64_t step;

    json_text(json, start ? "stop_name" : "name", event_type_name(mark));
    if (event_mark_step(mark, &step))
        put_member(json, TEXT("step"), text_between(digits, put_u64(digits, step)), start);
}

static void put_verbatim(struct json *json, const struct event *event, const struct event *start,
                         bool has_model_name) {
    struct json_members members = json_members(event->verbatim.data);

    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (!has_model_name || !text_equal(key, TEXT("\"model_name\"")))
            put_member(json, unquoted(key), value, start);
}

void args_put(struct json *json, const struct core *core, const struct item *item, struct writer *writer) {
    const struct span *span = item->span;

    if (item->recorded) {
        snapshot_put_span(json, core, item->recorded);
        return;
    }

    const struct event *const events[] = {span->start, span->stop};
    for (size_t i = 0; i < ELEMENTSOF(events) && events[i]; i++)
        if (events[i]->is_verbatim)
            put_verbatim(json, events[i], i > 0 ? span->start : NULL, span->model.name.data);
        else if (event_is_mark(events[i]))
            put_mark(json, events[i], i > 0 ? span->start : NULL);
        else
            put_fields(json, events[i], i > 0 ? span->start : NULL, writer);
    if (span->model.name.data)
        json_text(json, "model_name", span->model.name);
}
