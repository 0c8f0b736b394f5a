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

/* Replaces the file by a packed one, whole or not at all. */
int zstd_file_replace(const char *path, struct text lines);

/* Calls `take` for each line, without its newline. Gives -ENODATA if the last frame is cut short, and
 * -EBADMSG if one is damaged, both after the lines before that. `ret_whole` is where the last good frame
 * ends. */
int zstd_file_read(int fd, int (*take)(void *context, struct text line), void *context, uint64_t *ret_whole);

/* Cuts off what a power cut has left of a frame, and removes a file that has no other. */
int zstd_file_repair(const char *path);
