/* SPDX-License-Identifier: Apache-2.0 */
/* What is kept of many executions of one model: sums, a histogram and the slowest whole. Merging two roll-ups
 * gives what adding all their executions to one would. A zeroed roll-up is empty. */
#pragma once

#include "analysis/model/execution.h"
#include "analysis/model/measure.h"

/* Bucket B holds the latencies from 2^(B/16) ns up to the next, so its middle is within 2.2% of them. */
#define BUCKETS_PER_DOUBLING 16U
#define BUCKET_MAX (64 * BUCKETS_PER_DOUBLING)

struct rollup {
    struct interval time; /* in which its executions began; its owner sets this */
    uint64_t count;
    uint64_t timeouts;
    uint64_t device_ns;
    uint64_t total_ns;
    uint64_t latency_ns;
    uint64_t parts_ns[PART_COUNT];
    uint64_t details[DETAIL_COUNT];
    uint64_t first_step; /* as an execution's, of those that finished */
    uint64_t last_step;
    uint64_t memory_bytes;    /* the most */
    uint32_t restart;         /* its owner sets this */
    bool has_details;         /* all of its executions had them */
    bool lacks_slowest;       /* that one was counted by itself, and is not among these */
    struct execution slowest; /* by latency; it names the model */

    struct bucket {
        uint32_t number;
        uint64_t count;
    } * buckets; /* in order */
    size_t bucket_count;
    size_t bucket_capacity;
};

uint32_t rollup_bucket_of(uint64_t latency_ns);

void rollup_release(struct rollup *rollup);

/* Each fails only with -ENOMEM. */
int rollup_add(struct rollup *rollup, const struct execution *execution);
int rollup_merge(struct rollup *rollup, const struct rollup *other);
int rollup_add_bucket(struct rollup *rollup, struct bucket bucket);

/* Makes it stand for only so many of its executions, each taken to be like the whole. */
void rollup_scale(struct rollup *rollup, uint64_t count);

/* Of the latency, by nearest rank. */
uint64_t rollup_percentile(const struct rollup *rollup, unsigned percent);

/* The mean of all but the slowest, which may be a checkpoint. It lies at the slowest's time. */
struct execution rollup_usual(const struct rollup *rollup);
