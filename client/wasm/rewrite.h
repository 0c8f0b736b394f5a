/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the instrumenter share: the module under way, and where its additions go.
 *
 *     functions   imports, PROBE, the module's own, REPORT, a WRAPPER for each import, the two of
 *                 rewrite-leaves.c, the FLUSHes
 *     globals     the module's, those of enum added_global, the SLOTs, a MASK for each FLUSH
 *     types       the module's, those of enum added_type, one for each list of several results
 *
 * A function counts in a local, which it passes to PROBE as it returns. It copies that to CPU for a callee
 * to pass on, and at each turn of a loop, so that a trap loses little. Every use of an import becomes a use
 * of its wrapper, so a host function is seen even when it is called through a table. REPORT is for the
 * host, to collect what a trap left unreported. rewrite-inlines.c explains SLOT, MASK and FLUSH. */
#pragma once

#include "client/wasm/allocators.h"
#include "client/wasm/debug-info.h"
#include "client/wasm/instruction.h"
#include "client/wasm/options.h"
#include "client/wasm/probe.h"
#include "client/wasm/writer.h"
#include "common/event/cost-event.h"

/* All are i64. */
enum added_global {
    GLOBAL_CPU,
    GLOBAL_PAGES,        /* before a memory.grow */
    GLOBAL_ALLOCATING,   /* how many allocators are on the stack */
    GLOBAL_JOINS_LEAVES, /* the host takes WASM_EVENT_LEAVES */
    GLOBAL_LEAF,         /* the pc of the leaf that is running, if no event has said so yet */
    GLOBAL_LEAF_CPU,     /* as GLOBAL_CPU, which keeps its caller's meanwhile */
    GLOBAL_SITE,         /* the inlined function that is calling a leaf, if no event has said so */
    GLOBAL_SERIES,       /* the site and the leaf of the calls that are being joined, or 0 */
    GLOBAL_SERIES_CALLS,
    GLOBAL_SERIES_CPU,
    GLOBAL_FIRST_SLOT,
};

enum added_type {
    ADDED_TYPE_PROBE,
    ADDED_TYPE_REPORT,
    ADDED_TYPE_EMPTY,
    ADDED_TYPE_BEGIN_SERIES,
    ADDED_TYPE_COUNT,
};

struct signature {
    struct text parameters; /* a byte for each */
    struct text results;
    uint32_t results_index; /* of the added type that gives them and takes nothing, if there are several */
};

/* An inline that has code of its own. */
struct region {
    uint32_t pc;        /* of its first instruction, which stands for it in events */
    uint32_t uncharged; /* instructions in the run that is being rewritten */
};

/* A function that has regions. */
struct holder {
    uint32_t function;
    uint32_t first_region;
    uint32_t region_count;
};

struct inline_plan {
    struct debug_info *debug; /* NULL if inlines are not wanted */
    uint32_t *region_of;      /* by inline; 0 for none, so the first region is not used */
    struct region *regions;
    uint32_t region_count;
    struct holder *holders; /* in the order of their functions */
    uint32_t holder_count;
    uint32_t slot_count;
    uint32_t *pending; /* the regions that have uncharged instructions */
    uint32_t pending_count;
};

struct rewrite {
    const struct wasm_module *module;
    const struct instrument_options *options;
    struct instrument_totals totals;
    struct buffer *out;
    struct wasm_fault fault;
    struct signature *types;
    size_t type_capacity;
    uint32_t type_count;
    uint32_t first_global; /* of those that are added */
    bool catches;          /* some function has a handler for exceptions */
    bool *is_leaf;         /* by function: it has no event but its Call and its Return */
    struct inline_plan inlines;
};

static inline uint32_t probe_function(const struct wasm_module *module) {
    return module->imported_functions;
}

static inline uint32_t report_function(const struct wasm_module *module) {
    return module->function_count + 1;
}

#define LEAF_HELPERS 2U

static inline uint32_t first_helper_function(const struct wasm_module *module) {
    return report_function(module) + 1 + module->imported_functions;
}

/* `global` counts from the first that is added. */
static inline void put_global(struct rewrite *rewrite, uint8_t get_or_set, uint32_t global) {
    wasm_put_indexed(rewrite->out, get_or_set, rewrite->first_global + global);
}

static inline void put_assignment(struct rewrite *rewrite, uint32_t global, int64_t value) {
    wasm_put_constant(rewrite->out, OP_I64_CONST, value);
    put_global(rewrite, OP_GLOBAL_SET, global);
}

/* global = global OPERATION value */
static inline void put_update(struct rewrite *rewrite, uint32_t global, uint8_t operation, int64_t value) {
    put_global(rewrite, OP_GLOBAL_GET, global);
    wasm_put_constant(rewrite->out, OP_I64_CONST, value);
    WASM_PUT(rewrite->out, operation);
    put_global(rewrite, OP_GLOBAL_SET, global);
}

/* Takes an i64 from the stack. */
static inline void put_if_not_zero(struct rewrite *rewrite) {
    WASM_PUT(rewrite->out, OP_I64_CONST, 0, OP_I64_NE, OP_IF, TYPE_EMPTY_BLOCK);
}

/* The code for the two costs goes between these. */
static inline void begin_event(struct rewrite *rewrite, int type, uint32_t pc) {
    wasm_put_constant(rewrite->out, OP_I32_CONST, type);
    wasm_put_constant(rewrite->out, OP_I32_CONST, (int32_t)pc);
}

static inline void end_event(struct rewrite *rewrite) {
    wasm_put_indexed(rewrite->out, OP_CALL, probe_function(rewrite->module));
}

/* survey.c */

/* Reads all the code once the types are known, for `catches`, `is_leaf` and `inlines`. Fails only for
 * lack of memory. */
int rewrite_first_pass(struct rewrite *rewrite);
void inline_plan_release(struct inline_plan *plan);

/* NULL unless the function is one, and they are wanted. */
const struct allocator *rewrite_allocator(const struct rewrite *rewrite, uint32_t index);

/* Whether the instruction adds to the cost. */
bool rewrite_counts(const struct rewrite *rewrite, uint8_t opcode);

/* rewrite-code.c */

/* Writes the index that stands for one of the module's, which was read from `reader`. */
void rewrite_function_index(struct rewrite *rewrite, struct wasm_reader *reader, uint32_t index);

/* Copies a constant expression. */
void rewrite_expression(struct rewrite *rewrite, struct wasm_reader *reader);

/* Writes the payload of the Code section, once the types and the globals are known. */
void rewrite_code(struct rewrite *rewrite);

/* rewrite-inlines.c */

/* NULL for the holder's own code. */
struct region *inlines_region_at(struct rewrite *rewrite, const struct holder *holder, uint32_t pc);
void inlines_count(struct rewrite *rewrite, struct region *region);

/* Adds what was counted to the slots. Returns whether there was any. */
bool inlines_put_charges(struct rewrite *rewrite, const struct holder *holder);

/* Reports what the slots hold. */
void inlines_put_flush(struct rewrite *rewrite, const struct holder *holder);

/* Reports all that was counted, and names `call_site` last if there is one. */
void inlines_put_report(struct rewrite *rewrite, const struct holder *holder, bool slots_are_zero,
                        struct region *call_site);

void inlines_put_flush_body(struct rewrite *rewrite, const struct holder *holder);

/* rewrite-leaves.c */

/* Opens an `if`. */
void leaves_put_if_joined(struct rewrite *rewrite);

/* Around a call of a leaf from inlined code: first with the call site, and then with NULL. */
void leaves_put_site(struct rewrite *rewrite, const struct region *call_site);

/* As the leaf at that pc returns, with its cost in the local `counter`. */
void leaves_put_call(struct rewrite *rewrite, uint32_t leaf, uint32_t counter);

/* Must come before each event that changes who calls next. */
void leaves_put_end_of_series(struct rewrite *rewrite);

/* The Call of a leaf that trapped. */
void leaves_put_late_call(struct rewrite *rewrite);

void leaves_put_end_series_body(struct rewrite *rewrite);
void leaves_put_begin_series_body(struct rewrite *rewrite);
