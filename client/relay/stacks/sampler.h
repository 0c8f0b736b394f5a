/* SPDX-License-Identifier: Apache-2.0 */
/* Measures and samples a process that is at work, and sends a FACT_USAGE and its FACT_SAMPLES for each slice
 * of time. It is the watcher's, and samples as often as that thread's share of a CPU allows. */
#pragma once

#include "client/relay/stacks/cgroup.h"
#include "client/relay/stacks/followed.h"

#define SAMPLER_FACTS_MAX 96U

/* It is large. Set `executing`, `cgroup_root` and `followed.with_stacks`, and zero the rest. */
struct sampler {
    const _Atomic uint32_t *executing; /* the thread that last fed each core, or 0 */
    const char *cgroup_root;
    struct followed followed;
    struct quota quota;

    /* Monotonic. The first is 0 while it rests. */
    uint64_t began_ns, sampled_ns;
    uint64_t began_unix_ns;
    uint64_t cpu_ns, cost_ns; /* the thread's so far, and what a round takes of late */
    size_t next_worker;
    bool was_stopped; /* the process, when this round was due; for the caller to set */

    size_t fact_count, stack_bytes;
    struct fact facts[SAMPLER_FACTS_MAX];
    char stacks[128 * KIB];
};

/* Takes a round of samples, and returns when the next is due. */
uint64_t sampler_run(struct sampler *sampler, struct workspace *workspace);

/* Sends what it has. Until the next run, no time is measured. */
void sampler_rest(struct sampler *sampler, struct workspace *workspace);
