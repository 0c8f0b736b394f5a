/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the whole spans in what a scan is about to read of one ring.
 *
 * A span belongs to the pass in which its stop falls. A start that an earlier pass went by is looked up
 * again, for as long as the ring holds it. A zeroed span finder is ready for use. */
#pragma once

#include "daemon/store/scan.h"

/* A span that began before the pass. */
struct earlier_span {
    uint64_t start; /* tickets */
    uint64_t stop;
};

struct span_finder {
    bool begun;
    struct scan_ring ahead; /* a copy of the ring, which goes first */
    struct filter_clock filter_clock;
    uint64_t base;
    uint64_t behind; /* how far back the search for starts has come */
    uint64_t chosen; /* events */
    /* Each is indexed by whether they are marks. */
    struct half *starts[2]; /* that have no stop yet */
    struct half *stops[2];  /* that have no start yet */

    uint32_t *lengths; /* from a start to its stop, by the start's ticket after `base`; 0 if it has none */
    size_t length_count;
    size_t length_capacity;
    struct earlier_span *earlier; /* the newest start first */
    size_t earlier_count;
    size_t earlier_capacity;
};

/* Also readies it for another ring. */
void span_finder_release(struct span_finder *span_finder);

/* Returns 1 while there is more to do, and then 0, having moved the ring's end to where `max` events are
 * reached; a span counts as two. Fails only with -ENOMEM. */
int span_finder_step(struct span_finder *span_finder, struct scan *scan, struct scan_ring *ring,
                     const struct filter *filter, uint64_t max);

/* The ticket of a start's stop, or 0 if the span is not to be served. */
static inline uint64_t span_finder_stop_of(const struct span_finder *span_finder, uint64_t start) {
    uint64_t index = start - span_finder->base;

    return index < span_finder->length_count && span_finder->lengths[index]
               ? start + span_finder->lengths[index]
               : 0;
}
