/* SPDX-License-Identifier: Apache-2.0 */
/* One process, as the monitor holds it. */
#pragma once

#include "analysis/trace/core.h"
#include "daemon/store/facts.h"
#include "daemon/store/producer.h"

/* What stops.h keeps for each process. */
struct stops {
    bool is_due;
    uint64_t taken_ns; /* Unix time of its last snapshot */
    uint64_t count;    /* of those that only its silence called for */
};

/* What exits.h last made its facts from. */
struct known_exit {
    struct process_end ending;
    bool oom_killed;
};

/* A process is watched for as long as the store holds it, so that a brief snapshot can tell of a job that has
 * ended. The metrics show it only for MetricsLinger. */
struct watched {
    uint64_t id;
    struct producer *producer; /* a reference, which may outlast its eviction */
    struct process process;    /* as of the last pass */
    struct tracker tracker;    /* its context is the monitor */
    uint64_t watched_ns;       /* monotonic: when its first event was read */
    uint64_t relay_cpu_ns;
    uint64_t usage_recorded_ns; /* Unix time up to which the history has its usage */
    struct stops stops;
    struct fact_reader fact_reader;
    struct known_exit exit;
    uint32_t meter_count;
    bool ended;     /* it has gone, and its last events have been read */
    bool concluded; /* in this pass */
    bool shown;
    UT_hash_handle hh;
    struct meter *meters[]; /* by core; NULL until it has had an event */
};

#define METER_FOREACH(meter, process)                                                   \
    for (uint32_t core_ = 0; core_ < producer_core_count((process)->producer); core_++) \
        if (((meter) = (process)->meters[core_]))

static inline bool watched_is_import(const struct watched *process) {
    return process->producer->ledger->hello.source == SOURCE_IMPORT;
}
