/* SPDX-License-Identifier: Apache-2.0 */
/* A job with one core, on the stand-in of peers/src/libnrt.rs, with or without the relay. It is a library,
 * which Python calls, so that the relay has a stack to sample. Once its ring has made a lap, it obeys a
 * command a line. A period is 10 ms, and has one of vLLM's executions or 25 of eager PyTorch's.
 *
 *     paced COUNT   periods, sleeping in each
 *     busy COUNT    periods with about 10 ms of computing in each
 *
 * It answers with the events recorded and three times in nanoseconds: what went by, the CPU time of all other
 * threads, and the part of that which the stand-in took. */
#include "tests/bench/eager.h"
#include "tests/bench/simulated.h"
#include "tests/unit/random.h"

#include <dlfcn.h>
#include <inttypes.h>

#define PERIOD_NS (10 * NS_PER_MS)
#define LAP 262144U
#define LAP_EXECUTIONS_MAX 20000U
#define STEPS_AN_EXECUTION 2000000U

struct totals {
    uint64_t recorded;
    uint64_t served;
    uint64_t own_ns;
};

static void (*standin_record)(const struct nrtt_event *events, size_t count);
static struct totals (*standin_totals)(void);
static struct rank *rank; /* NULL for eager PyTorch */
static struct eager eager;
static uint64_t simulated_ns;

static void execute(void) {
    struct nrtt_event events[256];

    simulated_ns += PERIOD_NS;
    while (!rank && eager.time_ns < simulated_ns) {
        eager_execute(&eager);
        standin_record(eager.events, eager.count);
    }
    for (size_t count; rank && (count = rank_read(rank, simulated_ns, events, ELEMENTSOF(events))) > 0;)
        standin_record(events, count);
}

static struct totals wait_until_served(void) {
    while (standin_totals().served < standin_totals().recorded)
        usleep(2000);
    return standin_totals();
}

static void make_a_lap(void) {
    /* The relay begins to capture once it has found the daemon. */
    usleep(200000);
    for (unsigned i = 0; standin_totals().recorded < LAP; i++) {
        if (i == LAP_EXECUTIONS_MAX)
            errx(EXIT_FAILURE, "the relay captures too few events, or none");
        execute();
    }
    wait_until_served();
}

/* Dependent loads from a table that fits the second-level cache, so that losing the cache shows too. */
static void compute(void) {
    static uint32_t table[65536];
    static uint64_t state;

    for (unsigned i = 0; i < STEPS_AN_EXECUTION; i++) {
        uint64_t value = random_next(&state);

        state += table[value % ELEMENTSOF(table)]++;
    }
}

static uint64_t others_cpu_ns(void) {
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns();
}

static void measure(bool busy, uint64_t count) {
    const struct totals before = standin_totals();
    const uint64_t others = others_cpu_ns(), began = clock_ns(CLOCK_MONOTONIC);

    for (uint64_t i = 1; i <= count; i++) {
        const struct timespec due = timespec_from_ns(began + i * PERIOD_NS);

        execute();
        if (busy)
            compute();
        else
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }

    /* What a busy round leaves unserved falls into the next. */
    const uint64_t elapsed = clock_ns(CLOCK_MONOTONIC) - began;
    const struct totals after = busy ? standin_totals() : wait_until_served();
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", after.recorded - before.recorded, elapsed,
           others_cpu_ns() - others, after.own_ns - before.own_ns);
}

static void begin_eager(void) {
    CLEANUP(names_release) struct names names = {0};
    void (*standin_name)(uint64_t id, const char *name) = dlsym(RTLD_DEFAULT, "standin_name");

    eager = (struct eager){.time_ns = simulated_ns, .thread_id = (uint64_t)getpid()};
    eager_name_models(&eager, &names);
    for (uint32_t model = 0; model < EAGER_MODELS; model++)
        standin_name(eager.model_ids[model], eager_model_name(model));
}

EXPORT void job_serve(const char *libnrt, const char *shape);

EXPORT void job_serve(const char *libnrt, const char *shape) {
    if (!dlopen(libnrt, RTLD_NOW | RTLD_GLOBAL))
        errx(EXIT_FAILURE, "%s", dlerror());
    standin_record = dlsym(RTLD_DEFAULT, "standin_record");
    standin_totals = dlsym(RTLD_DEFAULT, "standin_totals");

    int (*nrt_init)(int, const char *, const char *) = dlsym(RTLD_DEFAULT, "nrt_init");
    nrt_init(1, "", "");
    /* The lap runs faster than real time, and must not end in the future. */
    simulated_ns = clock_ns(CLOCK_REALTIME) - LAP_EXECUTIONS_MAX * PERIOD_NS;
    if (streq(shape, "eager"))
        begin_eager();
    else
        rank = simulated_core(0, 1, PERIOD_NS, simulated_ns, (uint32_t)getpid());
    if (getenv("LD_PRELOAD"))
        make_a_lap();

    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char line[32]; fgets(line, sizeof(line), stdin);)
        measure(line[0] == 'b', number(line + strcspn(line, " ")));
}
