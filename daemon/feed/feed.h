/* SPDX-License-Identifier: Apache-2.0 */
/* Turns scans into a trace document, a piece at a time. Fetches, followers and the spool all read this way.
 * Set `options` and zero the rest. */
#pragma once

#include "common/json/build.h"
#include "common/trace/writer.h"
#include "daemon/feed/host-time.h"
#include "daemon/feed/span-finder.h"

struct feed_options {
    struct filter filter;
    uint64_t max_per_core; /* 0 for all */
    bool whole_spans;
    bool host_clock;
    bool with_pid;
    bool with_producer;
    bool with_marks;
    bool for_keeps; /* marks that may yet move to the relay's producer wait until their process has ended */
    bool prefaced;  /* the caller begins each document, up to a comma before "events" */
};

/* The JSON of a stop whose start has been served. The ring may lose the stop before its turn comes. */
struct held_stop {
    uint64_t ticket;
    char *json;
};

struct feed {
    struct feed_options options;
    struct scan scan;
    struct writer writer;
    bool in_document;
    uint64_t sent;     /* in this pass */
    uint64_t unpaired; /* stops of this pass that were left out for want of a start */

    /* Of the current ring. */
    uint64_t ring_sent;
    uint64_t early_stops; /* served before their turn, which has not come yet */
    struct filter_clock filter_clock;
    struct host_time host_time;
    struct span_finder span_finder;
    bool spans_found;
    struct held_stop *held; /* the latest first */
    size_t held_count;
    size_t held_capacity;
};

void feed_release(struct feed *feed);

/* Begins a pass. Once it is over, the caller commits or ends feed->scan. */
int feed_begin(struct feed *feed, struct store *store, struct cursor *cursor);

/* Adds events until `out` holds about `size` bytes, or a millisecond or so has gone. The first opens a
 * document. Returns 1 while the pass has more, and then 0. Fails only with -ENOMEM. */
int feed_fill(struct feed *feed, struct buffer *out, size_t size);

/* Ends the events, of which there may be none, or those of several passes. The caller may add members to the
 * result, and then ends the document with it. */
struct json feed_end_events(struct feed *feed, struct buffer *out);
void feed_end_document(struct json *json);
