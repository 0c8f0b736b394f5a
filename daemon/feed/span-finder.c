/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/feed/span-finder.h"

#include <errno.h>

#define SLOTS_PER_STEP 8192
/* Past this many unmatched starts, or stops, the oldest is given up. Marks are counted apart. */
#define HALVES_MAX 65536U

struct half {
    struct span_key key;
    uint64_t ticket;
    UT_hash_handle hh;
};

void span_finder_release(struct span_finder *span_finder) {
    for (size_t marks = 0; marks < 2; marks++) {
        HASH_RELEASE(span_finder->starts[marks], free);
        HASH_RELEASE(span_finder->stops[marks], free);
    }
    free(span_finder->lengths);
    free(span_finder->earlier);
    *span_finder = (struct span_finder){0};
}

static bool take_half(struct half **table, struct span_key key, uint64_t *ret_ticket) {
    struct half *half;

    HASH_FIND(hh, *table, &key, sizeof(key), half);
    if (!half)
        return false;
    *ret_ticket = half->ticket;
    HASH_DEL(*table, half);
    free(half);
    return true;
}

static int add_half(struct half **table, struct span_key key, uint64_t ticket) {
    uint64_t forgotten;

    if (*table && !take_half(table, key, &forgotten) && HASH_COUNT(*table) == HALVES_MAX)
        take_half(table, (*table)->key, &forgotten);

    CLEANUP(freep) struct half *half = malloc(sizeof(*half));
    if (!half)
        return -ENOMEM;
    *half = (struct half){.key = key, .ticket = ticket};
    HASH_ADD(hh, *table, key, sizeof(key), half);
    if (!HASH_ADDED(half))
        return -ENOMEM;
    half = NULL;
    return 0;
}

static int note_span(struct span_finder *span_finder, uint64_t start, uint64_t stop) {
    size_t index = start - span_finder->base;

    if (ARRAY_RESERVE(span_finder->lengths, span_finder->length_capacity, index + 1) < 0)
        return -ENOMEM;
    while (span_finder->length_count <= index)
        span_finder->lengths[span_finder->length_count++] = 0;
    span_finder->lengths[index] = (uint32_t)(stop - start);
    return 0;
}

/* The stop decides whether its span is wanted. */
static int take(struct span_finder *span_finder, const struct event *event, uint64_t ticket, bool wanted) {
    struct half **starts = &span_finder->starts[event_is_mark(event)];
    uint64_t start;

    if (event->record.phase == NRTT_PHASE_START)
        return add_half(starts, event_span_key(event), ticket);
    if (event->record.phase != NRTT_PHASE_STOP)
        return 0;
    if (take_half(starts, event_span_key(event), &start))
        return wanted ? note_span(span_finder, start, ticket) : 0;
    return wanted ? add_half(&span_finder->stops[event_is_mark(event)], event_span_key(event), ticket) : 0;
}

static int go_forward(struct span_finder *span_finder, struct scan *scan, const struct filter *filter,
                      uint64_t max) {
    struct scan_ring *ahead = &span_finder->ahead;
    struct event event;
    int r = 0;

    for (int i = 0; r == 0 && i < SLOTS_PER_STEP; i++) {
        enum scan_step step = scan_read(scan, ahead, &event);

        if (step == SCAN_GAP)
            continue;
        if (step == SCAN_END) {
            ahead->end = ahead->next;
            return 0;
        }

        bool wanted = filter_wants(filter, &span_finder->filter_clock, &event);
        uint64_t count = !wanted || event.record.phase == NRTT_PHASE_START
                             ? 0
                             : 1 + (event.record.phase == NRTT_PHASE_STOP);
        /* The first is always taken, or a limit of one would never get past a span. */
        if (span_finder->chosen > 0 && span_finder->chosen + count > max) {
            ahead->end = --ahead->next;
            return 0;
        }
        span_finder->chosen += count;
        r = take(span_finder, &event, ahead->next - 1, wanted);
    }
    return r < 0 ? r : 1;
}

static int go_back(struct span_finder *span_finder, struct scan *scan, const struct scan_ring *ring) {
    uint64_t oldest = producer_oldest(ring->producer, ring->core), stop;
    struct event event;

    for (int i = 0; i < SLOTS_PER_STEP; i++) {
        if ((!span_finder->stops[false] && !span_finder->stops[true]) || span_finder->behind <= oldest)
            return 0;
        if (scan_look(scan, ring, --span_finder->behind, &event) < 0 ||
            event.record.phase != NRTT_PHASE_START ||
            !take_half(&span_finder->stops[event_is_mark(&event)], event_span_key(&event), &stop))
            continue;
        if (ARRAY_RESERVE(span_finder->earlier, span_finder->earlier_capacity,
                          span_finder->earlier_count + 1) < 0)
            return -ENOMEM;
        span_finder->earlier[span_finder->earlier_count++] = (struct earlier_span){span_finder->behind, stop};
    }
    return 1;
}

int span_finder_step(struct span_finder *span_finder, struct scan *scan, struct scan_ring *ring,
                     const struct filter *filter, uint64_t max) {
    if (!span_finder->begun)
        *span_finder =
            (struct span_finder){.begun = true, .ahead = *ring, .base = ring->next, .behind = ring->next};

    int r = go_forward(span_finder, scan, filter, max);
    if (r != 0)
        return r;
    ring->end = span_finder->ahead.end;
    return go_back(span_finder, scan, ring);
}
