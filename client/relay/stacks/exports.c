/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/exports.h"

#include "common/base/macro.h"

#include <elf.h>
#include <string.h>

#define SEGMENTS_MAX 32U
#define DYNAMIC_ENTRIES_MAX 128U
#define CHAIN_MAX 256U
#define NAME_MAX_SIZE 32U

/* glibc adds the bias to these entries in place, and other loaders do not. */
static uint64_t relocated(const struct exports *exports, uint64_t address) {
    return address < exports->bias ? address + exports->bias : address;
}

static void read_dynamic(struct exports *exports, uint64_t address) {
    Elf64_Dyn entries[DYNAMIC_ENTRIES_MAX];

    memory_read(exports->memory, address, entries, sizeof(entries));
    for (size_t i = 0; i < ELEMENTSOF(entries) && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_SYMTAB)
            exports->table = relocated(exports, entries[i].d_un.d_ptr);
        else if (entries[i].d_tag == DT_STRTAB)
            exports->strings = relocated(exports, entries[i].d_un.d_ptr);
        else if (entries[i].d_tag == DT_GNU_HASH)
            exports->hash = relocated(exports, entries[i].d_un.d_ptr);
}

bool exports_open(struct exports *ret, const struct memory *memory, uint64_t base) {
    struct exports exports = {.memory = memory};
    Elf64_Phdr segments[SEGMENTS_MAX];
    Elf64_Ehdr header;
    uint64_t dynamic = 0;

    memory_read(memory, base, &header, sizeof(header));
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    memory_read(memory, base + header.e_phoff, segments, sizeof(segments));
    for (size_t i = 0; i < MIN(header.e_phnum, SEGMENTS_MAX); i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_offset == 0)
            exports.bias = base - segments[i].p_vaddr;
        else if (segments[i].p_type == PT_DYNAMIC)
            dynamic = segments[i].p_vaddr;
    if (dynamic)
        read_dynamic(&exports, exports.bias + dynamic);
    if (!exports.table || !exports.strings || !exports.hash)
        return false;
    *ret = exports;
    return true;
}

static uint32_t gnu_hash(const char *name) {
    uint32_t hash = 5381;

    while (*name)
        hash = hash * 33 + (uint8_t)*name++;
    return hash;
}

static uint32_t read_u32(const struct exports *exports, uint64_t array, uint64_t index) {
    uint32_t value;

    memory_read(exports->memory, array + index * sizeof(value), &value, sizeof(value));
    return value;
}

static uint64_t address_if_named(const struct exports *exports, uint64_t index, const char *name) {
    char found[NAME_MAX_SIZE];
    Elf64_Sym symbol;

    memory_read(exports->memory, exports->table + index * sizeof(symbol), &symbol, sizeof(symbol));
    memory_read(exports->memory, exports->strings + symbol.st_name, found, sizeof(found));
    if (symbol.st_shndx == SHN_UNDEF || strncmp(found, name, sizeof(found)) != 0)
        return 0;
    return exports->bias + symbol.st_value;
}

uint64_t exports_find(const struct exports *exports, const char *name) {
    struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } table;

    memory_read(exports->memory, exports->hash, &table, sizeof(table));

    uint64_t buckets = exports->hash + sizeof(table) + table.filter_words * sizeof(uint64_t);
    uint64_t chains = buckets + table.bucket_count * sizeof(uint32_t), address = 0;
    uint32_t hash = gnu_hash(name), link = 0;
    uint64_t first = table.bucket_count ? read_u32(exports, buckets, hash % table.bucket_count) : 0;

    /* A link is its symbol's hash, but for the lowest bit, which ends the chain. */
    for (uint64_t i = first; first && i < first + CHAIN_MAX && !address && !(link & 1); i++) {
        link = read_u32(exports, chains, i - table.first_symbol);
        if ((link | 1) == (hash | 1))
            address = address_if_named(exports, i, name);
    }
    return address;
}
