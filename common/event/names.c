/* SPDX-License-Identifier: Apache-2.0 */
#include "common/event/names.h"

#include <errno.h>

/* libnrt hashes a name as Rust hashes a str: its bytes, then 0xff. */
static uint64_t name_id(struct text name) {
    static const uint64_t key[2];
    uint8_t bytes[NAME_SIZE_MAX + 1];

    memcpy(bytes, name.data, name.size);
    bytes[name.size] = 0xff;
    return (siphash13(key, bytes, name.size + 1) & ((UINT64_C(1) << 50) - 1)) + 1;
}

void names_release(struct names *names) {
    HASH_RELEASE(names->by_id, free);
    *names = (struct names){0};
}

size_t names_heap_bytes(const struct names *names) {
    /* Besides its text, each name has malloc's header and padding, and a share of the buckets. */
    return names->bytes + names->count * (sizeof(struct name) + 48);
}

struct text names_find(const struct names *names, uint64_t id) {
    struct name *name = NULL;

    if (names)
        HASH_FIND_BYHASHVALUE(hh, names->by_id, &id, sizeof(id), (unsigned)hash_again(id), name);
    return name ? (struct text){name->data, name->size} : (struct text){0};
}

static int insert(struct names *names, uint64_t id, struct text text) {
    size_t bytes = names->bytes + sizeof(uint32_t) + text.size;

    if (names->count == NAMES_MAX || bytes > NAMES_BYTES_MAX)
        return -ENOSPC;

    struct name *name = malloc(sizeof(*name) + text.size);
    if (!name)
        return -ENOMEM;
    name->id = id;
    name->size = (uint32_t)text.size;
    memcpy(name->data, text.data, text.size);

    HASH_ADD_BYHASHVALUE(hh, names->by_id, id, sizeof(id), (unsigned)hash_again(id), name);
    if (!HASH_ADDED(name)) {
        free(name);
        return -ENOMEM;
    }
    HASH_KEEP_SPARSE(names->by_id);
    names->count++;
    names->bytes = bytes;
    return 1;
}

int names_add(struct names *names, struct text name, uint64_t *ret_id) {
    if (name.size > NAME_SIZE_MAX)
        return -ENAMETOOLONG;
    if (!utf8_valid(name))
        return -EILSEQ;

    uint64_t id = name_id(name);
    struct text known = names_find(names, id);
    if (known.data && !text_equal(known, name))
        return -EEXIST;

    int r = known.data ? 0 : insert(names, id, name);
    if (r >= 0)
        *ret_id = id;
    return r;
}

struct text names_copy(struct names *names, const struct names *from, uint64_t id) {
    struct text name = names_find(names, id);

    if (name.data || !(name = names_find(from, id)).data)
        return name;
    return insert(names, id, name) < 0 ? (struct text){0} : names_find(names, id);
}

struct text names_keep(struct names *names, struct text name) {
    uint64_t id;

    return names_add(names, name, &id) < 0 ? TEXT("(unknown)") : names_find(names, id);
}
