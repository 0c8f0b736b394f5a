/* SPDX-License-Identifier: Apache-2.0 */
/* Pairs starts with stops, on host time, in bounded memory.
 *
 * A `struct core_spans` takes the events of one core of one process, in ring order, and calls the handlers
 * of its `struct pairing`.
 *
 * A span is handed over at its stop, so an inner one comes before the one around it. One that has only a
 * device time first waits for its sync point, which follows the execution. */
#pragma once

#include "analysis/trace/clock.h"

#define DEVICE_CORE_NONE UINT32_MAX
#define PAIRING_BYTES_DEFAULT (64 * MIB)
#define RECENT_SPANS 16U

/* A span, or a point event, which is one of no length. It lasts until the handler returns. */
struct span {
    /* For the type, process, core, thread and payload. A start that was kept names no model: see `model`. */
    const struct event *start;
    const struct event *stop; /* NULL for a point and for an open span */
    /* Host time, and start_ns <= stop_ns. While a device span is open, they are the best guess so far. */
    uint64_t start_ns;
    uint64_t stop_ns;
    struct model model;   /* its own, else that of its execution */
    uint64_t exec_id;     /* or EXEC_ID_NONE */
    uint32_t device_core; /* the physical core, or DEVICE_CORE_NONE */
    enum role role;
    bool on_device;
    bool untimed;  /* a time is missing, or the stop's is before the start's, so its length is unknown */
    bool unsynced; /* no sync point, and no host time in the record: the times are the device's */
    bool doubtful; /* events were lost while it was open, and its stop may be among them */
    void *user;    /* NULL, unless the `opened` handler sets it */
};

/* Private to the next two. The span is no constant, since a compiler would then clear each copy with a string
 * instruction, at a tenth of all the cost. */
extern bool span_has_details[EVENT_TYPE_COUNT][PHASE_COUNT];
extern struct span span_blank;

/* Whether it has none of the keys that pairing reads. Most events have none. */
static inline bool event_is_plain(const struct event *event) {
    return !event->is_verbatim && event->record.event_type != EVENT_TYPE_FOREIGN &&
           !span_has_details[event->record.event_type][phase_index(event->record.phase)];
}

/* All that a plain start says. */
static ALWAYS_INLINE void span_begin(struct span *span, const struct event *start) {
    *span = span_blank;
    span->start = start;
    span->start_ns = span->stop_ns = start->record.timestamp_ns;
    span->role = event_role(start);
}

struct core_spans;

/* Any may be NULL. Each span that is opened is later closed or abandoned, unless its core is released. */
struct span_handlers {
    void (*opened)(struct core_spans *core, struct span *span);
    void (*closed)(struct core_spans *core, const struct span *span);
    /* It was open at core_spans_finish(), or was the oldest of its kind when room ran out. */
    void (*abandoned)(struct core_spans *core, const struct span *span);
    void (*point)(struct core_spans *core, const struct span *point);
    /* A stop whose start was not seen. */
    void (*stray_stop)(struct core_spans *core, const struct event *stop);
};

/* Each kind has room of its own. A server may have a mark open for each request that waits behind a call that
 * hangs, and that call is then the oldest span of all. */
enum span_kind {
    SPANS_OF_LIBNRT,
    SPANS_OF_MARKS,
    SPAN_KIND_COUNT,
};

/* What some cores share. Set the first three members and zero the rest; release it after its cores. */
struct pairing {
    const struct span_handlers *handlers;
    void *context;
    size_t bytes_max; /* for each kind, beyond a few events for each core; 0 for PAIRING_BYTES_DEFAULT */

    size_t bytes[SPAN_KIND_COUNT];
    struct held *spare;
    struct names names; /* of models, and of types that the table lacks */
    struct names mark_names;
};

/* Set `pairing`, and `user` if it helps, and zero the rest. */
struct core_spans {
    struct pairing *pairing;
    void *user;

    uint64_t evicted; /* starts that were abandoned for lack of room */

    /* Open spans. Nearly every stop finds its start at the top of `recent`, with no hashing. */
    size_t recent_count;
    struct held *recent[RECENT_SPANS];
    struct held *older;
    struct held *older_of[SPAN_KIND_COUNT]; /* the same spans, as lists */
    uint64_t gaps;

    struct held *waiting, *waiting_last;
    size_t waiting_count;
    size_t overdue_count;  /* of those, how many were there at the last settle */
    uint64_t waited_count; /* so far */
    struct core_clock clock;
    struct model last_model;
    struct named_execution *named;
};

void pairing_release(struct pairing *pairing);

/* A copy of the text that lasts as long as the pairing. Equal texts give the same copy. */
struct text pairing_keep(struct pairing *pairing, struct text text);
struct text pairing_keep_mark(struct pairing *pairing, struct text name);

/* Calls no handler. */
void core_spans_release(struct core_spans *core);

/* Fails only with -ENOMEM, and may be called again after that. */
int core_spans_add(struct core_spans *core, const struct event *event);

/* Says that events were lost just here. What is open becomes doubtful, but can still be closed. */
static inline void core_spans_gap(struct core_spans *core) {
    core->gaps++;
}

/* For a live reader, after each pass over the ring, even an empty one. Stops waiting for the sync points of
 * spans that were already waiting at the previous call. */
void core_spans_settle(struct core_spans *core);

/* Applies time_shift() to all that it holds. */
void core_spans_shift(struct core_spans *core, int64_t step_ns);

/* No more events will come: hands over all that waits, then abandons what is open, newest first. */
void core_spans_finish(struct core_spans *core);

/* Visits the open spans in the order in which they were opened. */
void core_spans_each_open(struct core_spans *core, void (*visit)(void *context, const struct span *span),
                          void *context);

static inline uint32_t span_type(const struct span *span) {
    return span->start->record.event_type;
}

/* It lasts as long as the pairing. */
static inline struct text span_name(struct pairing *pairing, const struct span *span) {
    if (LIKELY(span_type(span) != EVENT_TYPE_FOREIGN))
        return event_types[span_type(span)].name;
    if (!span->start->is_verbatim)
        return event_type_name(span->start);
    return (span->role == ROLE_MARK ? pairing_keep_mark : pairing_keep)(pairing,
                                                                        event_type_name(span->start));
}

static inline uint64_t span_duration(const struct span *span) {
    return span->stop_ns - span->start_ns;
}

/* Reads a key of the start's payload, else of the stop's. */
static inline bool span_number(const struct span *span, enum key key, uint64_t *ret) {
    return event_number(span->start, key, ret) || (span->stop && event_number(span->stop, key, ret));
}
