/* SPDX-License-Identifier: Apache-2.0 */
/* What is known of a job's time, as stretches that come in any order and may overlap, and the one rule that
 * gives each moment its use. Memory is bounded. A zeroed table is empty. */
#pragma once

#include "analysis/account/account.h"

/* Where stretches overlap, the first of these gets the time. What none gets is unknown. */
enum claim {
    CLAIM_HANG,
    CLAIM_CHECKPOINT,
    CLAIM_COMPILER, /* it was seen at work, which may be during start-up */
    CLAIM_STARTUP,
    CLAIM_RESTART,
    CLAIM_UNKNOWN,
    CLAIM_LOAD,
    /* These three go to the checkpoint or the compiling that some rank is in meanwhile, and the waits to its
     * idleness too. Otherwise a stall is unknown, and a wait is work. */
    CLAIM_IDLE,
    CLAIM_STALL,
    CLAIM_WAIT,
    CLAIM_BETWEEN_REQUESTS,
    CLAIM_REPEATED,
    CLAIM_WORK,
    CLAIM_COUNT,
};

/* What it claims is taken to be spread evenly over its time. */
struct claimed {
    struct interval time;
    uint64_t job_ns;  /* of the whole job */
    uint64_t core_ns; /* of single cores, added up */
};

struct claims {
    struct claimed *items;
    size_t count;
    size_t capacity;
    size_t merged; /* how many there were when they were last put in order */
};

struct claim_table {
    struct claims by_claim[CLAIM_COUNT];
};

/* The job had so many cores from that moment on. */
struct width {
    uint64_t since_ns;
    size_t cores;
};

/* Slices in order and without holes. */
struct slices {
    struct time_slice *items;
    size_t count;
    size_t capacity;
    uint64_t repeated_ns; /* what CLAIM_REPEATED got */
};

void claim_table_release(struct claim_table *table);

/* All that can fail do so only with -ENOMEM. */
int claims_add(struct claims *claims, struct claimed claimed);
int claim_table_add(struct claim_table *table, enum claim claim, struct interval time);
int claim_table_resolve(struct claim_table *table, struct interval time, const struct width *widths,
                        size_t width_count, struct slices *ret);

/* Makes a slice begin at that moment, if one reaches over it. */
int slices_cut(struct slices *slices, uint64_t time_ns);
/* Turns up to `ns` within that time into USE_SLOW, and returns how much. */
uint64_t slices_slow_down(struct slices *slices, struct interval time, uint64_t ns);
/* How much of that time has the use. */
uint64_t slices_sum(const struct slices *slices, struct interval time, enum use use);
/* Joins neighbours until there are no more than TIMELINE_SLICES_MAX. */
void slices_thin_out(struct slices *slices);
