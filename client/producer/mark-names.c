/* SPDX-License-Identifier: Apache-2.0 */
#include "client/producer/mark-names.h"

/* Half of the slots, and half of a producer's room for names, which models need too. */
#define NAMES_USED_MAX (MARK_NAME_SLOTS / 2)

struct mark_name {
    _Atomic uint64_t stamp; /* of the last producer that was given it */
    _Atomic uint64_t id;
    size_t size;
    char data[];
};

static struct mark_name *_Atomic slots[MARK_NAME_SLOTS];
static _Atomic uint32_t used;

static struct text cut_to_size(const char *name) {
    size_t size = strnlen(name, MARK_NAME_MAX);

    while (size > 0 && (name[size] & 0xc0) == 0x80)
        size--;
    return (struct text){name, size};
}

/* Returns what the slot then holds, which may be another thread's name, or NULL if there is no room. */
static NOINLINE struct mark_name *fill(uint32_t number, struct text text) {
    struct mark_name *name = used < NAMES_USED_MAX ? calloc(1, sizeof(*name) + text.size) : NULL,
                     *other = NULL;

    if (!name)
        return NULL;
    name->size = text.size;
    memcpy(name->data, text.data, text.size);
    if (atomic_compare_exchange_strong(&slots[number], &other, name)) {
        used++;
        return name;
    }
    free(name);
    return other;
}

uint32_t mark_name_number(const char *name) {
    struct text text = cut_to_size(name);

    for (uint64_t probe = hash_bytes(text.data, text.size);; probe++) {
        uint32_t number = probe % MARK_NAME_SLOTS;
        const struct mark_name *found = slots[number];

        if (number == 0)
            continue;
        if (!found && !(found = fill(number, text)))
            return 0;
        if (text_equal(text, (struct text){found->data, found->size}))
            return number;
    }
}

struct text mark_name_text(uint32_t number) {
    const struct mark_name *name = slots[number % MARK_NAME_SLOTS];

    return name ? (struct text){name->data, name->size} : TEXT("(other)");
}

uint64_t mark_name_id(uint32_t number, struct nrtt_producer *producer, uint64_t stamp) {
    struct mark_name *name = slots[number % MARK_NAME_SLOTS];

    if (!name)
        return 0;
    if (UNLIKELY(name->stamp != stamp)) {
        name->id = producer_intern(producer, (struct text){name->data, name->size});
        name->stamp = stamp;
    }
    return name->id;
}
