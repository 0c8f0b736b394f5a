/* SPDX-License-Identifier: Apache-2.0 */
/* Where a history keeps each row: host=NAME/date=YYYY-MM-DD/TABLE-v1-HHMM.OWNER.FORMAT.zst, in UTC.
 * docs/reference/history.md has the format, which later releases must go on reading. Files with other names
 * are never touched. */
#pragma once

#include "analysis/model/measure.h"
#include "history/owner.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#define HISTORY_VERSION 1U
#define HOST_PREFIX "host="
#define DATE_PREFIX "date="

enum history_table {
    TABLE_PROCESSES,
    TABLE_ROLLUPS,
    TABLE_EXECUTIONS,
    TABLE_INCIDENTS,
    TABLE_SNAPSHOTS,
    TABLE_USAGE,
    TABLE_COUNT,
};

struct history_file {
    char *path;
    enum history_table table;
    unsigned version;
    struct owner owner;
    struct interval time; /* that its rows are of */
    uint64_t size;
    uint64_t space; /* on disk */
    uint64_t written_ns;
    mode_t mode;
};

/* A zeroed list is empty. */
struct history_files {
    struct history_file *items;
    size_t count;
    size_t capacity;
};

/* Relative to the history's folder. Returns `out`. */
#define LAYOUT_PATH_MAX 384
const char *layout_path(char *out, const char *host, struct owner owner, enum history_table table,
                        uint64_t time_ns);
/* The name of the host, from its folder or that of one of its dates. `out` has NAME_MAX + 1 bytes. */
const char *layout_host(char *out, const char *folder);

/* Adds the files of a host's folder, or of one of its dates, whose time overlaps the window. They come by
 * table, time and owner. Of the copies of a file, the fullest comes first: a packed one, else the largest.
 */
int layout_list(const char *folder, struct interval window, struct history_files *files);
void history_files_release(struct history_files *files);

/* Whether they are copies of one file, if they are of one host. */
bool history_files_are_copies(const struct history_file *a, const struct history_file *b);

/* Whether it is a folder for layout_list(). */
bool layout_is_folder(const char *path);
/* Whether it has the name of a history's file, wherever it lies. */
bool layout_is_file(const char *path);

/* Calls `visit` with the path of each host's folder, until that fails. */
int layout_each_host(const char *root, int (*visit)(void *context, const char *folder), void *context);
