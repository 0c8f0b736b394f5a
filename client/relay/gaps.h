/* SPDX-License-Identifier: Apache-2.0 */
/* Counts the events that libnrt dropped on one core, from the nc_local_ids of those that it gave.
 *
 * libnrt reports no drops and does not document its ids, so nothing here depends on whether they start
 * again with each capture, on whether threads store them in order, or on whether an event of a type that
 * is filtered out uses one up. A batch is the events of one fetch. A zeroed struct has seen none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct gap_rules {
    uint64_t full; /* a batch with fewer events comes from a ring that did not overflow */
    bool sparse;   /* a type filter may be skipping ids */
    bool is_cut;   /* the batch may have left events in the ring */
};

struct gaps {
    bool begun;       /* this capture has given events */
    uint64_t highest; /* id of the earlier batches */
    uint64_t awaited; /* ids that the last batch skipped, which may yet come in this one */
    struct {
        uint64_t count;
        uint64_t lowest;
        uint64_t highest;
    } batch;
};

void gaps_add(struct gaps *gaps, uint64_t id);

/* Each returns how many more events are now known to be lost. */
uint64_t gaps_end_batch(struct gaps *gaps, const struct gap_rules *rules);
uint64_t gaps_end_capture(struct gaps *gaps);
