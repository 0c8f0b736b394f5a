/* SPDX-License-Identifier: Apache-2.0 */
#include "common/trace/normalise.h"

#include "common/base/parse.h"
#include "common/json/scan.h"

#include <errno.h>

enum shape {
    SHAPE_STRING,
    SHAPE_U64,
    SHAPE_U32,
    SHAPE_I32,
    SHAPE_ANY,
};

/* In libnrt's order, and then ours. */
enum part {
    PART_TYPE,
    PART_PHASE,
    PART_ID,
    PART_NC_IDX,
    PART_NC_LOCAL_ID,
    PART_TRACKING_ID,
    PART_THREAD_ID,
    PART_WORKER_GID,
    PART_DATA,
    PART_TIMESTAMP,
    PART_SEQUENCE,
    PART_PID,
    PART_PRODUCER,
    PART_OTHER,
};

static const struct {
    struct text key;
    enum shape shape;
} parts[PART_OTHER] = {
    [PART_TYPE] = {TEXT_INIT("\"event_type\""), SHAPE_STRING},
    [PART_PHASE] = {TEXT_INIT("\"phase\""), SHAPE_STRING},
    [PART_ID] = {TEXT_INIT("\"id\""), SHAPE_U64},
    [PART_NC_IDX] = {TEXT_INIT("\"nc_idx\""), SHAPE_U32},
    [PART_NC_LOCAL_ID] = {TEXT_INIT("\"nc_local_id\""), SHAPE_U64},
    [PART_TRACKING_ID] = {TEXT_INIT("\"tracking_id\""), SHAPE_U64},
    [PART_THREAD_ID] = {TEXT_INIT("\"thread_id\""), SHAPE_U64},
    [PART_WORKER_GID] = {TEXT_INIT("\"worker_gid\""), SHAPE_I32},
    [PART_DATA] = {TEXT_INIT("\"data\""), SHAPE_ANY},
    [PART_TIMESTAMP] = {TEXT_INIT("\"timestamp_ns\""), SHAPE_U64},
    [PART_SEQUENCE] = {TEXT_INIT("\"nrta_seq_id\""), SHAPE_ANY},
    [PART_PID] = {TEXT_INIT("\"pid\""), SHAPE_U32},
    [PART_PRODUCER] = {TEXT_INIT("\"producer\""), SHAPE_U64},
};

struct envelope {
    struct text values[PART_OTHER];
    bool reordered;
};

static enum part part_of(struct text key) {
    enum part part = 0;

    while (part < PART_OTHER && !text_equal(key, parts[part].key))
        part++;
    return part;
}

bool is_envelope_key(struct text key) {
    return part_of(key) != PART_OTHER;
}

static struct text unquoted(struct text string) {
    return string.size >= 2 ? (struct text){string.data + 1, string.size - 2} : TEXT("");
}

static int rounded(struct text key, struct text value, struct error *error) {
    return error_set(
        error, -EDOM,
        "%s is %s, not an integer: a tool that keeps numbers as floating point, such as jq 1.6 or "
        "JavaScript, has rounded it%s. Use the original file",
        PRINTABLE(key), PRINTABLE(value), json_has_large_exponent(value) ? " to exponent form" : "");
}

static bool has_shape(struct text value, enum shape shape) {
    uint64_t number;
    int64_t signed_number;

    if (shape == SHAPE_I32)
        return parse_i64(value, &signed_number) == 0 && signed_number == (int32_t)signed_number;
    if (shape == SHAPE_U64 || shape == SHAPE_U32)
        return parse_u64(value, &number) == 0 && (shape == SHAPE_U64 || number <= UINT32_MAX);
    return shape == SHAPE_ANY || value.data[0] == '"';
}

static int check_part(enum part part, struct text value, struct error *error) {
    static const char *const shapes[] = {
        [SHAPE_STRING] = "a string",
        [SHAPE_U64] = "an unsigned 64-bit integer",
        [SHAPE_U32] = "an unsigned 32-bit integer",
        [SHAPE_I32] = "a 32-bit integer",
    };

    if (json_has_large_exponent(value) || (json_is_number(value) && memchr(value.data, '.', value.size)))
        return rounded(parts[part].key, value, error);
    if (!has_shape(value, parts[part].shape))
        return error_set(error, -EINVAL, "%s is %s, and must be %s", parts[part].key.data, PRINTABLE(value),
                         shapes[parts[part].shape]);
    return 0;
}

/* Only the table's keys are known to hold integers. A newer one may hold any number. */
static int check_data(struct text data, struct error *error) {
    struct json_members members = json_members(data);

    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (json_has_large_exponent(value))
            for (enum key known = 0; known < KEY_COUNT; known++)
                if (text_equal(unquoted(key), key_names[known]))
                    return rounded(key, value, error);
    return 0;
}

static int read_envelope(struct text object, struct envelope *envelope, struct error *error) {
    struct json_members members = json_members(object);
    struct text key, value;
    enum part previous = PART_TYPE;
    int more;

    while ((more = json_members_next(&members, &key, &value)) > 0) {
        enum part part = part_of(key);

        if (part == PART_OTHER)
            continue;
        if (envelope->values[part].data)
            return error_set(error, -EINVAL, "%s occurs twice", parts[part].key.data);
        envelope->values[part] = value;
        if (part < PART_PID) {
            envelope->reordered |= part < previous;
            previous = part;
        }
    }
    return more < 0 ? error_set(error, -EINVAL, "values are nested more than %d deep", JSON_DEPTH_MAX) : 0;
}

static int check(const struct envelope *envelope, struct error *error) {
    const struct text *values = envelope->values;

    if (!values[PART_TYPE].data)
        return error_set(error, -EINVAL,
                         "not a Neuron trace: the object has no \"event_type\" and no \"events\" array");
    if (!values[PART_PHASE].data && !values[PART_TIMESTAMP].data)
        return error_set(error, -EINVAL,
                         "not a Neuron trace: the event has no \"phase\" and no \"timestamp_ns\". "
                         "Cost events are read by 'tree --costs'");
    for (enum part part = 0; part < PART_OTHER; part++) {
        int r = values[part].data ? check_part(part, values[part], error) : 0;

        if (r < 0)
            return r;
    }
    return check_data(values[PART_DATA], error);
}

/* Each member is written with a comma after it, and end_object() takes the last one back. */
static char *put_key(char *out, struct text key) {
    return mempcpy(mempcpy(out, key.data, key.size), ":", 1);
}

static char *put_member(char *out, struct text key, struct text value) {
    return mempcpy(mempcpy(put_key(out, key), value.data, value.size), ",", 1);
}

static char *end_object(char *out) {
    return mempcpy(out - (out[-1] == ','), "}", 1);
}

/* The table's keys, then any others, then the model's name. */
static size_t rank(const struct payload *payload, struct text key) {
    for (size_t i = 0; i < payload->count; i++)
        if (text_equal(unquoted(key), key_names[payload->fields[i].key]))
            return i;
    return payload->count + (size_t)text_equal(key, TEXT("\"model_name\""));
}

static char *put_sorted_data(char *out, const struct envelope *envelope) {
    static const struct payload no_payload;
    uint32_t type = event_type_from_name(unquoted(envelope->values[PART_TYPE]));
    uint32_t phase = phase_from_name(unquoted(envelope->values[PART_PHASE]));
    const struct payload *payload =
        type == EVENT_TYPE_FOREIGN ? &no_payload : &event_types[type].payloads[phase];

    *out++ = '{';
    for (size_t turn = 0; turn < payload->count + 2U; turn++) {
        struct json_members members = json_members(envelope->values[PART_DATA]);

        for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
            if (rank(payload, key) == turn)
                out = put_member(out, key, value);
    }
    return end_object(out);
}

static char *put_sorted_envelope(char *out, const struct envelope *envelope) {
    for (enum part part = 0; part < PART_PID; part++) {
        struct text value = envelope->values[part];

        if (part == PART_DATA && value.data && value.data[0] == '{')
            out = mempcpy(put_sorted_data(put_key(out, parts[part].key), envelope), ",", 1);
        else if (value.data)
            out = put_member(out, parts[part].key, value);
    }
    return out;
}

static char *put_event(char *out, struct text object, const struct envelope *envelope) {
    struct json_members members = json_members(object);

    *out++ = '{';
    if (envelope->reordered)
        out = put_sorted_envelope(out, envelope);
    for (struct text key, value; json_members_next(&members, &key, &value) > 0;) {
        enum part part = part_of(key);

        if (part == PART_OTHER || (part < PART_PID && !envelope->reordered))
            out = put_member(out, key, value);
    }
    return end_object(out);
}

static uint64_t number_or_zero(struct text value) {
    uint64_t number = 0;

    if (value.data)
        parse_u64(value, &number);
    return number;
}

int normalise_event(struct text object, char *out, struct normalised *ret, struct error *error) {
    struct envelope envelope = {0};
    int r = read_envelope(object, &envelope, error);

    if (r == 0)
        r = check(&envelope, error);
    if (r < 0)
        return r;
    *ret = (struct normalised){
        .size = (size_t)(put_event(out, object, &envelope) - out),
        .pid = (uint32_t)number_or_zero(envelope.values[PART_PID]),
        .producer = number_or_zero(envelope.values[PART_PRODUCER]),
    };
    return 0;
}
