/* SPDX-License-Identifier: Apache-2.0 */
/* Two runs, and their models side by side. compare.c reads and owns them, pairs.c pairs the models, limits.c
 * judges the pairs, and print.c shows it all. */
#pragma once

#include "client/ctl/compare/model-stats.h"
#include "common/base/hash.h"

enum run {
    BEFORE,
    AFTER,
    RUN_COUNT
};

/* A model goes by its name, since processes may give it different ids. */
struct named_model {
    struct model_stats stats;
    uintptr_t process; /* tells apart those that ran it; 0 if several did */
    UT_hash_handle hh;
    char name[];
};

struct run_stats {
    struct named_model *models;
    uint64_t executions;
    uint64_t timeouts;
    struct loads loads;
    bool is_warming_up; /* on some core, to its end */
};

enum paired_by {
    PAIRED_BY_NOTHING, /* it is of one run only */
    PAIRED_BY_NAME,
    PAIRED_BY_PATH,
    PAIRED_BY_ORDER,
    PAIRED_BY_ELIMINATION,
    PAIRED_BY_REQUEST,
};

struct model_pair {
    struct model_stats runs[RUN_COUNT];
    const char *names[RUN_COUNT]; /* the first of each run, or NULL */
    size_t name_counts[RUN_COUNT];
    enum paired_by paired_by;
};

static inline const char *pair_name(const struct model_pair *pair) {
    return pair->names[pair->names[AFTER] ? AFTER : BEFORE];
}

struct comparison {
    struct run_stats runs[RUN_COUNT];
    struct model_pair *pairs;
    size_t pair_count;
};
