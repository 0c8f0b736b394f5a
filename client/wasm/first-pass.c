/* SPDX-License-Identifier: Apache-2.0 */
/* The first pass over the code. */
#include "client/wasm/rewrite.h"

#include <errno.h>

bool rewrite_counts(const struct rewrite *rewrite, uint8_t opcode) {
    return !wasm_is_control(opcode) || (rewrite->options->control && !wasm_is_delimiter(opcode));
}

const struct allocator *rewrite_allocator(const struct rewrite *rewrite, uint32_t index) {
    const struct wasm_function *function = &rewrite->module->functions[index];

    return rewrite->options->allocations && function->type < rewrite->type_count
               ? allocator_find(function, rewrite->types[function->type].parameters)
               : NULL;
}

static void note_region(struct inline_plan *plan, uint32_t pc) {
    uint32_t inlined = debug_info_inline_at(plan->debug, pc);

    if (inlined == 0 || plan->region_of[inlined] != 0)
        return;
    plan->region_of[inlined] = plan->region_count;
    plan->regions[plan->region_count++].pc = pc;
}

static void scan_function(struct rewrite *rewrite, uint32_t index) {
    struct wasm_reader reader = {rewrite->module->functions[index].body, &rewrite->fault};
    struct inline_plan *plan = &rewrite->inlines;
    bool has_inlines = plan->debug && debug_info_has_inlines(plan->debug, index);
    uint32_t first = plan->region_count;

    rewrite->is_leaf[index] = !rewrite_allocator(rewrite, index);
    wasm_read_locals(&reader);
    while (wasm_more(&reader)) {
        struct wasm_instruction instruction = wasm_read_instruction(&reader);
        uint8_t opcode = instruction.opcode;

        rewrite->catches |= opcode == OP_CATCH || opcode == OP_CATCH_ALL;
        if (wasm_is_call(opcode) || opcode == OP_MEMORY_GROW || (opcode >= OP_TRY && opcode <= OP_RETHROW))
            rewrite->is_leaf[index] = false;
        if (has_inlines && (rewrite_counts(rewrite, opcode) || wasm_is_call(opcode)))
            note_region(plan, wasm_module_pc(rewrite->module, instruction.bytes.data));
    }
    if (plan->region_count == first)
        return;
    rewrite->is_leaf[index] = false;
    plan->holders[plan->holder_count++] = (struct holder){index, first, plan->region_count - first};
    plan->slot_count = MAX(plan->slot_count, plan->region_count - first);
}

static int inline_plan_init(struct inline_plan *plan, const struct wasm_module *module) {
    int r = debug_info_new(module, &plan->debug);

    if (r < 0)
        return r;

    size_t most = (size_t)debug_info_inline_count(plan->debug) + 1;
    plan->region_count = 1;
    plan->region_of = calloc(most, sizeof(*plan->region_of));
    plan->regions = calloc(most, sizeof(*plan->regions));
    plan->holders = calloc(most, sizeof(*plan->holders));
    plan->pending = calloc(most, sizeof(*plan->pending));
    return plan->region_of && plan->regions && plan->holders && plan->pending ? 0 : -ENOMEM;
}

void inline_plan_release(struct inline_plan *plan) {
    debug_info_free(plan->debug);
    free(plan->region_of);
    free(plan->regions);
    free(plan->holders);
    free(plan->pending);
    *plan = (struct inline_plan){0};
}

int rewrite_first_pass(struct rewrite *rewrite) {
    const struct wasm_module *module = rewrite->module;
    int r = rewrite->options->no_inlines ? 0 : inline_plan_init(&rewrite->inlines, module);

    rewrite->is_leaf = calloc(module->function_count + 1, sizeof(*rewrite->is_leaf));
    if (!rewrite->is_leaf)
        return -ENOMEM;
    for (uint32_t i = module->imported_functions; r == 0 && i < module->function_count; i++)
        scan_function(rewrite, i);
    return r;
}
