/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/symbols.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#pragma weak dl_iterate_phdr
#pragma weak strcmp

/* In a symbol's version: it is there for old programs, and is not the default. */
#define VERSION_HIDDEN 0x8000

struct search {
    const char *name;
    bool past_us;
    struct symbol found;
};

static const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *object) {
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    return NULL;
}

const Elf64_Dyn *symbols_entry(const struct dl_phdr_info *object, Elf64_Sxword tag,
                               const Elf64_Dyn *previous) {
    const Elf64_Dyn *entry = previous ? previous + 1 : dynamic_section(object);

    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

/* glibc makes these addresses absolute wherever it can write to them. */
const void *symbols_table(const struct dl_phdr_info *object, Elf64_Sxword tag) {
    const Elf64_Dyn *entry = symbols_entry(object, tag, NULL);

    if (!entry)
        return NULL;
    return (const void *)(entry->d_un.d_ptr +
                          (entry->d_un.d_ptr < object->dlpi_addr ? object->dlpi_addr : 0));
}

static void *function_at(const struct dl_phdr_info *object, uint32_t index, const char *name) {
    const Elf64_Sym *symbol = (const Elf64_Sym *)symbols_table(object, DT_SYMTAB) + index;
    const Elf64_Half *versions = symbols_table(object, DT_VERSYM);
    const char *strings = symbols_table(object, DT_STRTAB);

    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
        (versions && versions[index] & VERSION_HIDDEN) || strcmp(strings + symbol->st_name, name) != 0)
        return NULL;
    return (void *)(object->dlpi_addr + symbol->st_value);
}

/* The table has the number of buckets, the first symbol and the filter's size, then the filter, the buckets
 * and the chains. An odd word ends a chain. */
static void *find_by_gnu_hash(const struct dl_phdr_info *object, const uint32_t *table, const char *name) {
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chains = buckets + table[0];
    uint32_t hash = 5381;
    void *found = NULL;

    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    for (uint32_t index = table[0] ? buckets[hash % table[0]] : 0; index && !found; index++) {
        found = function_at(object, index, name);
        if (chains[index - table[1]] & 1)
            break;
    }
    return found;
}

/* The older kind of table has the number of symbols as its second word. */
static void *find_in(const struct dl_phdr_info *object, const char *name) {
    const uint32_t *gnu = symbols_table(object, DT_GNU_HASH), *older = symbols_table(object, DT_HASH);
    void *found = NULL;

    if (gnu)
        return find_by_gnu_hash(object, gnu, name);
    for (uint32_t index = 0; older && index < older[1] && !found; index++)
        found = function_at(object, index, name);
    return found;
}

static int look_in(struct dl_phdr_info *object, size_t size, void *context) {
    struct search *search = context;

    (void)size;
    if (search->past_us)
        search->found = (struct symbol){find_in(object, search->name), object->dlpi_name};
    search->past_us |= dynamic_section(object) == _DYNAMIC;
    return search->found.address != NULL;
}

struct symbol symbols_find_next(const char *name) {
    struct search search = {.name = name};

    dl_iterate_phdr(look_in, &search);
    return search.found;
}
