/* SPDX-License-Identifier: Apache-2.0 */
/* The module reader and the instrumenter, whose output must not look damaged in turn. */
#include "client/wasm/instrument.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(wasm_module_release) struct wasm_module module = {0}, copy = {0};
    CLEANUP(buffer_release) struct buffer out = {0};
    struct error error;

    if (wasm_module_parse(&module, (struct text){(const char *)data, size}, &error) < 0)
        return 0;
    wasm_module_function_at(&module, size / 2);
    if (wasm_instrument(&module, &out, &error) == 0)
        assert(wasm_module_parse(&copy, buffer_text(&out), &error) == 0 || strstr(error.message, "already"));
    return 0;
}
