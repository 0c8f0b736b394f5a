/* SPDX-License-Identifier: Apache-2.0 */
/* What is kept of one model's executions in one run, in memory that does not grow with them. Zeroed, it is
 * empty. */
#pragma once

#include "client/ctl/history/loads.h"

/* The parts of a latency: those of a step, of which PART_CODE stays empty, and two more. */
enum {
    TAIL_LOAD = PART_COUNT,
    TAIL_QUEUE,
    TAIL_PARTS,
};

/* For JSON, and to follow "in". */
const char *tail_part_key(unsigned part);
const char *tail_part_phrase(unsigned part);

struct model_stats {
    struct rollup sum; /* the texts of its slowest do not last */
    struct band *bands;
    struct loads loads;
};

/* The mean of the slowest 1%. Of a roll-up only the slowest is whole, and stands for those of its latency. */
struct tail {
    double latency_ns;
    double parts_ns[TAIL_PARTS];
    const char *calls[TAIL_PARTS]; /* one that took the most of that part, safe to print; or NULL */
};

void model_stats_release(struct model_stats *stats);

/* Each fails only with -ENOMEM. */
int model_stats_add(struct model_stats *stats, const struct execution *execution);
int model_stats_add_rollup(struct model_stats *stats, const struct rollup *rollup);
int model_stats_merge(struct model_stats *stats, const struct model_stats *other);

/* Of a part, or with PART_COUNT of the whole step. */
double model_stats_mean(const struct model_stats *stats, enum part part);
uint64_t model_stats_percentile(const struct model_stats *stats, unsigned percent);
struct tail model_stats_tail(const struct model_stats *stats);
