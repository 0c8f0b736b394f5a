/* SPDX-License-Identifier: Apache-2.0 */
/* The processes of a simulated job, and the two places to which their events can go. */
#pragma once

#include "analysis/model/origin.h"
#include "client/ctl/simulate/rank.h"
#include "common/base/error.h"

#define HOST_NAME_FORMAT "sim-node%u"

struct simulation {
    struct plan plan;
    const char *job_id;
    uint32_t first_host, host_count; /* the share of the job that is wanted */
    uint64_t lifetime_ns;            /* a process that the scenario does not end lives at least this long */
};

/* A zeroed one may be released. */
struct simulated_process {
    struct origin origin;
    struct names names;
    uint32_t cores;
    struct rank *ranks[CORES_MAX];
};

/* `index` counts through the whole job. The origin is that of a live process. */
struct origin process_origin(const struct simulation *simulation, const struct plan *plan, uint32_t index,
                             uint32_t pid);

int process_init(struct simulated_process *process, const struct simulation *simulation,
                 struct simulated_job *job, uint32_t index, uint32_t pid);
void process_release(struct simulated_process *process);

static inline int32_t process_worker_gid(const struct simulated_process *process, uint32_t core) {
    return process->origin.rank + (int32_t)core;
}

/* Feeds the daemon in real time, from a real process for each simulated one. */
int simulation_run_live(const struct simulation *simulation, struct error *error);

#define SAVE_AS_NAMES "snapshot, host, process"

enum save_as {
    SAVE_AS_SNAPSHOT,
    SAVE_AS_HOST,    /* a plain libnrt document, with pids */
    SAVE_AS_PROCESS, /* and without */
};

/* Writes files into a folder, with no daemon and no waiting. */
int simulation_save(const struct simulation *simulation, const char *folder, enum save_as save_as,
                    struct error *error);
