/* SPDX-License-Identifier: Apache-2.0 */
#include "history/upkeep.h"

#include "history/batch.h"
#include "history/zstd-file.h"

#include <fcntl.h>

/* Late rows are rare after this, and merely have the file packed again. */
#define SETTLED_NS (2 * NS_PER_MINUTE)
#define COARSE_AFTER_NS NS_PER_DAY
#define COARSE_ROLLUP_NS NS_PER_MINUTE
/* Once roll-ups take a quarter of the size, each hour's file gets a share of it: a day and thirteen older
 * ones then take half. A small file would gain nothing. */
#define CROWDED_SHARE 4U
#define FIRST_DAY_SHARE 128U
#define OLDER_SHARE 1024U
#define SMALL_FILE_SIZE (64 * KIB)
/* Larger files have large frames, and would gain nothing. */
#define PACK_SIZE_MAX (256 * KIB)
/* In bytes of text. A file's sync counts as some. */
#define WORK_PER_CALL (32 * MIB)
#define WORK_PER_FILE MIB

static int list_host(void *files, const char *folder) {
    return layout_list(folder, ANY_TIME, files);
}

static bool is_old(const struct history_file *file, uint64_t time_ns) {
    return saturating_sub(time_ns, file->time.stop_ns) >= COARSE_AFTER_NS;
}

static bool needs_packing(const struct history_file *file, uint64_t now_ns) {
    if (!file->path || file->version != HISTORY_VERSION)
        return false;
    if (file->mode & S_IWUSR)
        return saturating_sub(now_ns, MAX(file->written_ns, file->time.stop_ns)) >= SETTLED_NS;
    return file->table == TABLE_ROLLUPS && is_old(file, now_ns) && !is_old(file, file->written_ns);
}

/* A file that is damaged, or has no room for its copy, stays as it is and is not tried again. */
static int mark_packed(const char *path, int result, uint64_t now_ns) {
    if (result < 0 && result != -EBADMSG && result != -ENODATA && result != -ENOSPC && result != -EDQUOT)
        return result == -ENOENT ? 0 : result;
    chmod(path, MODE_PACKED);
    utimensat(AT_FDCWD, path, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, timespec_from_ns(now_ns)}, 0);
    return 0;
}

static int go_on_packing(struct packer **packer, uint64_t *work, uint64_t now_ns) {
    int r = 1;

    while (r > 0 && *work < WORK_PER_CALL)
        r = packer_step(*packer, work);
    if (r > 0)
        return r;
    r = mark_packed(packer_path(*packer), r, now_ns);
    packer_free(TAKE_PTR(*packer));
    return r;
}

static bool is_crowded(const struct history_files *files, uint64_t size) {
    uint64_t total = 0;

    for (const struct history_file *file = files->items; file < files->items + files->count; file++)
        total += file->path && file->table == TABLE_ROLLUPS ? file->space : 0;
    return total > size / CROWDED_SHARE;
}

/* `size` is what the history must fit, or 0 while it has room. */
static struct coarseness coarseness_of(const struct history_file *file, uint64_t size, uint64_t now_ns) {
    uint64_t share = size / (is_old(file, now_ns) ? OLDER_SHARE : FIRST_DAY_SHARE);

    return (struct coarseness){is_old(file, now_ns) ? COARSE_ROLLUP_NS : ROLLUP_NS,
                               share > 0 && file->size > SMALL_FILE_SIZE ? howmany(file->size, share) : 1};
}

static int pack(const char *root, const struct history_file *file, uint64_t size, struct packer **packer,
                uint64_t *work, uint64_t now_ns) {
    if (file->table != TABLE_ROLLUPS && file->size > PACK_SIZE_MAX)
        return mark_packed(file->path, 0, now_ns);
    if ((*work += WORK_PER_FILE) >= WORK_PER_CALL)
        return 1;

    int r = packer_open(packer, root, file, coarseness_of(file, size, now_ns));
    return r < 0 ? mark_packed(file->path, r, now_ns) : go_on_packing(packer, work, now_ns);
}

int history_upkeep(const char *root, struct history_bounds bounds, struct shortage *shortage,
                   struct packer **packer) {
    CLEANUP(history_files_release) struct history_files files = {0};
    uint64_t work = 0, sure_ns = saturating_sub(bounds.now_ns, bounds.doubt_ns);
    int packing = *packer ? go_on_packing(packer, &work, sure_ns) : 0;
    int listed = layout_each_host(root, list_host, &files), pruned = history_prune(&files, bounds, shortage);
    uint64_t size = is_crowded(&files, bounds.size) ? bounds.size : 0;

    for (size_t i = 0; i < files.count && packing == 0; i++)
        if (needs_packing(&files.items[i], sure_ns))
            packing = pack(root, &files.items[i], size, packer, &work, sure_ns);
    return listed < 0 ? listed : pruned < 0 ? pruned : packing;
}

int history_repair(const char *root) {
    CLEANUP(history_files_release) struct history_files files = {0};
    int r = layout_each_host(root, list_host, &files);

    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].version == HISTORY_VERSION && (files.items[i].mode & S_IWUSR)) {
            int repaired = zstd_file_repair(files.items[i].path);

            r = r < 0 ? r : repaired;
        }
    return r;
}
