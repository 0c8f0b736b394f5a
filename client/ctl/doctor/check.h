/* SPDX-License-Identifier: Apache-2.0 */
/* The checks of `doctor`. To add one, write its function and give it a row in checks.c. */
#pragma once

#include "analysis/read/source.h"
#include "client/ctl/reply.h"

enum outcome {
    /* Of the installation. */
    OUTCOME_NOT_CHECKED,
    OUTCOME_OK,
    OUTCOME_LIMITED, /* it works, with less than it could have */
    OUTCOME_FAILED,
    /* Of an assumption. */
    OUTCOME_NOT_SEEN,
    OUTCOME_CONFIRMED,
    OUTCOME_CONTRADICTED,
    OUTCOME_COUNT,
};

struct result {
    enum outcome outcome;
    /* It goes into bug reports, so it has only numbers, our own words, and names that libnrt gave a relay. */
    struct buffer detail;
    struct buffer private_detail; /* printable, and left out of those */
    const char *next;             /* what to do about the installation, or NULL */
};

/* What the checks look at. */
struct subject {
    yajl_val status;                   /* the daemon's, or NULL */
    struct error no_status;            /* and then why */
    const struct trace_source *source; /* read with observe.h, or NULL */
};

struct check {
    const char *name;
    void (*run)(const struct subject *subject, struct result *result);
    /* Both NULL in a check of the installation. */
    const char *assumption;
    const char *affects;
};

/* It ends with a zeroed one. */
extern const struct check checks[];

/* Sets the outcome, and adds to the detail. */
void result_set(struct result *result, enum outcome outcome, const char *format, ...) PRINTF(3, 4);

typedef void check_function(const struct subject *subject, struct result *result);

/* installation.c */
check_function check_daemon, check_access, check_relay, check_history, check_spool, check_driver;
/* system.c */
check_function check_threads, check_exits, check_python;
/* events.c */
check_function check_type_names, check_keys, check_pairs, check_clocks, check_sync_points, check_arrival,
    check_overlap, check_collectives, check_models;
/* fetches.c */
check_function check_bytes, check_limited_fetches, check_delay, check_core_numbers;
/* model-names.c and statuses.c */
check_function check_model_names, check_statuses;
