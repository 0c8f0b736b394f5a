/* SPDX-License-Identifier: Apache-2.0 */
/* Which of a core's events have been read, by nc_local_id, so that files may overlap. The latest also leave
 * a fingerprint, which tells them from another host's events with the same ids. Zeroed, it has seen none. */
#pragma once

#include "common/event/event.h"

struct seen_ids {
    uint64_t lowest;
    uint64_t highest;
    uint64_t
        forgotten; /* fingerprints up to this id may have been dropped, though there is room for them now */
    uint16_t *prints; /* of the `size` ids up to the highest, by id; 0 for one that is missing */
    size_t size;
};

enum likeness {
    ID_NEW,
    ID_SAME,
    ID_DIFFERENT,
    ID_FORGOTTEN, /* it lies among those that were seen, but too far back to tell */
};

/* Marks are counted apart from libnrt's events. */
static inline uint64_t seen_id_of(const struct event *event) {
    return event_is_mark(event) ? event->record.id : event->record.nc_local_id;
}

void seen_ids_release(struct seen_ids *seen);
enum likeness seen_ids_compare(const struct seen_ids *seen, const struct event *event);

/* Takes the memory for more fingerprints out of `*budget`, a number of them, while there is some. */
void seen_ids_add(struct seen_ids *seen, const struct event *event, size_t *budget);
