/* SPDX-License-Identifier: Apache-2.0 */
/* Writes the sections. The probe is an import, and imports come first, so every function index changes. */
#include "client/wasm/instrument.h"

#include "client/wasm/rewrite.h"

#include <errno.h>

/* That of the engines. It bounds the size of a wrapper. */
#define VALUES_MAX 1000

/* Each reads a whole section, and writes the payload that replaces it. */
typedef void (*section_rewriter)(struct rewrite *rewrite, struct wasm_reader *reader);

static void copy_rest(struct rewrite *rewrite, struct wasm_reader *reader) {
    buffer_append(rewrite->out, wasm_read_bytes(reader, reader->rest.size));
}

/* Copies the length of a vector that will have `added` more items, and returns the old one. */
static uint32_t copy_count(struct rewrite *rewrite, struct wasm_reader *reader, uint32_t added) {
    uint32_t count = wasm_read_count(reader);

    wasm_put_u32(rewrite->out, count + added);
    return count;
}

static void copy_type(struct rewrite *rewrite, struct wasm_reader *reader,
                      const char *(*skip)(struct wasm_reader *reader)) {
    const char *begin = reader->rest.data;

    wasm_refuse(reader, skip(reader));
    buffer_append(rewrite->out, wasm_since(reader, begin));
}

static void copy_function_index(struct rewrite *rewrite, struct wasm_reader *reader) {
    rewrite_function_index(rewrite, reader, wasm_read_u32(reader));
}

static struct text read_value_types(struct wasm_reader *reader) {
    uint32_t count = wasm_read_count(reader);
    const char *begin = reader->rest.data;

    if (count > VALUES_MAX)
        wasm_damaged(reader, "a function has more than the limit of 1,000 parameters or results");
    for (; count > 0; count--)
        wasm_refuse(reader, wasm_skip_value_type(reader));
    return wasm_since(reader, begin);
}

static struct signature read_signature(struct wasm_reader *reader) {
    struct signature type = {0};
    uint8_t form = wasm_read_byte(reader);

    /* Recursive groups and subtypes, then arrays and structures. */
    if ((form >= 0x4e && form <= 0x50) || form == 0x5e || form == 0x5f)
        wasm_refuse(reader, FEATURE_GC);
    else if (form != TYPE_FUNCTION)
        wasm_unknown(reader, "kind of type", form);
    type.parameters = read_value_types(reader);
    type.results = read_value_types(reader);
    return type;
}

/* Returns how many types the copy will have. */
static uint32_t read_signatures(struct rewrite *rewrite, struct wasm_reader *reader, uint32_t count) {
    uint32_t total = count + ADDED_TYPE_COUNT;

    while (rewrite->type_count < count && rewrite->fault.code == 0) {
        struct signature type = read_signature(reader);

        if (ARRAY_RESERVE(rewrite->types, rewrite->type_capacity, rewrite->type_count + 1) < 0) {
            rewrite->out->failed = true;
            break;
        }
        if (type.results.size > 1)
            type.results_index = total++;
        rewrite->types[rewrite->type_count++] = type;
    }
    return total;
}

static void rewrite_types(struct rewrite *rewrite, struct wasm_reader *reader) {
    uint32_t count = wasm_read_count(reader);
    const char *begin = reader->rest.data;
    struct buffer *out = rewrite->out;

    wasm_put_u32(out, read_signatures(rewrite, reader, count));
    buffer_append(out, wasm_since(reader, begin));
    WASM_PUT(out, TYPE_FUNCTION, 4, TYPE_I32, TYPE_I32, TYPE_I64, TYPE_I64, 0);
    WASM_PUT(out, TYPE_FUNCTION, 2, TYPE_I32, TYPE_I32, 0);
    WASM_PUT(out, TYPE_FUNCTION, 0, 0);
    WASM_PUT(out, TYPE_FUNCTION, 2, TYPE_I64, TYPE_I64, 0);
    for (uint32_t i = 0; i < rewrite->type_count; i++)
        if (rewrite->types[i].results.size > 1) {
            WASM_PUT(out, TYPE_FUNCTION, 0);
            wasm_put_sized(out, rewrite->types[i].results);
        }
}

static void rewrite_imports(struct rewrite *rewrite, struct wasm_reader *reader) {
    copy_count(rewrite, reader, 1);
    copy_rest(rewrite, reader);
    wasm_put_sized(rewrite->out, TEXT(WASM_PROBE_MODULE));
    wasm_put_sized(rewrite->out, TEXT(WASM_PROBE_NAME));
    WASM_PUT(rewrite->out, KIND_FUNCTION);
    wasm_put_u32(rewrite->out, rewrite->type_count + ADDED_TYPE_PROBE);
}

static void rewrite_functions(struct rewrite *rewrite, struct wasm_reader *reader) {
    const struct wasm_module *module = rewrite->module;

    for (uint32_t i = 0; i < module->function_count; i++)
        if (module->functions[i].type >= rewrite->type_count)
            wasm_damaged(reader, "a function's type is missing");
    if (rewrite_first_pass(rewrite) < 0)
        rewrite->out->failed = true;
    copy_count(rewrite, reader,
               1 + module->imported_functions + LEAF_HELPERS + rewrite->inlines.holder_count);
    copy_rest(rewrite, reader);
    wasm_put_u32(rewrite->out, rewrite->type_count + ADDED_TYPE_REPORT);
    for (uint32_t i = 0; i < module->imported_functions; i++)
        wasm_put_u32(rewrite->out, module->functions[i].type);
    wasm_put_u32(rewrite->out, rewrite->type_count + ADDED_TYPE_EMPTY);
    wasm_put_u32(rewrite->out, rewrite->type_count + ADDED_TYPE_BEGIN_SERIES);
    for (uint32_t i = 0; i < rewrite->inlines.holder_count; i++)
        wasm_put_u32(rewrite->out, rewrite->type_count + ADDED_TYPE_EMPTY);
}

static void rewrite_tables(struct rewrite *rewrite, struct wasm_reader *reader) {
    enum {
        HAS_INITIALIZER = 0x40
    };

    for (uint32_t left = copy_count(rewrite, reader, 0); left > 0; left--) {
        if (wasm_peek(reader) == HAS_INITIALIZER)
            wasm_refuse(reader, FEATURE_FUNCTION_REFERENCES);
        copy_type(rewrite, reader, wasm_skip_table_type);
    }
}

static void rewrite_memories(struct rewrite *rewrite, struct wasm_reader *reader) {
    for (uint32_t left = copy_count(rewrite, reader, 0); left > 0; left--)
        copy_type(rewrite, reader, wasm_skip_memory_type);
}

static void rewrite_globals(struct rewrite *rewrite, struct wasm_reader *reader) {
    enum {
        MUTABLE = 1
    };
    uint32_t added = GLOBAL_FIRST_SLOT + rewrite->inlines.slot_count + rewrite->inlines.holder_count;
    uint32_t count = copy_count(rewrite, reader, added);

    rewrite->first_global = rewrite->module->imported_globals + count;
    for (; count > 0; count--) {
        copy_type(rewrite, reader, wasm_skip_global_type);
        rewrite_expression(rewrite, reader);
    }
    for (uint32_t i = 0; i < added; i++)
        WASM_PUT(rewrite->out, TYPE_I64, MUTABLE, OP_I64_CONST, 0, OP_END);
}

static void rewrite_exports(struct rewrite *rewrite, struct wasm_reader *reader) {
    for (uint32_t left = copy_count(rewrite, reader, 2); left > 0; left--) {
        wasm_put_sized(rewrite->out, wasm_read_sized(reader));

        uint8_t kind = wasm_read_byte(reader);
        WASM_PUT(rewrite->out, kind);
        if (kind == KIND_FUNCTION)
            copy_function_index(rewrite, reader);
        else
            wasm_put_u32(rewrite->out, wasm_read_u32(reader));
    }
    wasm_put_sized(rewrite->out, TEXT(WASM_REPORT_EXPORT));
    WASM_PUT(rewrite->out, KIND_FUNCTION);
    wasm_put_u32(rewrite->out, report_function(rewrite->module));
    wasm_put_sized(rewrite->out, TEXT(WASM_LEAVES_EXPORT));
    wasm_put_indexed(rewrite->out, KIND_GLOBAL, rewrite->first_global + GLOBAL_JOINS_LEAVES);
}

static void rewrite_segment(struct rewrite *rewrite, struct wasm_reader *reader) {
    enum {
        INACTIVE = 1,
        NAMES_TABLE = 2,
        OF_EXPRESSIONS = 4,
        ALL = 7
    };
    uint32_t flags = wasm_read_u32(reader);
    bool typed = flags & (INACTIVE | NAMES_TABLE);

    if (flags > ALL)
        wasm_unknown(reader, "kind of element segment", flags);
    wasm_put_u32(rewrite->out, flags);
    if (typed && !(flags & INACTIVE))
        wasm_put_u32(rewrite->out, wasm_read_u32(reader));
    if (!(flags & INACTIVE))
        rewrite_expression(rewrite, reader);
    if (typed && (flags & OF_EXPRESSIONS))
        copy_type(rewrite, reader, wasm_skip_value_type);
    else if (typed)
        buffer_append(rewrite->out, wasm_read_bytes(reader, 1));

    section_rewriter rewrite_item = flags & OF_EXPRESSIONS ? rewrite_expression : copy_function_index;
    for (uint32_t left = copy_count(rewrite, reader, 0); left > 0; left--)
        rewrite_item(rewrite, reader);
}

static void rewrite_elements(struct rewrite *rewrite, struct wasm_reader *reader) {
    for (uint32_t left = copy_count(rewrite, reader, 0); left > 0; left--)
        rewrite_segment(rewrite, reader);
}

/* The module's outline already has the bodies. */
static void rewrite_bodies(struct rewrite *rewrite, struct wasm_reader *reader) {
    wasm_read_bytes(reader, reader->rest.size);
    rewrite_code(rewrite);
}

/* In the order that the format requires. */
static const struct step {
    section_rewriter run;
    enum wasm_section id;
    bool adds; /* so the copy has the section even if the module does not */
} steps[] = {
    {rewrite_types, SECTION_TYPE, true},
    {rewrite_imports, SECTION_IMPORT, true},
    {rewrite_functions, SECTION_FUNCTION, true},
    {rewrite_tables, SECTION_TABLE, false},
    {rewrite_memories, SECTION_MEMORY, false},
    {copy_rest, SECTION_TAG, false},
    {rewrite_globals, SECTION_GLOBAL, true},
    {rewrite_exports, SECTION_EXPORT, true},
    {copy_function_index, SECTION_START, false},
    {rewrite_elements, SECTION_ELEMENT, false},
    {copy_rest, SECTION_DATA_COUNT, false},
    {rewrite_bodies, SECTION_CODE, true},
    {copy_rest, SECTION_DATA, false},
};

static size_t begin_section(struct buffer *out, enum wasm_section id) {
    WASM_PUT(out, (uint8_t)id);
    return wasm_begin_sized(out);
}

static void rewrite_section(struct rewrite *rewrite, const struct step *step) {
    struct text payload = rewrite->module->sections[step->id];
    /* The header's first byte is 0, so it serves as an empty vector that lies within the file. */
    struct text none = {rewrite->module->file.data, 1};
    struct wasm_reader reader = {payload.data ? payload : none, &rewrite->fault};

    if (!payload.data && !step->adds)
        return;

    size_t mark = begin_section(rewrite->out, step->id);
    step->run(rewrite, &reader);
    wasm_expect_end(&reader);
    wasm_end_sized(rewrite->out, mark);
}

/* So that an engine's stack traces still have names. */
static void put_names(const struct wasm_module *module, struct buffer *out) {
    size_t section = begin_section(out, SECTION_CUSTOM);
    uint32_t count = 0;

    wasm_put_sized(out, TEXT("name"));
    WASM_PUT(out, NAME_SUBSECTION_FUNCTIONS);

    size_t subsection = wasm_begin_sized(out);
    for (uint32_t i = 0; i < module->function_count; i++)
        count += module->functions[i].name.size > 0;
    wasm_put_u32(out, count);
    for (uint32_t i = 0; i < module->function_count; i++)
        if (module->functions[i].name.size > 0) {
            wasm_put_u32(out, i + (i >= probe_function(module)));
            wasm_put_sized(out, module->functions[i].name);
        }
    wasm_end_sized(out, subsection);
    wasm_end_sized(out, section);
}

/* Those that hold offsets or indices would now be wrong. */
static bool is_outdated(struct text name) {
    return text_starts_with(name, TEXT(".debug_")) || text_starts_with(name, TEXT("reloc.")) ||
           text_starts_with(name, TEXT("metadata.code.")) || text_equal(name, TEXT("name")) ||
           text_equal(name, TEXT("linking")) || text_equal(name, TEXT("sourceMappingURL")) ||
           text_equal(name, TEXT("external_debug_info"));
}

/* A shared library's dylink section has to be its first. The others go last. */
static void copy_customs(const struct wasm_module *module, bool first, struct buffer *out) {
    for (size_t i = 0; i < module->custom_count; i++) {
        const struct wasm_custom *custom = &module->customs[i];

        if (is_outdated(custom->name) || text_starts_with(custom->name, TEXT("dylink")) != first)
            continue;

        size_t mark = begin_section(out, SECTION_CUSTOM);
        wasm_put_sized(out, custom->name);
        buffer_append(out, custom->payload);
        wasm_end_sized(out, mark);
    }
}

int wasm_instrument(const struct wasm_module *module, const struct instrument_options *options,
                    struct buffer *out, struct instrument_totals *ret_totals, struct error *error) {
    struct rewrite rewrite = {
        .module = module, .options = options, .out = out, .fault = module->import_fault};

    buffer_append(out, TEXT(WASM_HEADER));
    copy_customs(module, true, out);
    for (size_t i = 0; i < ELEMENTSOF(steps) && rewrite.fault.code == 0 && !out->failed; i++)
        rewrite_section(&rewrite, &steps[i]);
    put_names(module, out);
    copy_customs(module, false, out);
    free(rewrite.types);
    free(rewrite.is_leaf);
    inline_plan_release(&rewrite.inlines);
    *ret_totals = rewrite.totals;

    if (out->failed)
        return -ENOMEM;
    if (rewrite.fault.code == 0 && out->size > WASM_SIZE_MAX)
        return error_set(error, -EFBIG, "it would grow past the limit of 1 GiB");
    return wasm_fault_explain(&rewrite.fault, module->file, error);
}
