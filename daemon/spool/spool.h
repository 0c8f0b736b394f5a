/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps every event on disk, in files that rotate. A second cursor, the readahead, reads into the open file,
 * and the spool's own cursor joins it only when that file is safe. After a failure the readahead goes back.
 */
#pragma once

#include "daemon/feed/feed.h"
#include "daemon/loop/timer.h"
#include "daemon/spool/archive.h"

struct spool {
    struct timer *timer;
    struct drain drain;
    struct folder *folder; /* NULL without a SpoolDirectory */
    struct cursor *cursor; /* both NULL while events are not spooled */
    struct cursor *readahead;
    struct feed feed;
    struct archive archive;
    uv_timer_t alarm;

    int failure; /* of the last write, or the last look at the folder */
    bool in_pass;
    bool must_prune;
    uint64_t opened_ns; /* of the file; monotonic, as is the next */
    uint64_t retry_ns;
    uint64_t pass_began_ns; /* Unix time */
    uint64_t lost;          /* as last logged */
};

void spool_open(struct spool *spool, struct timer *timer);

/* After any change of the settings. */
void spool_configure(struct spool *spool, struct folder *folder);

/* Once the timer is closed. The loop runs on until the events so far are on disk, and spool_release()
 * follows. */
void spool_close(struct spool *spool);
void spool_release(struct spool *spool);

/* Says that someone else has added a file. */
void spool_prune_soon(struct spool *spool);

/* The size at which a file is ended, and how much text to compress at a time. */
uint64_t spool_file_size(const struct spool *spool, enum file_kind kind);
size_t spool_piece_size(const struct spool *spool);

/* For the finished files. They leave room for the one that is open. */
struct bounds spool_bounds(const struct spool *spool);
