/* SPDX-License-Identifier: Apache-2.0 */
/* The inside of the books. books.c fills it, and closing.c makes accounts of it. */
#pragma once

#include "analysis/account/books.h"
#include "common/base/hash.h"

struct attempt {
    uint32_t restart;
    size_t cores;
    struct interval time; /* from its first event to its last known moment; zeros if it has neither */
    struct interval work; /* from its first step to the last that finished; zeros if there is none */
    uint64_t ready_ns;    /* when start-up was over, or 0 if that was not seen */
    bool has_timed_out;   /* after its work */
    bool is_in_doubt;     /* it may have been at work until its last moment */

    /* Of one of its cores. */
    double steps;
    uint64_t executions;
    uint64_t work_ns;
    uint64_t first_step; /* as an execution's */
    uint64_t last_step;

    struct cost *stop; /* that ended it, or NULL */
    uint64_t repeated_ns;
};

/* As compare_jobs() tells them apart. It is zeroed first, so that it can be hashed whole. */
struct job_key {
    char id[sizeof(ORIGIN_UNKNOWN.job_id)];
    char namespace[sizeof(ORIGIN_UNKNOWN.namespace)];
    uint32_t uid;
};

struct job_book {
    struct job_key key;
    struct job_account account;
    struct interval window;
    struct claim_table claims;
    struct attempt *attempts;
    size_t attempt_count;
    size_t attempt_capacity;
    size_t cost_capacity;
    struct host_book **hosts; /* one may be there several times */
    size_t host_count;
    size_t host_capacity;
    UT_hash_handle hh;
};

struct host_book {
    struct host_account account;
    const void *last_user; /* the job or the cost that it was last counted for */
    UT_hash_handle hh;
    char name[];
};

/* Each adds it if need be, and gives NULL when memory runs out. */
struct job_book *books_find_job(struct books *books, const struct core *core);
struct host_book *books_find_host(struct books *books, const struct core *core);
