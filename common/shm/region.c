/* SPDX-License-Identifier: Apache-2.0 */
#include "common/shm/region.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

uint32_t ring_size_for(uint64_t count) {
    uint32_t size = RING_SIZE_MIN;

    if (count > RING_SIZE_MAX)
        return 0;
    while (size < count)
        size *= 2;
    return size;
}

static bool ring_size_valid(uint32_t size) {
    return size > 0 && ring_size_for(size) == size;
}

bool geometry_valid(const struct geometry *geometry) {
    return geometry->core_count > 0 && geometry->core_count <= CORES_MAX &&
           ring_size_valid(geometry->core_slots) && ring_size_valid(geometry->cost_slots) &&
           (geometry->annex_slots == 0 || ring_size_valid(geometry->annex_slots));
}

uint64_t geometry_bytes(const struct geometry *geometry) {
    uint64_t slots =
        (uint64_t)geometry->core_count * geometry->core_slots + geometry->cost_slots + geometry->annex_slots;

    return LAYOUT_SLOTS_OFFSET + slots * sizeof(struct slot);
}

int sealed_memfd(const char *name, uint64_t size) {
    CLEANUP(closep) int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd < 0 || ftruncate(fd, (off_t)size) < 0 || fcntl(fd, F_ADD_SEALS, SEALS) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int region_create(const struct geometry *geometry) {
    struct region_header header = {.magic = LAYOUT_MAGIC, .version = LAYOUT_VERSION, .geometry = *geometry};
    CLEANUP(closep) int fd = sealed_memfd("nrt-trace", geometry_bytes(geometry));

    if (fd < 0)
        return fd;
    for (size_t core = 0; core < CORES_MAX; core++)
        atomic_init(&header.worker_gids[core], -1);
    if (pwrite(fd, &header, sizeof(header), 0) < 0)
        return -errno;
    return TAKE_FD(fd);
}

/* The seals come first, because only memory has them: asking about any other file could block. Huge
 * pages are refused too, since touching one that cannot be had raises SIGBUS. */
static bool is_region(int fd, const struct geometry *geometry) {
    int seals = fcntl(fd, F_GET_SEALS);
    struct region_header header;
    struct statfs filesystem;
    struct stat file;

    return seals >= 0 && (seals & SEALS) == SEALS && fstatfs(fd, &filesystem) == 0 &&
           filesystem.f_type == TMPFS_MAGIC && fstat(fd, &file) == 0 &&
           (uint64_t)file.st_size == geometry_bytes(geometry) &&
           pread(fd, &header, sizeof(header), 0) == sizeof(header) && header.magic == LAYOUT_MAGIC &&
           header.version == LAYOUT_VERSION && memcmp(&header.geometry, geometry, sizeof(*geometry)) == 0;
}

static void *region_at(const struct region *region, uint64_t offset) {
    return (char *)region->header + offset;
}

static struct ring next_ring(struct ring_control **control, struct slot **slots, uint32_t size) {
    struct ring ring = {&(*control)->head, *slots, size};

    *control += 1;
    *slots += size;
    return ring;
}

/* After mlockall(MCL_FUTURE), a new mapping is locked and filled at once. One that grows is not, if it was
 * unlocked while it was small. */
void *map_unlocked(int fd, size_t size, int protection) {
    void *page = mmap(NULL, 1, protection, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

    if (page == MAP_FAILED)
        return page;
    munlock(page, 1);

    void *memory = mremap(page, 1, size, MREMAP_MAYMOVE);
    if (memory == MAP_FAILED)
        munmap(page, 1);
    return memory;
}

int region_map(struct region *ret, int fd, const struct geometry *geometry, int protection) {
    if (!geometry_valid(geometry) || !is_region(fd, geometry))
        return -EBADF;

    CLEANUP(freep) struct ring *cores = calloc(geometry->core_count, sizeof(*cores));
    if (!cores)
        return -ENOMEM;
    void *memory = map_unlocked(fd, geometry_bytes(geometry), protection);
    if (memory == MAP_FAILED)
        return -errno;
    /* A core dump would otherwise allocate every hole and write it out. */
    madvise(memory, geometry_bytes(geometry), MADV_DONTDUMP);

    *ret = (struct region){.header = memory, .geometry = *geometry, .cores = TAKE_PTR(cores)};
    struct ring_control *control = region_at(ret, LAYOUT_CONTROLS_OFFSET);
    struct slot *slots = region_at(ret, LAYOUT_SLOTS_OFFSET);
    for (uint32_t core = 0; core < geometry->core_count; core++)
        ret->cores[core] = next_ring(&control, &slots, geometry->core_slots);
    ret->costs = next_ring(&control, &slots, geometry->cost_slots);
    ret->annex = next_ring(&control, &slots, geometry->annex_slots);
    ret->facts = (struct ring){&ret->header->facts_head, ret->costs.slots, MIN(ret->costs.size, FACT_SLOTS)};
    return 0;
}

void region_unmap(struct region *region) {
    if (region->header)
        munmap(region->header, geometry_bytes(&region->geometry));
    free(region->cores);
    *region = (struct region){0};
}

uint64_t region_count_events(int fd, const struct geometry *geometry) {
    uint64_t count = 0, head;

    if (!geometry_valid(geometry) || !is_region(fd, geometry))
        return 0;
    for (uint32_t core = 0; core < geometry->core_count; core++)
        if (pread(fd, &head, sizeof(head),
                  (off_t)(LAYOUT_CONTROLS_OFFSET + core * sizeof(struct ring_control))) == sizeof(head))
            count = saturating_add(count, head);
    return count;
}

off_t region_bookmark_offset(uint32_t core, uint32_t bookmark) {
    return (off_t)(LAYOUT_CONTROLS_OFFSET + core * sizeof(struct ring_control) +
                   offsetof(struct ring_control, bookmarks) + bookmark * sizeof(struct position));
}

void region_publish_name(const struct region *region, struct text name) {
    uint64_t used = atomic_load_explicit(&region->header->names_bytes, memory_order_relaxed);
    uint32_t size = (uint32_t)name.size;

    if (used + sizeof(size) + size > NAMES_BYTES_MAX)
        return;
    memcpy(mempcpy(region_at(region, LAYOUT_NAMES_OFFSET + used), &size, sizeof(size)), name.data, size);
    /* Release pairs with the load in region_collect_names(). */
    atomic_store_explicit(&region->header->names_bytes, (uint32_t)(used + sizeof(size) + size),
                          memory_order_release);
}

int region_collect_names(const struct region *region, struct names *names) {
    uint64_t used = atomic_load_explicit(&region->header->names_bytes, memory_order_acquire);
    char copy[NAME_SIZE_MAX];
    uint32_t size;
    uint64_t id;

    if (used > NAMES_BYTES_MAX)
        return -EBADMSG;
    /* The two tables grow in step, so the private one's size is the offset of the next name. */
    while (names->bytes + sizeof(size) <= used) {
        const char *entry = region_at(region, LAYOUT_NAMES_OFFSET + names->bytes);

        memcpy(&size, entry, sizeof(size));
        if (size > NAME_SIZE_MAX || names->bytes + sizeof(size) + size > used)
            return -EBADMSG;
        memcpy(copy, entry + sizeof(size), size);

        int r = names_add(names, (struct text){copy, size}, &id);
        if (r <= 0)
            return r == -ENOMEM ? r : -EBADMSG;
    }
    return 0;
}

void region_publish_identity(const struct region *region, const struct identity *identity) {
    region->header->identity = *identity;
    /* Release pairs with the load in region_collect_identity(). */
    atomic_store_explicit(&region->header->identified, 1, memory_order_release);
}

bool region_collect_identity(const struct region *region, struct identity *ret) {
    if (!atomic_load_explicit(&region->header->identified, memory_order_acquire))
        return false;
    *ret = region->header->identity;
    return true;
}

void region_note_world_size(const struct region *region, uint64_t size) {
    uint32_t known = region->header->world_size;

    while (size > known && size <= INT32_MAX &&
           !atomic_compare_exchange_weak(&region->header->world_size, &known, (uint32_t)size))
        continue;
}

/* Fills consecutive slots, and returns the ticket of the first, which alone has the tag. */
static uint64_t write_text(const struct ring *ring, struct text text, uint64_t tag) {
    uint64_t first = ring_reserve(ring, howmany(text.size, ANNEX_SLOT_BYTES));

    for (size_t done = 0; done < text.size; done += ANNEX_SLOT_BYTES) {
        uint64_t words[SLOT_WORDS - 1] = {0};

        memcpy(words, text.data + done, MIN(text.size - done, ANNEX_SLOT_BYTES));
        ring_write(ring, first + done / ANNEX_SLOT_BYTES, words, done == 0 ? tag : 0);
    }
    return first;
}

static bool read_text(const struct ring *ring, uint64_t ticket, char *text, size_t size) {
    for (size_t done = 0; done < size; done += ANNEX_SLOT_BYTES) {
        uint64_t words[SLOT_WORDS - 1], unused;

        if (ring_read(ring, ticket++, words, &unused) != SLOT_COMPLETE)
            return false;
        memcpy(text + done, words, MIN(size - done, ANNEX_SLOT_BYTES));
    }
    return true;
}

uint64_t region_write_annex(const struct region *region, struct text json) {
    return TAG_VERBATIM | json.size << TAG_SIZE_SHIFT |
           write_text(&region->annex, json, 0) << TAG_TICKET_SHIFT;
}

int region_read_annex(const struct region *region, uint64_t tag, struct verbatim_storage *storage,
                      struct event *event) {
    size_t size = tag >> TAG_SIZE_SHIFT & VERBATIM_SIZE_MAX;

    if (region->annex.size == 0)
        return -EINVAL;
    if (!read_text(&region->annex, tag >> TAG_TICKET_SHIFT, storage->json, size))
        return -ESTALE;
    return event_parse_verbatim(event, storage, size);
}

void region_write_fact(const struct region *region, struct text json) {
    uint64_t number = atomic_load_explicit(&region->header->facts_sent, memory_order_relaxed);

    if (json.size <= FACT_SIZE_MAX)
        write_text(&region->facts, json, json.size | number << FACT_NUMBER_SHIFT);
    /* Release pairs with the load in region_read_fact(): a fact that is counted is whole. */
    atomic_store_explicit(&region->header->facts_sent, number + 1, memory_order_release);
}

static void skip_facts(struct fact_reader *reader, uint64_t number) {
    reader->lost = saturating_add(reader->lost, saturating_sub(number, reader->number));
    reader->number = MAX(reader->number, number);
}

size_t region_read_fact(const struct region *region, struct fact_reader *reader, char json[FACT_SIZE_MAX]) {
    uint64_t sent = atomic_load_explicit(&region->header->facts_sent, memory_order_acquire);
    uint64_t head = ring_head(&region->facts), words[SLOT_WORDS - 1], tag;

    reader->ticket = MAX(reader->ticket, ring_oldest(&region->facts, head));
    for (; reader->number < sent && reader->ticket < head; reader->ticket++) {
        if (ring_read(&region->facts, reader->ticket, words, &tag) != SLOT_COMPLETE)
            continue;

        uint64_t size = tag & FACT_SIZE_MAX, number = tag >> FACT_NUMBER_SHIFT, first = reader->ticket;
        if (size == 0 || number < reader->number)
            continue;
        if (number >= sent)
            break;
        reader->ticket += howmany(size, ANNEX_SLOT_BYTES) - 1;
        if (!read_text(&region->facts, first, json, size))
            continue;
        skip_facts(reader, number);
        reader->number++;
        reader->ticket++;
        return size;
    }
    skip_facts(reader, sent);
    return 0;
}
