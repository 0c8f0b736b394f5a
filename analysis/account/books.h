/* SPDX-License-Identifier: Apache-2.0 */
/* Works out the accounts of jobs and hosts. Executions and roll-ups stream in, each core is settled once it
 * has had its last, and a verdict closes the books. Memory grows with the jobs and not with their lengths. */
#pragma once

#include "analysis/account/claims.h"
#include "analysis/account/core-time.h"

/* The books' own, for one core. Its `user` points to one, zeroed at first. */
struct core_book {
    struct job_book *job;
    struct habit habit;
    uint64_t given;      /* executions that it was ever given */
    uint64_t executions; /* that finished */
    uint64_t work_ns;
    uint64_t timeout_ns; /* when the last timeout ended */
    bool is_whole;       /* nothing came before the first of its ends */

    /* Its first and its last execution, or all roll-ups of its first and of its last stretch of time. */
    struct book_end {
        struct interval time;
        uint64_t seen_ns; /* the furthest that an execution is known to reach */
        uint64_t sum_ns;  /* of the roll-ups' steps */
        uint64_t step;    /* as an execution's */
    } first, last;
};

/* Zeroed, they are empty. */
struct books {
    struct job_account *jobs;   /* once closed: in the order of their first executions */
    struct host_account *hosts; /* once closed: the costliest first */
    size_t host_count;

    struct job_book *job_table;
    struct host_book *host_table;
    struct claims gaps;
    void (*release_user)(void *user); /* may be NULL */
};

void books_release(struct books *books);

/* NULL when memory runs out. Only its `user` is of use before the books are closed. */
struct job_account *books_job_of(struct books *books, const struct core *core);

/* Each fails only with -ENOMEM. */
int books_add_execution(struct books *books, const struct core *core, const struct execution *execution);
int books_add_rollup(struct books *books, const struct core *core, const struct rollup *rollup);
/* A snapshot has a core's earlier executions only as periods. Makes roll-ups of those that lie before all
 * that the books were given, and stops at the first error. */
typedef int rollup_visitor(void *context, const struct core *core, const struct rollup *rollup);
int books_visit_forgotten(const struct core *core, rollup_visitor *visit, void *context);
/* Something that ran in that time may be missing. */
int books_add_gap(struct books *books, struct interval time);
/* The cores are whole attempts. They need not outlast this. */
int books_settle(struct books *books, const struct core *const *cores, size_t count);
/* The accounts refer to the verdict. */
int books_close(struct books *books, const struct verdict *verdict);
