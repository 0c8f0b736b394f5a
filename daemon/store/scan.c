/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/scan.h"

#include "daemon/base/log.h"
#include "daemon/store/cursor.h"
#include "daemon/store/refresh.h"

#include <errno.h>

/* A busy ring loses its oldest slots while they are looked at. */
#define OLDEST_LOOKS 64U

/* Drops the references and keeps the memory; scan_release() frees that too. */
static void scan_end(struct scan *scan) {
    for (size_t i = 0; i < scan->count; i++)
        producer_unref(scan->rings[i].producer);
    if (scan->phase_mismatches > 0)
        scan->store->table->counters[COUNTER_PHASE_MISMATCHES] += scan->phase_mismatches;
    *scan = (struct scan){.rings = scan->rings, .capacity = scan->capacity, .scratch = scan->scratch};
}

void scan_release(struct scan *scan) {
    scan_end(scan);
    free(scan->rings);
    free(scan->scratch);
    *scan = (struct scan){0};
}

/* Counts what lies before `ticket` as lost. */
static void skip_to(struct scan_ring *ring, uint64_t ticket) {
    ticket = MAX(MIN(ticket, ring->end), ring->next);
    ring->lost += ticket - ring->next;
    ring->next = ticket;
}

/* Whether the ring still holds something too old for the filter, so that what it lost before is too. */
static bool reaches_back(struct scan *scan, const struct scan_ring *ring, const struct filter *filter) {
    struct filter_clock clock = {0};
    struct event event;

    for (uint64_t ticket = ring->next; ticket < MIN(ring->end, ring->next + OLDEST_LOOKS); ticket++)
        if (scan_look(scan, ring, ticket, &event) == 0 && filter_is_too_old(filter, &clock, &event))
            return true;
    return false;
}

static int add_ring(struct scan *scan, struct producer *producer, uint32_t core,
                    const struct filter *filter) {
    uint64_t first = scan->cursor ? position_next(cursor_position(scan->cursor, producer, core)) : 0;

    if (first >= producer_head(producer, core))
        return 0;
    if (ARRAY_RESERVE(scan->rings, scan->capacity, scan->count + 1) < 0)
        return -ENOMEM;

    struct scan_ring *ring = &scan->rings[scan->count++];
    *ring = (struct scan_ring){
        .producer = producer_ref(producer),
        .view = producer->region.cores[core],
        .core = core,
        .worker_gid = atomic_load_explicit(&producer->region.header->worker_gids[core], memory_order_relaxed),
        .first = first,
        .next = first,
        .end = producer_head(producer, core),
    };
    skip_to(ring, producer_oldest(producer, core));
    if (filter->since_ns && ring->lost > 0 && reaches_back(scan, ring, filter))
        ring->lost_unwanted = ring->lost;
    return 0;
}

int scan_begin(struct scan *scan, struct store *store, struct cursor *cursor, const struct filter *filter) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct producer *producer;

    scan_end(scan);
    /* Its pages are touched only by verbatim events, which are rare. */
    if (!scan->scratch && !(scan->scratch = malloc(2 * sizeof(*scan->scratch))))
        return -ENOMEM;
    scan->store = store;
    scan->cursor = cursor;
    if (cursor) {
        cursor->record->used_ns = now;
        scan->evicted_lost = cursor->record->unreported;
    }
    DL_FOREACH(store->producers, producer) {
        if ((filter->pid && filter->pid != producer_pid(producer)) ||
            !user_filter_wants(filter->users, producer->ledger->uid))
            continue;
        scan->producers++;
        store_refresh_producer(store, producer, now);
        for (uint32_t core = 0; core < producer_core_count(producer); core++)
            if (core_set_has(&filter->cores, core) && add_ring(scan, producer, core, filter) < 0) {
                scan_end(scan);
                return -ENOMEM;
            }
    }
    return 0;
}

struct scan_ring *scan_current(struct scan *scan, struct event *event) {
    for (; scan->index < scan->count; scan->index++) {
        struct scan_ring *ring = &scan->rings[scan->index];

        if (producer_state(ring->producer) == PRODUCER_EVICTED) {
            skip_to(ring, ring->end);
            continue;
        }
        event->pid = producer_pid(ring->producer);
        event->producer = ring->producer->id;
        event->names = &ring->producer->names;
        return ring;
    }
    return NULL;
}

/* The library leaves these as they are set here, but a producer is not trusted. */
static int check_mark(struct nrtt_event *record) {
    record->event_type = EVENT_TYPE_FOREIGN;
    record->nc_local_id = record->has_nrta_seq_id = 0;
    return record->phase < PHASE_UNKNOWN ? 0 : -EINVAL;
}

int scan_look(struct scan *scan, const struct scan_ring *ring, uint64_t ticket, struct event *event) {
    uint64_t tag;
    enum slot_state state = ring_read(&ring->view, ticket, event->words, &tag);
    int r = 0;

    if (state != SLOT_COMPLETE)
        return state == SLOT_UNFINISHED ? -EAGAIN : -ESTALE;
    event->is_verbatim = false;
    event->hide_model_name = tag & TAG_HIDE_MODEL_NAME;
    event->worker_gid = ring->worker_gid;
    event->names = &ring->producer->names;
    if (tag & TAG_VERBATIM)
        r = region_read_annex(&ring->producer->region, tag, &scan->scratch[scan->aside], event);
    else if (tag == TAG_MARK)
        r = scan->hides_marks ? -ENOMSG : check_mark(&event->record);
    else if (tag > TAG_HIDE_MODEL_NAME || event->record.event_type >= EVENT_TYPE_COUNT)
        r = -EINVAL;
    if (r == 0 && scan->hides_marks && event_is_mark(event))
        return -ENOMSG;
    return r == 0 && event->record.nc_idx != ring->core ? -EINVAL : r;
}

/* Once for each event, however many readers pass it. */
static void check_phase(struct scan *scan, const struct scan_ring *ring, const struct event *event) {
    struct ring_notes *notes = &ring->producer->notes[ring->core];

    if (event->is_verbatim || event_is_mark(event) || ring->next < notes->checked ||
        phase_expected(event->record.event_type, event->record.phase))
        return;
    notes->checked = ring->next + 1;
    scan->phase_mismatches++;
    LOG(LOG_WARNING, "phase-mismatch", PRODUCER_PEER(ring->producer),
        PRODUCER_FORMAT " wrote a %.*s with the phase '%.*s', which that type does not have",
        PRODUCER_ARG(ring->producer), TEXT_ARG(event_type_name(event)),
        TEXT_ARG(phase_names[phase_index(event->record.phase)]));
}

static bool may_yet_be_written(const struct scan_ring *ring) {
    uint64_t stamp = atomic_load_explicit(&ring_slot(&ring->view, ring->next)->stamp, memory_order_relaxed);
    /* A writer that has stalled in the slot since an earlier lap made this ticket's writer drop its event. */
    bool occupied = (stamp & 1) && stamp < 2 * ring->next;

    return !occupied && !producer_is_gone(ring->producer) &&
           ring->next >= ring->producer->notes[ring->core].settled;
}

enum scan_step scan_read_slowly(struct scan *scan, struct scan_ring *ring, struct event *event) {
    int r = scan_look(scan, ring, ring->next, event);

    if (r == -EAGAIN && may_yet_be_written(ring)) {
        /* A cursor comes back for it. A peek has only this one pass, and goes on to what follows. */
        if (scan->cursor)
            return SCAN_END;
    } else if (r == -EAGAIN || r == -ESTALE) {
        skip_to(ring, MAX(ring->next + 1, ring_oldest(&ring->view, ring_head(&ring->view))));
        return SCAN_GAP;
    }
    if (r == 0)
        check_phase(scan, ring, event);
    ring->invalid += r == -EINVAL;
    ring->next++;
    return r == 0 ? SCAN_EVENT : SCAN_GAP;
}

static void add_progress(struct position *position, const struct scan_ring *ring) {
    position->read += ring->next - ring->first - ring->lost - ring->invalid;
    position->lost += ring->lost;
    position->invalid += ring->invalid;
}

static void commit_ring(struct cursor *cursor, const struct scan_ring *ring) {
    if (ring->producer->withdrawn)
        return;
    if (producer_state(ring->producer) == PRODUCER_EVICTED) {
        /* The eviction wrote off all that this scan had not committed. Take back what it did read. */
        cursor->record->retired.lost -= ring->next - ring->first;
        cursor->record->unreported -= ring->next - ring->first;
        add_progress(&cursor->record->retired, ring);
    } else {
        struct position position = *cursor_position(cursor, ring->producer, ring->core);

        add_progress(&position, ring);
        cursor_move(cursor, ring->producer, ring->core, position);
    }
}

void scan_checkpoint_ring(struct scan *scan, struct scan_ring *ring) {
    if (ring->next > ring->first)
        commit_ring(scan->cursor, ring);
    ring->first = ring->next;
    ring->lost = ring->lost_unwanted = ring->invalid = 0;
}

void scan_checkpoint(struct scan *scan) {
    if (!scan->cursor)
        return;
    for (size_t i = 0; i < scan->count; i++)
        scan_checkpoint_ring(scan, &scan->rings[i]);
    scan->cursor->record->unreported -= TAKE(scan->evicted_lost, 0);
}

void scan_commit(struct scan *scan) {
    scan_checkpoint(scan);
    scan_end(scan);
}

uint64_t scan_lost(const struct scan *scan) {
    uint64_t lost = scan->evicted_lost;

    for (size_t i = 0; i < scan->count; i++)
        lost += scan->rings[i].lost - scan->rings[i].lost_unwanted;
    return lost;
}

uint64_t scan_invalid(const struct scan *scan) {
    uint64_t invalid = 0;

    for (size_t i = 0; i < scan->count; i++)
        invalid += scan->rings[i].invalid;
    return invalid;
}
