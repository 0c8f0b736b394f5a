/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/history-files.h"

#include "history/notes.h"
#include "history/rows.h"
#include "history/zstd-file.h"

#include <fcntl.h>
#include <stdio.h>

struct host_folder {
    char host[NAME_MAX + 1];
    const char *path;
};

/* Lines */

static int read_lines(const struct history_file *file, int (*take)(void *, struct text), void *context) {
    CLEANUP(closep) int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    uint64_t whole;

    /* The daemon may just have removed it. */
    if (fd < 0)
        return errno == ENOENT ? 0 : -errno;
    return zstd_file_read(fd, take, context, &whole);
}

int reading_lines(struct reading *reading, const struct history_file *file,
                  int (*take)(void *context, struct text line), void *context) {
    if (file->version != HISTORY_VERSION)
        return error_set(reading->error, -EBADMSG,
                         "%s: its version is %u, and this release reads only version %u",
                         PRINTABLE(text_of(file->path)), file->version, HISTORY_VERSION);

    int r = read_lines(file, take, context);
    if (r >= 0 || r == -EPIPE)
        return MIN(r, 0);

    const char *name = PRINTABLE(text_of(file->path));
    if (r == -E2BIG)
        return error_set(reading->error, r, "%s: too many cores were at work at once; choose one --job",
                         name);
    if (r != -EBADMSG && r != -ENODATA)
        return error_set(reading->error, r, "%s: cannot read it: %s", name, strerror(-r));
    reading->options->notice(r == -EBADMSG ? "%s is damaged, and the rest of it is left out"
                                           : "%s ends in the middle of a write, which is left out",
                             name);
    return 0;
}

/* Hosts */

static int take_host(void *context, struct text line) {
    struct host_folder *folder = context;
    struct origin origin;

    if (note_read_process(line, &origin) == 0 && origin.host[0])
        SET_STRING(folder->host, origin.host);
    return -ECANCELED;
}

/* A copy may have been given another name, so the host is the one that its processes give. */
static void name_host(struct host_folder *folder) {
    CLEANUP(history_files_release) struct history_files files = {0};

    layout_host(folder->host, folder->path);
    layout_list(folder->path, ANY_TIME, &files);
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].table == TABLE_PROCESSES &&
            read_lines(&files.items[i], take_host, folder) == -ECANCELED)
            return;
}

static int by_host(const void *left, const void *right) {
    return strcmp(((const struct host_folder *)left)->host, ((const struct host_folder *)right)->host);
}

/* Lists the files of one host, and moves `index` on to the next. */
static int list_host(struct reading *reading, size_t *index, struct interval time,
                     struct history_files *files) {
    const char *host = reading->folders[*index].host;

    for (; *index < reading->folder_count && streq(reading->folders[*index].host, host); ++*index) {
        const char *path = reading->folders[*index].path;
        int r = layout_list(path, time, files);

        if (r < 0)
            return error_set(reading->error, r, "%s: cannot read it: %s", PRINTABLE(text_of(path)),
                             strerror(-r));
    }
    return 0;
}

static bool is_copy(const struct history_files *files, size_t index) {
    return index > 0 && history_files_are_copies(&files->items[index - 1], &files->items[index]);
}

/* Days */

static int add_day(struct reading *reading, uint64_t day_ns) {
    size_t at = reading->day_count;

    while (at > 0 && reading->days[at - 1] > day_ns)
        at--;
    if (at > 0 && reading->days[at - 1] == day_ns)
        return 0;
    if (ARRAY_RESERVE(reading->days, reading->day_capacity, reading->day_count + 1) < 0)
        return source_explain(-ENOMEM, reading->error);
    memmove(reading->days + at + 1, reading->days + at, (reading->day_count++ - at) * sizeof(day_ns));
    reading->days[at] = day_ns;
    return 0;
}

/* An incident and a process's end are filed when they were noticed, so the days on either side are wanted. */
static struct interval near_window(const struct reading *reading) {
    return (struct interval){saturating_sub(reading->window.start_ns, NS_PER_DAY),
                             saturating_add(reading->window.stop_ns, NS_PER_DAY)};
}

static int weigh_host(struct reading *reading, size_t *index) {
    CLEANUP(history_files_release) struct history_files files = {0};
    int r = list_host(reading, index, near_window(reading), &files);

    for (size_t i = 0; i < files.count && r == 0; i++) {
        const struct history_file *file = &files.items[i];

        if (file->table == TABLE_EXECUTIONS && !is_copy(&files, i))
            reading->executions_size +=
                (double)file->size * (double)interval_overlap(file->time, reading->window) / NS_PER_MINUTE;
        if (file->table == TABLE_USAGE && !is_copy(&files, i))
            reading->usage_size +=
                (double)file->size * (double)interval_overlap(file->time, reading->window) / NS_PER_HOUR;
        r = add_day(reading, file->time.start_ns - file->time.start_ns % NS_PER_DAY);
    }
    return r;
}

int reading_open(struct reading *reading, char *const *folders, size_t count) {
    int r = 0;

    if (!(reading->folders = calloc(count + 1, sizeof(*reading->folders))))
        return source_explain(-ENOMEM, reading->error);
    for (; reading->folder_count < count; reading->folder_count++) {
        reading->folders[reading->folder_count].path = *folders++;
        name_host(&reading->folders[reading->folder_count]);
    }
    qsort(reading->folders, count, sizeof(*reading->folders), by_host);
    for (size_t index = 0; index < count && r == 0;)
        r = weigh_host(reading, &index);
    return r;
}

void reading_release(struct reading *reading) {
    free(reading->folders);
    free(reading->days);
}

/* The files of a day */

void host_files_release(struct host_files *files) {
    while (files->count > 0)
        free(files->items[--files->count].file.path);
    free(TAKE_PTR(files->items));
}

static bool is_daily(const struct host_file *file) {
    return file->file.table == TABLE_PROCESSES || file->file.table == TABLE_INCIDENTS;
}

static int by_turn(const void *left, const void *right) {
    const struct host_file *a = left, *b = right;
    int order = COMPARE(is_daily(b), is_daily(a));

    order = order != 0 ? order : COMPARE(host_file_hour(a), host_file_hour(b));
    order = order != 0 ? order : COMPARE((uintptr_t)a->host, (uintptr_t)b->host);
    order = order != 0 ? order : COMPARE(a->file.table == TABLE_USAGE, b->file.table == TABLE_USAGE);
    order = order != 0 ? order : COMPARE(a->file.table == TABLE_ROLLUPS, b->file.table == TABLE_ROLLUPS);
    return order != 0 ? order : COMPARE(a->position, b->position);
}

static int add_host(struct reading *reading, size_t *index, struct interval time, unsigned tables,
                    struct host_files *files) {
    CLEANUP(history_files_release) struct history_files listed = {0};
    const char *host = reading->folders[*index].host;
    int r = list_host(reading, index, time, &listed);

    if (r == 0 && ARRAY_RESERVE(files->items, files->capacity, files->count + listed.count) < 0)
        return source_explain(-ENOMEM, reading->error);
    for (size_t i = 0; i < listed.count && r == 0; i++)
        if (tables >> listed.items[i].table & 1) {
            files->items[files->count++] = (struct host_file){listed.items[i], host, i, is_copy(&listed, i)};
            listed.items[i].path = NULL;
        }
    return r;
}

int reading_list_day(struct reading *reading, uint64_t day_ns, unsigned tables, struct host_files *files) {
    struct interval near = near_window(reading);
    struct interval time = {MAX(day_ns, near.start_ns),
                            MIN(saturating_add(day_ns, NS_PER_DAY), near.stop_ns)};
    int r = 0;

    for (size_t index = 0; index < reading->folder_count && r == 0;)
        r = add_host(reading, &index, time, tables, files);
    if (files->count > 1)
        qsort(files->items, files->count, sizeof(*files->items), by_turn);
    return r;
}

/* All of it */

struct extent {
    struct trace_source *source;
    struct rollup row;
    struct interval time;
};

static int take_extent(void *context, struct text line) {
    struct extent *extent = context;
    struct text label;
    int r = row_split(&line, &label)
                ? row_read_rollup(line, ANY_TIME, source_texts(extent->source), &extent->row)
                : 0;

    if (r > 0)
        interval_widen(&extent->time, extent->row.time);
    return r;
}

/* Only the first and the last hour of each folder are opened. */
static void add_extent(const char *folder, struct extent *extent) {
    CLEANUP(history_files_release) struct history_files files = {0};
    struct interval hours = {0};

    layout_list(folder, ANY_TIME, &files);
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].table == TABLE_ROLLUPS)
            interval_widen(&hours, files.items[i].time);
    for (const struct history_file *file = files.items; file && file < files.items + files.count; file++)
        if (file->table == TABLE_ROLLUPS && file->version == HISTORY_VERSION &&
            (file->time.start_ns == hours.start_ns || file->time.stop_ns == hours.stop_ns))
            read_lines(file, take_extent, extent);
}

struct interval reading_whole_time(struct reading *reading) {
    struct extent extent = {.source = reading->source};

    for (size_t i = 0; i < reading->folder_count; i++)
        add_extent(reading->folders[i].path, &extent);
    rollup_release(&extent.row);
    return extent.time;
}
