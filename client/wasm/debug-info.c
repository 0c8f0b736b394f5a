/* SPDX-License-Identifier: Apache-2.0 */
/* libdw's own searches by address need .debug_aranges, which WASM compilers leave out. So the entries
 * are walked once, into a table by function and a sorted list of inlined calls. */
#include "client/wasm/debug-info.h"

#include "client/wasm/debug-image.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>

/* Of namespaces, types and blocks. It bounds our stack. */
#define NESTING_MAX 256

/* An entry that was not found has no `addr`. */
struct entries {
    Dwarf_Die unit;
    Dwarf_Die subprogram;
};

/* Only the outermost ones are kept, so they do not overlap. */
struct inlined_call {
    Dwarf_Addr begin, end;
    struct debug_line site;
};

struct debug_info {
    const struct wasm_module *module;
    struct buffer image;
    Elf *elf;
    Dwarf *dwarf;
    struct entries *functions;
    struct inlined_call *calls;
    size_t call_count, call_capacity;
};

/* The linker leaves the entries of discarded functions behind, and a tool that rewrites the code may leave
 * them all. An address counts only if a function starts exactly there. */
static struct entries *function_starting_at(struct debug_info *info, Dwarf_Addr pc) {
    const struct wasm_function *function = wasm_module_function_at(info->module, pc);

    if (!function || wasm_module_pc(info->module, function->body.data) != pc)
        return NULL;
    return &info->functions[function - info->module->functions];
}

static struct debug_line make_line(const char *file, Dwarf_Word line) {
    return file && line > 0 && line <= INT32_MAX ? (struct debug_line){file, (uint32_t)line}
                                                 : (struct debug_line){0};
}

/* dwarf_decl_file() would do for declarations, but older libdw rejects DWARF 5's file 0. */
static struct debug_line line_of_entry(Dwarf_Die *entry, unsigned file_key, unsigned line_key) {
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    Dwarf_Half version;
    Dwarf_Die unit;

    if (dwarf_formudata(dwarf_attr_integrate(entry, line_key, &attribute), &line) != 0 ||
        dwarf_formudata(dwarf_attr_integrate(entry, file_key, &attribute), &file) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (file == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return (struct debug_line){0};
    return make_line(dwarf_filesrc(files, file, NULL, NULL), line);
}

static int add_inlined_call(struct debug_info *info, Dwarf_Die *entry) {
    struct inlined_call call = {.site = line_of_entry(entry, DW_AT_call_file, DW_AT_call_line)};
    Dwarf_Addr base;

    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &call.begin, &call.end)) > 0;) {
        if (call.begin >= call.end)
            continue;
        if (ARRAY_RESERVE(info->calls, info->call_capacity, info->call_count + 1) < 0)
            return -ENOMEM;
        info->calls[info->call_count++] = call;
    }
    return 0;
}

static bool add_subprogram(struct debug_info *info, Dwarf_Die *entry) {
    Dwarf_Addr pc;
    struct entries *function = dwarf_lowpc(entry, &pc) == 0 ? function_starting_at(info, pc) : NULL;

    if (!function || function->subprogram.addr)
        return false;
    function->subprogram = *entry;
    return true;
}

/* `live` says that `parent` is, or lies in, a function that the module has. */
static int walk(struct debug_info *info, Dwarf_Die *parent, bool live, unsigned depth) {
    Dwarf_Die entry;
    int r = 0;

    if (depth == NESTING_MAX || dwarf_child(parent, &entry) != 0)
        return 0;
    do {
        int tag = dwarf_tag(&entry);

        if (tag != DW_TAG_inlined_subroutine)
            r = walk(info, &entry, tag == DW_TAG_subprogram ? add_subprogram(info, &entry) : live, depth + 1);
        else if (live)
            r = add_inlined_call(info, &entry);
    } while (r == 0 && dwarf_siblingof(&entry, &entry) == 0);
    return r;
}

/* With -gline-tables-only, most functions have no entry of their own, but each is a range of its unit. */
static int add_unit(struct debug_info *info, Dwarf_Die *unit) {
    Dwarf_Addr base, begin, end;

    for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &begin, &end)) > 0;) {
        struct entries *function = function_starting_at(info, begin);

        if (function && !function->unit.addr)
            function->unit = *unit;
    }
    return walk(info, unit, false, 0);
}

static int compare_calls(const void *left, const void *right) {
    const struct inlined_call *a = left, *b = right;

    return (a->begin > b->begin) - (a->begin < b->begin);
}

static int build_index(struct debug_info *info) {
    int r = debug_image_build(info->module, &info->image);
    Dwarf_CU *cursor = NULL;
    Dwarf_Die unit;

    if (r < 0)
        return r;
    elf_version(EV_CURRENT);
    info->elf = elf_memory(info->image.data, info->image.size);
    info->dwarf = info->elf ? dwarf_begin_elf(info->elf, DWARF_C_READ, NULL) : NULL;
    while (r == 0 && dwarf_get_units(info->dwarf, cursor, &cursor, NULL, NULL, &unit, NULL) == 0)
        if (unit.addr)
            r = add_unit(info, &unit);
    if (info->call_count > 0)
        qsort(info->calls, info->call_count, sizeof(*info->calls), compare_calls);
    return r;
}

int debug_info_new(const struct wasm_module *module, struct debug_info **ret) {
    CLEANUP(debug_info_freep) struct debug_info *info = calloc(1, sizeof(*info));

    if (!info)
        return -ENOMEM;
    info->module = module;
    info->functions = calloc(module->function_count + 1, sizeof(*info->functions));
    if (!info->functions || build_index(info) < 0)
        return -ENOMEM;
    *ret = TAKE_PTR(info);
    return 0;
}

void debug_info_free(struct debug_info *info) {
    if (!info)
        return;
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    buffer_release(&info->image);
    free(info->functions);
    free(info->calls);
    free(info);
}

static const char *string_of_entry(Dwarf_Die *entry, unsigned key) {
    Dwarf_Attribute attribute;
    const char *string = entry->addr ? dwarf_formstring(dwarf_attr_integrate(entry, key, &attribute)) : NULL;

    return string && string[0] ? string : NULL;
}

struct debug_names debug_info_names(struct debug_info *info, size_t function) {
    Dwarf_Die *entry = &info->functions[function].subprogram;

    return (struct debug_names){string_of_entry(entry, DW_AT_linkage_name),
                                string_of_entry(entry, DW_AT_name)};
}

static int compare_pc_to_call(const void *key, const void *item) {
    const struct inlined_call *call = item;
    const uint64_t *pc = key;

    return (*pc >= call->end) - (*pc < call->begin);
}

static struct debug_line line_of_row(Dwarf_Die *unit, uint64_t pc) {
    Dwarf_Line *row = unit->addr ? dwarf_getsrc_die(unit, pc) : NULL;
    int line;

    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct debug_line){0};
    return make_line(dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line);
}

struct debug_line debug_info_line(struct debug_info *info, size_t function, uint64_t pc) {
    struct entries *entries = &info->functions[function];
    const struct inlined_call *call =
        info->calls ? bsearch(&pc, info->calls, info->call_count, sizeof(*call), compare_pc_to_call) : NULL;
    struct debug_line found = call ? call->site : line_of_row(&entries->unit, pc);

    /* Code that the compiler made up has line 0. */
    if (!found.file && entries->subprogram.addr)
        return line_of_entry(&entries->subprogram, DW_AT_decl_file, DW_AT_decl_line);
    return found;
}
