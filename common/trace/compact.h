/* SPDX-License-Identifier: Apache-2.0 */
/* The reader's fast path, and the writer's inverse: one event exactly as libnrt lays it out.
 *
 * It expects each key in its place, and so needs no tokens. It never reports a fault: whatever it does
 * not recognise is left to the lexer, which tidies the event and brings it back here. */
#pragma once

#include "common/event/event.h"

/* Numbers are read a word at a time, so an event is recognised only with this many bytes after it. */
#define COMPACT_PADDING 24

/* A name that has been checked against its id, as it stood in the text. */
struct known_model {
    uint64_t id;
    size_t size;
    char string[240];
};

/* A zeroed one is ready for use. */
struct compact {
    struct names names;
    struct known_model models[64];
    uint8_t type_guesses[256]; /* by a hash of the name */
    struct verbatim_storage storage;
};

/* Returns the end of the event that `text` starts with, or NULL. Strings with escapes are taken only from
 * a text that is `tidy`, where they are known to be libnrt's. */
const char *compact_read(struct compact *compact, struct text text, bool tidy, struct event *ret);
