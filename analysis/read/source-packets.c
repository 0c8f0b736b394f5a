/* SPDX-License-Identifier: Apache-2.0 */
/* The daemon's records, which take the place of a snapshot's events. */
#include "analysis/read/records.h"
#include "analysis/read/source-private.h"

void source_expect_packets(struct trace_source *source) {
    source->document.has_packets = true;
    source->packets.event.names = &source->packets.names;
}

#define RECORD_SIZE sizeof(struct nrtt_event)

/* Whether the record after this one is the very next of its core. */
static bool is_followed(const char *record) {
    uint64_t ids[2];

    for (size_t i = 0; i < ELEMENTSOF(ids); i++)
        memcpy(&ids[i], record + i * RECORD_SIZE + offsetof(struct nrtt_event, nc_local_id), sizeof(*ids));
    return ids[0] < ids[1] && ids[1] - ids[0] == 1;
}

static int add_unfiltered(struct trace_source *source, const struct event *event, struct error *error) {
    source->totals.read++;
    source->totals.events++;
    core_count(source->packets.core, event);

    int r = core_add(source->packets.core, event, true);
    return UNLIKELY(r < 0) ? source_explain(r, error) : 0;
}

static bool load_record(struct event *event, const char *record) {
    memcpy(&event->record, record, RECORD_SIZE);
    event->hide_model_name = record[RECORD_HIDES_NAME];
    return event->record.event_type < EVENT_TYPE_COUNT || event_is_recorded_mark(event);
}

/* Takes the event and the record after it, if they are a leaf and its run goes on. */
static bool take_leaf(struct trace_source *source, const struct event *start, struct event *stop,
                      struct text rest) {
    if (!core_may_begin_leaf(source->packets.core, start) || rest.size < 2 * RECORD_SIZE ||
        !is_followed(rest.data) || !load_record(stop, rest.data) || !event_ends_leaf(stop, start))
        return false;
    source->totals.read += 2;
    source->totals.events += 2;
    core_add_leaf(source->packets.core, start, stop);
    return true;
}

/* A packet is of one ring. So inside a run of consecutive ids, nothing is to be learnt of whose an event is.
 */
static int take_events(struct trace_source *source, struct text records, struct error *error) {
    const bool takes_all =
        !source->has_window && !source->options.filter->has_types && !source->options.take_event;
    struct event *event = &source->packets.event;
    bool follows = false;
    int r = 0;

    event->is_verbatim = false;
    source->packets.core = NULL;

    struct event stop = *event;
    for (; records.size >= RECORD_SIZE && r == 0; records = text_skip(records, RECORD_SIZE)) {
        bool followed = takes_all && records.size >= 2 * RECORD_SIZE && is_followed(records.data);

        if (!load_record(event, records.data))
            return -EPROTO;
        if (!follows || !followed || !source->packets.core)
            r = source_add_event(source, event, error);
        else if (take_leaf(source, event, &stop, text_skip(records, RECORD_SIZE)))
            records = text_skip(records, RECORD_SIZE);
        else
            r = add_unfiltered(source, event, error);
        follows = followed;
    }
    return r == 0 && source->failure < 0 ? source_explain(source->failure, error) : r;
}

/* It brings its own worker_gid, which must not pass to the records that follow. */
static int take_verbatim(struct trace_source *source, struct text json, struct error *error) {
    struct event event = source->packets.event;

    if (json.size > VERBATIM_SIZE_MAX)
        return -EPROTO;
    memcpy(source->packets.storage.json, json.data, json.size);
    return event_parse_verbatim(&event, &source->packets.storage, json.size) < 0
               ? -EPROTO
               : source_add_event(source, &event, error);
}

static int take_ring(struct packets *packets, struct text body) {
    struct packet_ring ring;

    if (body.size != sizeof(ring))
        return -EPROTO;
    memcpy(&ring, body.data, sizeof(ring));
    if (ring.producer != packets->event.producer)
        names_release(&packets->names);
    packets->event.producer = ring.producer;
    packets->event.pid = ring.pid;
    packets->event.worker_gid = ring.worker_gid;
    packets->after_gap = false;
    return 0;
}

static int take_end(struct trace_source *source, struct text body, struct error *error) {
    struct packet_end end;

    if (body.size != sizeof(end))
        return -EPROTO;
    memcpy(&end, body.data, sizeof(end));
    source->document.lost = end.lost;
    source->totals.invalid = end.invalid;

    int r = source_end_document(source, error);
    return r < 0 ? r : 1;
}

static int take_packet(struct trace_source *source, uint32_t kind, struct text body, struct error *error) {
    uint64_t id;

    switch (kind) {
    case PACKET_RING:
        return take_ring(&source->packets, body);
    case PACKET_NAME:
        return names_add(&source->packets.names, body, &id) == -ENOMEM ? source_explain(-ENOMEM, error) : 0;
    case PACKET_EVENTS:
        return take_events(source, body, error);
    case PACKET_VERBATIM:
        return take_verbatim(source, body, error);
    case PACKET_GAP:
        source->packets.after_gap = true;
        return 0;
    case PACKET_END:
        return take_end(source, body, error);
    default:
        return -EPROTO;
    }
}

int source_feed_packets(struct trace_source *source, struct text *bytes, struct error *error) {
    struct packet packet;
    int r = 0;

    while (r == 0 && bytes->size >= sizeof(packet)) {
        memcpy(&packet, bytes->data, sizeof(packet));
        if (packet.size <= PACKET_SIZE_MAX && bytes->size - sizeof(packet) < packet.size)
            break;
        r = packet.size > PACKET_SIZE_MAX
                ? -EPROTO
                : take_packet(source, packet.kind, (struct text){bytes->data + sizeof(packet), packet.size},
                              error);
        if (r >= 0)
            *bytes = text_skip(*bytes, sizeof(packet) + packet.size);
    }
    return r == -EPROTO
               ? error_set(error, r,
                           "the daemon's records make no sense; restart it, if it is of another release")
               : r;
}
