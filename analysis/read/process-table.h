/* SPDX-License-Identifier: Apache-2.0 */
/* Private to the source: its processes and cores, and the one guess at whose an event is.
 *
 * A snapshot or a spool file names its host and boot, and there a producer's id settles it. Otherwise:
 *
 * - Within a document, a core belongs to another process when its pid or its worker_gid differs, or when its
 *   first nc_local_id comes round again.
 * - A core of a later document is one that is already known only if its ids continue, or its first event has
 *   been seen before. Two hosts may well have the same pids.
 * - A document may leave out the host, the producer or the pid. What two of them both give must agree. */
#pragma once

#include "analysis/model/store.h"
#include "analysis/read/seen.h"
#include "analysis/read/snapshot.h"
#include "analysis/trace/filter.h"

/* Each is twice the largest job and more. Cores with events are larger, and may have to be guessed at. */
#define TRACED_CORES_MAX 32768U
#define PROCESS_TABLE_CORES_MAX 524288U

#define RANK_LISTS 4096U

struct source_process {
    struct process process;
    uint64_t recorder;    /* as the process table's, or 0 */
    uint64_t document;    /* the last that it was in */
    uint64_t known_at_ns; /* the moment that its origin describes */
    uint64_t left_out;    /* events, while it was not known to be of the job that is wanted */
    bool in_snapshot;     /* so all of its cores that have had events are here */
    bool was_set_back;    /* its clock, so its latest time is not its last */
    bool is_recalled;     /* its origin is a history's */
    bool is_retired;      /* it has been judged, and its cores are not listed */
    bool is_pinned;       /* by a finding */
    bool is_held;         /* until the next sweep */
    struct source_core *cores;
    struct source_process *next;

    /* Once its recorder and its producer are known, they settle which it is. It has no padding. */
    struct process_name {
        uint64_t recorder, producer, pid;
    } name;
    UT_hash_handle hh;
};

struct source_core {
    struct core core;
    struct core_store store;
    struct process_table *table;
    struct source_core *sibling; /* the next of its process */
    /* In a list of the table's `by_rank`, once a document with its events has ended. */
    struct source_core **list, *prev, *next;
    uint64_t document; /* the last that it was in */
    bool is_returning; /* an earlier one had events of it too */
    bool out_of_order; /* its ids have not always risen */

    struct seen_ids ids;
    struct seen_ids marks;
    uint64_t added_in; /* the last document that had a new event of it */
    uint64_t missing;
    uint64_t met_after; /* how many documents had ended or begun at its latest event */
    bool entered_window;
    bool began_in_window;
    struct filter_clock *clock; /* only with a window */

    /* From its latest snapshot. */
    struct core_record record;
    bool has_record;
    uint64_t record_document; /* whose open spans are wanted */
    struct text last_call;
    uint64_t overwritten;
    struct open_span *open;
    size_t open_count;
    size_t open_capacity;

    max_align_t user[];
};

/* Set the first four members, and zero the rest. */
struct process_table {
    struct tracker *tracker;
    size_t user_size;
    struct interval window;
    struct store_limits limits;
    struct source_process *processes, *last_process;
    struct source_process *named;
    bool has_unnamed;       /* among those of earlier documents */
    unsigned process_count; /* so far */
    size_t traced_count;
    struct core **cores; /* in the order of their first appearance */
    size_t count;
    size_t capacity;
    struct source_core *by_rank[1 + RANK_LISTS]; /* the first list has those whose worker_gid is -1 */

    /* Of the present document. */
    uint64_t document;
    uint64_t recorder; /* a hash of the host and the boot whose daemon wrote it, or 0 */
    const char *input;
    struct stream *streams;
    struct stream *current;
    struct source_process **present; /* the processes that are in it */
    size_t present_count;
    size_t present_capacity;
};

void process_table_release(struct process_table *process_table);
void process_table_end_document(struct process_table *process_table);

/* Each fails with -E2BIG or -ENOMEM. */
int process_table_place(struct process_table *process_table, const struct event *event,
                        struct source_core **ret);
int process_table_find_process(struct process_table *process_table, uint64_t producer, uint32_t pid,
                               struct source_process **ret);
/* Says that the present document calls a process of an earlier one by this producer and pid. */
int process_table_bind(struct process_table *process_table, uint64_t producer, uint32_t pid,
                       struct source_process *process);
int process_table_find_core(struct process_table *process_table, struct source_process *process,
                            uint32_t nc_idx, struct source_core **ret);

/* Among those of earlier documents. NULL if there is none. */
struct source_process *process_table_named(const struct process_table *process_table,
                                           struct process_name name);

/* Gives the core a tracer, unless it has one. */
int process_table_trace(struct source_core *core);

/* Between two documents, for a history. The first adds the process if need be, and the last gives NULL. */
int process_table_recall(struct process_table *process_table, const struct origin *origin,
                         struct source_process **ret);
int process_table_revive(struct process_table *process_table, struct source_process *retired);
struct source_process *process_table_lookup(const struct process_table *process_table,
                                            const struct origin *origin);

/* The first takes their cores off the list, and the second then frees those that are neither pinned nor held.
 */
void process_table_unlist_retired(struct process_table *process_table);
void process_table_sweep(struct process_table *process_table);

/* 0 if both are empty. */
uint64_t process_table_recorder(const char *host, const char *boot);

/* Whether some core may be the rest of one from another document, with events missing between the two. */
bool process_table_has_split_core(const struct process_table *process_table);

/* Of the cores that had events in earlier documents, the next whose worker_gid may agree with that one, or
 * NULL. The first follows NULL. */
struct source_core *process_table_next_of_rank(const struct process_table *process_table, int32_t worker_gid,
                                               const struct source_core *core);

#define RANK_FOREACH(core, process_table, worker_gid) \
    for (struct source_core *core = NULL;             \
         (core = process_table_next_of_rank(process_table, worker_gid, core));)

static inline struct source_core *source_core_of(const struct core *core) {
    return CONTAINER_OF(core, struct source_core, core);
}

static inline struct source_process *source_process_of(const struct core *core) {
    return CONTAINER_OF(core->process, struct source_process, process);
}
