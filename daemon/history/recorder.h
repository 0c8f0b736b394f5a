/* SPDX-License-Identifier: Apache-2.0 */
/* Writes the history. The loop only fills a batch. Every few seconds a thread of libuv's pool takes that to
 * disk, so a slow or full disk costs history, which is then marked as a gap, and never capture. */
#pragma once

#include "analysis/judge/judge.h"
#include "daemon/history/history-dir.h"

#include <uv.h>

/* What the recorder keeps in each meter. It starts zeroed. */
struct recorded_core {
    uint64_t generation; /* of the history dir that the rest is about */
    uint64_t process;
    uint64_t resumed_ns; /* an earlier daemon wrote the executions up to this one */
    uint64_t latest_ns;
    uint64_t hour;               /* in which its process was last noted, counting from 1 */
    uint64_t errors_noted_ns[2]; /* numerical, and of the hardware */
};

struct recorder {
    struct monitor *monitor;
    uv_timer_t timer;
    bool is_open;
    bool is_soon;                    /* the timer is set for a batch, and not merely for upkeep */
    struct history_dir *history_dir; /* NULL for no history */
    uint64_t generation;

    struct batch batch;
    uint64_t batch_began_ns;
    struct interval gap; /* that is yet to be written; zeros for none */
    char gap_reason[128];

    struct delivery *delivery; /* that the pool has */
    struct delivery *last;     /* that recorder_release() writes */
    bool is_wanted;            /* another, as soon as that is done */
    uint64_t delivered;
};

void recorder_open(struct recorder *recorder, uv_loop_t *loop, struct monitor *monitor);
/* The first comes before the monitor closes. The second comes after the loop has ended, and writes the rest.
 */
void recorder_close(struct recorder *recorder);
void recorder_release(struct recorder *recorder);

/* Takes the history dir, which may be NULL. */
void recorder_configure(struct recorder *recorder, struct history_dir *history_dir);

/* The cores are those of the monitor's meters. */
void recorder_add_execution(struct recorder *recorder, struct core *core, const struct execution *execution);
void recorder_add_end(struct recorder *recorder, const struct process *process);
void recorder_add_snapshot(struct recorder *recorder, const struct process *process, struct text line);
void recorder_add_finding(struct recorder *recorder, const struct finding *finding);
/* Numerical or hardware errors. Of each kind, at most one a minute is kept for each core. */
void recorder_add_errors(struct recorder *recorder, struct core *core, enum finding_kind kind,
                         const char *message);

/* All so far is on disk, or has failed, once `delivered` has reached the result. */
uint64_t recorder_flush(struct recorder *recorder);
