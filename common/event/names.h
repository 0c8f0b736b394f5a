/* SPDX-License-Identifier: Apache-2.0 */
/* A bounded table of interned names, by id. A zeroed table is empty. Names are never removed, so a
 * text that names_find() returns lives as long as the table. */
#pragma once

#include "common/base/hash.h"
#include "common/base/macro.h"
#include "common/base/text.h"

#define NAME_SIZE_MAX 4096U
#define NAMES_MAX 16384U
/* Of the table's shared form, in which each name follows its size as a uint32_t. */
#define NAMES_BYTES_MAX MIB

struct name {
    uint64_t id;
    UT_hash_handle hh; /* hh.next runs in the order of addition */
    uint32_t size;
    char data[];
};

struct names {
    struct name *by_id;
    size_t count;
    size_t bytes;
};

void names_release(struct names *names);

/* About what the table takes from the heap. */
size_t names_heap_bytes(const struct names *names);

/* Returns 1 for a new name and 0 for a known one. Refuses with -EILSEQ (not UTF-8), -ENAMETOOLONG,
 * -ENOSPC (the table is full) or -EEXIST (another name has the same id). */
int names_add(struct names *names, struct text name, uint64_t *ret_id);

/* A copy that lasts as long as the table, and is the same for equal texts. "(unknown)" if it is refused. */
struct text names_keep(struct names *names, struct text name);

/* The text's data is NULL if no name has that id, or `names` is NULL. */
struct text names_find(const struct names *names, uint64_t id);

/* The same, after adding the name from another table if it is new. */
struct text names_copy(struct names *names, const struct names *from, uint64_t id);
