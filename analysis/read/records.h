/* SPDX-License-Identifier: Apache-2.0 */
/* How the daemon gives events to nrt-tracectl's reports: as the records that the rings hold, so that neither
 * writes nor parses JSON for them. They follow the NUL of a snapshot that has no events, as packets.
 *
 * This is private to the two programs of one release, and is never stored. */
#pragma once

#include "common/event/event.h"

#define RECORDS_VERSION 2U
#define PACKET_SIZE_MAX MIB

enum packet_kind {
    PACKET_RING,     /* a struct packet_ring, for the events that follow */
    PACKET_NAME,     /* one that the ring's producer has interned */
    PACKET_EVENTS,   /* any number of struct nrtt_event */
    PACKET_VERBATIM, /* the JSON of one event */
    PACKET_GAP,      /* nothing: events were lost here */
    PACKET_END,      /* a struct packet_end */
};

struct packet {
    uint32_t kind;
    uint32_t size; /* of what follows */
};

struct packet_ring {
    uint64_t producer;
    uint32_t pid;
    int32_t worker_gid;
};

struct packet_end {
    uint64_t lost; /* since the snapshot was taken */
    uint64_t invalid;
};

/* A byte of a record's padding, which says that its model's name is not to be shown. */
#define RECORD_HIDES_NAME (sizeof(struct nrtt_event) - 1)
