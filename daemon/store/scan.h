/* SPDX-License-Identifier: Apache-2.0 */
/* One pass over the rings, up to the heads that they had when it began. It is how every reader reads:
 *
 *     for (struct scan_ring *ring; (ring = scan_current(scan, &event)); scan_advance(scan))
 *         while ((step = scan_read(scan, ring, &event)) != SCAN_END)
 *             ...
 *
 * A scan may pause for the loop between any two reads, if it then calls scan_current() again. Its cursor
 * moves only when the scan says so, and must not move otherwise before the scan ends.
 *
 * Reading runs at the speed of memory. Passing over a slot's second cache line, or its copy, gains nothing,
 * since the processor fetches a stream whole. So a reader takes every event, and drops what it does not want.
 */
#pragma once

#include "analysis/trace/filter.h"
#include "daemon/store/store.h"

/* In slots: more than a page, so that the walk to the next one is over when the reader gets there. */
#define SCAN_LOOKAHEAD 36

struct scan_ring {
    struct producer *producer; /* a reference */
    struct ring view;
    uint32_t core;
    int32_t worker_gid;
    uint64_t first; /* tickets */
    uint64_t next;
    uint64_t end;
    uint64_t lost;          /* of those from `first` to `next` */
    uint64_t lost_unwanted; /* of those, the ones from before the filter's since_ns */
    uint64_t invalid;
};

/* A zeroed scan is ready to begin, and one that has been used may begin again. */
struct scan {
    struct store *store;
    struct cursor *cursor;
    struct scan_ring *rings; /* only those with something to read */
    size_t count;
    size_t capacity;
    size_t index;
    struct verbatim_storage *scratch; /* two, chosen by `aside`: what a verbatim event borrows */
    bool aside;                       /* while set, reading leaves the event that was read before intact */
    bool hides_marks;          /* set it after scan_begin(); a mark then counts as read, and gives SCAN_GAP */
    uint64_t producers;        /* that the filter's pid matched */
    uint64_t evicted_lost;     /* what the cursor had lost to evictions, unreported, at the beginning */
    uint64_t phase_mismatches; /* the store gets them when the scan ends */
};

enum scan_step {
    SCAN_EVENT,
    SCAN_GAP, /* something was lost or invalid */
    SCAN_END, /* of this ring */
};

/* Without a cursor it reads all that the rings hold, and what they no longer hold counts as lost. Of the
 * filter it applies the users, the pid and the cores. */
int scan_begin(struct scan *scan, struct store *store, struct cursor *cursor, const struct filter *filter);

void scan_release(struct scan *scan);

/* The ring to read, or NULL after the last. Fills in the parts of the event that its producer decides. */
struct scan_ring *scan_current(struct scan *scan, struct event *event);

/* What is left of the current ring stays unread. */
static inline void scan_advance(struct scan *scan) {
    scan->index++;
}

/* Moves the cursor past what has been read so far, and counts anew from there. */
void scan_checkpoint(struct scan *scan);
void scan_checkpoint_ring(struct scan *scan, struct scan_ring *ring);

/* The same, and ends the scan. */
void scan_commit(struct scan *scan);

/* For the reader's report: it leaves out what the filter would not have wanted. */
uint64_t scan_lost(const struct scan *scan);
uint64_t scan_invalid(const struct scan *scan);

/* Reads any ticket of the current ring, and counts nothing. Fails with -EAGAIN (it is unfinished), -ESTALE
 * (overwritten), -ENOMSG (a hidden mark) or -EINVAL. */
int scan_look(struct scan *scan, const struct scan_ring *ring, uint64_t ticket, struct event *event);

enum scan_step scan_read_slowly(struct scan *scan, struct scan_ring *ring, struct event *event);

static ALWAYS_INLINE enum scan_step scan_read(struct scan *scan, struct scan_ring *ring,
                                              struct event *event) {
    const char *ahead = (const char *)ring_slot(&ring->view, ring->next + SCAN_LOOKAHEAD);
    const struct nrtt_event *record = &event->record;
    uint64_t tag;

    if (UNLIKELY(ring->next >= ring->end))
        return SCAN_END;
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + 64);
    if (UNLIKELY(ring_read(&ring->view, ring->next, event->words, &tag) != SLOT_COMPLETE ||
                 tag > TAG_HIDE_MODEL_NAME || record->event_type >= EVENT_TYPE_COUNT ||
                 record->nc_idx != ring->core || !phase_expected(record->event_type, record->phase)))
        return scan_read_slowly(scan, ring, event);
    event->is_verbatim = false;
    event->hide_model_name = tag;
    event->worker_gid = ring->worker_gid;
    ring->next++;
    return SCAN_EVENT;
}
