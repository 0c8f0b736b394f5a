/* SPDX-License-Identifier: Apache-2.0 */
/* What is known of one logical core of one process: its executions, its open spans and its account.
 *
 * The daemon keeps one for each ring, and a source makes one for each core of its input. A snapshot carries
 * it from one to the other, and the judge reads nothing else. */
#pragma once

#include "analysis/model/fact-list.h"
#include "analysis/model/origin.h"
#include "analysis/model/period.h"
#include "common/event/event.h"

#include <errno.h>

/* Of a core's open spans, the oldest and the newest are listed. */
#define OPEN_OLDEST_MAX 64U
#define OPEN_NEWEST_MAX 16U

struct process {
    struct origin origin;
    struct fact_list facts;
    /* The last moment that is known of it, on its host's clock. If its state is unknown, this is only the
     * latest event of the document that it came from, which may be another host's. */
    uint64_t now_ns;
    uint64_t latest_ns; /* of its own events */
    /* For one whose origin says too little to find it by. */
    unsigned number;   /* from 1 */
    const char *input; /* the file, or NULL */
};

/* Whether an event's time is later than a moment by which the event had been read. Then the clock has been
 * set back since, and that time says nothing of how long the process has gone on. */
static inline bool is_from_the_future(uint64_t event_ns, uint64_t read_ns) {
    return saturating_sub(event_ns, read_ns) > NS_PER_SEC;
}

/* Its texts last as long as its core. */
struct open_span {
    struct text type;
    struct text algorithm; /* data is NULL if there is none */
    struct model model;
    uint64_t start_ns;
    uint64_t tracking_id;
    uint64_t thread_id;
    uint64_t exec_id; /* or EXEC_ID_NONE */
    uint64_t op_id;   /* or OP_ID_NONE */
    uint32_t code;    /* of the type, or EVENT_TYPE_FOREIGN */
    enum role role;
    bool on_device;
    bool unsynced;
    bool doubtful;      /* its stop may have been lost, or could not have been seen */
    bool only_recorded; /* a snapshot lists it, and its start is not among the events */
};

#define OP_ID_NONE UINT64_MAX

struct core {
    struct process *process;
    void *user;
    struct tracer *tracer;  /* of its events; NULL if it has none */
    struct interval window; /* that was asked about; its stop is exclusive */
    uint32_t nc_idx;
    int32_t worker_gid;
    /* From nrt_load_collectives: -1 and 0 until one has begun. */
    int32_t joined_rank;
    uint32_t world_size;

    struct interval seen;  /* from its first host time to its last; zeros until then */
    struct text last_call; /* on the host, to have returned; it ended at `last_call_ns` */
    uint64_t last_call_ns;
    uint64_t read_bytes; /* copied from the device since it last waited for an execution */
    uint64_t events;     /* of libnrt's */
    uint64_t begun;      /* executions */
    uint64_t numerical_errors;
    uint64_t first_error_ns; /* of those, or 0 */
    uint64_t unknown_phases;
    uint64_t untimed_spans;

    /* The latest, in order. Some from before the window are kept, to tell what is usual. */
    struct execution *executions;
    size_t execution_count;
    size_t execution_capacity;
    uint64_t executions_forgotten; /* of those inside the window */

    /* In order, of one length, and not empty. They cover all executions inside the window that have a host
     * time, the forgotten ones too. In the daemon they cover at least the last twenty minutes. */
    struct period *periods;
    size_t period_count;
    struct period_series sums; /* which holds them */

    /* In the order in which they were opened, as of core_list_open() or core_finish(). */
    struct open_span *open;
    size_t open_count;
    size_t open_capacity;
    uint64_t open_total; /* the unlisted ones included */

    bool known_from_start; /* nothing that it did is missing before what is here */
    bool has_marks;
};

/* Its window is all of time. */
void core_init(struct core *core, struct process *process, uint32_t nc_idx);
void core_release(struct core *core);

/* For a core that goes on, whose executions come once and in order: it keeps the latest of them, and of their
 * periods. Inputs that may overlap go through store.h. Both fail only with -ENOMEM. */
int core_keep_latest(struct core *core, const struct execution *execution);
int core_keep_open(struct core *core, const struct open_span *span);

/* Applies time_shift() to what it has kept. */
void core_shift(struct core *core, int64_t step_ns);

/* One that has no host time cannot be told to lie outside it. */
static inline bool execution_is_in_window(const struct core *core, const struct execution *execution) {
    struct interval window = core->window;

    return execution->unsynced ||
           (execution->start_ns >= window.start_ns && execution->start_ns < window.stop_ns);
}

/* Its worker_gid, else the rank of its process, else -1. */
int32_t core_rank(const struct core *core);

/* The host's number for it, if the process has said where its own begin. */
static inline uint32_t core_neuroncore(const struct core *core) {
    int32_t listed = core_set_at(&core->process->origin.visible_cores, core->nc_idx);

    return listed >= 0 ? (uint32_t)listed : (uint32_t)MAX(core->process->origin.first_core, 0) + core->nc_idx;
}

/* Whether an open span could be a stall: it is surely open, and is neither idleness nor the user's own mark.
 */
static inline bool open_span_is_work(const struct open_span *span) {
    return !span->doubtful && !span->unsynced && span->role != ROLE_IDLE && span->role != ROLE_MARK;
}

/* What the driver has counted against it: zeros, if there is no driver. */
const struct driver_fact *core_driver(const struct core *core);

/* How long the span is known to have been open. 0 if its start is not on host time. */
static inline uint64_t open_span_age(const struct core *core, const struct open_span *span) {
    return span->unsynced ? 0 : saturating_sub(core->process->now_ns, span->start_ns);
}
