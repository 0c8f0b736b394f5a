/* SPDX-License-Identifier: Apache-2.0 */
/* The trace reader. Where the input is cut makes no difference, and what it gives is read back the same. */
#include "common/trace/reader.h"
#include "common/trace/writer.h"
#include "tests/fuzz/fuzz.h"

struct sink {
    struct buffer *out;
    struct writer writer;
};

static int write_line(void *context, const struct event *event, struct error *error) {
    struct sink *sink = context;

    (void)error;
    buffer_commit(sink->out, writer_put(&sink->writer, buffer_reserve(sink->out, WRITER_ROOM), event));
    buffer_append_char(sink->out, '\n');
    return 0;
}

static bool read_in_chunks(struct text input, size_t chunk_size, struct buffer *out) {
    struct sink sink = {.out = out};
    CLEANUP(reader_freep) struct reader *reader = reader_new(write_line, &sink);
    struct error error;
    int r = 0;

    for (size_t size; r == 0 && (size = MIN(chunk_size, input.size)) > 0; input = text_skip(input, size))
        r = reader_feed(reader, (struct text){input.data, size}, &error);
    if (r == 0)
        r = reader_finish(reader, &error);
    return r == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(buffer_release) struct buffer whole = {0}, pieces = {0}, again = {0};
    struct text input = {(const char *)data, size};
    bool valid = read_in_chunks(input, SIZE_MAX, &whole);

    assert(read_in_chunks(input, 1 + size % 97, &pieces) == valid);
    if (valid && whole.size > 0) {
        assert(text_equal(buffer_text(&whole), buffer_text(&pieces)));
        assert(read_in_chunks(buffer_text(&whole), SIZE_MAX, &again) &&
               text_equal(buffer_text(&whole), buffer_text(&again)));
    }
    return 0;
}
