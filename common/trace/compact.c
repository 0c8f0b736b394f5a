/* SPDX-License-Identifier: Apache-2.0 */
#include "common/trace/compact.h"

#include "common/base/word.h"
#include "common/json/scan.h"
#include "common/trace/normalise.h"

/* The widths of the patterns. */
#define TYPE_WIDTH 48
#define WORD_WIDTH 32
#define ORIGIN_WIDTH PATTERN_SIZE_MAX

#define ID_OPEN_DIGITS 4
#define TIME_OPEN_DIGITS 8

/* After a take_ function has failed, `at` means nothing. Only take(), take_key() and take_pattern() leave it
 * alone. */
struct scan {
    const char *at;
    const char *end;
    bool normalised;
};

static ALWAYS_INLINE size_t left(const struct scan *scan) {
    return (size_t)(scan->end - scan->at);
}

static ALWAYS_INLINE bool take(struct scan *scan, struct text expected) {
    if (left(scan) < expected.size || memcmp(scan->at, expected.data, expected.size) != 0)
        return false;
    scan->at += expected.size;
    return true;
}

static ALWAYS_INLINE bool take_pattern(struct scan *scan, const struct pattern *pattern, size_t width) {
    if (UNLIKELY(!pattern_matches(pattern, width, text_between(scan->at, scan->end))))
        return false;
    scan->at += pattern->size;
    return true;
}

static ALWAYS_INLINE uint32_t four_digits(uint32_t digits) {
    return (digits * (10 << 8 | 1) >> 8 & 0x00ff00ff) * (100 << 16 | 1) >> 16;
}

static ALWAYS_INLINE bool take_u64(struct scan *scan, uint64_t *ret) {
    uint64_t value, more;

    if (left(scan) < COMPACT_PADDING)
        return false;

    unsigned size = load_digits(scan->at, &value);
    for (unsigned full = 8; size == full && full < COMPACT_PADDING; full += 8) {
        unsigned count = load_digits(scan->at + size, &more);

        if (!append_digits(&value, more, count))
            return false;
        size += count;
    }
    if (size == 0 || (size > 1 && scan->at[0] == '0'))
        return false;
    scan->at += size;
    *ret = value;
    return true;
}

/* Leaves open the last `count` digits of a number that ends `end` bytes into the pattern. If other digits
 * there could give a leading zero or overflow, it gives up the pattern instead. */
static struct open_digits open_digits(struct pattern *pattern, size_t end, size_t count, uint64_t value) {
    uint64_t period = count == ID_OPEN_DIGITS ? 10000 : 100000000;

    if (value < period || value > UINT64_MAX - period)
        pattern->size = 0;
    if (pattern->size > 0)
        pattern_leave_open(pattern, end - count, count);
    return (struct open_digits){end - count, value - value % period};
}

/* `start` is where the pattern has matched. */
static ALWAYS_INLINE bool fill_digits(const struct open_digits *open, size_t count, const char *start,
                                      uint64_t *ret) {
    uint64_t word = load_word(start + open->at) ^ BYTES('0');

    *ret = open->base + (count == 4 ? four_digits((uint32_t)word) : eight_digits(word));
    return count == 4 ? !(uint32_t)non_digits(word) : !non_digits(word);
}

static ALWAYS_INLINE bool take_u32(struct scan *scan, uint32_t *ret) {
    uint64_t value;

    if (!take_u64(scan, &value) || value > UINT32_MAX)
        return false;
    *ret = (uint32_t)value;
    return true;
}

static ALWAYS_INLINE bool take_i32(struct scan *scan, int32_t *ret) {
    bool negative = take(scan, TEXT("-"));
    uint32_t magnitude;

    if (!take_u32(scan, &magnitude) || magnitude - negative > INT32_MAX)
        return false;
    *ret = (int32_t)(negative ? -magnitude : magnitude);
    return true;
}

static ALWAYS_INLINE bool take_hex(struct scan *scan, uint64_t *ret) {
    if (!take(scan, TEXT("\"0x")) || left(scan) < COMPACT_PADDING)
        return false;

    const char *first = scan->at;
    for (*ret = 0; scan->at < first + 16; scan->at++) {
        unsigned digit = (uint8_t)*scan->at - (unsigned)'0', letter = (uint8_t)*scan->at - (unsigned)'a';

        if (digit > 9 && letter > 5)
            break;
        *ret = *ret << 4 | (digit <= 9 ? digit : letter + 10);
    }
    return (scan->at == first + 1 || (scan->at > first && *first != '0')) && take(scan, TEXT("\""));
}

/* What stands between two quotes, unchecked: it is only good for comparing with a name that we know. */
static ALWAYS_INLINE bool take_name(struct scan *scan, struct text *ret) {
    const char *quote = take(scan, TEXT("\"")) ? memchr(scan->at, '"', left(scan)) : NULL;

    if (!quote)
        return false;
    *ret = text_between(scan->at, quote);
    scan->at = quote + 1;
    return true;
}

/* Any string, number or literal. Containers are rare, and the lexer has to check their depth. */
static bool take_scalar(struct scan *scan, struct text *ret) {
    if (left(scan) == 0 || *scan->at == '{' || *scan->at == '[')
        return false;

    const char *end = json_skip_value(scan->at, scan->end);
    if (!end)
        return false;
    *ret = text_between(scan->at, end);
    scan->at = end;
    return scan->normalised || ret->data[0] != '"' || !memchr(ret->data, '\\', ret->size);
}

static bool take_string(struct scan *scan, struct text *ret) {
    return take_scalar(scan, ret) && ret->data[0] == '"';
}

/* The writer gives "Unknown" for any value past the list, but leaves an algorithm out instead. */
static bool find_value(enum field_kind kind, struct text name, uint64_t *ret) {
    for (*ret = 0; *ret < value_names[kind].count; ++*ret)
        if (text_equal(name, value_names[kind].names[*ret]))
            return true;
    return kind != FIELD_ALGORITHM && text_equal(name, value_name(kind, *ret));
}

static ALWAYS_INLINE bool take_named(struct compact *compact, struct scan *scan, enum field_kind kind,
                                     uint64_t *ret) {
    struct known_value *known = &compact->values[kind];
    const char *start = scan->at;
    struct text name;
    uint64_t value;

    if (!take_pattern(scan, &known->pattern, WORD_WIDTH)) {
        if (!take_name(scan, &name) || !find_value(kind, name, &value))
            return false;
        known->value = value;
        pattern_learn(&known->pattern, WORD_WIDTH, text_between(start, scan->at));
    }
    *ret = known->value;
    return true;
}

static ALWAYS_INLINE bool take_value(struct compact *compact, struct scan *scan, enum field_kind kind,
                                     uint64_t *ret) {
    int32_t number = 0;
    bool taken;

    if (LIKELY(kind == FIELD_U64))
        return take_u64(scan, ret);
    switch (kind) {
    case FIELD_U32:
    case FIELD_U16:
        return take_u64(scan, ret) && *ret <= (kind == FIELD_U32 ? UINT32_MAX : UINT16_MAX);
    case FIELD_I32:
        taken = take_i32(scan, &number);
        *ret = (uint32_t)number;
        return taken;
    case FIELD_BOOL:
        *ret = take(scan, TEXT("true"));
        return *ret || take(scan, TEXT("false"));
    case FIELD_HEX:
        return take_hex(scan, ret);
    default:
        return take_named(compact, scan, kind, ret);
    }
}

/* Like the other learn_ functions, it returns the end of what it has parsed, or NULL. They take a copy of the
 * scan, which can so stay in registers. */
static NOINLINE const char *learn_key(struct pattern *pattern, struct scan scan, enum key key, bool first) {
    const char *start = scan.at;

    if (!take(&scan, first ? TEXT("\"") : TEXT(",\"")) || !take(&scan, key_names[key]) ||
        !take(&scan, TEXT("\":")))
        return NULL;
    pattern_learn(pattern, WORD_WIDTH, text_between(start, scan.at));
    return scan.at;
}

static ALWAYS_INLINE bool move_to(struct scan *scan, const char *end) {
    scan->at = end ? end : scan->at;
    return end;
}

static ALWAYS_INLINE bool take_key(struct compact *compact, struct scan *scan, enum key key, bool first) {
    struct pattern *pattern = &compact->keys[key][first];

    return take_pattern(scan, pattern, WORD_WIDTH) || move_to(scan, learn_key(pattern, *scan, key, first));
}

/* A record has only the id, so the name must be the one that the id stands for. */
static NOINLINE const char *learn_model(struct compact *compact, struct known_model *model, struct scan scan,
                                        uint64_t id) {
    struct text string;
    uint64_t hashed;

    if (!take_string(&scan, &string) || string.size > sizeof(compact->storage.decoded) ||
        names_add(&compact->names, json_unquote(string, compact->storage.decoded), &hashed) < 0 ||
        hashed != id)
        return NULL;
    if (string.size <= sizeof(model->string)) {
        model->id = id;
        model->size = string.size;
        memcpy(model->string, string.data, string.size);
    }
    return scan.at;
}

static ALWAYS_INLINE bool take_model_name(struct compact *compact, struct scan *scan, uint64_t id) {
    struct known_model *model = &compact->models[id % ELEMENTSOF(compact->models)];

    return (model->id == id && model->size > 0 && take(scan, (struct text){model->string, model->size})) ||
           move_to(scan, learn_model(compact, model, *scan, id));
}

static ALWAYS_INLINE bool take_payload(struct compact *compact, struct scan *scan, struct event *event) {
    struct nrtt_event *record = &event->record;
    const struct payload *payload = &event_types[record->event_type].payloads[record->phase];

    if (!take(scan, TEXT("{")))
        return false;
    for (size_t i = 0; i < payload->count; i++) {
        const struct field *field = &payload->fields[i];
        uint64_t value = UINT32_MAX;

        if (take_key(compact, scan, field->key, i == 0) ? !take_value(compact, scan, field->kind, &value)
                                                        : field->kind != FIELD_ALGORITHM)
            return false;
        record->data.words[field->offset / 8] |= value << field->offset % 8 * 8;
    }

    event->hide_model_name = take(scan, TEXT("}"));
    if (LIKELY(event->hide_model_name))
        return true;

    const struct field *model = payload_find(payload, KEY_MODEL_ID);
    return model && take(scan, TEXT(",\"model_name\":")) &&
           take_model_name(compact, scan, record->data.words[model->offset / 8]) && take(scan, TEXT("}"));
}

static bool take_member(struct scan *scan, struct text *ret_key) {
    struct text value;

    return take_string(scan, ret_key) && take(scan, TEXT(":")) && take_scalar(scan, &value) &&
           !json_has_large_exponent(value);
}

static NOINLINE const char *skip_foreign_payload(struct scan scan) {
    struct text key;

    if (take(&scan, TEXT("{}")))
        return scan.at;
    for (bool more = take(&scan, TEXT("{")); more && take_member(&scan, &key);) {
        if (take(&scan, TEXT("}")))
            return scan.at;
        more = take(&scan, TEXT(","));
    }
    return NULL;
}

static NOINLINE const char *learn_type(struct compact *compact, uint8_t *guess, struct scan scan,
                                       uint32_t *ret) {
    struct scan string = scan;
    struct text name;

    if (!take_name(&scan, &name))
        return NULL;
    *ret = event_type_from_name(name);
    if (*ret == EVENT_TYPE_FOREIGN)
        return take_string(&string, &name) && string.at == scan.at ? scan.at : NULL;
    *guess = (uint8_t)*ret;
    pattern_learn(&compact->types[*ret], TYPE_WIDTH, text_between(string.at, scan.at));
    return scan.at;
}

static ALWAYS_INLINE bool take_type(struct compact *compact, struct scan *scan, struct event *event) {
    const char *start = scan->at;

    if (left(scan) < COMPACT_PADDING)
        return false;

    /* These bytes tell all the table's names apart, and end before the id even for the shortest. */
    uint64_t hash =
        (load_word(start + 1) + load_word(start + 9) * 3 + load_word(start + 16) * 5) * 0x9e3779b97f4a7c15;
    uint8_t *guess = &compact->type_guesses[hash >> 54];

    event->record.event_type = *guess;
    if (!take_pattern(scan, &compact->types[*guess], TYPE_WIDTH) &&
        !move_to(scan, learn_type(compact, guess, *scan, &event->record.event_type)))
        return false;
    event->verbatim.type = text_between(start, scan->at);
    return true;
}

/* With its key, and the next one. */
static ALWAYS_INLINE bool take_phase(struct scan *scan, uint32_t *ret) {
    if (take(scan, TEXT(",\"phase\":\"start\",\"id\":")))
        *ret = NRTT_PHASE_START;
    else if (take(scan, TEXT(",\"phase\":\"stop\",\"id\":")))
        *ret = NRTT_PHASE_STOP;
    else if (take(scan, TEXT(",\"phase\":\"instant\",\"id\":")))
        *ret = NRTT_PHASE_INSTANT;
    else if (take(scan, TEXT(",\"phase\":\"unknown\",\"id\":")))
        *ret = PHASE_UNKNOWN;
    else
        return false;
    return true;
}

static NOINLINE const char *learn_origin(struct known_origin *origin, struct scan scan, struct event *event) {
    struct nrtt_event *record = &event->record;
    const char *start = scan.at;

    if (!take_u64(&scan, &record->id))
        return NULL;
    size_t id_end = (size_t)(scan.at - start);
    if (!take(&scan, TEXT(",\"nc_idx\":")) || !take_u32(&scan, &record->nc_idx) ||
        !take(&scan, TEXT(",\"nc_local_id\":")) || !take_u64(&scan, &record->nc_local_id))
        return NULL;
    size_t local_id_end = (size_t)(scan.at - start);
    if (!take(&scan, TEXT(",\"tracking_id\":")) || !take_u64(&scan, &record->tracking_id))
        return NULL;
    size_t tracking_id_end = (size_t)(scan.at - start);
    if (!take(&scan, TEXT(",\"thread_id\":")) || !take_u64(&scan, &record->thread_id) ||
        !take(&scan, TEXT(",\"worker_gid\":")) || !take_i32(&scan, &event->worker_gid) ||
        !take(&scan, TEXT(",\"data\":")))
        return NULL;

    pattern_learn(&origin->pattern, ORIGIN_WIDTH, text_between(start, scan.at));
    origin->id = open_digits(&origin->pattern, id_end, ID_OPEN_DIGITS, record->id);
    origin->local_id = open_digits(&origin->pattern, local_id_end, ID_OPEN_DIGITS, record->nc_local_id);
    origin->tracking_id = open_digits(&origin->pattern, tracking_id_end, ID_OPEN_DIGITS, record->tracking_id);
    origin->thread_id = record->thread_id;
    origin->nc_idx = record->nc_idx;
    origin->worker_gid = event->worker_gid;
    return scan.at;
}

static ALWAYS_INLINE bool take_origin(struct known_origin *origin, struct scan *scan, struct event *event) {
    struct nrtt_event *record = &event->record;
    const char *start = scan->at;

    if (!take_pattern(scan, &origin->pattern, ORIGIN_WIDTH))
        return move_to(scan, learn_origin(origin, *scan, event));
    record->thread_id = origin->thread_id;
    record->nc_idx = origin->nc_idx;
    event->worker_gid = origin->worker_gid;
    return fill_digits(&origin->id, ID_OPEN_DIGITS, start, &record->id) &&
           fill_digits(&origin->local_id, ID_OPEN_DIGITS, start, &record->nc_local_id) &&
           fill_digits(&origin->tracking_id, ID_OPEN_DIGITS, start, &record->tracking_id);
}

static ALWAYS_INLINE bool take_head(struct compact *compact, struct scan *scan, struct event *event) {
    return take(scan, TEXT("{\"event_type\":")) && take_type(compact, scan, event) &&
           take_phase(scan, &event->record.phase) && take_origin(&compact->origin, scan, event);
}

static ALWAYS_INLINE bool take_data(struct compact *compact, struct scan *scan, struct event *event) {
    const struct scan start = *scan;

    event->is_verbatim =
        event->record.event_type == EVENT_TYPE_FOREIGN || !take_payload(compact, scan, event);
    if (event->is_verbatim && !move_to(scan, skip_foreign_payload(start)))
        return false;
    event->verbatim.data = text_between(start.at, scan->at);
    return true;
}

static NOINLINE const char *learn_time(struct known_time *time, struct scan scan, uint64_t *ret) {
    const char *start = scan.at;

    if (!take_u64(&scan, ret))
        return NULL;
    /* With the byte after it, so that a longer number does not match. */
    pattern_learn(&time->pattern, WORD_WIDTH, text_between(start, scan.at + 1));
    time->digits = open_digits(&time->pattern, (size_t)(scan.at - start), TIME_OPEN_DIGITS, *ret);
    return scan.at;
}

static ALWAYS_INLINE bool take_time(struct known_time *time, struct scan *scan, uint64_t *ret) {
    if (LIKELY(pattern_matches(&time->pattern, WORD_WIDTH, text_between(scan->at, scan->end)) &&
               fill_digits(&time->digits, TIME_OPEN_DIGITS, scan->at, ret)))
        return move_to(scan, scan->at + time->pattern.size - 1);
    return move_to(scan, learn_time(time, *scan, ret));
}

static ALWAYS_INLINE bool take_timestamp(struct compact *compact, struct scan *scan, struct event *event) {
    bool device = !event->is_verbatim && event_types[event->record.event_type].hardware;

    if (!take(scan, TEXT(",\"timestamp_ns\":")))
        return false;

    const char *start = scan->at;
    if (!take_time(&compact->times[device], scan, &event->record.timestamp_ns))
        return false;
    event->verbatim.timestamp = text_between(start, scan->at);
    return true;
}

/* Passes over the keys that a newer runtime has added at the end. */
static NOINLINE const char *skip_foreign_keys(struct scan scan) {
    struct text key;

    for (struct scan ahead = scan;
         take(&ahead, TEXT(",")) && take_member(&ahead, &key) && !is_envelope_key(key);)
        scan = ahead;
    return scan.at;
}

static ALWAYS_INLINE bool take_process(struct scan *scan, struct event *event) {
    return (!take(scan, TEXT(",\"pid\":")) || take_u32(scan, &event->pid)) &&
           (!take(scan, TEXT(",\"producer\":")) || take_u64(scan, &event->producer)) && take(scan, TEXT("}"));
}

/* `members` is the event up to its pid, its producer or its closing brace. */
static bool keep_verbatim(struct verbatim_storage *storage, struct text members, struct event *event) {
    struct verbatim *verbatim = &event->verbatim;

    if (members.size >= VERBATIM_SIZE_MAX)
        return false;
    *(char *)mempcpy(storage->json, members.data, members.size) = '}';
    verbatim->json = (struct text){storage->json, members.size + 1};
    verbatim->type.data = storage->json + (verbatim->type.data - members.data);
    verbatim->data.data = storage->json + (verbatim->data.data - members.data);
    verbatim->timestamp.data = storage->json + (verbatim->timestamp.data - members.data);
    verbatim->decoded = storage->decoded;
    verbatim->lacks = 0;
    event->record.data = (union nrtt_data){0};
    event_find_mark(event);
    return true;
}

/* All that may follow the timestamp. Returns the end of the event. */
static NOINLINE const char *read_rest(struct compact *compact, const char *start, struct scan scan,
                                      struct event *event) {
    event->record.has_nrta_seq_id = take(&scan, TEXT(",\"nrta_seq_id\":"));
    if (event->record.has_nrta_seq_id && !take_u64(&scan, &event->record.nrta_seq_id))
        return NULL;

    const char *members_end = scan.at;
    if (UNLIKELY(!take_process(&scan, event))) {
        scan.at = members_end;
        scan.at = members_end = skip_foreign_keys(scan);
        event->is_verbatim = true;
        event->producer = event->pid = 0;
        if (!take_process(&scan, event))
            return NULL;
    }
    if (event->is_verbatim && !keep_verbatim(&compact->storage, text_between(start, members_end), event))
        return NULL;
    return scan.at;
}

const char *compact_read(struct compact *compact, struct text text, bool normalised, struct event *ret) {
    struct scan scan = {text.data, text.data + text.size, normalised};

    /* Only the padding, and what may be absent: clearing a whole record takes a tenth of the time. */
    ret->words[0] = ret->words[EVENT_WORDS - 1] = ret->record.nrta_seq_id = ret->producer = ret->pid = 0;
    ret->record.data = (union nrtt_data){.words = {0}};
    ret->record.keep_timestamp = 1;
    if (!take_head(compact, &scan, ret) || !take_data(compact, &scan, ret) ||
        !take_timestamp(compact, &scan, ret))
        return NULL;
    return LIKELY(!ret->is_verbatim && take(&scan, TEXT("}"))) ? scan.at
                                                               : read_rest(compact, text.data, scan, ret);
}
