/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/feed/survey.h"

#include <errno.h>

#define SLOTS_PER_STEP 8192
/* Past this many unmatched starts, or stops, the oldest is given up. */
#define HALVES_MAX 65536U

struct half {
    struct span_key key;
    uint64_t ticket;
    UT_hash_handle hh;
};

void survey_release(struct survey *survey) {
    HASH_RELEASE(survey->starts, free);
    HASH_RELEASE(survey->stops, free);
    free(survey->lengths);
    free(survey->earlier);
    *survey = (struct survey){0};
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

static int note_span(struct survey *survey, uint64_t start, uint64_t stop) {
    size_t index = start - survey->base;

    if (ARRAY_RESERVE(survey->lengths, survey->length_capacity, index + 1) < 0)
        return -ENOMEM;
    while (survey->length_count <= index)
        survey->lengths[survey->length_count++] = 0;
    survey->lengths[index] = (uint32_t)(stop - start);
    return 0;
}

/* The stop decides whether its span is wanted. */
static int take(struct survey *survey, const struct event *event, uint64_t ticket, bool wanted) {
    uint64_t start;

    if (event->record.phase == NRTT_PHASE_START)
        return add_half(&survey->starts, event_span_key(event), ticket);
    if (event->record.phase != NRTT_PHASE_STOP)
        return 0;
    if (take_half(&survey->starts, event_span_key(event), &start))
        return wanted ? note_span(survey, start, ticket) : 0;
    return wanted ? add_half(&survey->stops, event_span_key(event), ticket) : 0;
}

static int go_forward(struct survey *survey, struct scan *scan, const struct filter *filter, uint64_t max) {
    struct scan_ring *ahead = &survey->ahead;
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

        bool wanted = filter_wants(filter, &survey->filter_clock, &event);
        uint64_t count = !wanted || event.record.phase == NRTT_PHASE_START
                             ? 0
                             : 1 + (event.record.phase == NRTT_PHASE_STOP);
        /* The first is always taken, or a limit of one would never get past a span. */
        if (survey->chosen > 0 && survey->chosen + count > max) {
            ahead->end = --ahead->next;
            return 0;
        }
        survey->chosen += count;
        r = take(survey, &event, ahead->next - 1, wanted);
    }
    return r < 0 ? r : 1;
}

static int go_back(struct survey *survey, struct scan *scan, const struct scan_ring *ring) {
    uint64_t oldest = producer_oldest(ring->producer, ring->core), stop;
    struct event event;

    for (int i = 0; i < SLOTS_PER_STEP; i++) {
        if (!survey->stops || survey->behind <= oldest)
            return 0;
        if (scan_look(scan, ring, --survey->behind, &event) < 0 || event.record.phase != NRTT_PHASE_START ||
            !take_half(&survey->stops, event_span_key(&event), &stop))
            continue;
        if (ARRAY_RESERVE(survey->earlier, survey->earlier_capacity, survey->earlier_count + 1) < 0)
            return -ENOMEM;
        survey->earlier[survey->earlier_count++] = (struct earlier_span){survey->behind, stop};
    }
    return 1;
}

int survey_step(struct survey *survey, struct scan *scan, struct scan_ring *ring, const struct filter *filter,
                uint64_t max) {
    if (!survey->begun)
        *survey = (struct survey){.begun = true, .ahead = *ring, .base = ring->next, .behind = ring->next};

    int r = go_forward(survey, scan, filter, max);
    if (r != 0)
        return r;
    ring->end = survey->ahead.end;
    return go_back(survey, scan, ring);
}
