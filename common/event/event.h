/* SPDX-License-Identifier: Apache-2.0 */
/* An event as readers see it, whether it came from a ring or from a file.
 *
 * Most events are a record that the type table describes. One that the table cannot reproduce to the
 * byte is "verbatim": it is kept as its own compact JSON. A mark is verbatim if it came from a file, and
 * otherwise a record of a foreign type, with the words of `enum mark_word`. The accessors here work by name
 * on all of them, so nothing downstream needs to tell them apart.
 *
 * An event borrows its texts from whatever produced it, until that produces the next one. */
#pragma once

#include "common/event/names.h"
#include "common/event/types.h"

/* Of libnrt's JSON. */
#define DATA_VERSION 2
#define EVENT_WORDS (sizeof(struct nrtt_event) / sizeof(uint64_t))
/* A mark is a foreign event of this type. Its "data" has the user's "name", which then stands for the type.
 */
#define MARK_TYPE "mark"
#define VERBATIM_SIZE_MAX 65535U

/* Room for one verbatim event. A string with escapes is decoded at the offset that it has in `json`. */
struct verbatim_storage {
    char json[VERBATIM_SIZE_MAX];
    char decoded[VERBATIM_SIZE_MAX];
};

struct verbatim {
    struct text json;
    /* Parts of `json`; the last two may be absent. */
    struct text type;
    struct text data;
    struct text timestamp;
    char *decoded;
    uint64_t lacks; /* keys that `data` is known not to have, which saves searching it; 0 is always right */
};

#define KEY_BIT(key) (UINT64_C(1) << (key))
#define MODEL_NAME_BIT KEY_BIT(KEY_COUNT)

struct event {
    union {
        struct nrtt_event record; /* of a verbatim event, everything but `data` is filled in */
        uint64_t words[EVENT_WORDS];
    };
    bool is_verbatim;
    bool hide_model_name; /* the source gave none, though `names` may know one */
    bool is_mark;         /* only for a verbatim one: see event_is_mark() */
    int32_t worker_gid;
    /* Together, the process that it came from. A file may give neither, and they are then 0. */
    uint32_t pid;
    uint64_t producer;
    const struct names *names;
    struct verbatim verbatim;
};

/* Makes the event verbatim, from the first `size` bytes of storage->json, and leaves its pid and
 * producer alone. -EINVAL unless that is one compact JSON object with a string "event_type", the
 * other known keys of the right types, and no "pid" or "producer". */
int event_parse_verbatim(struct event *event, struct verbatim_storage *storage, size_t size);

/* The last step in making an event verbatim. It sets is_mark. */
void event_find_mark(struct event *event);

struct text event_type_name(const struct event *event);

/* A mark has no nc_local_id, and its `id` counts among the marks of its process. */
static inline bool event_is_mark(const struct event *event) {
    return UNLIKELY(event->record.event_type == EVENT_TYPE_FOREIGN) &&
           (!event->is_verbatim || event->is_mark);
}

static inline bool event_is_recorded_mark(const struct event *event) {
    return UNLIKELY(event->record.event_type == EVENT_TYPE_FOREIGN) && !event->is_verbatim;
}

/* The job's own step in which a mark began. False if it has none. */
bool event_mark_step(const struct event *mark, uint64_t *ret);

/* A foreign type counts as hardware if it carries a device time. */
bool event_is_hardware(const struct event *event);

enum role foreign_role(const struct event *event);

static inline enum role event_role(const struct event *event) {
    uint32_t type = event->record.event_type;

    return LIKELY(type != EVENT_TYPE_FOREIGN) ? event_types[type].role : foreign_role(event);
}

/* Both are private to the functions that follow. */
bool verbatim_number(const struct verbatim *verbatim, enum key key, uint64_t *ret);

static inline const struct field *record_field(const struct nrtt_event *record, enum key key) {
    if (UNLIKELY(record->event_type == EVENT_TYPE_FOREIGN))
        return NULL;
    return payload_find(&event_types[record->event_type].payloads[phase_index(record->phase)], key);
}

/* Reads a number or a boolean from "data". False if the key is absent or holds something else. */
static inline bool event_number(const struct event *event, enum key key, uint64_t *ret) {
    if (UNLIKELY(event->is_verbatim))
        return verbatim_number(&event->verbatim, key, ret);

    const struct field *field = record_field(&event->record, key);
    if (field)
        *ret = field_load(field, &event->record.data);
    return field;
}

/* Reads the name of a mem_type, usage_type or algorithm. The text's data is NULL if there is none. */
struct text event_string(const struct event *event, enum key key);

/* The text's data is NULL if the event has no model, or the model no name. */
struct text event_model_name(const struct event *event);

/* Sets the timestamp_ns that is written out, even where the payload has a device time. */
static inline void event_set_timestamp(struct event *event, uint64_t timestamp_ns) {
    event->record.timestamp_ns = timestamp_ns;
    event->record.keep_timestamp = 1;
}

/* What a start and its stop share, within one process and core. It has no padding, so it can be hashed. */
struct span_key {
    uint64_t type; /* the code, or a hash of a foreign name; all marks have one, since they count their ids
                      together */
    uint64_t tracking_id;
};

struct span_key event_span_key(const struct event *event);
