/* SPDX-License-Identifier: Apache-2.0 */
/* Undoes what other tools do to an event's keys, and says what is wrong with an object that is no event.
 *
 * If the keys that every event has are in libnrt's order, all keys keep their places, since a newer
 * libnrt may have put them there. Otherwise a tool has moved them, and the known ones are put back. */
#pragma once

#include "common/base/error.h"
#include "common/event/event.h"

struct normalised {
    size_t size;
    uint32_t pid;
    uint64_t producer;
};

/* Copies a compact object without its "pid" and "producer" to `out`, which has room for all of it.
 * -EDOM means that a number has been rounded, and -EINVAL any other fault. */
int normalise_event(struct text object, char *out, struct normalised *ret, struct error *error);

/* Whether a key, in its quotes, has a meaning outside "data". */
bool is_envelope_key(struct text key);
