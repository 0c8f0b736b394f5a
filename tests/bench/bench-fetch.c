/* SPDX-License-Identifier: Apache-2.0 */
/* The two ends of the daemon: a producer that loads a file of records, and a client that times a request. */
#include "client/connection/connection.h"
#include "client/ctl/simulate/scenario.h"
#include "client/producer/producer.h"
#include "tests/bench/eager.h"

#include <nrt-trace/producer.h>

#define CORES 4U

static void load(struct text records) {
    const size_t count = records.size / sizeof(struct nrtt_event);
    const struct nrtt_options options = {sizeof(options), CORES, (uint32_t)(count / CORES), 1024};
    struct nrtt_producer *producer = NULL;

    if (nrtt_open(&producer, &options) < 0 || nrtt_attach(producer) < 0)
        errx(EXIT_FAILURE, "cannot attach to the daemon");
    nrtt_intern(producer, MAIN_MODEL_NAME);
    for (uint32_t core = 0; core < CORES; core++)
        nrtt_set_worker_gid(producer, core, (int32_t)core);
    for (uint32_t model = 0; model < EAGER_MODELS; model++)
        nrtt_intern(producer, eager_model_name(model));
    for (size_t i = 0; i < count; i++) {
        struct event event = {.record = ((const struct nrtt_event *)(const void *)records.data)[i]};

        if (event_is_mark(&event))
            producer_write_mark(producer, &event);
        else
            nrtt_write(producer, &event.record, 1);
    }
    nrtt_close(producer);
}

/* Prints the nanoseconds that went by, and the size of the reply. */
static void ask(const char *text) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;
    CLEANUP(buffer_release) struct buffer request = {0};
    uint64_t begin = clock_ns(CLOCK_MONOTONIC), size = 0;
    struct error error;
    struct text part;

    buffer_append(&request, text_of(text));
    if (connection_open(&connection, &error) < 0 || connection_send(&connection, &request, &error) < 0)
        errx(EXIT_FAILURE, "%s", error.message);
    for (int more = 1; more; size += part.size)
        if ((more = connection_read(&connection, &part, &error)) < 0)
            errx(EXIT_FAILURE, "%s", error.message);
    print_ns_each(clock_ns(CLOCK_MONOTONIC) - begin, 1);
    print_ns_each(size, 1);
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: bench-fetch load RECORDS, or bench-fetch ask REQUEST");
    if (streq(argv[1], "load"))
        load(map_file(argv[2]));
    else
        ask(argv[2]);
    return EXIT_SUCCESS;
}
