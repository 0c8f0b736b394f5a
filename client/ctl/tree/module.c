/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/tree/module.h"

#include <errno.h>

#ifdef HAVE_WASM
#include "client/wasm/symbols.h"

static bool resolve(void *symbols, struct tree *tree, uint64_t pc, struct frame *ret) {
    struct wasm_frame frame;
    int r = wasm_symbols_resolve(symbols, pc, &frame);

    if (r == -ENOMEM)
        tree_out_of_memory(tree);
    if (r < 0)
        return false;
    *ret = (struct frame){
        .function = tree_label(tree, text_of(frame.function_name)),
        .file = frame.file_path ? tree_label(tree, text_of(frame.file_path)) : NULL,
        .line = frame.line_number,
    };
    return true;
}

int module_attach(struct cost_folder *folder, const char *path, struct error *error) {
    struct wasm_symbols *symbols;
    int r = wasm_symbols_open(path, &symbols, error);

    if (r < 0)
        return r;
    folder->resolve = resolve;
    folder->context = symbols;
    return 0;
}

void module_detach(struct cost_folder *folder) {
    wasm_symbols_free(TAKE_PTR(folder->context));
    folder->resolve = NULL;
}

#else

int module_attach(struct cost_folder *folder, const char *path, struct error *error) {
    (void)folder;
    (void)path;
    return error_set(error, -EOPNOTSUPP,
                     "this build has no WASM profiling. Leave out --wasm to name functions by their pc, or "
                     "build with --enable-wasm, which needs libdw, libelf and libiberty");
}

void module_detach(struct cost_folder *folder) {
    (void)folder;
}

#endif
