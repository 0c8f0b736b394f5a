/* SPDX-License-Identifier: Apache-2.0 */
/* Fine histograms of whole executions. One takes a hundred series, so the cores of a job on a host share
 * one for each model. It lasts for as long as any of them holds it. */
#pragma once

#include "analysis/model/execution.h"
#include "analysis/model/origin.h"

/* Twelve a decade from 10 microseconds to 1,000 s, and one for the rest. No bound is more than 22% above the
 * one before, and so no quantile is further off. */
#define LATENCY_BUCKETS (12 * 8 + 2)
#define LATENCY_MODELS_PER_CORE 64

extern const uint64_t latency_bounds[LATENCY_BUCKETS];

struct latency {
    struct latency_key {
        char host[256];
        char job_id[128];
        char namespace[64];
        char model[256];
        uint32_t uid;
    } key; /* padded with NULs */
    size_t holders;
    uint64_t sum_ns;
    uint64_t buckets[LATENCY_BUCKETS]; /* not cumulative */
    UT_hash_handle hh;
};

/* Those that one core holds. Set `table`, which all cores share, and zero the rest. */
struct latencies {
    struct latency **table;
    size_t count;
    struct latency_hold {
        uint64_t model; /* its key */
        uint64_t sum_ns;
        struct latency *latency;
    } holds[LATENCY_MODELS_PER_CORE + 1]; /* the last is for all further models */
};

/* Leaves it empty, and fit for use. */
void latencies_release(struct latencies *latencies);

void latencies_add(struct latencies *latencies, const struct origin *origin,
                   const struct execution *execution);

/* The label of the model that has taken most of the core's time. Empty if there is none. */
struct text latencies_main_model(const struct latencies *latencies);
