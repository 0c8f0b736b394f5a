/* SPDX-License-Identifier: Apache-2.0 */
/* Makes the executions and open spans of a core from its events. The daemon and a source feed it in the same
 * way, so they agree. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/fact-list.h"
#include "analysis/trace/assembly.h"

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
    /* Gets every execution, also those outside the window. Fails only with -ENOMEM. */
    int (*keep)(struct core *core, const struct execution *execution);
};

/* The state between one event of a core and the next. */
struct tracer {
    struct core *core;

    /* nc_local_id counts up by one, unless events were lost or filtered out. */
    uint64_t next_id;
    uint64_t skips;
    bool is_filtered;  /* by the word of its input */
    bool ids_may_skip; /* set it if loss is known by other means */

    bool finishing;
    struct core_spans spans;
    struct assembly assembly;
};

void tracker_init(struct tracker *tracker, const struct core_handlers *handlers, void *context,
                  int (*keep)(struct core *core, const struct execution *execution));
void tracker_release(struct tracker *tracker);

/* Makes it the core's `tracer`, which the functions below need. Neither may move from here on. */
void tracer_init(struct tracer *tracer, struct tracker *tracker, struct core *core);
void tracer_release(struct tracer *tracer);

static inline struct tracker *core_tracker(const struct core *core) {
    return CONTAINER_OF(core->tracer->spans.pairing, struct tracker, pairing);
}

/* Whether a filter is why ids skip, and not loss. If nothing says so, they must skip often, or in most
 * executions. */
static inline bool core_is_filtered(const struct core *core) {
    const struct tracer *tracer = core->tracer;

    return tracer && (tracer->is_filtered ||
                      (tracer->skips >= 4 && (tracer->skips >= core->events / 256 ||
                                              (core->begun >= 4 && tracer->skips >= core->begun / 2))));
}

/* Both are private to core_count(). */
void core_count_slowly(struct core *core, const struct event *event);

static ALWAYS_INLINE void core_count_next(struct core *core, const struct event *event) {
    core->events++;
    core->tracer->next_id = event->record.nc_local_id + 1;
    if (event->worker_gid != -1)
        core->worker_gid = event->worker_gid;
}

/* Counts an event of libnrt's, whether or not it is then added. */
static ALWAYS_INLINE void core_count(struct core *core, const struct event *event) {
    if (LIKELY(event->record.nc_local_id == core->tracer->next_id && event->record.nc_local_id != 0))
        core_count_next(core, event);
    else
        core_count_slowly(core, event);
}

/* Takes the events in ring order. Fails only with -ENOMEM. */
static inline int core_add(struct core *core, const struct event *event, bool in_window) {
    core->numerical_errors += in_window && event->record.event_type == NRTT_NUMERICAL_ERR;
    return core_spans_add(&core->tracer->spans, event);
}

/* Three spans in four are leaves: a plain start, and its stop as the ring's very next event. Such a start
 * need not be kept. So a reader that meets one that may begin a leaf reads one event further.
 * One that finds the recent spans full is no leaf, since making room may give up an older span. */
static inline bool core_may_begin_leaf(const struct core *core, const struct event *event) {
    return event->record.phase == NRTT_PHASE_START && event_is_plain(event) &&
           event->record.event_type != NRTT_NUMERICAL_ERR && core->tracer->spans.recent_count < RECENT_SPANS;
}

static inline bool event_ends_leaf(const struct event *event, const struct event *start) {
    const struct nrtt_event *first = &start->record, *second = &event->record;

    return second->phase == NRTT_PHASE_STOP && second->event_type == first->event_type &&
           second->tracking_id == first->tracking_id && second->nc_local_id == first->nc_local_id + 1 &&
           second->timestamp_ns >= first->timestamp_ns && event_is_plain(event);
}

/* The same as core_count() and core_add() for each of the two. */
void core_add_leaf(struct core *core, const struct event *start, const struct event *stop);

/* Brings `open` up to date, for a core that goes on. */
void core_list_open(struct core *core);

/* No more events will come. `open` is then what was open at the end of the window. */
void core_finish(struct core *core);
