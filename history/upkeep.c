/* SPDX-License-Identifier: Apache-2.0 */
#include "history/upkeep.h"

#include "history/batch.h"
#include "history/zstd-file.h"

#include <fcntl.h>
#include <libgen.h>

#define ALL_TIME ((struct interval){0, UINT64_MAX})
/* Late rows are rare after this, and merely have the file packed again. */
#define SETTLED_NS (2 * NS_PER_MINUTE)
#define COARSE_AFTER_NS NS_PER_DAY
#define COARSE_ROLLUP_NS NS_PER_MINUTE
/* Larger files have large frames, and would gain nothing. */
#define PACK_SIZE_MAX (256 * KIB)
/* New rows wait meanwhile. */
#define PACKED_PER_CALL (4 * MIB)

static int list_host(void *files, const char *folder) {
    return layout_list(folder, ALL_TIME, files);
}

/* Bounds */

static void remove_file(struct history_file *file, uint64_t *total) {
    CLEANUP(freep) char *path = TAKE_PTR(file->path);

    if (unlink(path) == 0)
        *total -= file->space;
    if (rmdir(dirname(path)) == 0)
        rmdir(dirname(path));
}

static int by_end(const void *left, const void *right) {
    const struct history_file *a = left, *b = right;

    return a->time.stop_ns != b->time.stop_ns ? COMPARE(a->time.stop_ns, b->time.stop_ns)
                                              : COMPARE(b->table, a->table);
}

static void prune(struct history_files *files, struct history_bounds bounds, uint64_t now_ns) {
    struct history_file *end = files->items + files->count;
    uint64_t total = 0, executions = 0;

    qsort(files->items, files->count, sizeof(*files->items), by_end);
    for (struct history_file *file = files->items; file < end; file++) {
        total += file->space;
        /* A day's processes are written first, and are needed for as long as any other row of it. */
        if (saturating_sub(now_ns, file->written_ns) >
            bounds.age_ns + (file->table == TABLE_PROCESSES ? 3 * NS_PER_DAY : 0))
            remove_file(file, &total);
        else if (file->table == TABLE_EXECUTIONS)
            executions += file->space;
    }
    for (struct history_file *file = files->items;
         file < end && total > bounds.size && executions > bounds.size / 8; file++)
        if (file->path && file->table == TABLE_EXECUTIONS) {
            executions -= file->space;
            remove_file(file, &total);
        }
    for (struct history_file *file = files->items; file < end && total > bounds.size; file++)
        if (file->path)
            remove_file(file, &total);
}

/* Packing */

struct packer {
    uint64_t rollup_ns;
    struct buffer lines;
    struct labelled_rollup *rollups;
    struct rollup row;
    struct pairing texts;
};

static void packer_release(struct packer *packer) {
    buffer_release(&packer->lines);
    rollups_release(&packer->rollups);
    rollup_release(&packer->row);
    pairing_release(&packer->texts);
}

static int copy_line(void *context, struct text line) {
    struct packer *packer = context;

    buffer_append(&packer->lines, line);
    buffer_append_char(&packer->lines, '\n');
    return 0;
}

static int merge_line(void *context, struct text line) {
    struct packer *packer = context;
    struct text label;
    int r = row_split(&line, &label) ? row_read_rollup(line, ALL_TIME, &packer->texts, &packer->row) : 0;

    if (r <= 0)
        return r;

    struct interval time = packer->row.time;
    time.start_ns -= time.start_ns % packer->rollup_ns;
    time.stop_ns = MAX(time.stop_ns, saturating_add(time.start_ns, packer->rollup_ns));

    struct rollup *merged = rollups_find(&packer->rollups, label, time);
    return merged ? rollup_merge(merged, &packer->row) : -ENOMEM;
}

static bool is_old(const struct history_file *file, uint64_t time_ns) {
    return saturating_sub(time_ns, file->time.stop_ns) >= COARSE_AFTER_NS;
}

static int pack(const struct history_file *file, uint64_t now_ns) {
    CLEANUP(packer_release)
    struct packer packer = {.rollup_ns = is_old(file, now_ns) ? COARSE_ROLLUP_NS : ROLLUP_NS};
    CLEANUP(closep) int fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    bool has_rollups = file->table == TABLE_ROLLUPS;
    uint64_t whole;
    int r = fd < 0 ? -errno : zstd_file_read(fd, has_rollups ? merge_line : copy_line, &packer, &whole);

    if (r < 0)
        return r;
    if (has_rollups)
        buffer_append(&packer.lines, rows_heading(TABLE_ROLLUPS));
    rollups_put(&packer.lines, packer.rollups);
    return packer.lines.failed ? -ENOMEM : zstd_file_replace(file->path, buffer_text(&packer.lines));
}

static bool needs_packing(const struct history_file *file, uint64_t now_ns) {
    if (!file->path || file->version != HISTORY_VERSION)
        return false;
    if (file->mode & S_IWUSR)
        return saturating_sub(now_ns, MAX(file->written_ns, file->time.stop_ns)) >= SETTLED_NS;
    return file->table == TABLE_ROLLUPS && is_old(file, now_ns) && !is_old(file, file->written_ns);
}

int history_upkeep(const char *root, struct history_bounds bounds, uint64_t now_ns) {
    CLEANUP(history_files_release) struct history_files files = {0};
    uint64_t packed = 0;
    int r = layout_each_host(root, list_host, &files);

    if (files.count == 0)
        return r;
    prune(&files, bounds, now_ns);
    for (const struct history_file *file = files.items; file < files.items + files.count && r == 0; file++) {
        if (!needs_packing(file, now_ns))
            continue;
        if (packed >= PACKED_PER_CALL)
            return 1;
        if (file->table == TABLE_ROLLUPS || file->size <= PACK_SIZE_MAX) {
            packed += file->size + 64 * KIB;
            r = pack(file, now_ns);
        }
        /* A damaged file stays as it is, and is not tried again. */
        r = r == -EBADMSG || r == -ENODATA ? 0 : r;
        if (r == 0) {
            chmod(file->path, MODE_PACKED);
            utimensat(AT_FDCWD, file->path,
                      (struct timespec[]){{.tv_nsec = UTIME_OMIT}, timespec_from_ns(now_ns)}, 0);
        }
    }
    return r;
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
