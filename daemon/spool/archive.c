/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/spool/archive.h"

#include "common/base/clock.h"
#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

static void abandon_file(struct archive *archive) {
    if (archive->fd >= 0)
        unlinkat(archive->folder->fd, archive->temporary, 0);
    closep(&archive->fd);
}

void archive_release(struct archive *archive) {
    if (archive->folder)
        abandon_file(archive);
    folder_unref(TAKE_PTR(archive->folder));
    buffer_release(&archive->text);
    ZSTD_freeCCtx(TAKE_PTR(archive->zstd));
}

void archive_begin(struct archive *archive, struct folder *folder, enum file_kind kind, struct owner owner,
                   const char *note) {
    archive->folder = folder_ref(folder);
    archive->fd = -1;
    archive->kind = kind;
    archive->stored = 0;
    folder_name_file(kind, clock_ns(CLOCK_REALTIME), owner, note, archive->name, archive->temporary);
}

static int create(struct archive *archive) {
    int folder = folder_ensure(archive->folder);

    if (folder < 0)
        return folder;
    if (!archive->zstd && !(archive->zstd = ZSTD_createCCtx()))
        return -ENOMEM;
    ZSTD_CCtx_reset(archive->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(archive->zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(archive->zstd, ZSTD_c_checksumFlag, true);
    archive->fd = openat(folder, archive->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    return archive->fd < 0 ? -errno : 0;
}

static int compress(struct archive *archive) {
    ZSTD_inBuffer in = {archive->text.data, archive->text.size, 0};
    char block[64 * KIB];
    int r = archive->text.failed ? -ENOMEM : 0;

    for (size_t left = 1; r == 0 && left > 0;) {
        ZSTD_outBuffer out = {block, sizeof(block), 0};

        left = ZSTD_compressStream2(archive->zstd, &out, &in, archive->last ? ZSTD_e_end : ZSTD_e_flush);
        r = ZSTD_isError(left) ? -ENOMEM : write_all(archive->fd, (struct text){block, out.pos});
        archive->stored += out.pos;
    }
    return r;
}

static int finish(struct archive *archive) {
    int folder = archive->folder->fd;

    if (fsync(archive->fd) < 0 || renameat(folder, archive->temporary, folder, archive->name) < 0)
        return -errno;
    closep(&archive->fd);
    return fsync(folder) < 0 && errno != EINVAL ? -errno : 0;
}

static int write_piece(struct archive *archive) {
    int r = archive->fd < 0 ? create(archive) : 0;

    if (r == 0)
        r = compress(archive);
    if (r == 0 && archive->last)
        r = finish(archive);
    if (r < 0)
        abandon_file(archive);
    return r;
}

static void prune(struct archive *archive) {
    uint64_t wait_ns, new_evidence = archive->kind == FILE_EVIDENCE ? archive->stored : 0;
    int r = folder_prune(archive->folder, archive->bounds, new_evidence, &wait_ns);

    archive->prune_ns = clock_ns(CLOCK_MONOTONIC) + (r < 0 ? SPOOL_RETRY_NS : wait_ns);
    if (!archive->name[0])
        archive->result = r;
}

static void work(uv_work_t *request) {
    struct archive *archive = CONTAINER_OF(request, struct archive, work);

    archive->result = archive->name[0] ? write_piece(archive) : 0;
    archive->last |= archive->result < 0;
    if (archive->last)
        prune(archive);
}

static void after_work(uv_work_t *request, int status) {
    struct archive *archive = CONTAINER_OF(request, struct archive, work);

    (void)status;
    archive->busy = false;
    buffer_clear(&archive->text);
    if (archive->last)
        folder_unref(TAKE_PTR(archive->folder));
    archive->done(archive, archive->result);
}

void archive_write(struct archive *archive, uv_loop_t *loop, bool last, struct bounds bounds) {
    archive->busy = true;
    archive->last = last;
    archive->bounds = bounds;
    uv_queue_work(loop, &archive->work, work, after_work);
}

void archive_prune(struct archive *archive, uv_loop_t *loop, struct folder *folder, struct bounds bounds) {
    archive->folder = folder_ref(folder);
    archive->fd = -1;
    archive->name[0] = '\0';
    archive_write(archive, loop, true, bounds);
}
