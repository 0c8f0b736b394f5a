/* SPDX-License-Identifier: Apache-2.0 */
#include "common/trace/compact.h"

#include "common/json/scan.h"
#include "common/trace/tidy.h"

#define BYTES(byte) (UINT64_C(0x0101010101010101) * (byte))

/* After a take_ function has failed, `at` means nothing. Only take() and take_key() leave it alone. */
struct scan {
    const char *at;
    const char *end;
    bool tidy;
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

/* The value of eight digits, of which the first is in the lowest byte. */
static ALWAYS_INLINE uint64_t eight_digits(uint64_t digits) {
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (digits * 10000 + (digits >> 32)) & 0xffffffff;
}

/* Reads up to eight digits, and returns how many there were. */
static ALWAYS_INLINE unsigned load_digits(const char *at, uint64_t *ret) {
    uint64_t word;

    memcpy(&word, at, sizeof(word));
    word ^= BYTES('0');

    /* A carry out of one byte can only spoil those after it, and it has ended the digits itself. */
    uint64_t others = ((word + BYTES(0x80 - 10)) | word) & BYTES(0x80);
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    *ret = count > 0 ? eight_digits(word << 8 * (8 - count)) : 0;
    return count;
}

static ALWAYS_INLINE bool take_u64(struct scan *scan, uint64_t *ret) {
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    uint64_t value, more;

    if (left(scan) < COMPACT_PADDING)
        return false;

    unsigned size = load_digits(scan->at, &value);
    for (unsigned full = 8; size == full && full < COMPACT_PADDING; full += 8) {
        unsigned count = load_digits(scan->at + size, &more);

        if (__builtin_mul_overflow(value, scales[count], &value) ||
            __builtin_add_overflow(value, more, &value))
            return false;
        size += count;
    }
    if (size == 0 || (size > 1 && scan->at[0] == '0'))
        return false;
    scan->at += size;
    *ret = value;
    return true;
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
    return scan->tidy || ret->data[0] != '"' || !memchr(ret->data, '\\', ret->size);
}

static bool take_string(struct scan *scan, struct text *ret) {
    return take_scalar(scan, ret) && ret->data[0] == '"';
}

/* The writer gives "Unknown" for any value past the list, but leaves an algorithm out instead. */
static ALWAYS_INLINE bool take_named(struct scan *scan, enum field_kind kind, uint64_t *ret) {
    struct text name;

    if (!take_name(scan, &name))
        return false;
    for (*ret = 0; *ret < value_names[kind].count; ++*ret)
        if (text_equal(name, value_names[kind].names[*ret]))
            return true;
    return kind != FIELD_ALGORITHM && text_equal(name, value_name(kind, *ret));
}

static ALWAYS_INLINE bool take_value(struct scan *scan, enum field_kind kind, uint64_t *ret) {
    int32_t number = 0;
    bool taken;

    switch (kind) {
    case FIELD_U64:
    case FIELD_U32:
    case FIELD_U16:
        return take_u64(scan, ret) &&
               (kind == FIELD_U64 || *ret <= (kind == FIELD_U32 ? UINT32_MAX : UINT16_MAX));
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
        return take_named(scan, kind, ret);
    }
}

static ALWAYS_INLINE bool take_key(struct scan *scan, struct text key, bool first) {
    struct scan ahead = *scan;

    if (!take(&ahead, first ? TEXT("\"") : TEXT(",\"")) || !take(&ahead, key) || !take(&ahead, TEXT("\":")))
        return false;
    *scan = ahead;
    return true;
}

/* A record has only the id, so the name must be the one that the id stands for. */
static bool take_model_name(struct compact *compact, struct scan *scan, uint64_t id) {
    struct known_model *model = &compact->models[id % ELEMENTSOF(compact->models)];
    struct text string;
    uint64_t hashed;

    if (model->id == id && model->size > 0 && take(scan, (struct text){model->string, model->size}))
        return true;
    if (!take_string(scan, &string) || string.size > sizeof(compact->storage.decoded) ||
        names_add(&compact->names, json_unquote(string, compact->storage.decoded), &hashed) < 0 ||
        hashed != id)
        return false;
    if (string.size <= sizeof(model->string)) {
        model->id = id;
        model->size = string.size;
        memcpy(model->string, string.data, string.size);
    }
    return true;
}

static ALWAYS_INLINE bool take_payload(struct compact *compact, struct scan *scan, struct event *event) {
    struct nrtt_event *record = &event->record;
    const struct payload *payload = &event_types[record->event_type].payloads[record->phase];

    if (!take(scan, TEXT("{")))
        return false;
    for (size_t i = 0; i < payload->count; i++) {
        const struct field *field = &payload->fields[i];
        uint64_t value = UINT32_MAX;

        if (take_key(scan, key_names[field->key], i == 0) ? !take_value(scan, field->kind, &value)
                                                          : field->kind != FIELD_ALGORITHM)
            return false;
        record->data.words[field->offset / 8] |= value << field->offset % 8 * 8;
    }

    event->hide_model_name = !take(scan, TEXT(",\"model_name\":"));
    if (!event->hide_model_name) {
        const struct field *model = payload_find(payload, KEY_MODEL_ID);

        if (!model || !take_model_name(compact, scan, record->data.words[model->offset / 8]))
            return false;
    }
    return take(scan, TEXT("}"));
}

static bool take_member(struct scan *scan, struct text *ret_key) {
    struct text value;

    return take_string(scan, ret_key) && take(scan, TEXT(":")) && take_scalar(scan, &value) &&
           !has_large_exponent(value);
}

static bool take_foreign_payload(struct scan *scan) {
    struct text key;

    if (take(scan, TEXT("{}")))
        return true;
    for (bool more = take(scan, TEXT("{")); more && take_member(scan, &key);) {
        if (take(scan, TEXT("}")))
            return true;
        more = take(scan, TEXT(","));
    }
    return false;
}

static ALWAYS_INLINE uint32_t find_type(struct compact *compact, struct text name) {
    if (name.size < 4)
        return EVENT_TYPE_FOREIGN;

    uint32_t tail;
    memcpy(&tail, name.data + name.size - sizeof(tail), sizeof(tail));

    uint8_t *guess = &compact->type_guesses[(tail + (uint32_t)name.size) * 0x9e3779b1U >> 24];
    if (LIKELY(text_equal(name, event_types[*guess].name)))
        return *guess;

    uint32_t type = event_type_from_name(name);
    if (type != EVENT_TYPE_FOREIGN)
        *guess = (uint8_t)type;
    return type;
}

static ALWAYS_INLINE bool take_type(struct compact *compact, struct scan *scan, struct event *event) {
    struct scan string = *scan;
    struct text name;

    if (!take_name(scan, &name))
        return false;
    event->verbatim.type = text_between(string.at, scan->at);
    event->record.event_type = find_type(compact, name);
    return event->record.event_type != EVENT_TYPE_FOREIGN ||
           (take_string(&string, &name) && string.at == scan->at);
}

static ALWAYS_INLINE bool take_phase(struct scan *scan, uint32_t *ret) {
    if (take(scan, TEXT("\"start\"")))
        *ret = NRTT_PHASE_START;
    else if (take(scan, TEXT("\"stop\"")))
        *ret = NRTT_PHASE_STOP;
    else if (take(scan, TEXT("\"instant\"")))
        *ret = NRTT_PHASE_INSTANT;
    else if (take(scan, TEXT("\"unknown\"")))
        *ret = PHASE_UNKNOWN;
    else
        return false;
    return true;
}

static ALWAYS_INLINE bool take_head(struct compact *compact, struct scan *scan, struct event *event) {
    struct nrtt_event *record = &event->record;

    return take(scan, TEXT("{\"event_type\":")) && take_type(compact, scan, event) &&
           take(scan, TEXT(",\"phase\":")) && take_phase(scan, &record->phase) &&
           take(scan, TEXT(",\"id\":")) && take_u64(scan, &record->id) && take(scan, TEXT(",\"nc_idx\":")) &&
           take_u32(scan, &record->nc_idx) && take(scan, TEXT(",\"nc_local_id\":")) &&
           take_u64(scan, &record->nc_local_id) && take(scan, TEXT(",\"tracking_id\":")) &&
           take_u64(scan, &record->tracking_id) && take(scan, TEXT(",\"thread_id\":")) &&
           take_u64(scan, &record->thread_id) && take(scan, TEXT(",\"worker_gid\":")) &&
           take_i32(scan, &event->worker_gid) && take(scan, TEXT(",\"data\":"));
}

static ALWAYS_INLINE bool take_data(struct compact *compact, struct scan *scan, struct event *event) {
    struct scan again = *scan;
    const char *start = scan->at;

    event->is_verbatim =
        event->record.event_type == EVENT_TYPE_FOREIGN || !take_payload(compact, scan, event);
    if (event->is_verbatim) {
        if (!take_foreign_payload(&again))
            return false;
        *scan = again;
    }
    event->verbatim.data = text_between(start, scan->at);
    return true;
}

static ALWAYS_INLINE bool take_times(struct scan *scan, struct event *event) {
    if (!take(scan, TEXT(",\"timestamp_ns\":")))
        return false;

    const char *start = scan->at;
    if (!take_u64(scan, &event->record.timestamp_ns))
        return false;
    event->verbatim.timestamp = text_between(start, scan->at);
    event->record.has_nrta_seq_id = take(scan, TEXT(",\"nrta_seq_id\":"));
    return !event->record.has_nrta_seq_id || take_u64(scan, &event->record.nrta_seq_id);
}

/* Passes over the keys that a newer runtime has added at the end. */
static NOINLINE const char *skip_foreign_keys(struct scan scan) {
    struct text key;

    for (struct scan ahead = scan;
         take(&ahead, TEXT(",")) && take_member(&ahead, &key) && !is_envelope_key(key);)
        scan = ahead;
    return scan.at;
}

static ALWAYS_INLINE bool take_origin(struct scan *scan, struct event *event) {
    event->pid = 0;
    event->producer = 0;
    return (!take(scan, TEXT(",\"pid\":")) || take_u32(scan, &event->pid)) &&
           (!take(scan, TEXT(",\"producer\":")) || take_u64(scan, &event->producer)) && take(scan, TEXT("}"));
}

/* `members` is the event up to its origin or its closing brace. */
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
    event->record.data = (union nrtt_data){0};
    return true;
}

const char *compact_read(struct compact *compact, struct text text, bool tidy, struct event *ret) {
    struct scan scan = {text.data, text.data + text.size, tidy};

    ret->record = (struct nrtt_event){.keep_timestamp = 1};
    if (!take_head(compact, &scan, ret) || !take_data(compact, &scan, ret) || !take_times(&scan, ret))
        return NULL;

    const char *members_end = scan.at;
    if (UNLIKELY(!take_origin(&scan, ret))) {
        scan.at = members_end;
        scan.at = members_end = skip_foreign_keys(scan);
        ret->is_verbatim = true;
        if (!take_origin(&scan, ret))
            return NULL;
    }
    if (ret->is_verbatim && !keep_verbatim(&compact->storage, text_between(text.data, members_end), ret))
        return NULL;
    return scan.at;
}
