/* SPDX-License-Identifier: Apache-2.0 */
/* The summary of a source, in bounded memory. tally.c counts, and summary-table.c and summary-json.c print.
 */
#pragma once

#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/report/quantiles.h"

/* Why a device was idle. */
enum time_use {
    USE_COPIES,
    USE_ALLOCATION,
    USE_WAITS,
    USE_SUBMISSION,
    USE_OTHER,
    USE_UNTRACED,
    USE_COUNT,
};

/* The finished spans of one type and model. */
struct span_row {
    /* It has no padding. */
    struct row_key {
        const char *type;
        uint64_t model;
    } key;
    struct text type;
    struct model model;
    struct quantiles durations;
    UT_hash_handle hh;
};

/* The `user` of each core. */
struct core_tally {
    struct interval window; /* from its first event to its last; zeros if it has had none */
    uint64_t executions;
    struct coverage coverage;
    /* Executions that have only the device's clock cannot be laid over the host's spans. */
    struct interval unsynced_window;
    uint64_t unsynced_busy_ns;
    bool has_unsynced;

    /* Set at the end. */
    uint64_t window_ns;
    uint64_t busy_ns;
    uint64_t idle_ns[USE_COUNT];
};

struct slowest {
    const struct core *core; /* NULL unless two cores finished an execution */
    struct model model;      /* unknown if no two cores share one, and all their executions are compared */
    /* The means of its executions on the device, and of a middling other core's. */
    uint64_t mean_ns;
    uint64_t others_ns;
    /* The same, less the waits for other ranks. */
    uint64_t work_ns;
    uint64_t others_work_ns;
};

struct summary {
    struct trace_source *source;
    struct verdict verdict;
    struct interval window;

    struct span_row *rows; /* at the end, the largest total first */
    uint64_t unpaired_starts;
    uint64_t unpaired_stops;
    uint64_t late_spans;     /* their time may be missing from the causes of idleness */
    uint64_t unlisted_spans; /* of types and models past the limit of rows */
    struct slowest slowest;

    /* While counting. */
    size_t pending; /* intervals, over all cores */
    struct span_row *last_rows[EVENT_TYPE_COUNT + 1];
};

/* Fills in the counts of a zeroed summary. */
int summary_tally(struct summary *summary, char *const *operands, struct error *error);
void summary_release(struct summary *summary);

/* After the verdict. Finds its straggler, or else the core whose device works the longest on an execution. */
int find_slowest(struct summary *summary);

int summary_print_table(struct summary *summary);
int summary_print_json(struct summary *summary);

static inline struct core_tally *tally_of(const struct core *core) {
    return core->user;
}

/* A rank that has had no event is there only for the judge, and a process with only marks has no real core.
 */
static inline bool is_listed(const struct core *core) {
    if (core->has_marks && core->events == 0)
        return false;
    return tally_of(core)->window.stop_ns != 0 || tally_of(core)->executions > 0 || core->open_count > 0;
}

/* Of a brief snapshot, only the device's time is known. */
static inline bool knows_causes(const struct core *core) {
    return !tally_of(core)->has_unsynced && core->events > 0;
}
