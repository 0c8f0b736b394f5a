/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the dynamic sections of the libraries that are loaded. The stub has it too, so it calls only what
 * every libc has. */
#pragma once

#include <link.h>

/* The entry of the object's dynamic section with this tag that comes after `previous`, or first. Or NULL. */
const Elf64_Dyn *symbols_entry(const struct dl_phdr_info *object, Elf64_Sxword tag,
                               const Elf64_Dyn *previous);

/* The table that such an entry points to, or NULL. */
const void *symbols_table(const struct dl_phdr_info *object, Elf64_Sxword tag);

struct symbol {
    void *address; /* NULL if there is none */
    const char *library;
};

/* The first function of this name in a library that was loaded after the caller's, even with RTLD_LOCAL. */
struct symbol symbols_find_next(const char *name);
