/* SPDX-License-Identifier: Apache-2.0 */
#include "history/batch.h"

#include "history/zstd-file.h"

#include <stdio.h>

/* What a row takes, to keep a batch within bounds. */
#define ROW_SIZE 128U
/* So that the files of a batch, each of which is synced, are bounded too. */
#define FILE_SIZE (16 * KIB)

struct labelled_rollup {
    struct rollup rollup;
    UT_hash_handle hh;
    char key[]; /* the start, and the label */
};

struct batch_file {
    char path[LAYOUT_PATH_MAX];
    enum history_table table;
    struct buffer lines;
    struct rollups rollups;
    UT_hash_handle hh;
};

/* Roll-ups */

static void labelled_free(struct labelled_rollup *each) {
    rollup_release(&each->rollup);
    free(each);
}

void rollups_release(struct rollups *rollups) {
    HASH_RELEASE(rollups->table, labelled_free);
    rollups->size = 0;
}

struct rollup *rollups_find(struct rollups *rollups, struct text label, struct interval time) {
    unsigned size = (unsigned)(sizeof(time.start_ns) + label.size);
    CLEANUP(freep) struct labelled_rollup *fresh = calloc(1, sizeof(*fresh) + size);
    struct labelled_rollup *found;

    if (!fresh)
        return NULL;
    memcpy(mempcpy(fresh->key, &time.start_ns, sizeof(time.start_ns)), label.data, label.size);
    HASH_FIND(hh, rollups->table, fresh->key, size, found);
    if (found) {
        found->rollup.time.stop_ns = MAX(found->rollup.time.stop_ns, time.stop_ns);
        return &found->rollup;
    }
    fresh->rollup.time = time;
    HASH_ADD_KEYPTR(hh, rollups->table, fresh->key, size, fresh);
    if (!HASH_ADDED(fresh))
        return NULL;
    rollups->size += sizeof(*fresh) + size;
    return &TAKE_PTR(fresh)->rollup;
}

size_t rollups_take_first(struct rollups *rollups, struct buffer *out) {
    struct labelled_rollup *first = rollups->table;
    size_t buckets = first->rollup.bucket_count;

    if (buckets > 0) {
        buffer_append(out, text_skip((struct text){first->key, first->hh.keylen}, sizeof(uint64_t)));
        row_put_rollup(out, &first->rollup);
    }
    rollups->size -= sizeof(*first) + first->hh.keylen;
    HASH_DEL(rollups->table, first);
    labelled_free(first);
    return buckets;
}

/* Batches */

static void file_free(struct batch_file *file) {
    buffer_release(&file->lines);
    rollups_release(&file->rollups);
    free(file);
}

void batch_release(struct batch *batch) {
    HASH_RELEASE(batch->files, file_free);
    names_release(&batch->texts);
    buffer_release(&batch->label);
    *batch = (struct batch){0};
}

static struct batch_file *find_file(struct batch *batch, const char *host, struct owner owner,
                                    enum history_table table, uint64_t time_ns) {
    char path[LAYOUT_PATH_MAX];
    struct batch_file *file;

    layout_path(path, host, owner, table, time_ns);
    HASH_FIND_STR(batch->files, path, file);
    if (!file && (file = calloc(1, sizeof(*file)))) {
        memcpy(file->path, path, strlen(path));
        file->table = table;
        batch->size += FILE_SIZE;
        HASH_ADD_STR(batch->files, path, file);
        if (!HASH_ADDED(file))
            free(TAKE_PTR(file));
    }
    return file;
}

struct buffer *batch_lines(struct batch *batch, const char *host, struct owner owner,
                           enum history_table table, uint64_t time_ns) {
    struct batch_file *file = find_file(batch, host, owner, table, time_ns);

    batch->size += ROW_SIZE;
    return file ? &file->lines : NULL;
}

static struct rollup *find_rollup(struct batch *batch, struct batch_file *file, uint64_t start_ns) {
    uint64_t before = file->rollups.size;
    struct rollup *rollup = rollups_find(&file->rollups, buffer_text(&batch->label),
                                         (struct interval){start_ns, saturating_add(start_ns, ROLLUP_NS)});

    batch->size += file->rollups.size - before;
    return rollup;
}

static int begin_run(struct batch *batch, struct run_key key, const struct core *core, struct model model) {
    const struct origin *origin = &core->process->origin;
    struct owner owner = owner_of(origin);
    struct batch_file *rollups = find_file(batch, origin->host, owner, TABLE_ROLLUPS, key.start_ns);
    struct batch_file *rows = find_file(batch, origin->host, owner, TABLE_EXECUTIONS, key.start_ns);

    buffer_clear(&batch->label);
    row_put_label(&batch->label, key.process, core, model);
    batch->run = (struct run){.key = key};
    if (rollups && rows && !batch->label.failed)
        batch->run = (struct run){key, &rows->lines, find_rollup(batch, rollups, key.start_ns)};
    return batch->run.rollup ? 0 : -ENOMEM;
}

int batch_add_execution(struct batch *batch, uint64_t process, const struct core *core,
                        const struct execution *execution) {
    struct run_key key = {process,
                          core->nc_idx,
                          (uint64_t)core_rank(core),
                          execution->model.id,
                          (uintptr_t)execution->model.name.data,
                          execution->start_ns - execution->start_ns % ROLLUP_NS};
    struct run *run = &batch->run;

    if ((!run->rollup || memcmp(&key, &run->key, sizeof(key)) != 0) &&
        begin_run(batch, key, core, execution->model) < 0)
        return -ENOMEM;
    buffer_append(run->rows, buffer_text(&batch->label));
    row_put_execution(run->rows, execution, core->process->origin.restart);
    run->rollup->restart = core->process->origin.restart;
    batch->size += batch->label.size + ROW_SIZE;

    int r = rollup_add(run->rollup, execution);
    if (execution->call.size > 0 && run->rollup->slowest.call.data == execution->call.data)
        run->rollup->slowest.call = names_keep(&batch->texts, execution->call);
    return r;
}

static ssize_t write_file(struct batch *batch, struct batch_file *file, const char *root) {
    char path[PATH_MAX];

    while (file->rollups.table)
        rollups_take_first(&file->rollups, &file->lines);
    if (file->lines.failed || file->lines.size == 0)
        return file->lines.failed ? -ENOMEM : 0;
    snprintf(path, sizeof(path), "%s/%s", root, file->path);
    batch->began_rollups |= file->table == TABLE_ROLLUPS && access(path, F_OK) < 0;

    ssize_t r = zstd_file_append(path, rows_heading(file->table), buffer_text(&file->lines));
    if (r >= 0)
        buffer_release(&file->lines);
    return r;
}

int batch_write(struct batch *batch, const char *root, uint64_t *written) {
    static const enum history_table order[] = {TABLE_PROCESSES, TABLE_SNAPSHOTS, TABLE_INCIDENTS,
                                               TABLE_ROLLUPS,   TABLE_USAGE,     TABLE_EXECUTIONS};
    int failure = 0;

    for (size_t i = 0; i < ELEMENTSOF(order); i++)
        for (struct batch_file *file = batch->files; file; file = file->hh.next) {
            ssize_t r = file->table == order[i] ? write_file(batch, file, root) : 0;

            *written += (uint64_t)MAX(r, 0);
            failure = failure < 0 ? failure : (int)MIN(r, 0);
        }
    return failure;
}
