/* SPDX-License-Identifier: Apache-2.0 */
/* Private to history's reader: the files of all hosts, in the order of time. */
#pragma once

#include "analysis/read/history-options.h"
#include "history/layout.h"

struct host_file {
    struct history_file file;
    const char *host; /* one pointer for each */
    size_t position;  /* among the files of its host and day */
    bool is_copy;     /* of the one before, which is at least as full */
};

/* Zeroed, it is empty. */
struct host_files {
    struct host_file *items;
    size_t count;
    size_t capacity;
};

/* What all parts of the reader go by. Set the first four members, and zero the rest. */
struct reading {
    struct trace_source *source;
    const struct history_options *options;
    struct interval window;
    struct error *error;

    struct host_folder *folders; /* by host */
    size_t folder_count;
    uint64_t *days; /* in order: the start of each that has files in or near the window */
    size_t day_count;
    size_t day_capacity;
    double executions_size; /* in the window, on disk */
    double usage_size;      /* the same */
    uint64_t rows;          /* that were wanted */
};

/* Those that can fail set the reading's error. */
int reading_open(struct reading *reading, char *const *folders, size_t count);
void reading_release(struct reading *reading);

/* The files of those tables, each a bit. First come the processes and incidents of the day, and then each
 * hour's others, host by host, the more detailed first, and the usage last. */
int reading_list_day(struct reading *reading, uint64_t day_ns, unsigned tables, struct host_files *files);
void host_files_release(struct host_files *files);

/* Damage, which includes -EBADMSG from `take`, ends the file with a notice and is no failure. */
int reading_lines(struct reading *reading, const struct history_file *file,
                  int (*take)(void *context, struct text line), void *context);

/* Of all roll-ups, whatever the window. Zeros if there are none. */
struct interval reading_whole_time(struct reading *reading);

static inline uint64_t host_file_hour(const struct host_file *file) {
    return file->file.time.start_ns - file->file.time.start_ns % NS_PER_HOUR;
}
