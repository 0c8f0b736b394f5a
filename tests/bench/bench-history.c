/* SPDX-License-Identifier: Apache-2.0 */
/* Writes a simulated history of a 128-core host at 10 ms a step, as the daemon would, and tidies it.
 * Each duration varies at random, since that decides the size. Rank 77 is slow on the device. */
#include "history/batch.h"
#include "history/notes.h"
#include "history/upkeep.h"

#include <stdio.h>

#define CORES 128
#define STEP_NS (10 * NS_PER_MS)
#define STEPS_PER_PASS 10
#define PASSES_PER_WRITE 40

static uint64_t about(uint64_t us, double spread) {
    return (uint64_t)((double)(us * NS_PER_US) * (1 + spread * (drand48() + drand48() - 1)));
}

static struct execution simulate(const struct core *core, uint64_t step, uint64_t time_ns) {
    uint64_t late_us = core->worker_gid == 77 ? 1000 : 0;
    struct execution execution = {
        .model = {605291374318702, TEXT("simulated-llm.neff")},
        .exec_id = step,
        .parts_ns = {[PART_COLLECTIVES] = about(2500 - late_us, 0.04),
                     [PART_BARRIER] = about(25, 0.2),
                     [PART_COMPUTE] = about(6000 + late_us, 0.01),
                     [PART_COPIES] = about(150, 0.1),
                     [PART_RUNTIME] = about(200, 0.1),
                     [PART_CODE] = about(1125, 0.05)},
        .call = TEXT("kmgr_exec_core"),
        .on_device = true,
        .has_gap = true,
    };
    const uint64_t *parts_ns = execution.parts_ns;

    execution.gap_ns = parts_ns[PART_COPIES] + parts_ns[PART_RUNTIME] + parts_ns[PART_CODE];
    execution.device_ns = execution_step(&execution) - execution.gap_ns;
    execution.start_ns = time_ns + execution.gap_ns;
    execution.submit_ns = execution.start_ns - parts_ns[PART_RUNTIME] / 2;
    execution.stop_ns = execution.start_ns + execution.device_ns;
    execution.finish_ns = execution.stop_ns + parts_ns[PART_RUNTIME] / 2;
    return execution;
}

static int write_some(const char *folder, const struct core *cores, uint64_t start_ns, uint64_t first) {
    CLEANUP(batch_release) struct batch batch = {0};
    uint64_t written = 0;
    int r = 0;

    for (uint64_t pass = 0; pass < PASSES_PER_WRITE; pass++)
        for (const struct core *core = cores; core < cores + CORES; core++) {
            const struct origin *origin = &core->process->origin;
            uint64_t key = process_key(origin), step = first + pass * STEPS_PER_PASS;

            if (step == 0)
                note_put_process(
                    batch_lines(&batch, origin->host, owner_of(origin), TABLE_PROCESSES, start_ns), origin);
            for (uint64_t end = step + STEPS_PER_PASS; step < end && r == 0; step++) {
                struct execution execution = simulate(core, step, start_ns + step * STEP_NS);

                r = batch_add_execution(&batch, key, core, &execution);
            }
        }

    CLEANUP(batch_release) struct batch taken = batch_take(&batch, BATCH_ALL);
    return r < 0 ? r : batch_write(&taken, folder, &written);
}

int main(int argc, char **argv) {
    static struct process processes[CORES];
    CLEANUP(freep) struct core *cores = calloc(CORES, sizeof(*cores));
    CLEANUP(packer_freep) struct packer *packer = NULL;
    int r = 0;

    if (!cores)
        return 1;
    if (argc != 5)
        return fputs("usage: bench-history FOLDER START_SECONDS MINUTES SECONDS_UNTIL_TIDY\n", stderr), 2;

    uint64_t start_ns = strtoull(argv[2], NULL, 10) * NS_PER_SEC;
    uint64_t steps = strtoull(argv[3], NULL, 10) * NS_PER_MINUTE / STEP_NS;
    uint64_t upkeep_ns = clock_ns(CLOCK_REALTIME) + strtoull(argv[4], NULL, 10) * NS_PER_SEC;
    for (uint32_t i = 0; i < CORES; i++) {
        processes[i].origin = (struct origin){.host = "sim-node0",
                                              .job_id = "simulated-1",
                                              .producer = i + 1,
                                              .pid = 1000 + i,
                                              .rank = (int32_t)i,
                                              .first_core = (int32_t)i,
                                              .world_size = CORES,
                                              .state = PROCESS_LIVE};
        cores[i] = (struct core){.process = &processes[i], .worker_gid = (int32_t)i};
    }
    for (uint64_t step = 0; step < steps && r == 0; step += PASSES_PER_WRITE * STEPS_PER_PASS)
        r = write_some(argv[1], cores, start_ns, step);
    while (r >= 0 &&
           (r = history_upkeep(argv[1], (struct history_bounds){UINT64_MAX, 365 * NS_PER_DAY, upkeep_ns, 0},
                               &(struct shortage){0}, &packer)) > 0)
        continue;
    return r < 0;
}
