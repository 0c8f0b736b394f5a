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

struct zstd_writer {
    int fd;
    ZSTD_CCtx *zstd;
    char *temporary;
};

/* Writing */

/* Most of a row is random digits. Short matches among them cost more than they save. */
static ZSTD_CCtx *new_compressor(int level) {
    ZSTD_CCtx *zstd = ZSTD_createCCtx();

    if (!zstd)
        return NULL;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    return zstd;
}

/* A reader that meets half a frame says so, and therefore an appended frame of up to 4 MiB is one write. The
 * many pieces of a packed one take nothing from the heap, which they would leave full of holes. */
static int compress(int fd, ZSTD_CCtx *zstd, struct text text, ZSTD_EndDirective mode) {
    char block[32 * KIB];
    size_t capacity =
        mode == ZSTD_e_end ? MIN(ZSTD_compressBound(text.size) + CHUNK_SIZE, 4 * MIB) : sizeof(block);
    CLEANUP(freep) char *large = mode == ZSTD_e_end ? malloc(capacity) : NULL;
    char *packed = mode == ZSTD_e_end ? large : block;
    ZSTD_inBuffer in = {text.data, text.size, 0};
    int r = packed ? 0 : -ENOMEM;

    for (size_t left = 1; r == 0 && (mode == ZSTD_e_end ? left > 0 : in.pos < in.size);) {
        ZSTD_outBuffer out = {packed, capacity, 0};

        left = ZSTD_compressStream2(zstd, &out, &in, mode);
        r = ZSTD_isError(left) ? -ENOMEM : write_all(fd, (struct text){packed, out.pos});
    }
    return r < 0 || mode != ZSTD_e_end ? r : fdatasync(fd) < 0 ? -errno : 0;
}

static int write_frame(int fd, struct text heading, struct text lines) {
    CLEANUP(ZSTD_freeCCtxp) ZSTD_CCtx *zstd = new_compressor(LEVEL_GROWING);

    if (!zstd)
        return -ENOMEM;
    ZSTD_CCtx_setPledgedSrcSize(zstd, heading.size + lines.size);

    int r = heading.size > 0 ? compress(fd, zstd, heading, ZSTD_e_continue) : 0;
    return r < 0 ? r : compress(fd, zstd, lines, ZSTD_e_end);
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

    int r = write_frame(fd, size == 0 ? heading : TEXT(""), lines);
    if (r < 0 && (size == 0 ? unlink(path) : ftruncate(fd, size)) < 0)
        return -errno;
    if (size == 0)
        sync_parent(path);
    return r < 0 ? r : lseek(fd, 0, SEEK_CUR) - size;
}

int zstd_writer_open(struct zstd_writer **ret, const char *temporary) {
    CLEANUP(zstd_writer_freep) struct zstd_writer *writer = malloc(sizeof(*writer));

    if (!writer)
        return -ENOMEM;
    *writer = (struct zstd_writer){-1, new_compressor(LEVEL_PACKED), strdup(temporary)};
    if (!writer->zstd || !writer->temporary)
        return -ENOMEM;
    unlink(temporary);
    if ((writer->fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE_PACKED)) < 0)
        return -errno;
    *ret = TAKE_PTR(writer);
    return 0;
}

int zstd_writer_add(struct zstd_writer *writer, struct text lines) {
    return compress(writer->fd, writer->zstd, lines, ZSTD_e_continue);
}

static int commit_with(struct zstd_writer *writer, struct text lines, const char *path) {
    int r = compress(writer->fd, writer->zstd, lines, ZSTD_e_end);

    if (r < 0 || rename(writer->temporary, path) < 0)
        return r < 0 ? r : -errno;
    closep(&writer->fd);
    return 0;
}

int zstd_writer_commit(struct zstd_writer *writer, const char *path) {
    return commit_with(writer, TEXT(""), path);
}

void zstd_writer_free(struct zstd_writer *writer) {
    if (!writer)
        return;
    if (writer->fd >= 0)
        unlink(writer->temporary);
    closep(&writer->fd);
    ZSTD_freeCCtx(writer->zstd);
    free(writer->temporary);
    free(writer);
}

int zstd_file_replace(const char *path, struct text lines) {
    CLEANUP(zstd_writer_freep) struct zstd_writer *writer = NULL;
    char temporary[PATH_MAX];

    snprintf(temporary, sizeof(temporary), "%s.new", path);

    int r = zstd_writer_open(&writer, temporary);
    return writer ? commit_with(writer, lines, path) : r;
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

int zstd_reader_step(struct zstd_reader *reader, int (*take)(void *context, struct text line),
                     void *context) {
    if ((!reader->zstd && !(reader->zstd = ZSTD_createDCtx())) ||
        (!reader->chunk && !(reader->chunk = malloc(CHUNK_SIZE))))
        return -ENOMEM;

    ssize_t size = read(reader->fd, reader->chunk, CHUNK_SIZE);
    if (size <= 0)
        return size < 0 ? -errno : reader->whole < reader->offset ? -ENODATA : 0;
    for (ZSTD_inBuffer in = {reader->chunk, (size_t)size, 0}; in.pos < in.size;) {
        ZSTD_outBuffer out = {buffer_reserve(&reader->text, CHUNK_SIZE), CHUNK_SIZE, 0};

        if (!out.dst)
            return -ENOMEM;

        size_t left = ZSTD_decompressStream(reader->zstd, &out, &in);
        if (ZSTD_isError(left))
            return -EBADMSG;
        reader->text.size += out.pos;
        reader->whole = left == 0 ? reader->offset + in.pos : reader->whole;

        int r = take_lines(&reader->text, take, context);
        if (r < 0)
            return r;
    }
    reader->offset += (uint64_t)size;
    return 1;
}

void zstd_reader_release(struct zstd_reader *reader) {
    buffer_release(&reader->text);
    ZSTD_freeDCtx(TAKE_PTR(reader->zstd));
    free(TAKE_PTR(reader->chunk));
}

int zstd_file_read(int fd, int (*take)(void *context, struct text line), void *context, uint64_t *ret_whole) {
    CLEANUP(zstd_reader_release) struct zstd_reader reader = {.fd = fd};
    int r;

    while ((r = zstd_reader_step(&reader, take, context)) > 0)
        continue;
    *ret_whole = reader.whole;
    return r;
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
