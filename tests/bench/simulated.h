/* SPDX-License-Identifier: Apache-2.0 */
/* The simulated job whose events the benchmark's programs use: one healthy process that never ends. */
#pragma once

#include "client/ctl/simulate/rank.h"
#include "tests/bench/bench.h"

/* It lasts until the program ends. */
static inline struct rank *simulated_core(uint32_t core, uint32_t cores, uint64_t period_ns,
                                          uint64_t start_ns, uint32_t pid) {
    const struct plan plan = {
        .hosts = 1,
        .processes = 1,
        .cores = cores,
        .group = cores,
        .start_ns = start_ns,
        .period_ns = period_ns,
        .steps = NEVER,
    };
    CLEANUP(names_release) struct names names = {0};
    struct rank *rank;
    struct simulated_job *job;

    if (job_new(&job, &plan, 0) < 0 || rank_new(&rank, job, core, pid, &names) < 0)
        errx(EXIT_FAILURE, "out of memory");
    return rank;
}
