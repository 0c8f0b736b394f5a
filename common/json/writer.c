/* SPDX-License-Identifier: Apache-2.0 */
#include "common/json/writer.h"

#include "common/json/build.h"

#include <assert.h>
#include <stdio.h>

#define PUT(out, literal) ((char *)memcpy(out, literal, sizeof(literal) - 1) + sizeof(literal) - 1)
/* Copying all of a fragment's array takes a few vector moves, which beats a copy of the right size. */
#define PUT_FRAGMENT(out, fragment) \
    ((char *)memcpy(out, (fragment)->text, sizeof((fragment)->text)) + (fragment)->size)

#define VALUES_MAX 32
#define NO_OFFSET UINT8_MAX

static_assert(JSON_QUOTED_MAX(NAME_SIZE_MAX) + 1024 <= WRITER_ROOM, "an event with a name must fit");

struct fragment {
    char text[32];
    uint8_t size;
};

/* A device time is a u64 with a digit cache of its own. */
enum {
    STEP_DEVICE_TIME = FIELD_KIND_COUNT
};

struct step {
    struct fragment key; /* ,"size": */
    uint8_t kind;
    uint8_t offset;
};

/* All that is fixed for a type and a phase. */
struct plan {
    char text[80]; /* {"event_type":"nrt_load","phase":"start","id": */
    uint8_t size;
    uint8_t step_count;
    uint8_t model_offset;
    uint8_t device_time_offset;
    struct step steps[PAYLOAD_FIELDS_MAX];
};

static struct plan plans[EVENT_TYPE_COUNT][PHASE_COUNT];
/* By kind and value; the entry after the last listed value stands for all others. */
static struct fragment values[FIELD_KIND_COUNT][VALUES_MAX];

static uint8_t fitted(int size, size_t capacity) {
    assert(size > 0 && (size_t)size < capacity);
    return (uint8_t)size;
}

#define PREPARE(fragment, ...)                                                                    \
    ((fragment)->size = fitted(snprintf((fragment)->text, sizeof((fragment)->text), __VA_ARGS__), \
                               sizeof((fragment)->text)))

static void prepare_plan(struct plan *plan, const struct event_type *type, uint32_t phase) {
    const struct payload *payload = &type->payloads[phase];

    PREPARE(plan, "{\"event_type\":\"%s\",\"phase\":\"%s\",\"id\":", type->name.data,
            phase_names[phase].data);
    plan->step_count = payload->count;
    plan->model_offset = plan->device_time_offset = NO_OFFSET;

    for (size_t i = 0; i < payload->count; i++) {
        const struct field *field = &payload->fields[i];
        struct step *step = &plan->steps[i];

        /* A first key has no comma, and so must never be left out. */
        assert(i > 0 || field->kind != FIELD_ALGORITHM);
        PREPARE(&step->key, "%s\"%s\":", i > 0 ? "," : "", key_names[field->key].data);
        step->kind = field->key == KEY_NC_TIMESTAMP_NS ? STEP_DEVICE_TIME : field->kind;
        step->offset = field->offset;
        if (field->key == KEY_MODEL_ID)
            plan->model_offset = field->offset;
        if (field->key == KEY_NC_TIMESTAMP_NS)
            plan->device_time_offset = field->offset;
    }
}

__attribute__((constructor(101))) static void prepare(void) {
    for (uint32_t type = 0; type < EVENT_TYPE_COUNT; type++)
        for (uint32_t phase = 0; phase < PHASE_COUNT; phase++)
            prepare_plan(&plans[type][phase], &event_types[type], phase);

    for (enum field_kind kind = 0; kind < FIELD_KIND_COUNT; kind++) {
        assert(value_names[kind].count < VALUES_MAX);
        for (size_t value = 0; value <= value_names[kind].count; value++)
            PREPARE(&values[kind][value], "\"%s\"", value_name(kind, value).data);
    }
    PREPARE(&values[FIELD_BOOL][0], "false");
    PREPARE(&values[FIELD_BOOL][1], "true");
}

/* The payload from `offset` on, in the low bits. No field straddles two words. */
static ALWAYS_INLINE uint64_t load(const union nrtt_data *data, uint8_t offset) {
    return data->words[offset / 8] >> offset % 8 * 8;
}

/* Eight hex digits at once: spread the nibbles over bytes, then lift those above 9 to 'a'. */
static ALWAYS_INLINE uint64_t eight_hex_digits(uint32_t value) {
    uint64_t nibbles = value;

    nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
    nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
    nibbles = __builtin_bswap64((nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0f);
    uint64_t letters = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;
    return nibbles + 0x3030303030303030 + letters * ('a' - '9' - 1);
}

static ALWAYS_INLINE char *put_hex(char *out, uint64_t value) {
    unsigned zeros = (unsigned)__builtin_clzll(value | 1) / 4;
    uint64_t aligned = value << 4 * zeros;
    uint64_t high = eight_hex_digits((uint32_t)(aligned >> 32)), low = eight_hex_digits((uint32_t)aligned);

    out = PUT(out, "\"0x");
    memcpy(out, &high, 8);
    memcpy(out + 8, &low, 8);
    return PUT(out + 16 - zeros, "\"");
}

static ALWAYS_INLINE char *put_named(char *out, enum field_kind kind, uint32_t value) {
    const struct fragment *fragment = &values[kind][MIN(value, value_names[kind].count)];

    return PUT_FRAGMENT(out, fragment);
}

static ALWAYS_INLINE char *put_field(struct writer *writer, char *start, const struct step *step,
                                     const union nrtt_data *data) {
    uint64_t value = load(data, step->offset);
    char *out = PUT_FRAGMENT(start, &step->key);

    if (step->kind == FIELD_U64)
        return put_u64(out, value);
    switch (step->kind) {
    case FIELD_U32:
        return put_u64(out, (uint32_t)value);
    case FIELD_U16:
        return put_short(out, (uint16_t)value);
    case FIELD_I32:
        return put_i64(out, (int32_t)value);
    case FIELD_BOOL:
        return PUT_FRAGMENT(out, &values[FIELD_BOOL][(uint8_t)value != 0]);
    case FIELD_HEX:
        return put_hex(out, value);
    case FIELD_MEM_TYPE:
        return put_named(out, FIELD_MEM_TYPE, (uint8_t)value);
    case FIELD_USAGE_TYPE:
        return put_named(out, FIELD_USAGE_TYPE, (uint32_t)value);
    case FIELD_ALGORITHM:
        if ((uint32_t)value >= value_names[FIELD_ALGORITHM].count)
            return start;
        return put_named(out, FIELD_ALGORITHM, (uint32_t)value);
    default:
        return put_cached(out, value, &writer->device_time);
    }
}

/* Writes the name the slow way, and remembers it if it fits. */
static NOINLINE char *learn_model(struct model_fragment *model, char *out, const struct names *names,
                                  uint64_t id) {
    struct text name = names_find(names, id);
    char *end = name.data ? json_quote(PUT(out, ",\"model_name\":"), name) : out;
    size_t size = (size_t)(end - out);

    if (size <= sizeof(model->text)) {
        model->id = id;
        model->names = names;
        model->names_count = names->count;
        model->size = size;
        memcpy(model->text, out, size);
    }
    return end;
}

static ALWAYS_INLINE char *put_model_name(struct writer *writer, char *out, const struct names *names,
                                          uint64_t id) {
    struct model_fragment *model = &writer->models[id % ELEMENTSOF(writer->models)];

    if (UNLIKELY(model->id != id || model->names != names || model->names_count != names->count))
        return learn_model(model, out, names, id);
    if (model->size > 96)
        return PUT_FRAGMENT(out, model);
    return (char *)memcpy(out, model->text, 96) + model->size;
}

static ALWAYS_INLINE char *format_core(char *out, uint32_t nc_idx) {
    return PUT(put_u64(PUT(out, ",\"nc_idx\":"), nc_idx), ",\"nc_local_id\":");
}

static ALWAYS_INLINE char *put_core(struct core_fragment *core, char *out, uint32_t nc_idx) {
    if (UNLIKELY(core->nc_idx != nc_idx || core->size == 0)) {
        core->nc_idx = nc_idx;
        core->size = (uint32_t)(format_core(core->text, nc_idx) - core->text);
    }
    return PUT_FRAGMENT(out, core);
}

static NOINLINE char *learn_thread(struct thread_fragment *thread, char *out, uint64_t id, int32_t gid) {
    char *end = put_u64(PUT(out, ",\"thread_id\":"), id);

    end = PUT(put_i64(PUT(end, ",\"worker_gid\":"), gid), ",\"data\":{");
    thread->thread_id = id;
    thread->worker_gid = gid;
    thread->size = (uint32_t)(end - out);
    memcpy(thread->text, out, sizeof(thread->text));
    return end;
}

static ALWAYS_INLINE char *put_thread(struct writer *writer, char *out, uint64_t id, int32_t gid) {
    struct thread_fragment *thread = &writer->threads[id % ELEMENTSOF(writer->threads)];

    if (UNLIKELY(thread->thread_id != id || thread->worker_gid != gid || thread->size == 0))
        return learn_thread(thread, out, id, gid);
    return PUT_FRAGMENT(out, thread);
}

/* Everything but the closing brace, as in put_verbatim(). */
static ALWAYS_INLINE char *put_record(struct writer *writer, char *out, const struct event *event) {
    const struct nrtt_event *record = &event->record;
    const struct plan *plan = &plans[record->event_type][phase_index(record->phase)];

    out = put_cached(PUT_FRAGMENT(out, plan), record->id, &writer->id);
    out = put_u64(put_core(&writer->core, out, record->nc_idx), record->nc_local_id);
    out = put_cached(PUT(out, ",\"tracking_id\":"), record->tracking_id, &writer->tracking_id);
    out = put_thread(writer, out, record->thread_id, event->worker_gid);

    for (const struct step *step = plan->steps, *end = step + plan->step_count; step < end; step++)
        out = put_field(writer, out, step, &record->data);
    if (plan->model_offset != NO_OFFSET && event->names && !event->hide_model_name)
        out = put_model_name(writer, out, event->names, load(&record->data, plan->model_offset));

    out = PUT(out, "},\"timestamp_ns\":");
    if (plan->device_time_offset != NO_OFFSET && !record->keep_timestamp)
        out = put_cached(out, load(&record->data, plan->device_time_offset), &writer->device_time);
    else
        out = put_cached(out, record->timestamp_ns, &writer->host_time);

    if (record->has_nrta_seq_id)
        out = put_u64(PUT(out, ",\"nrta_seq_id\":"), record->nrta_seq_id);
    return out;
}

static NOINLINE char *put_verbatim(char *out, const struct event *event) {
    const struct verbatim *verbatim = &event->verbatim;
    struct text rest = verbatim->json;

    if (verbatim->timestamp.data) {
        size_t before = (size_t)(verbatim->timestamp.data - rest.data);

        out = put_u64(mempcpy(out, rest.data, before), event->record.timestamp_ns);
        rest = text_skip(rest, before + verbatim->timestamp.size);
    }
    return mempcpy(out, rest.data, rest.size - 1);
}

char *writer_put(struct writer *restrict writer, char *restrict out, const struct event *restrict event) {
    out = UNLIKELY(event->is_verbatim) ? put_verbatim(out, event) : put_record(writer, out, event);
    if (writer->with_pid)
        out = put_u64(PUT(out, ",\"pid\":"), event->pid);
    if (writer->with_producer)
        out = put_u64(PUT(out, ",\"producer\":"), event->producer);
    return PUT(out, "}");
}
