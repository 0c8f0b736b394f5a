/* SPDX-License-Identifier: Apache-2.0 */
/* What a module's DWARF says about its functions. Whatever is missing or unreadable is left unknown. */
#pragma once

#include "client/wasm/module.h"

struct debug_info;

/* Strings last as long as the debug_info. */
struct debug_names {
    const char *symbol; /* mangled; NULL if unknown, as in C */
    const char *plain;  /* without its namespace; NULL if unknown */
};

struct debug_line {
    const char *file; /* NULL if and only if `line` is 0 */
    uint32_t line;
};

/* Borrows the module. Fails only for lack of memory. */
int debug_info_new(const struct wasm_module *module, struct debug_info **ret);
void debug_info_free(struct debug_info *info);
DEFINE_CLEANUP(struct debug_info *, debug_info_free);

/* `function` is an index of the module's, and holds `pc`. */
struct debug_names debug_info_names(struct debug_info *info, size_t function);
struct debug_line debug_info_line(struct debug_info *info, size_t function, uint64_t pc);
