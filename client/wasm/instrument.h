/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a copy of a module that reports its cost events, as docs/reference/wasm.md describes. */
#pragma once

#include "client/wasm/module.h"
#include "client/wasm/options.h"

/* `out` starts empty. Messages start with "it", as those of module.h do. */
int wasm_instrument(const struct wasm_module *module, const struct instrument_options *options,
                    struct buffer *out, struct instrument_totals *ret_totals, struct error *error);
