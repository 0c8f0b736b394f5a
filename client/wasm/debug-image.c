/* SPDX-License-Identifier: Apache-2.0 */
#include "client/wasm/debug-image.h"

#include <elf.h>
#include <errno.h>

/* ELF's first section is a null one. The second holds the names. */
enum {
    NAMES_INDEX = 1,
    FIRST_DEBUG_INDEX
};

/* Each name starts at a multiple of its row's size, so the array serves as the table of names. */
static const char names[][20] = {
    "",
    ".shstrtab",
    ".debug_abbrev",
    ".debug_addr",
    ".debug_info",
    ".debug_line",
    ".debug_line_str",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_str",
    ".debug_str_offsets",
};

struct headers {
    Elf32_Ehdr file;
    Elf32_Shdr sections[ELEMENTSOF(names)];
};

static void add_section(struct buffer *image, struct headers *headers, size_t name, struct text payload) {
    headers->sections[headers->file.e_shnum++] = (Elf32_Shdr){
        .sh_name = (Elf32_Word)(name * sizeof(names[0])),
        .sh_type = name == NAMES_INDEX ? SHT_STRTAB : SHT_PROGBITS,
        .sh_offset = (Elf32_Off)image->size,
        .sh_size = (Elf32_Word)payload.size,
        .sh_addralign = 1,
    };
    buffer_append(image, payload);
    /* Older libdw reads on past a section whose last string or number has no end. */
    buffer_append(image, (struct text){(const char[16]){0}, 16});
}

int debug_image_build(const struct wasm_module *module, struct buffer *image) {
    struct headers headers = {
        .file = {
            .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
            .e_type = ET_EXEC,
            .e_version = EV_CURRENT,
            .e_shoff = offsetof(struct headers, sections),
            .e_ehsize = sizeof(Elf32_Ehdr),
            .e_shentsize = sizeof(Elf32_Shdr),
            .e_shnum = NAMES_INDEX,
            .e_shstrndx = NAMES_INDEX,
        }};

    buffer_append(image, (struct text){(const char *)&headers, sizeof(headers)});
    add_section(image, &headers, NAMES_INDEX, (struct text){(const char *)names, sizeof(names)});
    for (size_t i = FIRST_DEBUG_INDEX; i < ELEMENTSOF(names); i++) {
        const struct wasm_custom *custom = wasm_module_custom(module, names[i]);

        if (custom)
            add_section(image, &headers, i, custom->payload);
    }
    if (image->failed)
        return -ENOMEM;
    memcpy(image->data, &headers, sizeof(headers));
    return 0;
}
