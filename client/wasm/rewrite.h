/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the instrumenter share: the module under way, and where its additions go.
 *
 *     functions   imports, PROBE, the module's own, REPORT, a WRAPPER for each import
 *     globals     the module's, CPU, MEMORY
 *     types       the module's, that of PROBE, that of REPORT, one for each list of several results
 *
 * Code adds to the two globals. REPORT(event, pc) passes them to PROBE and zeroes them. Every use of an
 * import becomes a use of its wrapper, so a host function is seen even when it is called through a table. */
#pragma once

#include "client/wasm/instruction.h"
#include "client/wasm/module.h"
#include "client/wasm/writer.h"

struct signature {
    uint32_t parameter_count;
    struct text results;    /* a byte for each */
    uint32_t results_index; /* of the added type that gives them and takes nothing, if there are several */
};

struct rewrite {
    const struct wasm_module *module;
    struct buffer *out;
    struct wasm_fault fault;
    struct signature *types;
    size_t type_capacity;
    uint32_t type_count;
    uint32_t cpu_global;
    uint32_t memory_global;
};

static inline uint32_t probe_function(const struct wasm_module *module) {
    return module->imported_functions;
}

static inline uint32_t report_function(const struct wasm_module *module) {
    return module->function_count + 1;
}

/* Writes the index that stands for one of the module's, which was read from `reader`. */
void rewrite_function_index(struct rewrite *rewrite, struct wasm_reader *reader, uint32_t index);

/* Copies a constant expression. */
void rewrite_expression(struct rewrite *rewrite, struct wasm_reader *reader);

/* Writes the payload of the Code section, once the types and the globals are known. */
void rewrite_code(struct rewrite *rewrite);
