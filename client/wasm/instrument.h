/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a copy of a module that reports its cost events, as docs/reference/wasm.md describes. */
#pragma once

#include "client/wasm/host-costs.h"
#include "client/wasm/module.h"

/* Zeroed, it gives the defaults. */
struct instrument_options {
    bool allocations; /* mem is what the allocators are asked for, and not what memory.grow adds */
    bool control;     /* cpu includes the control instructions */
    bool no_inlines;  /* inlined code counts toward the function that holds it */
    struct host_costs host_costs;
};

/* What the options found to apply to. */
struct instrument_totals {
    uint32_t allocators;
    uint32_t priced_imports;
};

/* `out` starts empty. Messages start with "it", as those of module.h do. */
int wasm_instrument(const struct wasm_module *module, const struct instrument_options *options,
                    struct buffer *out, struct instrument_totals *ret_totals, struct error *error);
