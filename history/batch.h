/* SPDX-License-Identifier: Apache-2.0 */
/* Rows on their way to disk. One thread fills a batch, and then any other may write it: it refers to nothing
 * outside itself. A zeroed batch is empty. */
#pragma once

#include "common/base/clock.h"
#include "history/rows.h"

#define ROLLUP_NS (10 * NS_PER_SEC)

struct batch {
    struct batch_file *files;
    struct run *runs;   /* a roll-up each, by core, model and time, in the order of their coming */
    struct run *closed; /* a list of those that nothing is added to any more */
    uint64_t size;      /* roughly, in memory, of what came since batch_take() */
    uint64_t runs_size; /* the same of all `runs` */
    bool began_rollups; /* batch_write() has made a file of them, so their processes' rows may be missing */

    /* Where the last execution went. The next is likely to be of the same process. */
    struct {
        uint64_t process, minute;
        struct buffer *lines;
    } rows;
};

void batch_release(struct batch *batch);

/* Where a line of JSON goes. NULL when memory runs out. */
struct buffer *batch_lines(struct batch *batch, const char *host, struct owner owner,
                           enum history_table table, uint64_t time_ns);

/* Adds its row, and counts it in its roll-up. Fails only with -ENOMEM. */
int batch_add_execution(struct batch *batch, uint64_t process, const struct core *core,
                        const struct execution *execution);

/* Moves all to a new batch, which is for writing, but for the roll-ups that are still open at `now_ns`. Those
 * would otherwise take a row in each batch, and with many models as much room as the executions. */
#define BATCH_ALL UINT64_MAX
struct batch batch_take(struct batch *batch, uint64_t now_ns);
/* When the oldest of those began, or BATCH_ALL. */
uint64_t batch_open_since(const struct batch *batch);

/* Writes all that it can of a batch that was taken, executions last, and adds the bytes to `written`. Returns
 * the first failure. Another call tries the rest again. */
int batch_write(struct batch *batch, const char *root, uint64_t *written);
