/* SPDX-License-Identifier: Apache-2.0 */
#include "client/producer/state.h"

#include <sys/mman.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

struct shelter producers_lock(void) {
    struct shelter shelter = shelter_enter();

    pthread_mutex_lock(&mutex);
    return shelter;
}

void producers_unlock(const struct shelter *shelter) {
    pthread_mutex_unlock(&mutex);
    shelter_leave(shelter);
}

void producer_unmap(struct nrtt_producer *producer) {
    struct region region = producer->region;

    if (!producer_has_memory(producer))
        return;
    producer->region = producer->refused_region;
    region_unmap(&region);
}

int producer_map(struct nrtt_producer *producer, int fd) {
    struct region region;
    int r = region_map(&region, fd, &producer->hello.geometry, PROT_READ | PROT_WRITE);

    if (r < 0)
        return r;
    region.header->placement = producer->placement;
    region_publish_identity(&region, &producer->identity);

    LOCK_PRODUCERS_UNTIL_RETURN();
    producer->region = region;
    return 0;
}

void producer_publish_relay(const struct nrtt_producer *producer) {
    struct region_header *header = producer->region.header;

    memcpy(header->relay_reason, producer->relay_reason, sizeof(header->relay_reason));
    header->interrupted_ns = producer->interrupted_ns;
    header->relay_state = producer->relay_state;
}

void producer_begin_capture(struct nrtt_producer *producer) {
    struct region *region = &producer->region;

    if (producer->gate == GATE_OPEN)
        return;

    LOCK_PRODUCERS_UNTIL_RETURN();
    for (const struct name *name = producer->names.by_id; name; name = name->hh.next)
        region_publish_name(region, (struct text){name->data, name->size});
    for (uint32_t core = 0; core < region->geometry.core_count; core++)
        region->header->worker_gids[core] = producer->worker_gids[core];
    region->header->misses[MISS_NAME] = producer->names_refused;
    producer_publish_relay(producer);
    /* Release pairs with the load of the gate in emit.c. */
    atomic_store_explicit(&producer->gate, GATE_OPEN, memory_order_release);
}

/* A writer that saw the gate open may still follow `region`, so that is never zeroed or unmapped again before
 * the end: it is only ever replaced by another of the same shape. */
void producer_drop_memory(struct nrtt_producer *producer) {
    LOCK_PRODUCERS_UNTIL_RETURN();
    if (atomic_exchange(&producer->gate, GATE_OFF) == GATE_OPEN)
        producer->refused_region = producer->region;
    else
        producer_unmap(producer);
}
