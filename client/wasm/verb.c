/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl wasm-instrument */
#include "client/ctl/output.h"
#include "client/wasm/instrument.h"

#include <sys/stat.h>

static int instrument_file(const char *path, struct buffer *out, struct error *error) {
    CLEANUP(buffer_release) struct buffer file = {0};
    CLEANUP(wasm_module_release) struct wasm_module module = {0};
    struct error cause = {""};
    int r = wasm_file_read(path, &file, &cause);

    if (r == 0)
        r = wasm_module_parse(&module, buffer_text(&file), &cause);
    if (r == 0)
        r = wasm_instrument(&module, out, &cause);
    if (r < 0)
        return error_set(error, r, "cannot instrument %s: %s", PRINTABLE(text_of(path)),
                         cause.message[0] ? cause.message : strerror(-r));
    return 0;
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

static const struct verb instrument = {
    .name = "wasm-instrument",
    .operands = "MODULE",
    .summary = "Make a copy of a WASM module that reports its calls and costs",
    .details =
        "The copy gives the same results, and reports through one import, nrt_trace.event. nrt-wasm-run\n"
        "runs it under Node. The offsets in its events are those of MODULE, so 'tree' takes MODULE.\n\n"
        "Example:\n"
        "  nrt-tracectl wasm-instrument app.wasm -o traced.wasm\n"
        "  nrt-wasm-run -o costs.jsonl traced.wasm\n"
        "  nrt-tracectl tree --costs costs.jsonl --wasm app.wasm --format svg -o flame.svg\n",
    .flags = output_flags,
    .operands_min = 1,
    .operands_max = 1,
    .run = run_instrument,
};
REGISTER(verbs, instrument);
