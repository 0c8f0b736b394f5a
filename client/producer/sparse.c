/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps the rings sparse in a workload that calls mlockall(), which fills every mapping that it can reach. */
#include "client/producer/state.h"

#include <errno.h>
#include <sys/mman.h>

/* mlockall() may still be filling the rings when its lock is noticed. */
#define TRIM_TICKS 100U
#define PIECE_SLOTS UINT64_C(8192)
#define QUIET_EVENTS 256U

void producer_hide_rings(struct nrtt_producer *producer, bool hidden) {
    const struct region *region = &producer->region;

    if (producer->gate != GATE_OPEN)
        return;
    if (!hidden)
        munlock(region->header, geometry_bytes(&region->geometry));
    mprotect(region->cores[0].slots, geometry_bytes(&region->geometry) - LAYOUT_SLOTS_OFFSET,
             hidden ? PROT_NONE : PROT_READ | PROT_WRITE);
}

/* Frees what lies well ahead of the writers, on the first lap of a ring that is quiet. A busy one could reach
 * a piece between the look at its head and the call, and would soon have filled it anyway. */
static void trim(const struct ring *ring, uint64_t *last_head) {
    uint64_t head = ring_head(ring);

    if (head - TAKE(*last_head, head) > QUIET_EVENTS)
        return;
    for (uint64_t end = ring->size; end >= head + 2 * PIECE_SLOTS && ring_head(ring) - head <= QUIET_EVENTS;
         end -= PIECE_SLOTS)
        madvise(&ring->slots[end - PIECE_SLOTS], PIECE_SLOTS * sizeof(struct slot), MADV_REMOVE);
}

void producer_keep_sparse(struct nrtt_producer *producer) {
    const struct region *region = &producer->region;
    struct link *link = &producer->link;

    if (producer->gate != GATE_OPEN)
        return;
    /* This does nothing to memory, but fails on any that is locked. */
    if (msync(region->cores[0].slots, 1, MS_INVALIDATE) < 0 && errno == EBUSY) {
        munlock(region->header, geometry_bytes(&region->geometry));
        link->trims_left = TRIM_TICKS;
    }
    if (link->trims_left == 0)
        return;
    link->trims_left--;
    for (uint32_t core = 0; core < region->geometry.core_count; core++)
        trim(&region->cores[core], &link->trim_heads[core]);
    trim(&region->costs, &link->trim_heads[CORES_MAX]);
    trim(&region->annex, &link->trim_heads[CORES_MAX + 1]);
}
