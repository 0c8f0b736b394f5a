/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/seen.h"

#define PRINTS_MIN 256U
/* Twice what a ring holds by default. */
#define PRINTS_MAX (1U << 19)

void seen_ids_release(struct seen_ids *seen) {
    free(TAKE_PTR(seen->prints));
    seen->size = 0;
}

/* A device event's timestamp_ns depends on how it was saved. */
static uint16_t fingerprint(const struct event *event) {
    const struct nrtt_event *record = &event->record;
    uint64_t time_ns = record->timestamp_ns;

    if (record->event_type == EVENT_TYPE_FOREIGN || event_types[record->event_type].hardware)
        event_number(event, KEY_NC_TIMESTAMP_NS, &time_ns);

    uint64_t mixed =
        (time_ns + (record->thread_id << 32) + record->event_type) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint16_t)MAX(mixed >> 48, 1);
}

static uint16_t *print_of(const struct seen_ids *seen, uint64_t id) {
    return id <= seen->highest && seen->highest - id < seen->size ? &seen->prints[id & (seen->size - 1)]
                                                                  : NULL;
}

enum likeness seen_ids_compare(const struct seen_ids *seen, const struct event *event) {
    uint64_t id = seen_id_of(event);
    const uint16_t *print = print_of(seen, id);

    if (id == 0 || id < seen->lowest || id > seen->highest || (print && *print == 0 && id > seen->forgotten))
        return ID_NEW;
    return !print || *print == 0 ? ID_FORGOTTEN : *print == fingerprint(event) ? ID_SAME : ID_DIFFERENT;
}

static void grow(struct seen_ids *seen, size_t *budget) {
    size_t size = MAX(2 * seen->size, PRINTS_MIN);
    uint16_t *prints =
        size <= PRINTS_MAX && size - seen->size <= *budget ? calloc(size, sizeof(*prints)) : NULL;

    if (!prints)
        return;
    for (uint64_t back = 0; back < seen->size; back++)
        prints[(seen->highest - back) & (size - 1)] = seen->prints[(seen->highest - back) & (seen->size - 1)];
    *budget -= size - TAKE(seen->size, size);
    free(TAKE(seen->prints, prints));
}

void seen_ids_add(struct seen_ids *seen, const struct event *event, size_t *budget) {
    uint64_t id = seen_id_of(event);

    if (id == 0)
        return;
    seen->lowest = seen->highest == 0 ? id : MIN(seen->lowest, id);
    if (id - seen->lowest >= seen->size && *budget > 0)
        grow(seen, budget);
    if (id > seen->highest && id - seen->highest > PRINTS_MIN * 16) {
        /* Clearing so many would let a file of far-apart ids take a very long time. */
        *budget += seen->size;
        seen_ids_release(seen);
    }
    for (uint64_t skipped = seen->highest + 1; skipped < id && seen->size > 0 && skipped != 0; skipped++)
        seen->prints[skipped & (seen->size - 1)] = 0;
    if (UNLIKELY(id > seen->highest && id - seen->lowest >= seen->size))
        seen->forgotten = MAX(seen->forgotten, MIN(seen->highest, id - seen->size));
    seen->highest = MAX(seen->highest, id);
    if (seen->size == 0 && *budget > 0)
        grow(seen, budget);

    uint16_t *print = print_of(seen, id);
    if (print)
        *print = fingerprint(event);
}
