/* SPDX-License-Identifier: Apache-2.0 */
/* Emitting, through the shared library and into rings of the default size. */
#include "tests/bench/bench.h"

#include <inttypes.h>
#include <nrt-trace/producer.h>
#include <pthread.h>

#define LAP 262144U
#define THREADS_MAX 2U

static struct nrtt_producer *producer;
static uint64_t events;
static pthread_barrier_t warmed_up;

static void attach(uint32_t cores) {
    int r = nrtt_open(&producer,
                      &(struct nrtt_options){.size = sizeof(struct nrtt_options), .core_count = cores});

    if (r < 0 || (r = nrtt_attach(producer)) < 0)
        errx(EXIT_FAILURE, "cannot attach to the daemon: %s", strerror(-r));
}

static ALWAYS_INLINE void emit(uint32_t core, uint64_t i) {
    nrtt_start(producer, core, NRTT_NRT_TENSOR_READ, &(union nrtt_data){.nrt_tensor_read = {i, 4096}});
}

/* The barrier stands for a workload's own code, and keeps the compiler from hoisting the check. */
static NOINLINE uint64_t time_loop(uint32_t core, uint64_t count) {
    uint64_t begin = cpu_ns();

    for (uint64_t i = 0; i < count; i++) {
        emit(core, i);
        __asm__ volatile("" ::: "memory");
    }
    return cpu_ns() - begin;
}

static NOINLINE uint64_t time_empty_loop(uint64_t count) {
    uint64_t begin = cpu_ns();

    for (uint64_t i = 0; i < count; i++)
        __asm__ volatile("" ::: "memory");
    return cpu_ns() - begin;
}

struct worker {
    pthread_t thread;
    uint32_t core;
    uint64_t ns;
};

static void *work(void *argument) {
    struct worker *worker = argument;

    time_loop(worker->core, LAP);
    pthread_barrier_wait(&warmed_up);
    worker->ns = time_loop(worker->core, events);
    return NULL;
}

static void measure_threads(uint32_t threads, uint32_t cores) {
    struct worker workers[THREADS_MAX];
    uint64_t ns = 0;

    attach(cores);
    pthread_barrier_init(&warmed_up, NULL, threads);
    for (uint32_t i = 0; i < threads; i++) {
        workers[i].core = i % cores;
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    for (uint32_t i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        ns = MAX(ns, workers[i].ns);
    }
    print_ns_each(ns, events);
}

static void measure_off(void) {
    if (nrtt_open(&producer, NULL) < 0 || nrtt_enabled(producer))
        errx(EXIT_FAILURE, "this needs a folder with no daemon in it");
    print_ns_each(time_loop(0, events), events);
}

static int compare(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Prints the median, p99, p99.9 and maximum of one lap. Each includes one reading of the clock. */
static void time_lap(uint64_t period_ns, bool emitting) {
    static uint64_t times[LAP];

    memset(times, 0, sizeof(times));
    for (uint64_t i = 0, begin = 0; i < LAP; i++) {
        for (uint64_t due = begin + period_ns; (begin = clock_ns(CLOCK_MONOTONIC)) < due;)
            continue;
        if (emitting)
            emit(0, i);
        times[i] = clock_ns(CLOCK_MONOTONIC) - begin;
    }
    qsort(times, LAP, sizeof(*times), compare);
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", times[LAP / 2], times[LAP - LAP / 100],
           times[LAP - LAP / 1000], times[LAP - 1]);
}

/* A line each for the first lap, the second, and the same loop with no emit in it. */
static void measure_latency(uint64_t rate) {
    attach(1);
    time_lap(NS_PER_SEC / rate, true);
    time_lap(NS_PER_SEC / rate, true);
    time_lap(NS_PER_SEC / rate, false);
}

int main(int argc, char **argv) {
    const char *mode = argc == 3 ? argv[1] : "";

    events = argc == 3 ? number(argv[2]) : 0;
    if (streq(mode, "one"))
        measure_threads(1, 1);
    else if (streq(mode, "shared"))
        measure_threads(2, 1);
    else if (streq(mode, "separate"))
        measure_threads(2, 2);
    else if (streq(mode, "off"))
        measure_off();
    else if (streq(mode, "empty"))
        print_ns_each(time_empty_loop(events), events);
    else if (streq(mode, "latency") && events > 0)
        measure_latency(events);
    else
        errx(2, "usage: bench-emit one|shared|separate|off|empty COUNT, or bench-emit latency RATE");
    nrtt_close(producer);
    return EXIT_SUCCESS;
}
