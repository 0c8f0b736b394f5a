/* SPDX-License-Identifier: Apache-2.0 */
#include "common/trace/writer.h"

#include "common/json/build.h"

#include <assert.h>
#include <stdio.h>

#define PUT(out, literal) ((char *)memcpy(out, literal, sizeof(literal) - 1) + sizeof(literal) - 1)
/* Copying all of a fragment's array takes a few vector moves, which beats a copy of the right size. */
#define PUT_FRAGMENT(out, fragment) \
    ((char *)memcpy(out, (fragment)->text, sizeof((fragment)->text)) + (fragment)->size)

/* The same, for a fragment that seldom has more than `usual` bytes. */
#define PUT_USUAL(out, fragment, usual)                                                                    \
    (LIKELY((fragment)->size <= (usual)) ? (char *)memcpy(out, (fragment)->text, usual) + (fragment)->size \
                                         : PUT_FRAGMENT(out, fragment))

#define VALUES_MAX 32
#define NO_WORD UINT8_MAX

static_assert(JSON_QUOTED_MAX(NAME_SIZE_MAX) + 1024 <= WRITER_ROOM, "an event with a name must fit");

struct fragment {
    char text[32];
    uint8_t size;
};

/* Besides the other kinds of field: an unsigned number of any width, and one with a digit cache. */
enum {
    STEP_UNSIGNED = FIELD_KIND_COUNT,
    STEP_DEVICE_TIME,
};

struct step {
    struct fragment key; /* ,"size": */
    uint8_t kind;
    /* No field straddles two words of the payload. */
    uint8_t word;
    uint8_t shift;
    uint64_t mask;
};

/* All that is fixed for a type and a phase. */
struct plan {
    char text[80]; /* {"event_type":"nrt_load","phase":"start","id": */
    uint8_t size;
    uint8_t model_word;
    uint8_t device_time_word;
    const struct step *steps;
    const struct step *steps_end;
} __attribute__((aligned(128)));

static struct plan plans[EVENT_TYPE_COUNT][PHASE_COUNT];
static struct step steps[EVENT_TYPE_COUNT * PHASE_COUNT * PAYLOAD_FIELDS_MAX];
/* By kind and value; the entry after the last listed value stands for all others. */
static struct fragment values[FIELD_KIND_COUNT][VALUES_MAX];

static uint8_t fitted(int size, size_t capacity) {
    assert(size > 0 && (size_t)size < capacity);
    return (uint8_t)size;
}

#define PREPARE(fragment, ...)                                                                    \
    ((fragment)->size = fitted(snprintf((fragment)->text, sizeof((fragment)->text), __VA_ARGS__), \
                               sizeof((fragment)->text)))

static void prepare_step(struct step *step, const struct field *field, bool first) {
    bool is_unsigned = field->kind == FIELD_U64 || field->kind == FIELD_U32 || field->kind == FIELD_U16;

    /* A first key has no comma, and so must never be left out. */
    assert(!first || field->kind != FIELD_ALGORITHM);
    PREPARE(&step->key, "%s\"%s\":", first ? "" : ",", key_names[field->key].data);
    step->kind = field->key == KEY_NC_TIMESTAMP_NS ? STEP_DEVICE_TIME
                 : is_unsigned                     ? STEP_UNSIGNED
                                                   : field->kind;
    step->word = field->offset / 8;
    step->shift = field->offset % 8 * 8;
    step->mask = UINT64_MAX >> (64 - 8 * field_size(field->kind));
}

static uint8_t word_of(const struct payload *payload, enum key key) {
    const struct field *field = payload_find(payload, key);

    return field ? field->offset / 8 : NO_WORD;
}

/* Takes its steps from `step` on, and returns the first that is still free. */
static struct step *prepare_plan(struct plan *plan, const struct event_type *type, uint32_t phase,
                                 struct step *step) {
    const struct payload *payload = &type->payloads[phase];

    PREPARE(plan, "{\"event_type\":\"%s\",\"phase\":\"%s\",\"id\":", type->name.data,
            phase_names[phase].data);
    plan->model_word = word_of(payload, KEY_MODEL_ID);
    plan->device_time_word = word_of(payload, KEY_NC_TIMESTAMP_NS);
    plan->steps = step;
    for (size_t i = 0; i < payload->count; i++)
        prepare_step(step++, &payload->fields[i], i == 0);
    plan->steps_end = step;
    return step;
}

__attribute__((constructor(101))) static void prepare(void) {
    struct step *step = steps;

    for (uint32_t type = 0; type < EVENT_TYPE_COUNT; type++)
        for (uint32_t phase = 0; phase < PHASE_COUNT; phase++)
            step = prepare_plan(&plans[type][phase], &event_types[type], phase, step);

    for (enum field_kind kind = 0; kind < FIELD_KIND_COUNT; kind++) {
        assert(value_names[kind].count < VALUES_MAX);
        for (size_t value = 0; value <= value_names[kind].count; value++)
            PREPARE(&values[kind][value], "\"%s\"", value_name(kind, value).data);
    }
    PREPARE(&values[FIELD_BOOL][0], "false");
    PREPARE(&values[FIELD_BOOL][1], "true");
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

static ALWAYS_INLINE char *put_named(char *out, enum field_kind kind, uint64_t value) {
    const struct fragment *fragment = &values[kind][MIN(value, value_names[kind].count)];

    return PUT_FRAGMENT(out, fragment);
}

/* Returns `start` for a field that is left out. */
static ALWAYS_INLINE char *put_value(struct writer *writer, char *start, char *out, const struct step *step,
                                     const union nrtt_data *data) {
    uint64_t value = data->words[step->word] >> step->shift & step->mask;

    if (LIKELY(step->kind == STEP_UNSIGNED))
        return put_u64(out, value);
    switch (step->kind) {
    case FIELD_I32:
        return put_i64(out, (int32_t)value);
    case FIELD_BOOL:
        return PUT_FRAGMENT(out, &values[FIELD_BOOL][value != 0]);
    case FIELD_HEX:
        return put_hex(out, value);
    case FIELD_ALGORITHM:
        return value < value_names[FIELD_ALGORITHM].count ? put_named(out, FIELD_ALGORITHM, value) : start;
    case STEP_DEVICE_TIME:
        return put_cached(out, value, &writer->device_time);
    default:
        return put_named(out, step->kind, value);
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
    return PUT_USUAL(out, model, 96);
}

static ALWAYS_INLINE char *learn_blank(struct blank *blank, const char *start, char *out, uint64_t value) {
    out = put_long(out, value);
    *blank = (struct blank){digit_run_of(value, TEN_TO_THE_4), (size_t)(out - start) - 4};
    return out;
}

static NOINLINE char *learn_origin(struct origin_fragment *origin, char *start, const struct event *event) {
    const struct nrtt_event *record = &event->record;
    char *out = learn_blank(&origin->id, start, start, record->id);

    out = put_u64(PUT(out, ",\"nc_idx\":"), record->nc_idx);
    out = learn_blank(&origin->local_id, start, PUT(out, ",\"nc_local_id\":"), record->nc_local_id);
    out = learn_blank(&origin->tracking_id, start, PUT(out, ",\"tracking_id\":"), record->tracking_id);
    out = put_long(PUT(out, ",\"thread_id\":"), record->thread_id);
    out = PUT(put_i64(PUT(out, ",\"worker_gid\":"), event->worker_gid), ",\"data\":{");

    origin->thread_id = record->thread_id;
    origin->nc_idx = record->nc_idx;
    origin->worker_gid = event->worker_gid;
    origin->size = (size_t)(out - start);
    memcpy(origin->text, start, sizeof(origin->text));
    return out;
}

static ALWAYS_INLINE void fill_blank(const struct blank *blank, char *start, uint64_t value) {
    memcpy(start + blank->at, &digit_quads[value - blank->run.base], 4);
}

static ALWAYS_INLINE char *put_origin(struct writer *writer, char *out, const struct event *event) {
    const struct nrtt_event *record = &event->record;
    struct origin_fragment *origin = &writer->origins[record->thread_id % ELEMENTSOF(writer->origins)];

    if (UNLIKELY(origin->thread_id != record->thread_id || !digit_run_has(&origin->id.run, record->id) ||
                 !digit_run_has(&origin->local_id.run, record->nc_local_id) ||
                 !digit_run_has(&origin->tracking_id.run, record->tracking_id) ||
                 origin->nc_idx != record->nc_idx || origin->worker_gid != event->worker_gid))
        return learn_origin(origin, out, event);

    char *end = PUT_USUAL(out, origin, 128);
    fill_blank(&origin->id, out, record->id);
    fill_blank(&origin->local_id, out, record->nc_local_id);
    fill_blank(&origin->tracking_id, out, record->tracking_id);
    return end;
}

/* Everything but the closing brace, as in put_verbatim(). */
static ALWAYS_INLINE char *put_record(struct writer *writer, char *out, const struct event *event) {
    const struct nrtt_event *record = &event->record;
    const struct plan *plan = &plans[record->event_type][phase_index(record->phase)];

    out = put_origin(writer, PUT_USUAL(out, plan, 64), event);
    for (const struct step *step = plan->steps, *end = plan->steps_end; step < end; step++)
        out = put_value(writer, out, PUT_FRAGMENT(out, &step->key), step, &record->data);
    if (UNLIKELY(plan->model_word != NO_WORD) && event->names && !event->hide_model_name)
        out = put_model_name(writer, out, event->names, record->data.words[plan->model_word]);

    out = PUT(out, "},\"timestamp_ns\":");
    if (UNLIKELY(plan->device_time_word != NO_WORD) && !record->keep_timestamp)
        out = put_cached(out, record->data.words[plan->device_time_word], &writer->device_time);
    else
        out = put_cached(out, record->timestamp_ns, &writer->host_time);

    if (UNLIKELY(record->has_nrta_seq_id))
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

static NOINLINE char *put_mark(char *out, const struct event *mark) {
    const struct nrtt_event *record = &mark->record;
    struct text phase = phase_names[phase_index(record->phase)];
    uint64_t step;

    out = mempcpy(PUT(out, "{\"event_type\":\"" MARK_TYPE "\",\"phase\":\""), phase.data, phase.size);
    out = put_u64(PUT(out, "\",\"id\":"), record->id);
    out = put_u64(PUT(out, ",\"nc_idx\":"), record->nc_idx);
    out = put_u64(PUT(out, ",\"tracking_id\":"), record->tracking_id);
    out = put_u64(PUT(out, ",\"thread_id\":"), record->thread_id);
    out = put_i64(PUT(out, ",\"worker_gid\":"), mark->worker_gid);
    out = json_quote(PUT(out, ",\"data\":{\"name\":"), event_type_name(mark));
    if (event_mark_step(mark, &step))
        out = put_u64(PUT(out, ",\"step\":"), step);
    return put_u64(PUT(out, "},\"timestamp_ns\":"), record->timestamp_ns);
}

char *writer_put(struct writer *restrict writer, char *restrict out, const struct event *restrict event) {
    if (UNLIKELY(event->is_verbatim))
        out = put_verbatim(out, event);
    else
        out = event_is_recorded_mark(event) ? put_mark(out, event) : put_record(writer, out, event);
    if (UNLIKELY(writer->with_pid))
        out = put_u64(PUT(out, ",\"pid\":"), event->pid);
    if (UNLIKELY(writer->with_producer))
        out = put_u64(PUT(out, ",\"producer\":"), event->producer);
    return PUT(out, "}");
}

char *writer_put_value(struct writer *writer, char *out, const struct event *event, size_t index) {
    const struct nrtt_event *record = &event->record;

    return put_value(writer, out, out, &plans[record->event_type][phase_index(record->phase)].steps[index],
                     &record->data);
}
