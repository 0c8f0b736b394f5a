/* SPDX-License-Identifier: Apache-2.0 */
/* What the link's thread does so that emitting need not. It starts the wall clock, and maps the pages that a
 * ring is about to reach on its first lap. A ring that is never written to stays a hole. */
#include "client/producer/state.h"
#include "client/producer/wall-clock.h"

#include <sys/mman.h>

/* glibc 2.34 lacks the name. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define LEAD_MIN 4096U
#define LEAD_MAX 65536U
/* The workload's own mmap() waits for each call, so they are kept short. */
#define SLOTS_PER_CALL 1024U
#define BUSY_WAIT_MS 10
#define IDLE_WAIT_MS 100

static void warm_ring(const struct ring *ring, uint64_t head, uint32_t *warm) {
    uint64_t target = MIN(head + MIN(MAX(4 * head, LEAD_MIN), LEAD_MAX), ring->size);

    /* Before Linux 5.14 the call fails, and emitting faults the pages in itself. */
    for (*warm = MAX(*warm, (uint32_t)MIN(head, ring->size) & ~(SLOTS_PER_CALL - 1)); *warm < target;
         *warm += SLOTS_PER_CALL)
        madvise(&ring->slots[*warm], SLOTS_PER_CALL * sizeof(struct slot), MADV_POPULATE_WRITE);
}

static void start_clock(void) {
    static atomic_flag started = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&started))
        wall_clock_start(&process_clock, TIME_SOURCE_MACHINE, CLOCKSOURCE_PATH);
}

int producer_warm(struct nrtt_producer *producer, int longest_ms) {
    const struct region *region = &producer->region;
    int wait_ms = longest_ms;

    if (producer->gate != GATE_OPEN || producer->hello.source == SOURCE_IMPORT)
        return wait_ms;
    start_clock();
    for (uint32_t core = 0; core < region->geometry.core_count; core++) {
        uint32_t *warm = &producer->link.warm_slots[core], before = *warm;
        uint64_t head = ring_head(&region->cores[core]);

        if (head > 0)
            warm_ring(&region->cores[core], head, warm);
        if (*warm < region->geometry.core_slots)
            wait_ms = MIN(wait_ms, *warm > before ? BUSY_WAIT_MS : IDLE_WAIT_MS);
    }
    /* The first events usually follow at once. */
    return TAKE(producer->link.has_warmed, true) ? wait_ms : 1;
}
