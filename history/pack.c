/* SPDX-License-Identifier: Apache-2.0 */
#include "history/pack.h"

#include "history/batch.h"
#include "history/zstd-file.h"

#include <fcntl.h>
#include <stdio.h>

/* Rows come nearly in order of time, so the roll-up that came first is the least likely to get another. This
 * holds about 20,000. With more models on all cores than that, a roll-up may stay in several rows. */
#define ROLLUPS_SIZE_MAX (16 * MIB)
#define LINES_SIZE_MAX (256 * KIB)

struct packer {
    char *path;
    bool has_rollups;
    uint64_t rollup_ns;
    struct zstd_reader reader;
    struct zstd_writer *writer;
    struct buffer lines;
    uint64_t work;

    struct rollups rollups;
    uint64_t buckets; /* of them all */
    struct rollup row;
    struct names texts;
};

int packer_open(struct packer **ret, const char *root, const struct history_file *file, uint64_t rollup_ns) {
    CLEANUP(packer_freep) struct packer *packer = calloc(1, sizeof(*packer));
    char temporary[PATH_MAX];

    if (!packer)
        return -ENOMEM;
    if ((packer->reader.fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return -errno;
    packer->rollup_ns = rollup_ns;
    packer->has_rollups = file->table == TABLE_ROLLUPS;
    if (packer->has_rollups)
        buffer_append(&packer->lines, rows_heading(TABLE_ROLLUPS));
    snprintf(temporary, sizeof(temporary), "%s/.packing", root);

    int r = (packer->path = strdup(file->path)) ? zstd_writer_open(&packer->writer, temporary) : -ENOMEM;
    if (r == 0)
        *ret = TAKE_PTR(packer);
    return r;
}

void packer_free(struct packer *packer) {
    if (!packer)
        return;
    closep(&packer->reader.fd);
    zstd_reader_release(&packer->reader);
    zstd_writer_free(packer->writer);
    buffer_release(&packer->lines);
    rollups_release(&packer->rollups);
    rollup_release(&packer->row);
    names_release(&packer->texts);
    free(packer->path);
    free(packer);
}

const char *packer_path(const struct packer *packer) {
    return packer->path;
}

static int write_lines(struct packer *packer, size_t enough) {
    if (packer->lines.failed || packer->lines.size < enough)
        return packer->lines.failed ? -ENOMEM : 0;

    int r = zstd_writer_add(packer->writer, buffer_text(&packer->lines));
    buffer_clear(&packer->lines);
    return r;
}

/* An array of buckets may be half empty. */
static int write_rollups(struct packer *packer, uint64_t size_left) {
    int r = 0;

    while (r == 0 && packer->rollups.table &&
           packer->rollups.size + 2 * packer->buckets * sizeof(struct bucket) > size_left) {
        packer->buckets -= rollups_take_first(&packer->rollups, &packer->lines);
        r = write_lines(packer, LINES_SIZE_MAX);
    }
    return r;
}

static int merge_row(struct packer *packer, struct text label) {
    struct interval time = packer->row.time;

    time.start_ns -= time.start_ns % packer->rollup_ns;
    time.stop_ns = MAX(time.stop_ns, saturating_add(time.start_ns, packer->rollup_ns));

    struct rollup *merged = rollups_find(&packer->rollups, label, time);
    if (!merged)
        return -ENOMEM;
    packer->buckets -= merged->bucket_count;

    int r = rollup_merge(merged, &packer->row);
    packer->buckets += merged->bucket_count;
    return r < 0 ? r : write_rollups(packer, ROLLUPS_SIZE_MAX);
}

static int take_line(void *context, struct text line) {
    struct packer *packer = context;
    struct text label;

    packer->work += line.size;
    if (!packer->has_rollups) {
        buffer_append(&packer->lines, line);
        buffer_append_char(&packer->lines, '\n');
        return write_lines(packer, LINES_SIZE_MAX);
    }

    int r = row_split(&line, &label) ? row_read_rollup(line, ANY_TIME, &packer->texts, &packer->row) : 0;
    return r <= 0 ? r : merge_row(packer, label);
}

static int finish(struct packer *packer) {
    struct stat status;
    int r = fstat(packer->reader.fd, &status) < 0 ? -errno : 0;

    if (r < 0 || status.st_nlink == 0 || (r = write_rollups(packer, 0)) < 0 ||
        (r = write_lines(packer, 1)) < 0)
        return r;
    return zstd_writer_commit(packer->writer, packer->path);
}

int packer_step(struct packer *packer, uint64_t *work) {
    int r = zstd_reader_step(&packer->reader, take_line, packer);

    *work += TAKE(packer->work, 0);
    return r != 0 ? r : finish(packer);
}
