/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a copy of a module that reports its cost events, as docs/wasm.md describes. */
#pragma once

#include "client/wasm/module.h"

/* `out` starts empty. Messages start with "it", as those of module.h do. */
int wasm_instrument(const struct wasm_module *module, struct buffer *out, struct error *error);
