/* SPDX-License-Identifier: Apache-2.0 */
/* A history file is lines of text in whole zstd frames. Each write adds one frame or leaves the file as it
 * was, so that any zstd reader can open it while it grows. Writes are on disk when they return. */
#pragma once

#include "common/base/buffer.h"

#define LINE_SIZE_MAX MIB

/* A file that is packed has no write permission. That is how a later daemon knows. */
#define MODE_GROWING 0640
#define MODE_PACKED 0440

/* Makes the file and its folders if need be. `heading` begins a new file. Returns the bytes added. */
ssize_t zstd_file_append(const char *path, struct text heading, struct text lines);

/* Writes a packed file piece by piece, which then replaces another, whole or not at all. */
struct zstd_writer;

int zstd_writer_open(struct zstd_writer **ret, const char *temporary);
int zstd_writer_add(struct zstd_writer *writer, struct text lines);
int zstd_writer_commit(struct zstd_writer *writer, const char *path);
void zstd_writer_free(struct zstd_writer *writer);
DEFINE_CLEANUP(struct zstd_writer *, zstd_writer_free)

/* The same, all at once. */
int zstd_file_replace(const char *path, struct text lines);

/* Calls `take` for each line, without its newline. Gives -ENODATA if the last frame is cut short, and
 * -EBADMSG if one is damaged, both after the lines before that. `ret_whole` is where the last good frame
 * ends. */
int zstd_file_read(int fd, int (*take)(void *context, struct text line), void *context, uint64_t *ret_whole);

/* The same, a piece at a time: a step gives 1 until the end. Set `fd`, which it borrows, and zero the rest.
 */
struct zstd_reader {
    int fd;
    uint64_t offset;
    uint64_t whole;
    struct buffer text;
    struct ZSTD_DCtx_s *zstd;
    char *chunk;
};

int zstd_reader_step(struct zstd_reader *reader, int (*take)(void *context, struct text line), void *context);
void zstd_reader_release(struct zstd_reader *reader);

/* Cuts off what a power cut has left of a frame, and removes a file that has no other. */
int zstd_file_repair(const char *path);
