/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/producer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

size_t ledger_size(const struct geometry *geometry) {
    return sizeof(struct ledger) + (size_t)CURSOR_SLOTS * geometry->core_count * sizeof(struct position);
}

static int map_rings(struct producer *producer, int fd, const struct geometry *geometry) {
    struct stat file;
    int r = region_map(&producer->region, fd, geometry, PROT_READ);

    if (r < 0)
        return r == -ENOMEM ? r : -EBADF;
    /* The bookmarks are all that the daemon writes, and the slots stay out of its reach. */
    if (mprotect(producer->region.header, LAYOUT_NAMES_OFFSET, PROT_READ | PROT_WRITE) < 0)
        return errno == ENOMEM ? -ENOMEM : -EBADF;
    producer->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (producer->fd < 0 || fstat(fd, &file) < 0)
        return -errno;
    producer->id = file.st_ino;
    return 0;
}

int producer_new(struct producer **ret, int rings_fd, int ledger_fd, const struct geometry *geometry) {
    CLEANUP(producer_unrefp)
    struct producer *producer =
        calloc(1, sizeof(*producer) + geometry->core_count * sizeof(struct ring_notes));

    if (!producer)
        return -ENOMEM;
    producer->fd = producer->pidfd = -1;
    producer->references = 1;
    producer->origin = ORIGIN_UNKNOWN;

    int r = map_rings(producer, rings_fd, geometry);
    if (r == 0)
        r = state_map(ledger_fd, ledger_size(geometry), &producer->ledger);
    if (r < 0)
        return r;
    producer->ledger->hello.geometry = *geometry;
    *ret = TAKE_PTR(producer);
    return 0;
}

void producer_drop_rings(struct producer *producer) {
    region_unmap(&producer->region);
    closep(&producer->fd);
    closep(&producer->pidfd);
}

void producer_unref(struct producer *producer) {
    if (!producer || --producer->references > 0)
        return;
    producer_drop_rings(producer);
    if (producer->ledger)
        munmap(producer->ledger, ledger_size(&producer->ledger->hello.geometry));
    names_release(&producer->names);
    free(producer);
}

void producer_set_state(struct producer *producer, enum producer_state state, uint64_t now_ns) {
    producer->ledger->state = state;
    producer->ledger->since_ns = now_ns;
    producer->ended_ns =
        producer_is_gone(producer) ? clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - now_ns) : 0;
    producer_measure(producer);
}

static uint64_t ring_bytes(const struct producer *producer) {
    const struct geometry *geometry = &producer->ledger->hello.geometry;
    uint64_t readable = 0;
    struct stat file;

    if (!producer_is_gone(producer) || fstat(producer->fd, &file) < 0)
        return geometry_bytes(geometry);
    /* Reading a hole fills it, so a head that claims more than was written counts in full. */
    for (uint32_t core = 0; core < geometry->core_count; core++)
        readable += MIN(producer_head(producer, core), geometry->core_slots) * sizeof(struct slot);
    return MIN(geometry_bytes(geometry), MAX(readable, (uint64_t)file.st_blocks * 512));
}

void producer_measure(struct producer *producer) {
    producer->bytes = ring_bytes(producer) + names_heap_bytes(&producer->names);
}

/* Nothing counts faster than once a nanosecond since the host booted. */
static bool plausible(uint64_t count, uint64_t now_ns) {
    return count <= now_ns;
}

static int take_heads(struct producer *producer, uint64_t now_ns) {
    for (uint32_t core = 0; core < producer_core_count(producer); core++) {
        uint64_t head = ring_head(&producer->region.cores[core]);

        if (head < producer_head(producer, core) || !plausible(head, now_ns))
            return -EBADMSG;
        producer->ledger->heads[core] = head;
    }
    return 0;
}

static void settle(struct producer *producer, uint64_t now_ns) {
    if (now_ns - producer->settling_ns < UNFINISHED_WAIT_NS)
        return;
    producer->settling_ns = now_ns;
    for (uint32_t core = 0; core < producer_core_count(producer); core++) {
        producer->notes[core].settled = producer->notes[core].settling;
        producer->notes[core].settling = producer_head(producer, core);
    }
}

int producer_refresh(struct producer *producer, uint64_t now_ns) {
    bool was_corrupt = producer->ledger->corrupt;
    int r = was_corrupt ? 0 : take_heads(producer, now_ns);

    settle(producer, now_ns);
    /* After the heads, so that every event before them finds its name. */
    if (region_collect_names(&producer->region, &producer->names) == -EBADMSG)
        r = -EBADMSG;
    if (was_corrupt)
        return 0;
    producer->ledger->corrupt = r < 0;
    return r;
}

uint64_t producer_misses(const struct producer *producer, enum miss kind) {
    uint64_t count = atomic_load_explicit(&producer->region.header->misses[kind], memory_order_relaxed);

    return count > 0 && plausible(count, clock_ns(CLOCK_MONOTONIC)) ? count : 0;
}

enum relay_state producer_relay_state(const struct producer *producer) {
    uint32_t state = atomic_load_explicit(&producer->region.header->relay_state, memory_order_relaxed);

    if (producer_is_nameless_relay(producer))
        return RELAY_NONE;
    if (state == RELAY_CAPTURING && producer_is_gone(producer))
        return producer_has_closed(producer) ? RELAY_CLOSED : RELAY_CUT_OFF;
    return state < RELAY_STATE_COUNT ? state : RELAY_NONE;
}

uint64_t producer_relay_cpu_ns(const struct producer *producer) {
    return MIN(atomic_load_explicit(&producer->region.header->relay_cpu_ns, memory_order_relaxed),
               (uint64_t)INT64_MAX);
}

void producer_relay_reason(const struct producer *producer, char ret[RELAY_REASON_SIZE]) {
    memcpy(ret, producer->region.header->relay_reason, RELAY_REASON_SIZE);
    ret[RELAY_REASON_SIZE - 1] = '\0';
}

bool producer_has_closed(const struct producer *producer) {
    return atomic_load_explicit(&producer->region.header->closed, memory_order_relaxed) != 0;
}

static volatile struct position *bookmark_of(const struct producer *producer, uint32_t core,
                                             uint32_t bookmark) {
    return (void *)((char *)producer->region.header + region_bookmark_offset(core, bookmark));
}

struct position producer_load_bookmark(const struct producer *producer, uint32_t core, uint32_t bookmark) {
    struct position saved = *bookmark_of(producer, core, bookmark);
    uint64_t next =
        saturating_add(saturating_add(saved.origin, saved.read), saturating_add(saved.lost, saved.invalid));

    return next <= producer_head(producer, core) ? saved : (struct position){0};
}

void producer_save_bookmark(struct producer *producer, uint32_t core, uint32_t bookmark,
                            const struct position *position) {
    *bookmark_of(producer, core, bookmark) = *position;
}
