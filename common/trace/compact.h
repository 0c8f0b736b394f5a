/* SPDX-License-Identifier: Apache-2.0 */
/* The reader's fast path, and the writer's inverse: one event exactly as libnrt lays it out.
 *
 * It expects each key in its place, and so needs no tokens. It never reports a fault: whatever it does
 * not recognise is left to the lexer, which tidies the event and brings it back here.
 *
 * Most of an event's text is the same as an earlier one's. So each part that has been parsed is kept as a
 * pattern, and is parsed again only when the pattern no longer matches. What is kept never changes a result.
 */
#pragma once

#include "common/event/event.h"
#include "common/trace/pattern.h"

/* Numbers are read a word at a time, so an event is recognised only with this many bytes after it. */
#define COMPACT_PADDING 24

/* A name that has been checked against its id, as it stood in the text. */
struct known_model {
    uint64_t id;
    size_t size;
    char string[240];
};

/* The last digits of a number, which a pattern leaves open, and the value of the rest. */
struct open_digits {
    size_t at;
    uint64_t base;
};

/* From the value of "id" to the key "data". One thread's events differ there in twelve digits. */
struct known_origin {
    struct pattern pattern;
    struct open_digits id, local_id, tracking_id;
    uint64_t thread_id;
    uint32_t nc_idx;
    int32_t worker_gid;
};

struct known_time {
    struct pattern pattern;
    struct open_digits digits;
};

struct known_value {
    struct pattern pattern;
    uint64_t value;
};

/* A zeroed one is ready for use. */
struct compact {
    struct names names;
    struct known_model models[512]; /* eager PyTorch has one for each operator */
    uint8_t type_guesses[1024];     /* by a hash of the name's first bytes */
    struct pattern types[EVENT_TYPE_COUNT];
    struct pattern keys[KEY_COUNT][2]; /* by whether it comes first */
    struct known_value values[FIELD_KIND_COUNT];
    struct known_origin origin;
    struct known_time times[2]; /* the host's and the device's */
    struct verbatim_storage storage;
};

/* Returns the end of the event that `text` starts with, or NULL. Strings with escapes are taken only from
 * a text that is `normalised`, where they are known to be libnrt's. */
const char *compact_read(struct compact *compact, struct text text, bool normalised, struct event *ret);
