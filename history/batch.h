/* SPDX-License-Identifier: Apache-2.0 */
/* Rows on their way to disk. One thread fills a batch, and then any other may write it: it refers to nothing
 * outside itself. A zeroed batch is empty. */
#pragma once

#include "common/base/clock.h"
#include "history/rows.h"

#define ROLLUP_NS (10 * NS_PER_SEC)

/* Roll-ups by their label and time, in the order of their coming. Zeroed, it is empty. */
struct rollups {
    struct labelled_rollup *table;
    uint64_t size; /* roughly, in memory, but for the buckets */
};

/* The one that begins at `time.start_ns`, which is added if need be. NULL when memory runs out. */
struct rollup *rollups_find(struct rollups *rollups, struct text label, struct interval time);
/* Turns the first into a row. Returns how many buckets it had. */
size_t rollups_take_first(struct rollups *rollups, struct buffer *out);
void rollups_release(struct rollups *rollups);

struct batch {
    struct batch_file *files;
    struct names texts;
    uint64_t size;      /* roughly, in memory */
    bool began_rollups; /* batch_write() has made a file of them, so their processes' rows may be missing */

    /* Executions come in runs from one core. */
    struct run {
        struct run_key {
            uint64_t process, nc_idx, rank, model_id, model_name, start_ns;
        } key;
        struct buffer *rows;
        struct rollup *rollup;
    } run;
    struct buffer label; /* of that run */
};

void batch_release(struct batch *batch);

/* Where a line of JSON goes. NULL when memory runs out. */
struct buffer *batch_lines(struct batch *batch, const char *host, struct owner owner,
                           enum history_table table, uint64_t time_ns);

/* Adds its row, and counts it in its roll-up. Fails only with -ENOMEM. */
int batch_add_execution(struct batch *batch, uint64_t process, const struct core *core,
                        const struct execution *execution);

/* Writes all that it can, executions last, and adds the bytes to `written`. Returns the first failure.
 * Another call tries the rest again. */
int batch_write(struct batch *batch, const char *root, uint64_t *written);
