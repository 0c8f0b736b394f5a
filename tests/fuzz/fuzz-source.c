/* SPDX-License-Identifier: Apache-2.0 */
/* A whole source, and then the judge. Form feeds part the inputs, and where each is cut makes no difference.
 */
#include "analysis/explain/explain.h"
#include "analysis/judge/judge.h"
#include "analysis/read/source.h"
#include "tests/fuzz/fuzz.h"

static int read_input(struct trace_source *source, struct text input, size_t chunk_size) {
    struct error error;
    int r = 0;

    source_begin(source, "input");
    for (size_t size; r == 0 && (size = MIN(chunk_size, input.size)) > 0; input = text_skip(input, size))
        r = source_feed(source, (struct text){input.data, size}, &error);
    if (r == 0)
        r = source_end(source, &error);
    return r < 0 && source_is_foreign(source) ? 0 : r;
}

static void describe(const struct trace_source *source, struct buffer *out) {
    CLEANUP(verdict_release) struct verdict verdict = {0};
    size_t count;
    struct core *const *cores = source_cores(source, &count);

    assert(judge((const struct core *const *)cores, count, JUDGE_ALL, &verdict) == 0 &&
           explain(&verdict) == 0);
    buffer_printf(out, "%ju events", (uintmax_t)source_totals(source)->events);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, ", %zu and %zu", cores[i]->execution_count, cores[i]->open_count);
    for (size_t i = 0; i < verdict.count; i++) {
        assert(utf8_valid(buffer_text(&verdict.findings[i].message)));
        buffer_printf(out, ", %d", verdict.findings[i].kind);
    }
}

/* The size chooses whether there is a window. */
static void play(struct text inputs, size_t chunk_size, struct buffer *out) {
    struct filter filter = FILTER_ALL;
    const struct source_options options = {.filter = &filter, .until_ns = inputs.size % 3 == 0 ? 9000 : 0};
    struct error error;
    int r = 0;

    filter.since_ns = inputs.size % 4 == 0 ? 2000 : 0;

    CLEANUP(source_freep) struct trace_source *source = source_new(&options);
    for (struct text input; r == 0 && text_split(&inputs, '\f', &input);)
        r = read_input(source, input, chunk_size);
    if (r == 0 && source_finish(source, &error) == 0)
        describe(source, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(buffer_release) struct buffer whole = {0}, pieces = {0};
    const struct text inputs = {(const char *)data, size};

    play(inputs, SIZE_MAX, &whole);
    play(inputs, 1 + size % 97, &pieces);
    assert(text_equal(buffer_text(&whole), buffer_text(&pieces)));
    return 0;
}
