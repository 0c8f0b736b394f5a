/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/history.h"

#include "analysis/read/history-incidents.h"
#include "analysis/read/history-rows.h"
#include "analysis/read/history-usage.h"
#include "common/base/show.h"

/* About 300,000 executions, which take half a second to read and judge. */
#define QUICK_SIZE (8 * MIB)

struct history_reader {
    struct reading reading;
    struct known_processes processes;
    struct row_reader rows;
    struct incident_reader incidents;
    struct stored_stops stops;
    bool reads_executions;
};

static void reader_release(struct history_reader *reader) {
    stored_stops_release(&reader->stops);
    incident_reader_release(&reader->incidents);
    row_reader_release(&reader->rows);
    known_processes_release(&reader->processes);
    reading_release(&reader->reading);
}

static int read_file(struct history_reader *reader, const struct host_file *file) {
    if (file->file.table == TABLE_PROCESSES)
        return known_processes_read(&reader->processes, file);
    if (file->file.table == TABLE_USAGE)
        return history_usage_read(&reader->processes, file);
    if (file->file.table == TABLE_INCIDENTS)
        return incident_reader_read(&reader->incidents, file);
    return interval_overlap(file->file.time, reader->reading.window) > 0
               ? row_reader_read(&reader->rows, file)
               : 0;
}

/* All before that moment has been read. */
static int end_hour(struct history_reader *reader, uint64_t time_ns) {
    const struct reading *reading = &reader->reading;

    row_reader_end_hour(&reader->rows);
    return source_explain(
        source_retire(reading->source, time_ns, reading->options->judge, reading->options->sink),
        reading->error);
}

static int read_day(struct history_reader *reader, uint64_t day_ns) {
    CLEANUP(host_files_release) struct host_files files = {0};
    unsigned tables = 1U << TABLE_PROCESSES | 1U << TABLE_INCIDENTS | 1U << TABLE_ROLLUPS |
                      (unsigned)reader->reads_executions << TABLE_EXECUTIONS |
                      (unsigned)(reader->reading.options->usage != USAGE_UNWANTED) << TABLE_USAGE;
    int r = reading_list_day(&reader->reading, day_ns, tables, &files);

    known_processes_begin_day(&reader->processes, day_ns);
    for (size_t i = 0; i < files.count && r == 0; i++) {
        uint64_t hour_ns = host_file_hour(&files.items[i]);

        r = read_file(reader, &files.items[i]);
        if (r == 0 && (i + 1 == files.count || host_file_hour(&files.items[i + 1]) != hour_ns))
            r = end_hour(reader, saturating_add(hour_ns, NS_PER_HOUR));
    }
    return r;
}

static void explain_empty(struct reading *reading) {
    struct interval time = reading_whole_time(reading);

    if (time.stop_ns == 0)
        reading->options->notice("the history holds no executions yet");
    else
        reading->options->notice(
            "no execution in the history matches the window and the filters; it covers %s to %s",
            SHOW_TIME(time.start_ns), SHOW_TIME(time.stop_ns));
}

static void tell_of_rollups(const struct history_reader *reader) {
    const struct history_options *options = reader->reading.options;

    if (reader->rows.rolled_up > 0 && !(options->sink && options->sink->wants_history))
        options->notice("%s executions were read as roll-ups of %s, %s", SHOW_COUNT(reader->rows.rolled_up),
                        SHOW_DURATION(reader->rows.rollup_ns),
                        reader->reads_executions ? "since they have aged out or were not copied"
                                                 : "to be quick; a shorter window reads each by itself");
}

int history_read(struct trace_source *source, char *const *folders, size_t count,
                 const struct history_options *options, struct error *error) {
    CLEANUP(reader_release)
    struct history_reader reader = {
        .reading = {.source = source, .options = options, .window = source_window(source), .error = error},
        .processes = {.reading = &reader.reading},
        .rows = {.reading = &reader.reading, .processes = &reader.processes},
        .incidents = {.reading = &reader.reading, .processes = &reader.processes, .stops = &reader.stops},
        .stops = {.reading = &reader.reading},
    };
    int r = source_end_events(source, error);

    if (r < 0 || (r = reading_open(&reader.reading, folders, count)) < 0)
        return r;
    reader.reads_executions =
        reader.reading.executions_size <= QUICK_SIZE || (options->sink && options->sink->wants_all);
    for (size_t i = 0; i < reader.reading.day_count && r == 0; i++)
        r = read_day(&reader, reader.reading.days[i]);
    if (r < 0 || (r = stored_stops_judge(&reader.stops)) < 0)
        return r;
    if (reader.reading.rows == 0)
        explain_empty(&reader.reading);
    tell_of_rollups(&reader);
    history_usage_tell(&reader.reading);
    return 0;
}
