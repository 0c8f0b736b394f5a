/* SPDX-License-Identifier: Apache-2.0 */
/* The summary of a trace, in bounded memory. tally.c counts, findings.c draws conclusions, and
 * summary-table.c and summary-json.c print. */
#pragma once

#include "client/ctl/report/coverage.h"
#include "client/ctl/report/quantiles.h"
#include "client/ctl/report/source.h"
#include "common/base/buffer.h"
#include "common/span/measure.h"

#define OPEN_SPANS_KEPT 16U

/* Why a device was idle. */
enum cause {
    CAUSE_COPIES,
    CAUSE_ALLOCATION,
    CAUSE_WAITS,
    CAUSE_SUBMISSION,
    CAUSE_OTHER,
    CAUSE_UNTRACED,
    CAUSE_COUNT,
};

/* What the daemon knows of a process. A file says nothing. */
enum fate {
    FATE_UNKNOWN,
    FATE_RUNNING,
    FATE_ENDED, /* it closed its trace */
    FATE_DIED,
};

/* The pairing keeps each name once, so equal models have equal keys. It has no padding. */
struct model_key {
    const char *name;
    uint64_t id; /* 0 if there is a name */
};

/* The finished spans of one type and model. */
struct span_row {
    struct row_key {
        uint64_t type; /* as in struct span_key */
        struct model_key model;
    } key;
    struct text type;
    struct model model;
    struct quantiles durations;
    UT_hash_handle hh;
};

/* The executions of one model on one core. */
struct pace {
    struct pace_key {
        struct model_key model;
        const struct traced_core *core;
    } key;
    struct model model;
    uint64_t count;
    uint64_t total_ns;
    UT_hash_handle hh;
};

struct open_span {
    uint64_t type_key;
    struct text type;
    struct model model;
    uint64_t start_ns;
    uint64_t exec_id; /* or EXEC_ID_NONE */
    uint64_t op_id;
    bool has_op_id;
    bool on_device;
    bool unsynced;
    bool doubtful;
};

/* The `user` of each core. */
struct core_tally {
    struct interval window; /* from its first event to its last, if `seen` */
    bool seen;
    uint64_t executions;
    uint64_t executions_ns;
    uint64_t numerical_errors;
    enum fate fate;

    struct coverage coverage;
    /* Executions that have only the device's clock cannot be laid over the host's spans. */
    struct interval unsynced_window;
    struct busy_time unsynced_busy;

    /* The newest that were open at the end, innermost first, and then the oldest. */
    struct open_span open[OPEN_SPANS_KEPT];
    size_t open_count;

    /* Set at the end. */
    uint64_t window_ns;
    uint64_t busy_ns;
    uint64_t idle_ns[CAUSE_COUNT];
};

struct slowest {
    const struct traced_core *core; /* NULL unless two cores finished an execution */
    struct model model;
    bool same_model; /* else no two cores share one, and all their executions are compared */
    uint64_t mean_ns;
    uint64_t others_ns; /* the median of the other cores' means */
    size_t other_count;
};

struct finding {
    const char *kind;
    const struct traced_core *core;
    char *message;
};

struct summary {
    struct traced_cores cores;
    struct input_totals input;
    struct interval window;
    uint64_t asked_ns; /* when the daemon was asked; 0 for a file */

    struct span_row *rows; /* at the end, the largest total first */
    struct pace *paces;
    uint64_t unpaired_starts;
    uint64_t unpaired_stops;
    uint64_t late_spans;     /* their time may be missing from the causes of idleness */
    uint64_t unlisted_spans; /* of types and models past the limit of rows */

    struct slowest slowest;
    struct finding *findings;
    size_t finding_count;
    size_t finding_capacity;

    /* While counting. */
    int failure;
    bool finishing;
    size_t pending; /* intervals, over all cores */
    struct span_row *last_rows[EVENT_TYPE_COUNT];
    struct names type_names; /* the foreign ones */
};

/* Fills in a zeroed summary from FILE, or from the daemon for NULL. */
int summary_tally(struct summary *summary, const char *path, struct error *error);
int summary_conclude(struct summary *summary);
void summary_release(struct summary *summary);

int summary_print_table(struct summary *summary);
int summary_print_json(struct summary *summary);

static inline struct core_tally *tally_of(const struct traced_core *core) {
    return core->spans.user;
}

static inline bool tally_knows_causes(const struct core_tally *tally) {
    return tally->unsynced_busy.total_ns == 0;
}

/* How long the span is known to have been open. 0 if its start is not on host time. */
static inline uint64_t open_span_age(const struct summary *summary, const struct core_tally *tally,
                                     const struct open_span *span) {
    uint64_t until_ns = tally->fate == FATE_RUNNING ? summary->asked_ns : summary->window.stop_ns;

    return span->unsynced ? 0 : saturating_sub(until_ns, span->start_ns);
}

/* Its name made printable, else its id, else "-". It lasts to the end of the enclosing block. */
#define MODEL_LABEL(model) model_label((char[MODEL_LABEL_MAX]){0}, model)
#define MODEL_LABEL_MAX 256
const char *model_label(char *out, struct model model);
