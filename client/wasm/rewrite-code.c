/* SPDX-License-Identifier: Apache-2.0 */
/* Puts the probes into the code. None leaves anything on the stack or needs a local, so each is valid
 * wherever it stands, and no type has to be inferred. */
#include "client/wasm/rewrite.h"
#include "client/wasm/symbols.h"

#define PAGE_BYTES 65536

/* The probe's first argument. */
enum report {
    REPORT_CALL,
    REPORT_RETURN,
    REPORT_STEP
};

struct body {
    struct wasm_reader reader;
    uint32_t depth;     /* of open blocks, with the function's own */
    uint32_t uncharged; /* instructions since the last branch, label or call */
};

static void put_indexed(struct buffer *out, uint8_t opcode, uint32_t index) {
    WASM_PUT(out, opcode);
    wasm_put_u32(out, index);
}

static void put_constant(struct buffer *out, uint8_t opcode, int64_t value) {
    WASM_PUT(out, opcode);
    wasm_put_signed(out, value);
}

static void put_report(struct rewrite *rewrite, enum report report, uint32_t pc) {
    put_constant(rewrite->out, OP_I32_CONST, report);
    put_constant(rewrite->out, OP_I32_CONST, (int32_t)pc);
    put_indexed(rewrite->out, OP_CALL, report_function(rewrite->module));
}

static void put_charge(struct rewrite *rewrite, uint32_t instructions) {
    if (instructions == 0)
        return;
    put_indexed(rewrite->out, OP_GLOBAL_GET, rewrite->cpu_global);
    put_constant(rewrite->out, OP_I64_CONST, instructions);
    WASM_PUT(rewrite->out, OP_I64_ADD);
    put_indexed(rewrite->out, OP_GLOBAL_SET, rewrite->cpu_global);
}

static void put_memory_size(struct rewrite *rewrite, uint32_t memory, uint8_t add_or_subtract) {
    put_indexed(rewrite->out, OP_GLOBAL_GET, rewrite->memory_global);
    put_indexed(rewrite->out, OP_MEMORY_SIZE, memory);
    WASM_PUT(rewrite->out, OP_I64_EXTEND_I32_U);
    put_constant(rewrite->out, OP_I64_CONST, PAGE_BYTES);
    WASM_PUT(rewrite->out, OP_I64_MUL, add_or_subtract);
    put_indexed(rewrite->out, OP_GLOBAL_SET, rewrite->memory_global);
}

void rewrite_function_index(struct rewrite *rewrite, struct wasm_reader *reader, uint32_t index) {
    const struct wasm_module *module = rewrite->module;

    if (index >= module->function_count)
        wasm_damaged(reader, "it refers to a function that it does not have");
    wasm_put_u32(rewrite->out,
                 (index < module->imported_functions ? report_function(module) + index : index) + 1);
}

static void copy_instruction(struct rewrite *rewrite, struct wasm_reader *reader,
                             const struct wasm_instruction *instruction) {
    uint8_t opcode = instruction->opcode;

    if (opcode == OP_CALL || opcode == OP_RETURN_CALL || opcode == OP_REF_FUNC) {
        WASM_PUT(rewrite->out, opcode);
        rewrite_function_index(rewrite, reader, instruction->index);
    } else
        buffer_append(rewrite->out, instruction->bytes);
}

void rewrite_expression(struct rewrite *rewrite, struct wasm_reader *reader) {
    struct wasm_instruction instruction;

    do {
        instruction = wasm_read_instruction(reader);
        copy_instruction(rewrite, reader, &instruction);
    } while (instruction.opcode != OP_END && reader->fault->code == 0);
}

/* Measuring the size on both sides makes a refused growth cost nothing. */
static void rewrite_growth(struct rewrite *rewrite, const struct wasm_instruction *instruction, uint32_t pc) {
    put_memory_size(rewrite, instruction->index, OP_I64_SUB);
    buffer_append(rewrite->out, instruction->bytes);
    put_memory_size(rewrite, instruction->index, OP_I64_ADD);
    put_report(rewrite, REPORT_STEP, pc);
}

/* Control can neither enter nor leave at nop or at the start of a block. */
static bool ends_straight_run(uint8_t opcode) {
    return opcode == OP_MEMORY_GROW || (wasm_is_control(opcode) && opcode != OP_NOP && opcode != OP_BLOCK);
}

static void rewrite_instruction(struct rewrite *rewrite, struct body *body) {
    struct wasm_instruction instruction = wasm_read_instruction(&body->reader);
    uint32_t pc = wasm_module_pc(rewrite->module, instruction.bytes.data);
    uint8_t opcode = instruction.opcode;

    body->uncharged += !wasm_is_control(opcode);
    if (ends_straight_run(opcode))
        put_charge(rewrite, TAKE(body->uncharged, 0));
    if (opcode == OP_RETURN || opcode == OP_RETURN_CALL || opcode == OP_RETURN_CALL_INDIRECT)
        put_report(rewrite, REPORT_RETURN, pc);

    if (opcode == OP_MEMORY_GROW)
        rewrite_growth(rewrite, &instruction, pc);
    else
        copy_instruction(rewrite, &body->reader, &instruction);

    body->depth += opcode == OP_BLOCK || opcode == OP_LOOP || opcode == OP_IF;
    body->depth -= opcode == OP_END;
}

static void copy_locals(struct rewrite *rewrite, struct wasm_reader *reader) {
    const char *begin = reader->rest.data;

    for (uint32_t left = wasm_read_count(reader); left > 0; left--) {
        wasm_read_u32(reader);
        wasm_refuse(reader, wasm_skip_value_type(reader));
    }
    buffer_append(rewrite->out, wasm_since(reader, begin));
}

static void put_block(struct buffer *out, const struct signature *type) {
    WASM_PUT(out, OP_BLOCK);
    if (type->results.size > 1)
        wasm_put_signed(out, type->results_index);
    else
        buffer_append(out,
                      type->results.size == 1 ? type->results : (struct text){&(char){TYPE_EMPTY_BLOCK}, 1});
}

/* The old body becomes a block, so a branch out of the function lands before the last report. */
static void rewrite_body(struct rewrite *rewrite, const struct wasm_function *function) {
    struct body body = {.reader = {function->body, &rewrite->fault}, .depth = 1};
    uint32_t start = wasm_module_pc(rewrite->module, function->body.data);

    copy_locals(rewrite, &body.reader);
    put_report(rewrite, REPORT_CALL, start);
    put_block(rewrite->out, &rewrite->types[function->type]);
    while (body.depth > 0 && rewrite->fault.code == 0)
        rewrite_instruction(rewrite, &body);
    wasm_expect_end(&body.reader);
    put_report(rewrite, REPORT_RETURN, start + (uint32_t)function->body.size - 1);
}

static void put_report_body(struct rewrite *rewrite) {
    struct buffer *out = rewrite->out;

    WASM_PUT(out, 0 /* locals */, OP_LOCAL_GET, 0, OP_LOCAL_GET, 1);
    put_indexed(out, OP_GLOBAL_GET, rewrite->cpu_global);
    put_indexed(out, OP_GLOBAL_GET, rewrite->memory_global);
    put_indexed(out, OP_CALL, probe_function(rewrite->module));
    /* Only now, so that the costs survive a stack that overflows in the probe. */
    WASM_PUT(out, OP_I64_CONST, 0, OP_I64_CONST, 0);
    put_indexed(out, OP_GLOBAL_SET, rewrite->cpu_global);
    put_indexed(out, OP_GLOBAL_SET, rewrite->memory_global);
}

static void put_wrapper_body(struct rewrite *rewrite, uint32_t import) {
    const struct signature *type = &rewrite->types[rewrite->module->functions[import].type];

    WASM_PUT(rewrite->out, 0 /* locals */);
    put_report(rewrite, REPORT_CALL, WASM_HOST_PC + import);
    for (uint32_t i = 0; i < type->parameter_count; i++)
        put_indexed(rewrite->out, OP_LOCAL_GET, i);
    put_indexed(rewrite->out, OP_CALL, import);
    put_report(rewrite, REPORT_RETURN, WASM_HOST_PC + import);
}

void rewrite_code(struct rewrite *rewrite) {
    const struct wasm_module *module = rewrite->module;
    uint32_t own = module->function_count - module->imported_functions;
    struct buffer *out = rewrite->out;

    wasm_put_u32(out, module->function_count + 1);
    for (uint32_t i = 0; i <= module->function_count && out->size <= WASM_SIZE_MAX; i++) {
        size_t mark = wasm_begin_sized(out);

        if (i < own)
            rewrite_body(rewrite, &module->functions[module->imported_functions + i]);
        else if (i == own)
            put_report_body(rewrite);
        else
            put_wrapper_body(rewrite, i - own - 1);
        WASM_PUT(out, OP_END);
        wasm_end_sized(out, mark);
    }
}
