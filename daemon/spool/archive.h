/* SPDX-License-Identifier: Apache-2.0 */
/* Writes one zstd file after another, off the loop's thread. A file gets its final name only once it is whole
 * and on disk. Set `done` and zero the rest. While `busy` is set, all else here is the worker's. */
#pragma once

#include "daemon/spool/folder.h"

#include <uv.h>
#include <zstd.h>

/* After a failure. */
#define SPOOL_RETRY_NS (2 * NS_PER_SEC)

struct archive {
    /* Called on the loop after each piece of work. A failure has ended the file and removed it. */
    void (*done)(struct archive *archive, int result);
    bool busy;

    struct folder *folder; /* NULL between files */
    char name[FILE_NAME_SIZE];
    struct buffer text; /* to be written next */
    uint64_t stored;    /* bytes in the file so far */
    uint64_t prune_ns;  /* monotonic: when folder_prune() wants to be called again */

    uv_work_t work;
    char temporary[FILE_NAME_SIZE];
    struct bounds bounds;
    enum file_kind kind;
    bool last;
    int result;
    int fd;
    ZSTD_CCtx *zstd;
};

/* Abandons a file that is not finished. */
void archive_release(struct archive *archive);

void archive_begin(struct archive *archive, struct folder *folder, enum file_kind kind, struct owner owner,
                   const char *note);

/* Writes and empties `text`. After the `last` piece, the folder is pruned to the bounds. */
void archive_write(struct archive *archive, uv_loop_t *loop, bool last, struct bounds bounds);

/* Between files: only prunes. It fails if the folder cannot be written. */
void archive_prune(struct archive *archive, uv_loop_t *loop, struct folder *folder, struct bounds bounds);
