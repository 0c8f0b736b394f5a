/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/history-usage.h"

#include "analysis/model/usage-table.h"
#include "analysis/read/source-history.h"
#include "common/base/show.h"

/* A row is filed by when it was written, which is up to this long after its time. */
#define LATE_NS (2 * NS_PER_MINUTE)

/* On disk. This takes about a second to read and fold. */
#define QUICK_SIZE (4 * MIB)
#define MINUTES_MIN 8U

/* One minute in so many is read. */
static uint64_t stride_of(const struct reading *reading) {
    uint64_t most = interval_length(reading->window) / NS_PER_MINUTE / MINUTES_MIN;
    uint64_t stride = MIN((uint64_t)(reading->usage_size / QUICK_SIZE) + 1, most);

    return reading->options->usage == USAGE_ENOUGH && stride > 0 ? stride : 1;
}

void history_usage_tell(const struct reading *reading) {
    if (stride_of(reading) > 1)
        reading->options->notice(
            "causes are judged by one minute in %s, to be quick; a shorter window reads all",
            SHOW_COUNT(stride_of(reading)));
}

struct usage_reader {
    struct known_processes *known;
    const char *host;
};

static struct usage_log *log_of(void *context, uint64_t key) {
    const struct usage_reader *reader = context;
    struct origin origin;

    known_processes_find(reader->known, key, reader->host, &origin);
    return source_recall_usage(reader->known->reading->source, &origin);
}

static bool is_wanted(const struct reading *reading, uint64_t noticed_ns) {
    return noticed_ns >= reading->window.start_ns &&
           saturating_sub(noticed_ns, LATE_NS) < reading->window.stop_ns &&
           noticed_ns / NS_PER_MINUTE % stride_of(reading) == 0;
}

static int take_row(void *context, struct text line) {
    const struct reading *reading = ((struct usage_reader *)context)->known->reading;
    struct usage_row row;
    int r = usage_row_read(line, &row);

    return r < 0 || !is_wanted(reading, row.noticed_ns)
               ? r
               : usage_row_apply(&row, reading->window, log_of, context);
}

int history_usage_read(struct known_processes *known, const struct host_file *file) {
    struct interval time = {saturating_sub(file->file.time.start_ns, LATE_NS), file->file.time.stop_ns};
    struct usage_reader reader = {.known = known, .host = file->host};

    return interval_overlap(time, known->reading->window) > 0
               ? reading_lines(known->reading, &file->file, take_row, &reader)
               : 0;
}
