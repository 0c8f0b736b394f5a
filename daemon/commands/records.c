/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/commands/records.h"

#include "analysis/read/records.h"

#define EVENTS_PER_FRAME 1024U

static void put_packet(struct buffer *out, enum packet_kind kind, const void *body, size_t size) {
    const struct packet packet = {kind, (uint32_t)size};

    buffer_append(out, (struct text){(const char *)&packet, sizeof(packet)});
    buffer_append(out, (struct text){body, size});
}

static void begin_ring(struct framer *framer, const struct scan_ring *ring, const struct event *event,
                       struct buffer *out) {
    put_packet(out, PACKET_RING, &(struct packet_ring){event->producer, event->pid, ring->worker_gid},
               sizeof(struct packet_ring));
    if (TAKE(framer->named_producer, event->producer) != event->producer)
        for (const struct name *name = event->names->by_id; name; name = name->hh.next)
            put_packet(out, PACKET_NAME, name->data, name->size);
}

/* Packs a run of records, and what ends it. Returns false at the end of the ring. */
static bool put_run(struct scan *scan, struct scan_ring *ring, struct event *event, struct buffer *out) {
    char *begin = buffer_reserve(out, sizeof(struct packet) + EVENTS_PER_FRAME * sizeof(event->record));
    struct packet packet = {PACKET_EVENTS, 0};
    enum scan_step step = SCAN_END;

    for (size_t i = 0; begin && i < EVENTS_PER_FRAME; i++, packet.size += sizeof(event->record)) {
        char *at = begin + sizeof(packet) + packet.size;

        if ((step = scan_read(scan, ring, event)) != SCAN_EVENT || event->is_verbatim)
            break;
        memcpy(at, &event->record, sizeof(event->record));
        at[RECORD_HIDES_NAME] = (char)event->hide_model_name;
    }
    if (packet.size > 0)
        buffer_commit(out, (char *)mempcpy(begin, &packet, sizeof(packet)) + packet.size);
    if (step == SCAN_GAP)
        put_packet(out, PACKET_GAP, "", 0);
    else if (step == SCAN_EVENT && event->is_verbatim)
        put_packet(out, PACKET_VERBATIM, event->verbatim.json.data, event->verbatim.json.size);
    return step != SCAN_END;
}

bool framer_fill(struct framer *framer, struct scan *scan, struct buffer *out, size_t size) {
    struct event event;

    for (struct scan_ring *ring; (ring = scan_current(scan, &event)); scan_advance(scan)) {
        if (framer->rings_begun <= scan->index && ring->next < ring->end)
            begin_ring(framer, ring, &event, out);
        framer->rings_begun = scan->index + 1;
        while (put_run(scan, ring, &event, out))
            if (out->size >= size)
                return true;
    }
    put_packet(out, PACKET_END, &(struct packet_end){scan_lost(scan), scan_invalid(scan)},
               sizeof(struct packet_end));
    return false;
}
