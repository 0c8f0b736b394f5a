/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl wasm-instrument */
#include "client/ctl/wasm/instrument.h"

#include "client/ctl/file.h"
#include "client/ctl/output.h"
#include "client/wasm/instrument.h"
#include "common/json/build.h"

#include <stdio.h>
#include <sys/stat.h>

#define TABLE_SIZE_MAX (16 * MIB)

static struct instrument_options flagged;
static const char *table_path;

const struct flag instrument_flags[] = {
    {"allocations", 0, NULL, "mem is what allocators are asked for, not memory's growth", flag_switch,
     &flagged.allocations, NULL},
    {"count-control", 0, NULL, "count branches, blocks and calls as instructions too", flag_switch,
     &flagged.control, NULL},
    {"host-costs", 0, "FILE", "charge each call of an import: {\"env.log\": 500}", flag_string, &table_path,
     NULL},
    {"no-inlines", 0, NULL, "count inlined functions toward their callers", flag_switch, &flagged.no_inlines,
     NULL},
    {0},
};

static int read_whole(struct file *file, struct buffer *text, struct error *error) {
    struct text chunk;
    int r;

    while ((r = file_read(file, &chunk, error)) > 0) {
        if (text->size + chunk.size > TABLE_SIZE_MAX)
            return error_set(error, -EFBIG, "it is larger than the limit of 16 MiB");
        buffer_append(text, chunk);
    }
    return text->failed ? error_set(error, -ENOMEM, "out of memory") : r;
}

static int read_table(struct host_costs *costs, struct error *error) {
    CLEANUP(file_close) struct file file = FILE_INIT;
    CLEANUP(buffer_release) struct buffer text = {0};
    int r = file_open(&file, table_path, error);

    if (r == 0)
        r = read_whole(&file, &text, error);
    if (r == 0)
        r = host_costs_parse(costs, buffer_text(&text), error);
    return r < 0 ? file_blame(&file, r, error) : 0;
}

static void report(const struct wasm_module *module, const struct instrument_totals *totals) {
    if (flagged.allocations && totals->allocators == 0)
        notice("no function is named as an allocator is, so mem will be 0; was the module stripped?");
    if (table_path && totals->priced_imports < module->imported_functions)
        notice("%u of the %u imported functions are not in the table of host costs, and cost nothing",
               module->imported_functions - totals->priced_imports, module->imported_functions);
}

static int instrument_with(const char *path, const struct instrument_options *options, struct buffer *out,
                           struct error *error) {
    CLEANUP(buffer_release) struct buffer file = {0};
    CLEANUP(wasm_module_release) struct wasm_module module = {0};
    struct instrument_totals totals = {0};
    struct error cause = {""};
    int r = wasm_file_read(path, &file, &cause);

    if (r == 0)
        r = wasm_module_parse(&module, buffer_text(&file), &cause);
    if (r == 0)
        r = wasm_instrument(&module, options, out, &totals, &cause);
    if (r < 0)
        return error_set(error, r, "cannot instrument %s: %s",
                         streq(path, "-") ? "the module" : PRINTABLE(text_of(path)),
                         cause.message[0] ? cause.message : strerror(-r));
    report(&module, &totals);
    return 0;
}

int instrument_file(const char *path, struct buffer *out, struct error *error) {
    struct instrument_options options = flagged;
    int r = table_path ? read_table(&options.host_costs, error) : 0;

    if (r == 0)
        r = instrument_with(path, &options, out, error);
    host_costs_release(&options.host_costs);
    return r;
}

/* The path is made absolute, since the program may change its directory. */
static int add_table_flag(struct json *json, struct error *error) {
    CLEANUP(host_costs_release) struct host_costs costs = {0};
    CLEANUP(freep) char *path = realpath(table_path, NULL);
    int r = read_table(&costs, error);

    if (r < 0)
        return r;
    if (!path)
        return error_set(error, -EUSAGE, "with a script, --host-costs takes a file and not a pipe");
    json_string(json, NULL, "--host-costs");
    json_string(json, NULL, path);
    return 0;
}

int instrument_flags_export(struct error *error) {
    CLEANUP(buffer_release) struct buffer list = {0};
    struct json json = {.out = &list};
    int r = 0;

    json_array(&json, NULL);
    for (const struct flag *flag = instrument_flags; flag->name; flag++)
        if (flag->parse == flag_switch && *(bool *)flag->target) {
            char word[32];

            snprintf(word, sizeof(word), "--%s", flag->name);
            json_string(&json, NULL, word);
        }
    if (table_path && (r = add_table_flag(&json, error)) < 0)
        return r;
    json_end_array(&json);
    buffer_append_char(&list, '\0');
    return list.failed || setenv("NRT_TRACE_WASM_FLAGS", list.data, 1) < 0
               ? error_set(error, -ENOMEM, "out of memory")
               : 0;
}

static bool same_file(const char *a, const char *b) {
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int run_instrument(char **operands, struct error *error) {
    CLEANUP(buffer_release) struct buffer copy = {0};
    CLEANUP(output_release) struct output output = OUTPUT_INIT;
    int r = output_open(&output, error);

    if (r < 0)
        return r;
    if (isatty(output.fd))
        return error_set(error, -EUSAGE, "a module cannot be shown on a terminal; give -o FILE");
    if (output.path && same_file(operands[0], output.path))
        return error_set(error, -EUSAGE, "-o names the original module, which 'tree --wasm' still needs");

    r = instrument_file(operands[0], &copy, error);
    if (r == 0)
        r = output_write(&output, buffer_text(&copy), error);
    return r < 0 ? r : output_finish(&output, error);
}

static const struct flag flags[] = {{.group = instrument_flags}, {.group = output_flags}, {0}};

static const struct verb instrument = {
    .name = "wasm-instrument",
    .operands = "MODULE",
    .summary = "Make a copy of a WASM module that reports its calls and costs",
    .details =
        "The copy gives the same results, and reports through one import, nrt_trace.event. nrt-wasm-run\n"
        "runs it under Node. The offsets in its events are those of MODULE, so 'tree' takes MODULE.\n\n"
        "Example:\n"
        "  nrt-tracectl wasm-instrument app.wasm -o traced.wasm\n"
        "  nrt-wasm-run --fold -o costs.jsonl traced.wasm\n"
        "  nrt-tracectl tree --costs costs.jsonl --wasm app.wasm --format svg -o flame.svg\n",
    .flags = flags,
    .operands_min = 1,
    .operands_max = 1,
    .run = run_instrument,
};
REGISTER(verbs, instrument);
