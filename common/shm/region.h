/* SPDX-License-Identifier: Apache-2.0 */
/* One producer's shared memory: creating it, mapping it, and what is stored in it besides the rings. */
#pragma once

#include "common/event/event.h"
#include "common/shm/layout.h"

/* A mapping, with a private copy of its geometry. A zeroed region is not mapped. */
struct region {
    struct region_header *header;
    struct geometry geometry;
    struct ring costs;
    struct ring annex;
    struct ring facts;
    struct ring *cores;
};

bool geometry_valid(const struct geometry *geometry);

/* The size of the file, and so the most memory that it can ever take. */
uint64_t geometry_bytes(const struct geometry *geometry);

/* The smallest ring that holds `count` slots, or 0 if none does. */
uint32_t ring_size_for(uint64_t count);

/* Returns a sparse memfd whose size is sealed. */
int sealed_memfd(const char *name, uint64_t size);

/* The same, with a region's header in it. */
int region_create(const struct geometry *geometry);

/* As mmap(), but an earlier mlockall() does not fill it. With no file, the memory is private. */
void *map_unlocked(int fd, size_t size, int protection);

/* -EBADF unless `fd` is a region of that geometry which nobody can shrink under the mapping. */
int region_map(struct region *ret, int fd, const struct geometry *geometry, int protection);
void region_unmap(struct region *region);

/* How many events the core rings of a file that need not be mapped have been given. 0 if it is no region. */
uint64_t region_count_events(int fd, const struct geometry *geometry);

/* The file offset of one of a core ring's bookmarks. */
off_t region_bookmark_offset(uint32_t core, uint32_t bookmark);

/* For the producer, one thread at a time: appends a name of its own table to the shared one. */
void region_publish_name(const struct region *region, struct text name);

/* For the daemon: copies the names that `names` lacks. -EBADMSG if the shared table is corrupt. */
int region_collect_names(const struct region *region, struct names *names);

/* For the producer, once. */
void region_publish_identity(const struct region *region, const struct identity *identity);

/* For the daemon. False if the producer has given none: not yet, or because it is older than 1.1.0. */
bool region_collect_identity(const struct region *region, struct identity *ret);

/* For the producer, from any thread. It keeps the largest, since a model may span only some of the ranks. */
void region_note_world_size(const struct region *region, uint64_t size);

/* Stores the JSON of a verbatim event, of 1 to VERBATIM_SIZE_MAX bytes, and returns the event's tag. */
uint64_t region_write_annex(const struct region *region, struct text json);

/* Follows a verbatim tag. -ESTALE if the JSON has been overwritten, -EINVAL if it is no event. */
int region_read_annex(const struct region *region, uint64_t tag, struct verbatim_storage *storage,
                      struct event *event);

/* For the producer, one thread at a time. Empty JSON, or too much, only counts as a fact that is lost. */
void region_write_fact(const struct region *region, struct text json);

/* A zeroed reader begins at the oldest fact. */
struct fact_reader {
    uint64_t ticket;
    uint64_t number; /* of the next fact */
    uint64_t lost;
};

/* For the daemon. Copies the next fact's JSON, unchecked, and returns its size, or 0 if there is none. */
size_t region_read_fact(const struct region *region, struct fact_reader *reader, char json[FACT_SIZE_MAX]);
