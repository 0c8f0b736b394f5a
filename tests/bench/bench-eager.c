/* SPDX-License-Identifier: Apache-2.0 */
/* Eager PyTorch without a relay: a whole host in front of the daemon, or an hour of one core in a history. */
#include "analysis/trace/core.h"
#include "history/batch.h"
#include "history/upkeep.h"
#include "tests/bench/eager.h"

/* As the relay does by default. */
#define POLL_NS (50 * NS_PER_MS)

struct live_core {
    struct nrtt_producer *producer;
    struct eager eager;
};

static void open_core(struct live_core *core, uint32_t rank) {
    const struct nrtt_options options = {.size = sizeof(options), .core_count = 1};

    if (nrtt_open(&core->producer, &options) < 0 || nrtt_attach(core->producer) < 0)
        errx(EXIT_FAILURE, "cannot attach to the daemon");
    nrtt_set_worker_gid(core->producer, 0, (int32_t)rank);
    core->eager = (struct eager){.thread_id = (uint64_t)getpid(), .random = rank};
    for (uint32_t model = 0; model < EAGER_MODELS; model++)
        core->eager.model_ids[model] = nrtt_intern(core->producer, eager_model_name(model));
}

/* Each core has a producer of its own, as it has with a process for each. */
static void run_host(uint32_t count, uint64_t seconds) {
    CLEANUP(freep) struct live_core *cores = calloc(count, sizeof(*cores));

    if (!cores)
        errx(EXIT_FAILURE, "out of memory");
    for (uint32_t rank = 0; rank < count; rank++)
        open_core(&cores[rank], rank);

    const uint64_t began_ns = clock_ns(CLOCK_REALTIME);
    for (uint64_t due_ns = began_ns + POLL_NS; due_ns <= began_ns + seconds * NS_PER_SEC; due_ns += POLL_NS) {
        const struct timespec due = timespec_from_ns(due_ns);

        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &due, NULL);
        for (struct live_core *core = cores; core < cores + count; core++)
            for (core->eager.time_ns = due_ns - POLL_NS; core->eager.time_ns < due_ns;) {
                eager_execute(&core->eager);
                nrtt_write(core->producer, core->eager.events, core->eager.count);
            }
    }
    for (uint32_t rank = 0; rank < count; rank++)
        nrtt_close(cores[rank].producer);
}

int main(int argc, char **argv) {
    if (argc != 4)
        errx(2, "usage: bench-eager host CORES SECONDS");
    run_host((uint32_t)number(argv[2]), number(argv[3]));
    return EXIT_SUCCESS;
}
