/* SPDX-License-Identifier: Apache-2.0 */
#include "history/batch.h"

#include "history/zstd-file.h"

#include <stdio.h>

/* What a row takes, to keep a batch within bounds. */
#define ROW_SIZE 128U
/* So that the files of a batch, each of which is synced, are bounded too. */
#define FILE_SIZE (16 * KIB)
/* Executions take up to this long to reach the batch. */
#define LATE_NS NS_PER_SEC
/* Two periods of 128 cores with 120 models each. */
#define OPEN_SIZE_MAX (32 * MIB)

/* The executions of one model on one core, in one period. */
struct run {
    struct run_key {
        uint64_t process, nc_idx, rank, model_id, model_name, start_ns;
    } key;
    UT_hash_handle hh;
    struct run *next;
    struct rollup rollup;
    char *call; /* of the slowest */
    size_t size;
    struct text label;
    char path[]; /* of the roll-up's file; the label follows it */
};

struct batch_file {
    char path[LAYOUT_PATH_MAX];
    enum history_table table;
    struct buffer lines;
    UT_hash_handle hh;
};

/* Files */

static void file_free(struct batch_file *file) {
    buffer_release(&file->lines);
    free(file);
}

static struct buffer *lines_at(struct batch *batch, const char *path, enum history_table table) {
    struct batch_file *file;

    HASH_FIND_STR(batch->files, path, file);
    if (!file && (file = calloc(1, sizeof(*file)))) {
        memcpy(file->path, path, strlen(path));
        file->table = table;
        batch->size += FILE_SIZE;
        HASH_ADD_STR(batch->files, path, file);
        if (!HASH_ADDED(file))
            free(TAKE_PTR(file));
    }
    return file ? &file->lines : NULL;
}

struct buffer *batch_lines(struct batch *batch, const char *host, struct owner owner,
                           enum history_table table, uint64_t time_ns) {
    char path[LAYOUT_PATH_MAX];

    batch->size += ROW_SIZE;
    return lines_at(batch, layout_path(path, host, owner, table, time_ns), table);
}

static struct buffer *rows_for(struct batch *batch, uint64_t process, const struct origin *origin,
                               uint64_t time_ns) {
    if (!batch->rows.lines || batch->rows.process != process || batch->rows.minute != time_ns / NS_PER_MINUTE)
        batch->rows.lines = batch_lines(batch, origin->host, owner_of(origin), TABLE_EXECUTIONS, time_ns);
    batch->rows.process = process;
    batch->rows.minute = time_ns / NS_PER_MINUTE;
    return batch->rows.lines;
}

/* Runs */

static void run_free(struct run *run) {
    rollup_release(&run->rollup);
    free(run->call);
    free(run);
}

static struct run *run_new(struct run_key key, const struct core *core, struct model model) {
    const struct origin *origin = &core->process->origin;
    CLEANUP(buffer_release) struct buffer label = {0};
    char path[LAYOUT_PATH_MAX];

    layout_path(path, origin->host, owner_of(origin), TABLE_ROLLUPS, key.start_ns);
    row_put_label(&label, key.process, core, model);

    size_t size = sizeof(struct run) + strlen(path) + 1 + label.size;
    struct run *run = label.failed ? NULL : calloc(1, size);
    if (!run)
        return NULL;
    run->key = key;
    run->size = size;
    run->label = (struct text){memcpy(stpcpy(run->path, path) + 1, label.data, label.size), label.size};
    run->rollup.time = (struct interval){key.start_ns, saturating_add(key.start_ns, ROLLUP_NS)};
    run->rollup.restart = origin->restart;
    return run;
}

static struct run *run_for(struct batch *batch, struct run_key key, const struct core *core,
                           struct model model) {
    struct run *run;

    HASH_FIND(hh, batch->runs, &key, sizeof(key), run);
    if (run || !(run = run_new(key, core, model)))
        return run;
    HASH_ADD(hh, batch->runs, key, sizeof(key), run);
    if (!HASH_ADDED(run)) {
        run_free(run);
        return NULL;
    }
    HASH_KEEP_SPARSE(batch->runs);
    batch->size += run->size;
    batch->runs_size += run->size;
    return run;
}

static int run_add(struct run *run, const struct execution *execution) {
    struct text *call = &run->rollup.slowest.call;
    int r = rollup_add(&run->rollup, execution);

    if (call->size > 0 && call->data != run->call) {
        free(TAKE(run->call, strndup(call->data, call->size)));
        *call = run->call ? text_of(run->call) : (struct text){0};
    }
    return r;
}

int batch_add_execution(struct batch *batch, uint64_t process, const struct core *core,
                        const struct execution *execution) {
    struct run_key key = {process,
                          core->nc_idx,
                          (uint64_t)core_rank(core),
                          execution->model.id,
                          (uintptr_t)execution->model.name.data,
                          execution->start_ns - execution->start_ns % ROLLUP_NS};
    struct buffer *rows = rows_for(batch, process, &core->process->origin, execution->start_ns);
    struct run *run = rows ? run_for(batch, key, core, execution->model) : NULL;

    if (!run)
        return -ENOMEM;
    buffer_append(rows, run->label);
    row_put_execution(rows, execution, core->process->origin.restart);
    batch->size += run->label.size + ROW_SIZE;
    return run_add(run, execution);
}

/* The whole */

void batch_release(struct batch *batch) {
    HASH_RELEASE(batch->files, file_free);
    HASH_RELEASE(batch->runs, run_free);
    while (batch->closed)
        run_free(TAKE(batch->closed, batch->closed->next));
    *batch = (struct batch){0};
}

static bool is_open(const struct run *run, uint64_t now_ns) {
    return now_ns >= run->key.start_ns && now_ns - run->key.start_ns < ROLLUP_NS + LATE_NS &&
           now_ns != BATCH_ALL;
}

struct batch batch_take(struct batch *batch, uint64_t now_ns) {
    struct batch taken = {.files = batch->files, .size = batch->size};
    struct run **end = &taken.closed;

    if (batch->runs_size > OPEN_SIZE_MAX)
        now_ns = BATCH_ALL;
    for (struct run *run; (run = batch->runs) && !is_open(run, now_ns); end = &run->next) {
        HASH_DEL(batch->runs, run);
        batch->runs_size -= run->size;
        *end = run;
    }
    *batch = (struct batch){.runs = batch->runs, .runs_size = batch->runs_size};
    return taken;
}

uint64_t batch_open_since(const struct batch *batch) {
    return batch->runs ? batch->runs->key.start_ns : BATCH_ALL;
}

static int put_closed(struct batch *batch) {
    for (struct run *run; (run = batch->closed); run_free(run)) {
        struct buffer *lines = lines_at(batch, run->path, TABLE_ROLLUPS);

        if (!lines)
            return -ENOMEM;
        if (run->rollup.bucket_count > 0) {
            buffer_append(lines, run->label);
            row_put_rollup(lines, &run->rollup);
        }
        batch->closed = run->next;
    }
    return 0;
}

static ssize_t write_file(struct batch *batch, struct batch_file *file, const char *root) {
    char path[PATH_MAX];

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
    int failure = put_closed(batch);

    for (size_t i = 0; i < ELEMENTSOF(order); i++)
        for (struct batch_file *file = batch->files; file; file = file->hh.next) {
            ssize_t r = file->table == order[i] ? write_file(batch, file, root) : 0;

            *written += (uint64_t)MAX(r, 0);
            failure = failure < 0 ? failure : (int)MIN(r, 0);
        }
    return failure;
}
