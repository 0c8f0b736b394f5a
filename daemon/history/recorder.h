/* SPDX-License-Identifier: Apache-2.0 */
/* Writes the history. The loop only fills a batch. Every few seconds a thread of libuv's pool takes that to
 * disk, so a slow or full disk costs history, which is then marked as a gap, and never capture. */
#pragma once

#include "analysis/judge/judge.h"
#include "daemon/base/clock-watch.h"
#include "daemon/history/gaps.h"
#include "daemon/history/history-dir.h"
#include "daemon/store/store.h"

#include <uv.h>

/* How far a core has been written. It starts zeroed, and again with each history dir. */
struct core_progress {
    uint64_t generation; /* of the history dir that the rest is about */
    struct bookmark mark;
    bool is_replaying; /* it has yet to pass an earlier daemon's bookmark */
    uint64_t known_ns; /* up to which each moment is in an execution's step or in a gap; 0 at first */
    uint64_t hour;     /* in which its process was last noted, counting from 1 */
    uint64_t epoch;    /* the recorder's, at that time */
    uint64_t errors_noted_ns[2]; /* numerical, and of the hardware */
};

/* Set the first three members, and zero the rest. */
struct recorded_core {
    struct core *core;
    const struct producer *producer;
    uint64_t first_ticket; /* at which its ring began to be read */

    struct core_progress progress;
    struct recorded_core *prev, *next;
};

struct recorder {
    struct store *store;
    struct clock_watch *clock;
    struct recorded_core *cores;
    uint64_t started_ns; /* monotonic */
    uv_timer_t timer;
    bool is_open;
    bool is_soon;                    /* the timer is set for a batch, and not merely for upkeep */
    struct history_dir *history_dir; /* NULL for no history */
    uint64_t generation;

    struct batch batch;
    uint64_t batch_began_ns;
    struct gap_list gaps;
    uint64_t opened_ns; /* Unix time from which the folder has been written */
    uint64_t epoch;     /* goes up whenever the rows of processes may have been lost */
    int failure;        /* of the last write, or else of the last upkeep */

    struct delivery *delivery; /* that the pool has */
    struct delivery *last;     /* that recorder_release() writes */
    bool is_wanted;            /* another, as soon as that is done */
    bool wants_all;            /* in the next, also the roll-ups that are still open */
    uint64_t delivered;
};

void recorder_open(struct recorder *recorder, uv_loop_t *loop, struct store *store,
                   struct clock_watch *clock);
/* The first comes before the monitor closes. The second comes after the loop has ended, and writes the rest.
 */
void recorder_close(struct recorder *recorder);
void recorder_release(struct recorder *recorder);

/* Takes the history dir, which may be NULL. */
void recorder_configure(struct recorder *recorder, struct history_dir *history_dir);

/* The core stays its caller's, and is removed before it is freed. */
void recorder_add_core(struct recorder *recorder, struct recorded_core *recorded);
void recorder_remove_core(struct recorder *recorder, struct recorded_core *recorded);

/* `ticket` is that of its ring's next event. */
void recorder_add_execution(struct recorder *recorder, struct recorded_core *recorded,
                            const struct execution *execution, uint64_t ticket);
/* After each pass, for each core, and then for a process that has ended. */
void recorder_end_pass(struct recorder *recorder, struct recorded_core *recorded, bool has_ended);
void recorder_add_end(struct recorder *recorder, const struct process *process);
void recorder_add_clock_step(struct recorder *recorder, int64_t step_ns);
/* For TABLE_SNAPSHOTS or TABLE_USAGE. */
void recorder_add_line(struct recorder *recorder, const struct process *process, enum history_table table,
                       struct text line, uint64_t now_ns);
void recorder_add_finding(struct recorder *recorder, const struct finding *finding);
/* Numerical or hardware errors. Of each kind, at most one a minute is kept for each core. */
void recorder_add_errors(struct recorder *recorder, struct recorded_core *recorded, enum finding_kind kind,
                         const char *message);

/* Whether more executions would soon be dropped, while the write under way is about to make room. A burst, as
 * of an import, is then better left in the rings. */
bool recorder_needs_a_moment(const struct recorder *recorder);

/* All so far is on disk, or has failed, once `delivered` has reached the result. */
uint64_t recorder_flush(struct recorder *recorder);
