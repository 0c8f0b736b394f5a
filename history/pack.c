/* SPDX-License-Identifier: Apache-2.0 */
#include "history/pack.h"

#include "history/batch.h"
#include "history/zstd-file.h"

#include <fcntl.h>
#include <stdio.h>

/* Rows come nearly in order of time, so the roll-up that came first is the least likely to get another. This
 * holds about 20,000 of an hour each. With more models on all cores than that, a roll-up may stay in several
 * rows. */
#define ROLLUPS_SIZE_MAX (48 * MIB)
#define LINES_SIZE_MAX (256 * KIB)

struct labelled_rollup {
    struct rollup rollup;
    UT_hash_handle hh;
    char key[]; /* the start, and the label */
};

struct packer {
    char *path;
    bool has_rollups;
    struct coarseness coarseness;
    struct zstd_reader reader;
    struct zstd_writer *writer;
    struct buffer lines;
    uint64_t work;

    struct labelled_rollup *rollups; /* in the order of their coming */
    uint64_t rollups_size;           /* roughly, in memory */
    struct rollup row;
    struct names texts;
};

static void labelled_free(struct labelled_rollup *each) {
    rollup_release(&each->rollup);
    free(each);
}

int packer_open(struct packer **ret, const char *root, const struct history_file *file,
                struct coarseness coarseness) {
    CLEANUP(packer_freep) struct packer *packer = calloc(1, sizeof(*packer));
    char temporary[PATH_MAX];

    if (!packer)
        return -ENOMEM;
    if ((packer->reader.fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return -errno;
    packer->coarseness = coarseness;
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
    HASH_RELEASE(packer->rollups, labelled_free);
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

static uint64_t size_of(const struct labelled_rollup *each) {
    return sizeof(*each) + each->hh.keylen + each->rollup.bucket_capacity * sizeof(struct bucket);
}

static int write_rollups(struct packer *packer, uint64_t size_left) {
    int r = 0;

    while (r == 0 && packer->rollups && packer->rollups_size > size_left) {
        struct labelled_rollup *first = packer->rollups;

        buffer_append(&packer->lines,
                      text_skip((struct text){first->key, first->hh.keylen}, sizeof(uint64_t)));
        row_put_rollup(&packer->lines, &first->rollup);
        packer->rollups_size -= size_of(first);
        HASH_DEL(packer->rollups, first);
        labelled_free(first);
        r = write_lines(packer, LINES_SIZE_MAX);
    }
    return r;
}

/* Adds it if need be. NULL when memory runs out. */
static struct labelled_rollup *find_rollup(struct packer *packer, struct text label, uint64_t start_ns) {
    unsigned size = (unsigned)(sizeof(start_ns) + label.size);
    CLEANUP(freep) struct labelled_rollup *fresh = calloc(1, sizeof(*fresh) + size);
    struct labelled_rollup *found;

    if (!fresh)
        return NULL;
    memcpy(mempcpy(fresh->key, &start_ns, sizeof(start_ns)), label.data, label.size);
    HASH_FIND(hh, packer->rollups, fresh->key, size, found);
    if (found)
        return found;
    fresh->rollup.time.start_ns = start_ns;
    HASH_ADD_KEYPTR(hh, packer->rollups, fresh->key, size, fresh);
    if (!HASH_ADDED(fresh))
        return NULL;
    packer->rollups_size += size_of(fresh);
    return TAKE_PTR(fresh);
}

/* Each length divides the next, so a roll-up never lies in two longer ones. */
static uint64_t length_for(struct coarseness coarseness, uint64_t length_ns) {
    static const uint64_t lengths[] = {ROLLUP_NS, NS_PER_MINUTE, 4 * NS_PER_MINUTE, 20 * NS_PER_MINUTE};

    for (size_t i = 0; i < ELEMENTSOF(lengths); i++)
        if (lengths[i] >= coarseness.least_ns && lengths[i] / coarseness.times >= length_ns)
            return lengths[i];
    return NS_PER_HOUR;
}

static int merge_row(struct packer *packer, struct text label) {
    struct interval time = packer->row.time;
    uint64_t length_ns = length_for(packer->coarseness, interval_length(time));
    uint64_t start_ns = time.start_ns - time.start_ns % length_ns;
    struct labelled_rollup *merged = find_rollup(packer, label, start_ns);

    if (!merged)
        return -ENOMEM;
    time.stop_ns = MAX(time.stop_ns, saturating_add(start_ns, length_ns));
    merged->rollup.time.stop_ns = MAX(merged->rollup.time.stop_ns, time.stop_ns);
    packer->rollups_size -= size_of(merged);

    int r = rollup_merge(&merged->rollup, &packer->row);
    packer->rollups_size += size_of(merged);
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
