/* SPDX-License-Identifier: Apache-2.0 */
/* The compact writer, on a file of records. peers/src/document.rs does the same with serde_json. */
#include "client/ctl/simulate/scenario.h"
#include "common/trace/writer.h"
#include "tests/bench/bench.h"

#define CHUNK_SIZE (256 * KIB)
#define LOOKAHEAD 2048

static char chunk[CHUNK_SIZE + WRITER_ROOM];

static char *flush(const char *end, FILE *file) {
    if (file)
        fwrite(chunk, 1, (size_t)(end - chunk), file);
    return chunk;
}

/* With no file, each full chunk is thrown away. */
static void write_document(struct text records, const struct names *names, FILE *file) {
    struct writer writer = {0};
    struct event event = {.names = names};
    char *out = stpcpy(chunk, DOCUMENT_HEAD);

    for (size_t at = 0; at < records.size; at += sizeof(event.record)) {
        /* As scan_read() does. The peer does the same. */
        __builtin_prefetch(records.data + at + LOOKAHEAD);
        __builtin_prefetch(records.data + at + LOOKAHEAD + 64);
        memcpy(&event.record, records.data + at, sizeof(event.record));
        event.worker_gid = (int32_t)event.record.nc_idx;
        if (at > 0)
            *out++ = ',';
        out = writer_put(&writer, out, &event);
        if (out >= chunk + CHUNK_SIZE)
            out = flush(out, file);
    }
    flush(stpcpy(out, DOCUMENT_TAIL), file);
}

int main(int argc, char **argv) {
    CLEANUP(names_release) struct names names = {0};
    uint64_t id;

    if (argc != 3)
        errx(2, "usage: bench-writer print|reused RECORDS");

    struct text records = map_file(argv[2]);
    names_add(&names, TEXT(MAIN_MODEL_NAME), &id);
    if (streq(argv[1], "print")) {
        write_document(records, &names, stdout);
        return EXIT_SUCCESS;
    }

    write_document(records, &names, NULL);
    uint64_t begin = cpu_ns();
    write_document(records, &names, NULL);
    print_ns_each(cpu_ns() - begin, records.size / sizeof(struct nrtt_event));
    return EXIT_SUCCESS;
}
