/* SPDX-License-Identifier: Apache-2.0 */
/* Takes a snapshot: what the monitor knows of each process and core, and the events up to that very point. */
#pragma once

#include "analysis/read/snapshot.h"
#include "daemon/feed/feed.h"
#include "daemon/monitor/state.h"

struct snapshot {
    struct snapshot_header header; /* snapshot_begin() sets `taken_ns` and `cut` */
    struct filter filter;
    const char *job;    /* NULL for all */
    uint64_t size_max;  /* once compressed; 0 for any */
    bool whole_records; /* though it is brief, it need not be small */
    bool without_usage;
};

/* Writes all that comes before the events, and begins the feed that gives those. A brief one gives none. */
int snapshot_begin(struct snapshot *snapshot, struct monitor *monitor, struct feed *feed, struct buffer *out);

/* As much of a brief snapshot of one process, with at most `most` executions of each core. */
int snapshot_begin_process(struct monitor *monitor, const struct watched *process, size_t most,
                           struct buffer *out);

/* `cut` says that the feed had more. */
void snapshot_end(struct feed *feed, struct buffer *out, bool cut);
