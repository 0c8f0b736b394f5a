/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/catalog.h"

#include "common/base/hash.h"

#include <errno.h>

struct catalog_index {
    uint64_t key[2];
    uint64_t number;
    UT_hash_handle hh;
};

void catalog_release(struct catalog *catalog) {
    HASH_RELEASE(catalog->index, free);
    free(catalog->entries);
    *catalog = (struct catalog){0};
}

int catalog_add(struct catalog *catalog, struct model model) {
    if (ARRAY_RESERVE(catalog->entries, catalog->capacity, catalog->count + 1) < 0)
        return -ENOMEM;
    catalog->entries[catalog->count++] = model;
    return 0;
}

uint64_t catalog_number(struct catalog *catalog, struct model model) {
    if (!model_is_known(model))
        return 0;

    uint64_t key[2] = {model.id, model.name.data ? hash_bytes(model.name.data, model.name.size) : 0};
    struct catalog_index *entry;
    HASH_FIND(hh, catalog->index, key, sizeof(key), entry);
    if (!entry && catalog_add(catalog, model) == 0 && (entry = malloc(sizeof(*entry)))) {
        *entry = (struct catalog_index){.key = {key[0], key[1]}, .number = catalog->count};
        HASH_ADD(hh, catalog->index, key, sizeof(key), entry);
        if (!HASH_ADDED(entry))
            free(TAKE_PTR(entry));
    }
    catalog->failed |= !entry;
    return entry ? entry->number : 0;
}

struct model catalog_entry(const struct catalog *catalog, uint64_t number) {
    return number - 1 < catalog->count ? catalog->entries[number - 1] : (struct model){0};
}

void catalog_put(struct json *json, const struct catalog *catalog) {
    json_array(json, "catalog");
    for (size_t i = 0; i < catalog->count; i++) {
        json_object(json, NULL);
        json_u64(json, "id", catalog->entries[i].id);
        json_text(json, "name", catalog->entries[i].name);
        json_end_object(json);
    }
    json_end_array(json);
    json->out->failed |= catalog->failed;
}
