/* SPDX-License-Identifier: Apache-2.0 */
/* The loop of bench-emit.c, with LTTng-UST in place of the producer library. Run it under with-lttng. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/lttng-provider.h"

#include "tests/bench/bench.h"

#define WARM_UP 524288U

static NOINLINE uint64_t time_loop(uint64_t count) {
    uint64_t begin = cpu_ns();

    for (uint64_t i = 0; i < count; i++) {
        const struct nrtt_event event = {.event_type = NRTT_NRT_TENSOR_READ,
                                         .data.nrt_tensor_read = {i, 4096}};

        lttng_ust_tracepoint(bench, record, &event);
    }
    return cpu_ns() - begin;
}

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: bench-lttng COUNT");
    if (!lttng_ust_tracepoint_enabled(bench, record))
        errx(EXIT_FAILURE, "no LTTng session records the tracepoint");
    time_loop(WARM_UP);
    print_ns_each(time_loop(number(argv[1])), number(argv[1]));
    return EXIT_SUCCESS;
}
