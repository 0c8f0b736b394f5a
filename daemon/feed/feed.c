/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/feed/feed.h"

#include <errno.h>

#define SLOTS_PER_FILL 16384
/* Past this many open spans, a stop follows its start at once. */
#define HELD_MAX 1024U

/* Where one feed_fill() writes. There is room for a span past `limit`. */
struct piece {
    char *at;
    char *limit;
    int slots_left;
};

static bool has_room(struct piece *piece) {
    return piece->at < piece->limit && piece->slots_left-- > 0;
}

static void leave_ring(struct feed *feed) {
    host_time_release(&feed->host_time);
    span_finder_release(&feed->span_finder);
    while (feed->held_count > 0)
        free(feed->held[--feed->held_count].json);
    feed->spans_found = false;
    feed->filter_clock = (struct filter_clock){0};
    feed->ring_sent = feed->early_stops = 0;
}

void feed_release(struct feed *feed) {
    leave_ring(feed);
    scan_release(&feed->scan);
    free(feed->held);
    *feed = (struct feed){.options = feed->options};
}

int feed_begin(struct feed *feed, struct store *store, struct cursor *cursor) {
    leave_ring(feed);
    /* Its caches may refer to producers that have gone since the last pass. */
    feed->writer =
        (struct writer){.with_pid = feed->options.with_pid, .with_producer = feed->options.with_producer};
    feed->sent = feed->unpaired = 0;

    int r = scan_begin(&feed->scan, store, cursor, &feed->options.filter);
    feed->scan.hides_marks = !feed->options.with_marks;
    for (size_t i = 0; i < feed->scan.count && feed->options.for_keeps; i++) {
        struct scan_ring *ring = &feed->scan.rings[i];

        if (ring->producer->ledger->hello.flags & HELLO_PROVISIONAL && !producer_is_gone(ring->producer))
            ring->end = ring->next;
    }
    return r;
}

static ALWAYS_INLINE char *separate(struct feed *feed, char *at) {
    feed->sent++;
    if (UNLIKELY(!feed->in_document)) {
        feed->in_document = true;
        return stpcpy(at, &DOCUMENT_HEAD[feed->options.prefaced]);
    }
    *at = ',';
    return at + 1;
}

static uint64_t max_per_core(const struct feed *feed) {
    return feed->options.max_per_core ? feed->options.max_per_core : UINT64_MAX;
}

static ALWAYS_INLINE int set_clock(struct feed *feed, const struct scan_ring *ring, uint64_t ticket,
                                   struct event *event) {
    return feed->options.host_clock ? host_time_apply(&feed->host_time, &feed->scan, ring, ticket, event) : 0;
}

/* Like the other fill_ functions, returns 0 at the ring's end and 1 at the piece's. */
static int fill_events(struct feed *feed, struct scan_ring *ring, struct event *event, struct piece *outer) {
    const bool partial = filter_is_partial(&feed->options.filter);
    const uint64_t max = max_per_core(feed);
    struct piece piece = *outer;
    int r = 1;

    while (has_room(&piece)) {
        enum scan_step step = feed->ring_sent < max ? scan_read(&feed->scan, ring, event) : SCAN_END;

        if (step == SCAN_GAP)
            continue;
        if (step == SCAN_END || UNLIKELY(set_clock(feed, ring, ring->next - 1, event) < 0)) {
            r = step == SCAN_END ? 0 : -ENOMEM;
            break;
        }
        if (partial && !filter_wants(&feed->options.filter, &feed->filter_clock, event))
            continue;
        piece.at = writer_put(&feed->writer, separate(feed, piece.at), event);
        feed->ring_sent++;
    }
    *outer = piece;
    return r;
}

static void put_held(struct feed *feed, struct piece *piece) {
    CLEANUP(freep) char *json = feed->held[--feed->held_count].json;

    piece->at = stpcpy(separate(feed, piece->at), json);
}

static int hold(struct feed *feed, uint64_t ticket, struct text json) {
    size_t index = feed->held_count;
    char *copy =
        ARRAY_RESERVE(feed->held, feed->held_capacity, index + 1) < 0 ? NULL : strndup(json.data, json.size);

    if (!copy)
        return -ENOMEM;
    for (; index > 0 && feed->held[index - 1].ticket < ticket; index--)
        feed->held[index] = feed->held[index - 1];
    feed->held[index] = (struct held_stop){ticket, copy};
    feed->held_count++;
    return 0;
}

/* Serves the start only with its stop safely copied. `event` is the start. */
static int put_span(struct feed *feed, const struct scan_ring *ring, uint64_t start, uint64_t stop,
                    struct event *event, struct piece *piece) {
    char *json = piece->at + WRITER_ROOM;

    if (set_clock(feed, ring, start, event) < 0)
        return -ENOMEM;

    size_t start_size = (size_t)(writer_put(&feed->writer, json, event) - json);
    if (scan_look(&feed->scan, ring, stop, event) < 0)
        return 0;
    if (set_clock(feed, ring, stop, event) < 0)
        return -ENOMEM;
    piece->at = (char *)memmove(separate(feed, piece->at), json, start_size) + start_size;

    int r = hold(feed, stop, text_between(piece->at, writer_put(&feed->writer, piece->at, event)));
    if (feed->held_count > HELD_MAX) {
        put_held(feed, piece);
        feed->early_stops++;
    }
    return r;
}

static void pass_stop(struct feed *feed, uint64_t ticket) {
    if (feed->held_count > 0 && feed->held[feed->held_count - 1].ticket == ticket)
        return;
    if (feed->early_stops > 0)
        feed->early_stops--;
    else
        feed->unpaired++;
}

static int put_next_whole(struct feed *feed, struct scan_ring *ring, struct event *event,
                          struct piece *piece) {
    uint64_t ticket = ring->next - 1, stop = span_finder_stop_of(&feed->span_finder, ticket);
    bool wanted = filter_wants(&feed->options.filter, &feed->filter_clock, event);

    if (event->record.phase == NRTT_PHASE_START)
        return stop ? put_span(feed, ring, ticket, stop, event, piece) : 0;
    if (!wanted)
        return 0;
    if (event->record.phase == NRTT_PHASE_STOP) {
        pass_stop(feed, ticket);
        return 0;
    }

    int r = set_clock(feed, ring, ticket, event);
    piece->at = writer_put(&feed->writer, separate(feed, piece->at), event);
    return r;
}

static int fill_whole_spans(struct feed *feed, struct scan_ring *ring, struct event *event,
                            struct piece *piece) {
    struct span_finder *span_finder = &feed->span_finder;
    int r = feed->spans_found
                ? 0
                : span_finder_step(span_finder, &feed->scan, ring, &feed->options.filter, max_per_core(feed));

    feed->spans_found = r == 0;
    while (r == 0 && has_room(piece))
        if (span_finder->earlier_count > 0) {
            const struct earlier_span *span = &span_finder->earlier[--span_finder->earlier_count];

            if (scan_look(&feed->scan, ring, span->start, event) == 0)
                r = put_span(feed, ring, span->start, span->stop, event, piece);
        } else if (feed->held_count > 0 && feed->held[feed->held_count - 1].ticket < ring->next)
            put_held(feed, piece);
        else {
            enum scan_step step = scan_read(&feed->scan, ring, event);

            if (step == SCAN_END)
                return 0;
            if (step == SCAN_EVENT)
                r = put_next_whole(feed, ring, event, piece);
        }
    return r < 0 ? r : 1;
}

static int fill(struct feed *feed, struct piece *piece) {
    struct event event;

    for (;; scan_advance(&feed->scan)) {
        size_t index = feed->scan.index;

        /* An eviction ends a ring while we pause. What is held of it is still owed. */
        if (index < feed->scan.count &&
            producer_state(feed->scan.rings[index].producer) == PRODUCER_EVICTED) {
            while (feed->held_count > 0 && has_room(piece))
                put_held(feed, piece);
            if (feed->held_count > 0)
                return 1;
            leave_ring(feed);
        }

        struct scan_ring *ring = scan_current(&feed->scan, &event);
        if (!ring)
            return 0;

        int r = (feed->options.whole_spans ? fill_whole_spans : fill_events)(feed, ring, &event, piece);
        if (r != 0)
            return r;
        leave_ring(feed);
    }
}

int feed_fill(struct feed *feed, struct buffer *out, size_t size) {
    size_t wanted = MAX(saturating_sub(size, out->size), 1);
    char *begin = buffer_reserve(out, wanted + (feed->options.whole_spans ? 2 : 1) * (size_t)WRITER_ROOM);

    if (!begin)
        return -ENOMEM;

    struct piece piece = {begin, begin + wanted, SLOTS_PER_FILL};
    int r = fill(feed, &piece);
    buffer_commit(out, piece.at);
    return r;
}

struct json feed_end_events(struct feed *feed, struct buffer *out) {
    struct json json = {.out = out};

    if (!TAKE(feed->in_document, false))
        buffer_append(out, text_skip(TEXT(DOCUMENT_HEAD), feed->options.prefaced));
    json_end_array(&json);
    return json;
}

void feed_end_document(struct json *json) {
    json_u64(json, "data_version", DATA_VERSION);
    json_end_object(json);
}
