/* SPDX-License-Identifier: Apache-2.0 */
/* What is known of one logical core of one process: its recent executions, its open spans and its account.
 *
 * The daemon keeps one for each ring, and a source makes one for each core of its input. Both feed it events
 * in the same way, a snapshot carries it from one to the other, and the judge reads nothing else. */
#pragma once

#include "analysis/model/fact-list.h"
#include "analysis/model/hardware.h"
#include "analysis/model/origin.h"
#include "analysis/model/period.h"
#include "analysis/trace/assembly.h"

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

/* Its texts last as long as the pairing. */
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

struct core;

/* Any may be NULL. They are those of struct span_handlers, but for the following. */
struct core_handlers {
    void (*opened)(struct core *core, struct span *span);
    void (*closed)(struct core *core, const struct span *span);
    void (*abandoned)(struct core *core, const struct span *span);
    void (*point)(struct core *core, const struct span *point);
    void (*stray_stop)(struct core *core, const struct event *stop);
    /* In place of `closed` or `abandoned`, for a span that lies outside the window or has no usable times. */
    void (*skipped)(struct core *core, const struct span *span);
    /* For each that starts inside the window. */
    void (*executed)(struct core *core, const struct execution *execution);
};

/* What some cores share. It must not move, and is released after them. */
struct tracker {
    struct pairing pairing;
    const struct core_handlers *handlers;
    void *context;
    struct interval window; /* its stop is exclusive */
    size_t executions_max;  /* that each core keeps */
};

struct core {
    struct process *process;
    void *user;
    uint32_t nc_idx;
    int32_t worker_gid;
    /* From nrt_load_collectives: -1 and 0 until one has begun. */
    int32_t joined_rank;
    uint32_t world_size;

    struct interval seen;  /* from its first host time to its last; zeros until then */
    struct text last_call; /* on the host, to have returned; it ended at `last_call_ns` */
    uint64_t last_call_ns;
    uint64_t numerical_errors;
    uint64_t unknown_phases;
    uint64_t untimed_spans;

    /* The latest, in order. Some from before the window are kept, to tell what is usual. */
    struct execution *executions;
    size_t execution_count;
    size_t execution_capacity;
    uint64_t executions_forgotten; /* of those inside the window */

    /* In order, apart and not empty. They cover all executions inside the window, the forgotten ones too. */
    struct period *periods;
    size_t period_count;

    /* In the order in which they were opened, as of core_list_open() or core_finish(). */
    struct open_span *open;
    size_t open_count;
    size_t open_capacity;
    uint64_t open_total; /* the unlisted ones included */

    /* nc_local_id counts up by one, unless events were lost or filtered out. */
    uint64_t events;
    uint64_t next_id;
    uint64_t skips;
    bool ids_may_skip; /* set it if loss is known by other means */

    bool known_from_start; /* nothing that it did is missing before what is here */
    bool has_marks;
    bool finishing;
    struct core_spans spans;
    struct assembly assembly;
    struct hardware hardware;
};

void tracker_init(struct tracker *tracker, const struct core_handlers *handlers, void *context,
                  size_t executions_max);
void tracker_release(struct tracker *tracker);

/* The core must not move from here on. */
void core_init(struct core *core, struct tracker *tracker, struct process *process, uint32_t nc_idx);
void core_release(struct core *core);

static inline struct tracker *core_tracker(const struct core *core) {
    return CONTAINER_OF(core->spans.pairing, struct tracker, pairing);
}

/* One that has no host time cannot be told to lie outside it. */
static inline bool execution_is_in_window(const struct core *core, const struct execution *execution) {
    struct interval window = core_tracker(core)->window;

    return execution->unsynced ||
           (execution->start_ns >= window.start_ns && execution->start_ns < window.stop_ns);
}

/* Whether ids skip so often that a filter must be the cause, and not loss. */
static inline bool core_is_filtered(const struct core *core) {
    return core->skips >= 4 && core->skips >= core->events / 256;
}

/* Counts an event of libnrt's, whether or not it is then added. */
static inline void core_count(struct core *core, const struct event *event) {
    uint64_t id = event->record.nc_local_id;

    if (UNLIKELY(id != core->next_id || id == 0)) {
        core->has_marks |= event_is_mark(event);
        if (event_is_mark(event))
            return;
        core->known_from_start |= core->events == 0 && id == 1;
        core->skips += core->events > 0 && id != 0;
        if (core->events > 0 && id != 0 && !core->ids_may_skip && !core_is_filtered(core))
            core_spans_gap(&core->spans);
    }
    core->events++;
    core->next_id = id + 1;
    if (event->worker_gid != -1)
        core->worker_gid = event->worker_gid;
}

/* Takes the events in ring order. Fails only with -ENOMEM. */
static inline int core_add(struct core *core, const struct event *event, bool in_window) {
    core->numerical_errors += in_window && event->record.event_type == NRTT_NUMERICAL_ERR;
    return core_spans_add(&core->spans, event);
}

/* Three spans in four are leaves: a plain start, and its stop as the ring's very next event. Such a start
 * need not be kept. So a reader that meets one that may begin a leaf reads one event further.
 * One that finds the recent spans full is no leaf, since making room may give up an older span. */
static inline bool core_may_begin_leaf(const struct core *core, const struct event *event) {
    return event->record.phase == NRTT_PHASE_START && event_is_plain(event) &&
           event->record.event_type != NRTT_NUMERICAL_ERR && core->spans.recent_count < RECENT_SPANS;
}

static inline bool event_ends_leaf(const struct event *event, const struct event *start) {
    const struct nrtt_event *first = &start->record, *second = &event->record;

    return second->phase == NRTT_PHASE_STOP && second->event_type == first->event_type &&
           second->tracking_id == first->tracking_id && second->nc_local_id == first->nc_local_id + 1 &&
           second->timestamp_ns >= first->timestamp_ns && event_is_plain(event);
}

/* The same as core_count() and core_add() for each of the two. */
void core_add_leaf(struct core *core, const struct event *start, const struct event *stop);

/* For the records of a snapshot. Both fail only with -ENOMEM. */
int core_keep_execution(struct core *core, const struct execution *execution);
int core_keep_open(struct core *core, const struct open_span *span);

/* Forgets the oldest executions, down to the tracker's limit. */
void core_trim(struct core *core);

/* Brings `open` up to date, for a core that goes on. */
void core_list_open(struct core *core);

/* No more events will come. `open` is then what was open at the end of the window. */
void core_finish(struct core *core);

/* Its worker_gid, else the rank of its process, else -1. */
int32_t core_rank(const struct core *core);

/* The host's number for it, if the process has said where its own begin. */
static inline uint32_t core_neuroncore(const struct core *core) {
    return (uint32_t)MAX(core->process->origin.first_core, 0) + core->nc_idx;
}

/* How long the span is known to have been open. 0 if its start is not on host time. */
static inline uint64_t open_span_age(const struct core *core, const struct open_span *span) {
    return span->unsynced ? 0 : saturating_sub(core->process->now_ns, span->start_ns);
}
