/* SPDX-License-Identifier: Apache-2.0 */
#include "client/wasm/symbols.h"

#include "client/wasm/debug-info.h"
#include "client/wasm/demangle.h"

#include <errno.h>
#include <stdio.h>

struct wasm_symbols {
    struct buffer file;
    struct wasm_module module;
    struct debug_info *debug;
    char **names; /* by function, each made when it is first asked for */
};

static int load(struct wasm_symbols *symbols, const char *path, struct error *error) {
    int r = wasm_file_read(path, &symbols->file, error);

    if (r == 0)
        r = wasm_module_parse(&symbols->module, buffer_text(&symbols->file), error);
    if (r < 0)
        return r;
    symbols->names = calloc(symbols->module.function_count + 1, sizeof(*symbols->names));
    return symbols->names ? debug_info_new(&symbols->module, &symbols->debug) : -ENOMEM;
}

int wasm_symbols_open(const char *path, struct wasm_symbols **ret, struct error *error) {
    CLEANUP(wasm_symbols_freep) struct wasm_symbols *symbols = calloc(1, sizeof(*symbols));
    struct error cause = {""};
    int r = symbols ? load(symbols, path, &cause) : -ENOMEM;

    if (r < 0)
        return error_set(error, r, "cannot read %s: %s", PRINTABLE(text_of(path)),
                         cause.message[0] ? cause.message : strerror(-r));
    *ret = TAKE_PTR(symbols);
    return 0;
}

void wasm_symbols_free(struct wasm_symbols *symbols) {
    if (!symbols)
        return;
    for (size_t i = 0; symbols->names && i < symbols->module.function_count; i++)
        free(symbols->names[i]);
    free(symbols->names);
    debug_info_free(symbols->debug);
    wasm_module_release(&symbols->module);
    buffer_release(&symbols->file);
    free(symbols);
}

static char *make_name(struct wasm_symbols *symbols, size_t index) {
    struct debug_names debug = debug_info_names(symbols->debug, index);
    char numbered[32];

    if (debug.symbol)
        return demangle(text_of(debug.symbol));

    char *name = demangle(symbols->module.functions[index].name);
    /* With line tables alone, DWARF has "pay" where the name section has "shop::pay(int)". */
    if (!name || (debug.plain ? strpbrk(name, ":(") != NULL : name[0] != '\0'))
        return name;
    free(name);
    snprintf(numbered, sizeof(numbered), "func[%zu]", index);
    return strdup(debug.plain ? debug.plain : numbered);
}

static const struct wasm_function *find_function(const struct wasm_module *module, uint64_t pc) {
    if (pc >= WASM_HOST_PC && pc - WASM_HOST_PC < module->imported_functions)
        return &module->functions[pc - WASM_HOST_PC];
    return wasm_module_function_at(module, pc);
}

int wasm_symbols_resolve(struct wasm_symbols *symbols, uint64_t pc, struct wasm_frame *ret) {
    const struct wasm_function *function = find_function(&symbols->module, pc);

    if (!function)
        return -ENOENT;

    size_t index = (size_t)(function - symbols->module.functions);
    if (!symbols->names[index])
        symbols->names[index] = make_name(symbols, index);
    if (!symbols->names[index])
        return -ENOMEM;

    struct debug_line source = debug_info_line(symbols->debug, index, pc);
    *ret = (struct wasm_frame){symbols->names[index], source.file, source.line};
    return 0;
}
