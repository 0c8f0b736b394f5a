/* SPDX-License-Identifier: Apache-2.0 */
/* The trace reader, and a pass of yajl that does nothing with what it parses. */
#include "common/trace/reader.h"
#include "tests/bench/bench.h"

#include <yajl/yajl_parse.h>

#define CHUNK_SIZE (256 * KIB)

static int count_event(void *count, const struct event *event, struct error *error) {
    (void)event, (void)error;
    ++*(uint64_t *)count;
    return 0;
}

static bool read_ours(struct text text, uint64_t expected) {
    uint64_t count = 0;
    CLEANUP(reader_freep) struct reader *reader = reader_new(count_event, &count);
    struct error error;

    for (size_t size; (size = MIN(text.size, CHUNK_SIZE)) > 0; text = text_skip(text, size))
        if (reader_feed(reader, (struct text){text.data, size}, &error) < 0)
            return false;
    return reader_finish(reader, &error) == 0 && count == expected;
}

/* With no callbacks, yajl converts no number either. */
static bool read_with_yajl(struct text text) {
    yajl_handle yajl = yajl_alloc(NULL, NULL, NULL);
    bool valid = yajl_parse(yajl, (const unsigned char *)text.data, text.size) == yajl_status_ok;

    yajl_free(yajl);
    return valid;
}

int main(int argc, char **argv) {
    if (argc != 4)
        errx(2, "usage: bench-reader ours|yajl DOCUMENT EVENTS");

    struct text text = map_file(argv[2]);
    uint64_t begin = cpu_ns();
    if (!(streq(argv[1], "ours") ? read_ours(text, number(argv[3])) : read_with_yajl(text)))
        errx(EXIT_FAILURE, "cannot read %s", argv[2]);
    print_ns_each(cpu_ns() - begin, number(argv[3]));
    return EXIT_SUCCESS;
}
