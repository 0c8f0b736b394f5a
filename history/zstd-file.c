/* SPDX-License-Identifier: Apache-2.0 */
#include "history/zstd-file.h"

#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zstd.h>

#define CHUNK_SIZE (128 * KIB)
/* The higher level saves 3%, for several times the CPU. */
#define LEVEL_GROWING 1
#define LEVEL_PACKED 6

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)
DEFINE_CLEANUP(ZSTD_DCtx *, ZSTD_freeDCtx)

/* Writing */

/* Most of a row is random digits. Short matches among them cost more than they save. */
static ssize_t write_frame(int fd, int level, struct text heading, struct text lines) {
    CLEANUP(ZSTD_freeCCtxp) ZSTD_CCtx *zstd = ZSTD_createCCtx();
    size_t capacity = ZSTD_compressBound(heading.size + lines.size) + KIB;
    CLEANUP(freep) char *packed = malloc(capacity);
    ZSTD_outBuffer out = {packed, capacity, 0};

    if (!zstd || !packed)
        return -ENOMEM;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(zstd, heading.size + lines.size);
    if (ZSTD_isError(ZSTD_compressStream2(zstd, &out, &(ZSTD_inBuffer){heading.data, heading.size, 0},
                                          ZSTD_e_continue)) ||
        ZSTD_compressStream2(zstd, &out, &(ZSTD_inBuffer){lines.data, lines.size, 0}, ZSTD_e_end) != 0)
        return -ENOMEM;

    int r = write_all(fd, (struct text){packed, out.pos});
    return r < 0 ? r : fdatasync(fd) < 0 ? -errno : (ssize_t)out.pos;
}

static void sync_parent(const char *path) {
    CLEANUP(freep) char *copy = strdup(path);
    CLEANUP(closep) int fd = copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (fd >= 0)
        fsync(fd);
}

/* The host's and the date's. A failure shows when the file is opened. */
static void make_folders(const char *path) {
    CLEANUP(freep) char *date = strdup(path);
    CLEANUP(freep) char *host = date ? strdup(dirname(date)) : NULL;

    if (host && mkdir(dirname(host), 0750) == 0)
        sync_parent(host);
    if (host && mkdir(date, 0750) == 0)
        sync_parent(date);
}

ssize_t zstd_file_append(const char *path, struct text heading, struct text lines) {
    if (chmod(path, MODE_GROWING) < 0)
        make_folders(path);

    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, MODE_GROWING);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size < 0)
        return -errno;

    ssize_t r = write_frame(fd, LEVEL_GROWING, size == 0 ? heading : TEXT(""), lines);
    if (r < 0 && (size == 0 ? unlink(path) : ftruncate(fd, size)) < 0)
        return -errno;
    if (size == 0)
        sync_parent(path);
    return r;
}

int zstd_file_replace(const char *path, struct text lines) {
    char temporary[PATH_MAX];

    snprintf(temporary, sizeof(temporary), "%.*s/.packing", (int)(strrchr(path, '/') - path), path);
    unlink(temporary);

    CLEANUP(closep) int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE_PACKED);
    ssize_t r = fd < 0 ? -errno : write_frame(fd, LEVEL_PACKED, TEXT(""), lines);
    if (r >= 0)
        r = rename(temporary, path) < 0 ? -errno : 0;
    if (r < 0)
        unlink(temporary);
    return (int)r;
}

/* Reading */

static int take_lines(struct buffer *text, int (*take)(void *, struct text), void *context) {
    const char *at = text->data, *end = at + text->size;
    int r = 0;

    for (const char *newline; r >= 0 && (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1)
        r = take ? take(context, text_between(at, newline)) : 0;
    buffer_consume(text, (size_t)(at - text->data));
    return r < 0 ? r : text->size > LINE_SIZE_MAX ? -EBADMSG : 0;
}

int zstd_file_read(int fd, int (*take)(void *context, struct text line), void *context, uint64_t *ret_whole) {
    CLEANUP(ZSTD_freeDCtxp) ZSTD_DCtx *zstd = ZSTD_createDCtx();
    CLEANUP(buffer_release) struct buffer text = {0};
    CLEANUP(freep) char *chunk = malloc(CHUNK_SIZE);
    uint64_t offset = 0;
    ssize_t size;

    *ret_whole = 0;
    if (!zstd || !chunk)
        return -ENOMEM;
    for (; (size = read(fd, chunk, CHUNK_SIZE)) > 0; offset += (uint64_t)size)
        for (ZSTD_inBuffer in = {chunk, (size_t)size, 0}; in.pos < in.size;) {
            ZSTD_outBuffer out = {buffer_reserve(&text, CHUNK_SIZE), CHUNK_SIZE, 0};

            if (!out.dst)
                return -ENOMEM;

            size_t left = ZSTD_decompressStream(zstd, &out, &in);
            if (ZSTD_isError(left))
                return -EBADMSG;
            text.size += out.pos;
            *ret_whole = left == 0 ? offset + in.pos : *ret_whole;

            int r = take_lines(&text, take, context);
            if (r < 0)
                return r;
        }
    return size < 0 ? -errno : *ret_whole < offset ? -ENODATA : 0;
}

int zstd_file_repair(const char *path) {
    CLEANUP(closep) int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    uint64_t whole = 0;
    int r = fd < 0 ? -errno : zstd_file_read(fd, NULL, NULL, &whole);

    if (r < 0 && r != -ENODATA && r != -EBADMSG)
        return r;
    if (whole == 0)
        return unlink(path) < 0 ? -errno : 0;
    return r < 0 && ftruncate(fd, (off_t)whole) < 0 ? -errno : 0;
}
