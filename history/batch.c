/* SPDX-License-Identifier: Apache-2.0 */
#include "history/batch.h"

#include "history/zstd-file.h"

#include <stdio.h>

/* What a row takes, to keep a batch within bounds. */
#define ROW_SIZE 128U

struct labelled_rollup {
    struct rollup rollup;
    UT_hash_handle hh;
    char key[]; /* the start, and the label */
};

struct batch_file {
    char path[LAYOUT_PATH_MAX];
    enum history_table table;
    struct buffer lines;
    struct labelled_rollup *rollups;
    UT_hash_handle hh;
};

/* Roll-ups */

static void labelled_free(struct labelled_rollup *each) {
    rollup_release(&each->rollup);
    free(each);
}

void rollups_release(struct labelled_rollup **table) {
    HASH_RELEASE(*table, labelled_free);
}

struct rollup *rollups_find(struct labelled_rollup **table, struct text label, struct interval time) {
    unsigned size = (unsigned)(sizeof(time.start_ns) + label.size);
    CLEANUP(freep) struct labelled_rollup *fresh = calloc(1, sizeof(*fresh) + size);
    struct labelled_rollup *found;

    if (!fresh)
        return NULL;
    memcpy(mempcpy(fresh->key, &time.start_ns, sizeof(time.start_ns)), label.data, label.size);
    HASH_FIND(hh, *table, fresh->key, size, found);
    if (found) {
        found->rollup.time.stop_ns = MAX(found->rollup.time.stop_ns, time.stop_ns);
        return &found->rollup;
    }
    fresh->rollup.time = time;
    HASH_ADD_KEYPTR(hh, *table, fresh->key, size, fresh);
    return HASH_ADDED(fresh) ? &TAKE_PTR(fresh)->rollup : NULL;
}

void rollups_put(struct buffer *out, const struct labelled_rollup *table) {
    for (const struct labelled_rollup *each = table; each; each = each->hh.next)
        if (each->rollup.bucket_count > 0) {
            buffer_append(out, text_skip((struct text){each->key, each->hh.keylen}, sizeof(uint64_t)));
            row_put_rollup(out, &each->rollup);
        }
}

/* Batches */

static void file_free(struct batch_file *file) {
    buffer_release(&file->lines);
    rollups_release(&file->rollups);
    free(file);
}

void batch_release(struct batch *batch) {
    HASH_RELEASE(batch->files, file_free);
    pairing_release(&batch->texts);
    buffer_release(&batch->label);
    *batch = (struct batch){0};
}

static struct batch_file *find_file(struct batch *batch, const char *host, enum history_table table,
                                    uint64_t time_ns) {
    char path[LAYOUT_PATH_MAX];
    struct batch_file *file;

    layout_path(path, host, table, time_ns);
    HASH_FIND_STR(batch->files, path, file);
    if (!file && (file = calloc(1, sizeof(*file)))) {
        memcpy(file->path, path, strlen(path));
        file->table = table;
        batch->size += 64 * KIB;
        HASH_ADD_STR(batch->files, path, file);
        if (!HASH_ADDED(file))
            free(TAKE_PTR(file));
    }
    return file;
}

struct buffer *batch_lines(struct batch *batch, const char *host, enum history_table table,
                           uint64_t time_ns) {
    struct batch_file *file = find_file(batch, host, table, time_ns);

    batch->size += ROW_SIZE;
    return file ? &file->lines : NULL;
}

static int begin_run(struct batch *batch, struct run_key key, const struct core *core, struct model model) {
    const char *host = core->process->origin.host;
    struct batch_file *rollups = find_file(batch, host, TABLE_ROLLUPS, key.start_ns);
    struct run run = {key, batch_lines(batch, host, TABLE_EXECUTIONS, key.start_ns), NULL};

    buffer_clear(&batch->label);
    row_put_label(&batch->label, key.process, core, model);
    if (rollups && run.rows && !batch->label.failed)
        run.rollup = rollups_find(&rollups->rollups, buffer_text(&batch->label),
                                  (struct interval){key.start_ns, saturating_add(key.start_ns, ROLLUP_NS)});
    batch->run = run;
    return run.rollup ? 0 : -ENOMEM;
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
    row_put_execution(run->rows, execution);
    batch->size += batch->label.size + ROW_SIZE;

    int r = rollup_add(run->rollup, execution);
    if (execution->call.size > 0 && run->rollup->slowest.call.data == execution->call.data)
        run->rollup->slowest.call = pairing_keep(&batch->texts, execution->call);
    return r;
}

static ssize_t write_file(struct batch_file *file, const char *root) {
    char path[PATH_MAX];

    rollups_put(&file->lines, file->rollups);
    snprintf(path, sizeof(path), "%s/%s", root, file->path);
    return file->lines.failed ? -ENOMEM
                              : zstd_file_append(path, rows_heading(file->table), buffer_text(&file->lines));
}

int batch_write(struct batch *batch, const char *root, uint64_t *written) {
    static const enum history_table order[] = {TABLE_PROCESSES, TABLE_SNAPSHOTS, TABLE_INCIDENTS,
                                               TABLE_ROLLUPS, TABLE_EXECUTIONS};
    int failure = 0;

    for (size_t i = 0; i < ELEMENTSOF(order); i++)
        for (struct batch_file *file = batch->files; file; file = file->hh.next) {
            ssize_t r = file->table == order[i] ? write_file(file, root) : 0;

            *written += (uint64_t)MAX(r, 0);
            failure = failure < 0 ? failure : (int)MIN(r, 0);
        }
    return failure;
}
