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

static void record(struct core *core, const struct execution *execution) {
    if (batch_add_execution(core_tracker(core)->context, UINT64_C(1) << 52, core, execution) < 0)
        errx(EXIT_FAILURE, "out of memory");
}

static void write_rollups(struct batch *batch, const char *folder, uint64_t now_ns) {
    CLEANUP(batch_release) struct batch taken = batch_take(batch, now_ns);
    CLEANUP(batch_release) struct batch rollups = {.closed = TAKE_PTR(taken.closed)};

    if (batch_write(&rollups, folder, &(uint64_t){0}) < 0)
        errx(EXIT_FAILURE, "cannot write to %s", folder);
}

/* The roll-ups of one core, as the daemon of a busy host writes them. */
static void write_hour(const char *folder, uint64_t start_ns) {
    static struct process process = {.origin = {.host = "sim-node0", .job_id = "simulated-1"}};
    static struct names names;
    static struct batch batch;
    static struct tracker tracker;
    static struct tracer tracer;
    static struct core core;
    struct eager eager = {.time_ns = start_ns};
    struct event event = {.names = &names};

    eager_name_models(&eager, &names);
    tracker_init(&tracker, &(struct core_handlers){.executed = record}, &batch, core_keep_latest);
    core_init(&core, &process, 0);
    tracer_init(&tracer, &tracker, &core);
    while (eager.time_ns < start_ns + NS_PER_HOUR) {
        eager_execute(&eager);
        for (size_t i = 0; i < eager.count; i++) {
            event.record = eager.events[i];
            core_add(&core, &event, true);
        }
        if (eager.time_ns % POLL_NS == 0)
            write_rollups(&batch, folder, eager.time_ns);
    }
    write_rollups(&batch, folder, BATCH_ALL);
}

/* As the daemon would, so long from now. */
static void pack(const char *folder, uint64_t size, uint64_t later_ns) {
    const struct history_bounds bounds = {size, 30 * NS_PER_DAY, clock_ns(CLOCK_REALTIME) + later_ns, 0};
    CLEANUP(packer_freep) struct packer *packer = NULL;
    int r;

    while ((r = history_upkeep(folder, bounds, &(struct shortage){0}, &packer)) > 0)
        continue;
    if (r < 0)
        errx(EXIT_FAILURE, "cannot pack %s", folder);
}

int main(int argc, char **argv) {
    if (argc == 4 && streq(argv[1], "host"))
        run_host((uint32_t)number(argv[2]), number(argv[3]));
    else if (argc == 4 && streq(argv[1], "hour"))
        write_hour(argv[2], number(argv[3]) * NS_PER_SEC);
    else if (argc == 5 && streq(argv[1], "pack"))
        pack(argv[2], number(argv[3]), number(argv[4]) * NS_PER_SEC);
    else
        errx(2, "usage: bench-eager host CORES SECONDS | hour FOLDER START | pack FOLDER SIZE SECONDS_LATER");
    return EXIT_SUCCESS;
}
