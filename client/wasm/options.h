/* SPDX-License-Identifier: Apache-2.0 */
/* What the instrumenter can be asked for. */
#pragma once

#include "client/wasm/host-costs.h"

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
