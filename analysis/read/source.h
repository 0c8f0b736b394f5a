/* SPDX-License-Identifier: Apache-2.0 */
/* One reader of the daemon, or of any number of files in any mix of formats, with a window and filters.
 *
 * The caller brings the bytes: for each input, source_begin(), source_feed() with chunks of any size, and
 * source_end(). Spans go to the handlers as they are paired. After source_finish(), each core has its
 * executions and open spans, and its process has its origin. An event that is in two inputs counts once. */
#pragma once

#include "analysis/read/snapshot.h"
#include "analysis/trace/filter.h"

struct trace_source;

struct source_options {
    const struct filter *filter;
    uint64_t until_ns; /* exclusive; 0 for no end */
    const char *job;   /* NULL for all */

    const struct core_handlers *handlers; /* may be NULL, as may the next */
    /* Gets each event in the window, after the starts of the spans that are open where the window begins. */
    int (*take_event)(struct core *core, const struct event *event, struct error *error);
    void *context;         /* see source_context() */
    size_t user_size;      /* each core's `user` points to this many bytes, zeroed at first */
    size_t executions_max; /* to keep, over all cores; 0 for as many as the judge can use */
};

struct source_totals {
    uint64_t events;  /* that the filters and the window let through */
    uint64_t read;    /* all */
    uint64_t lost;    /* from a ring, or missing among the ids of a file */
    uint64_t earlier; /* before a plain file begins, which does not say whether they were lost or fetched */
    uint64_t invalid;
    uint64_t dropped;   /* before they reached a ring */
    uint64_t ownerless; /* left out for `job`, because no input describes their process */
    uint64_t unknown_phases;
    uint64_t untimed_spans;
    uint64_t framework_rows;       /* of neuron-explorer, which are left out */
    uint64_t executions_forgotten; /* the oldest, past the source's limit */
    uint64_t processes;            /* that the filters let through */
    bool has_pids;
    bool may_be_split;               /* a process may count as two, for a gap between two plain files */
    bool is_cut;                     /* some evidence has only the last events of each core */
    bool is_brief;                   /* some snapshot has no events */
    bool is_spool;                   /* some input describes its processes after their events */
    struct snapshot_header evidence; /* the last that has a trigger */
};

/* NULL when memory runs out. The options' pointers must outlast it. */
struct trace_source *source_new(const struct source_options *options);
void source_free(struct trace_source *source);
DEFINE_CLEANUP(struct trace_source *, source_free)

/* Spool files give origins last, so their events can be chosen by job only if another source has read them
 * first. This one then owns that. */
void source_take_scout(struct trace_source *source, struct trace_source *scout);
/* Whether the document that is being read has had events after its origins, and so needs no scout. */
bool source_names_jobs_first(const struct trace_source *source);

/* `name` tells the processes of this input from those of others, in reports. It may be NULL. */
void source_begin(struct trace_source *source, const char *name);
/* Bad text gives -EBADMSG, and a message with the cause and the position. */
int source_feed(struct trace_source *source, struct text chunk, struct error *error);
int source_end(struct trace_source *source, struct error *error);
/* After -EBADMSG: whether the input is JSON of some other kind, so that the next one may begin. */
bool source_is_foreign(const struct trace_source *source);

/* For the daemon: says, before the text of a snapshot, that the packets of records.h will follow it. */
void source_expect_packets(struct trace_source *source);
/* Takes the whole packets off the front of the bytes. Returns 1 after the last, which ends the input. */
int source_feed_packets(struct trace_source *source, struct text *bytes, struct error *error);

/* No input but histories will follow. */
int source_end_events(struct trace_source *source, struct error *error);
int source_finish(struct trace_source *source, struct error *error);

/* Returns `r`, and sets the message if it is a source's -E2BIG or another negative errno. */
int source_explain(int r, struct error *error);

/* In the order of their first appearance. Before source_finish(), those so far. */
struct core *const *source_cores(const struct trace_source *source, size_t *ret_count);
const struct source_totals *source_totals(const struct trace_source *source);

#define SOURCE_FOREACH(core, source)                                                       \
    for (size_t core##_index = 0, core##_count = 0;                                        \
         (source) && (source_cores(source, &core##_count), core##_index < core##_count) && \
         ((core) = source_cores(source, &core##_count)[core##_index]);                     \
         core##_index++)

/* After source_finish(): the wanted process that follows `previous`, which is NULL at first. It may have no
 * cores. */
const struct process *source_next_process(const struct trace_source *source, const struct process *previous);

/* For the handlers, which cannot fail: a negative errno ends the reading after the present event. */
void *source_context(const struct core *core);
void source_fail(const struct core *core, int r);

/* Whether the core's ids have not always risen, so that they are no evidence of whose it is. */
bool source_is_out_of_order(const struct core *core);
