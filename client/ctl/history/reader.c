/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/reader.h"

#include "client/ctl/history/lines.h"
#include "client/ctl/history/stoppages.h"
#include "client/ctl/verb.h"
#include "common/base/clock.h"
#include "common/base/show.h"
#include "history/notes.h"
#include "history/rows.h"

#include <stdio.h>

/* About 300,000 executions, which take half a second to read and judge. */
#define QUICK_SIZE (8 * MIB)

struct known_process {
    uint64_t key;
    struct origin origin;
    UT_hash_handle hh;
};

/* What the copies of one file have had of one label, from its first row to its last. */
struct reach {
    uint64_t file; /* the number of the last that had a row */
    struct interval all;
    struct interval earlier; /* in the copies before that one */
};

struct known_label {
    struct core *core; /* NULL if it is not wanted */
    struct model model;
    struct reach reach;
    UT_hash_handle hh;
    char text[];
};

struct history_reader {
    struct trace_source *source;
    struct sink *sink;
    struct interval window;
    bool reads_executions;
    struct rollup rollup;
    struct known_process *processes;
    struct known_label *labels, *last_label;
    struct stoppages stoppages;

    /* Of the present host. */
    const char *host;
    uint64_t file, first_copy; /* the present file's number, and that of the first with its name */
    uint64_t minutes;          /* of the present hour of roll-ups: a bit for each whose executions are read */

    uint64_t rows;
    uint64_t rolled_up; /* executions */
    uint64_t rollup_ns;
    struct interval covered;
};

static void reader_release(struct history_reader *reader) {
    rollup_release(&reader->rollup);
    stoppages_release(&reader->stoppages);
    HASH_RELEASE(reader->processes, free);
    HASH_RELEASE(reader->labels, free);
}

/* Processes and labels */

static struct known_process *find_process(struct history_reader *reader, uint64_t key) {
    struct known_process *process;

    HASH_FIND(hh, reader->processes, &key, sizeof(key), process);
    if (!process && (process = malloc(sizeof(*process)))) {
        /* This stands if its own row is missing. */
        *process = (struct known_process){.key = key, .origin = ORIGIN_UNKNOWN};
        process->origin.producer = key;
        snprintf(process->origin.host, sizeof(process->origin.host), "%s", reader->host);
        HASH_ADD(hh, reader->processes, key, sizeof(key), process);
        if (!HASH_ADDED(process))
            free(TAKE_PTR(process));
    }
    return process;
}

static int take_process(void *context, struct text line) {
    struct origin origin;
    int r = note_read_process(line, &origin);
    struct known_process *process = r < 0 ? NULL : find_process(context, process_key(&origin));

    /* An older copy of the file may come later. */
    if (process && origin.ended_ns >= process->origin.ended_ns)
        process->origin = origin;
    return r < 0 ? r : process ? 0 : -ENOMEM;
}

static int find_core(struct history_reader *reader, uint64_t key, uint64_t nc_idx, struct core **ret) {
    const struct known_process *process = find_process(reader, key);

    return process ? source_recall_core(reader->source, &process->origin, (uint32_t)nc_idx, ret) : -ENOMEM;
}

static int add_label(struct history_reader *reader, struct text text) {
    CLEANUP(freep) struct known_label *known = calloc(1, sizeof(*known) + text.size);
    struct row_label label;
    int r = known ? row_read_label(text, source_texts(reader->source), &label) : -ENOMEM;
    struct known_process *process = r < 0 ? NULL : find_process(reader, label.process);

    if (process && !process->origin.job_id[0] && label.job_id.data)
        snprintf(process->origin.job_id, sizeof(process->origin.job_id), "%.*s", TEXT_ARG(label.job_id));
    if (r < 0 || (r = find_core(reader, label.process, label.nc_idx, &known->core)) < 0)
        return r;
    if (known->core && label.rank >= 0)
        known->core->worker_gid = label.rank;
    known->model = label.model;
    memcpy(known->text, text.data, text.size);
    HASH_ADD_KEYPTR(hh, reader->labels, known->text, (unsigned)text.size, known);
    if (!HASH_ADDED(known))
        return -ENOMEM;
    reader->last_label = TAKE_PTR(known);
    return 0;
}

/* Sets `last_label`. Returns whether its core is wanted. */
static int find_label(struct history_reader *reader, struct text text) {
    const struct known_label *last = reader->last_label;

    if (!last || !text_equal(text, (struct text){last->text, last->hh.keylen}))
        HASH_FIND(hh, reader->labels, text.data, (unsigned)text.size, reader->last_label);

    int r = reader->last_label ? 0 : add_label(reader, text);
    return r < 0 ? r : reader->last_label->core != NULL;
}

/* Executions and roll-ups */

/* Returns false if another copy of the file has had a row of `last_label` at that time. */
static bool claim(const struct history_reader *reader, struct interval time) {
    struct reach *reach = &reader->last_label->reach;

    if (reach->file < reader->first_copy)
        reach->all = (struct interval){0};
    if (TAKE(reach->file, reader->file) != reader->file)
        reach->earlier = reach->all;
    interval_widen(&reach->all, time);
    return interval_overlap(reach->earlier, time) == 0;
}

static int take_execution(void *context, struct text line) {
    struct history_reader *reader = context;
    struct execution execution;
    struct text label;
    int r = row_split(&line, &label)
                ? row_read_execution(line, reader->window, source_texts(reader->source), &execution)
                : 0;

    if (r <= 0 || (r = find_label(reader, label)) <= 0)
        return r;

    struct known_label *known = reader->last_label;
    struct interval counted = {execution.start_ns, execution_middle(&execution) + 1};
    if (!claim(reader, counted))
        return 0;
    execution.model = known->model;
    reader->rows++;
    source_recall_time(known->core, (struct interval){execution.submit_ns, execution.finish_ns});
    if (core_store_has(source_store(known->core), &execution))
        return 0;
    return reader->sink ? reader->sink->execution(reader->sink, known->core, &execution)
                        : core_store_add(source_store(known->core), &execution);
}

static int take_rollup(void *context, struct text line) {
    struct history_reader *reader = context;
    struct rollup *rollup = &reader->rollup;
    struct text label;
    int r = row_split(&line, &label)
                ? row_read_rollup(line, reader->window, source_texts(reader->source), rollup)
                : 0;

    if (r <= 0 || (reader->minutes >> rollup->time.start_ns / NS_PER_MINUTE % 60 & 1) ||
        (r = find_label(reader, label)) <= 0)
        return MIN(r, 0);

    struct core *core = reader->last_label->core;
    if (!claim(reader, rollup->time))
        return 0;
    rollup->slowest.model = reader->last_label->model;
    reader->rows++;
    reader->rolled_up = saturating_add(reader->rolled_up, rollup->count);
    reader->rollup_ns = MAX(reader->rollup_ns, rollup->time.stop_ns - rollup->time.start_ns);
    source_recall_time(core, (struct interval){rollup->slowest.submit_ns, rollup->slowest.finish_ns});
    if (core_store_has(source_store(core), &rollup->slowest))
        return 0;
    if (reader->sink)
        return reader->sink->rollup(reader->sink, core, rollup);

    struct execution usual = rollup_usual(rollup);
    usual.source = FROM_ROLLUP;
    usual.recalled = (uint32_t)MIN(rollup->count, UINT32_MAX);
    r = core_store_add_rollup(source_store(core), rollup);
    return r == 0 && execution_is_in_window(core, &usual) ? core_store_add(source_store(core), &usual) : r;
}

/* Incidents */

static int take_cores(struct history_reader *reader, struct text triples, struct core_list *list) {
    for (uint64_t key, nc_idx, rank;
         note_next_number(&triples, &key) && note_next_number(&triples, &nc_idx);) {
        struct core *core;
        int r = find_core(reader, key, nc_idx, &core);

        if (r < 0 || (r = ARRAY_RESERVE(list->items, list->capacity, list->count + 1)) < 0)
            return r;
        /* It may have no execution in the window to give it its rank. */
        bool has_rank = !text_starts_with(triples, TEXT(",-"));
        if (note_next_number(&triples, &rank) && core && has_rank && rank <= INT32_MAX)
            core->worker_gid = (int32_t)rank;
        if (core)
            list->items[list->count++] = core;
    }
    return 0;
}

static void take_text(struct buffer *out, const char *text) {
    char *end = buffer_reserve(out, PRINTABLE_MAX(strlen(text)));

    if (end)
        buffer_commit(out, strchr(text_printable(end, PRINTABLE_MAX(strlen(text)), text_of(text)), '\0'));
}

static int fill_finding(struct history_reader *reader, struct finding *finding,
                        const struct incident_row *row) {
    struct text unseen = row->unseen;
    int r = 0;

    for (enum side side = SIDE_HOST; side <= SIDE_DEVICE; side++)
        finding->side = streq(row->side, side_names[side]) ? side : finding->side;
    finding->since_ns = row->since_ns;
    finding->duration_ns = row->duration_ns;
    finding->slowdown = row->slowdown.data ? strtod(PRINTABLE(row->slowdown), NULL) : 0;
    take_text(&finding->message, row->message);
    take_text(&finding->advice, row->advice);
    for (uint64_t rank; r == 0 && note_next_number(&unseen, &rank);)
        if ((r = ARRAY_RESERVE(finding->unseen, finding->unseen_capacity, finding->unseen_count + 1)) == 0)
            finding->unseen[finding->unseen_count++] = (int32_t)MIN(rank, INT32_MAX);
    if (r < 0 || (r = take_cores(reader, row->culprit_cores, &finding->culprits)) < 0 ||
        (r = take_cores(reader, row->waiting_cores, &finding->waiting)) < 0)
        return r;
    return finding->message.failed || finding->advice.failed ? -ENOMEM : 0;
}

static int take_gap(struct history_reader *reader, const struct incident_row *row) {
    struct interval gap = {row->since_ns, row->noticed_ns};

    if (interval_overlap(gap, reader->window) == 0)
        return 0;
    if (reader->sink && reader->sink->gap)
        return reader->sink->gap(reader->sink, reader->host, gap, row->message);
    notice("the history of %s may have a gap from %s to %s: %s", PRINTABLE(text_of(reader->host)),
           SHOW_TIME(gap.start_ns), SHOW_TIME(gap.stop_ns), PRINTABLE(text_of(row->message)));
    return 0;
}

/* FINDING_KIND_COUNT for one of a later release. */
static enum finding_kind kind_of(const struct incident_row *row) {
    enum finding_kind kind = 0;

    while (kind < FINDING_KIND_COUNT && !streq(row->kind, finding_kind_names[kind]))
        kind++;
    return kind;
}

/* Gives NULL if the row names none, or it is not wanted. */
static int find_subject(struct history_reader *reader, const struct incident_row *row, struct core **ret) {
    struct text numbers = row->subject_core;
    uint64_t key, nc_idx;

    *ret = NULL;
    return note_next_number(&numbers, &key) && note_next_number(&numbers, &nc_idx)
               ? find_core(reader, key, nc_idx, ret)
               : 0;
}

static int recall_finding(void *context, struct text line) {
    struct history_reader *reader = context;
    struct incident_row row;
    struct core *subject;
    int r = note_read_incident(line, &row);

    if (r < 0 || (r = find_subject(reader, &row, &subject)) < 0 || !subject)
        return r;

    struct finding *finding = source_recall_finding(reader->source);
    if (!finding)
        return -ENOMEM;
    reader->rows++;
    finding->kind = kind_of(&row);
    finding->subject = subject;
    return fill_finding(reader, finding, &row);
}

/* A hang from before the window lasts into it if its process does, and does nothing there. */
static bool may_last_into_window(struct history_reader *reader, const struct incident_row *row) {
    struct text numbers = row->subject_core;
    uint64_t key;
    const struct known_process *process = note_next_number(&numbers, &key) ? find_process(reader, key) : NULL;

    return kind_of(row) == FINDING_HANG && process && process->origin.ended_ns - 1 >= reader->window.start_ns;
}

static int take_incident(void *context, struct text line) {
    struct history_reader *reader = context;
    struct incident_row row;
    struct core *subject;
    int r = note_read_incident(line, &row);

    if (r < 0 || streq(row.kind, INCIDENT_GAP))
        return r < 0 ? r : take_gap(reader, &row);

    enum finding_kind kind = kind_of(&row);
    bool is_earlier = row.noticed_ns < reader->window.start_ns;
    if (kind == FINDING_KIND_COUNT || row.since_ns >= reader->window.stop_ns ||
        (is_earlier && !may_last_into_window(reader, &row)))
        return 0;
    if ((r = find_subject(reader, &row, &subject)) < 0 || !subject ||
        (is_earlier && subject->seen.stop_ns != 0))
        return r;
    return finding_kind_is_stoppage(kind)
               ? stoppages_add(&reader->stoppages, &subject->process->origin,
                               (struct interval){row.since_ns, row.noticed_ns}, line)
               : recall_finding(reader, line);
}

/* Files */

static uint64_t minutes_read(const struct history_files *files, const struct history_file *hour) {
    uint64_t minutes = 0;

    for (size_t i = 0; i < files->count; i++) {
        const struct history_file *file = &files->items[i];

        if (file->table == TABLE_EXECUTIONS && interval_overlap(file->time, hour->time) > 0 &&
            owner_compare(file->owner, hour->owner) == 0)
            minutes |= UINT64_C(1) << file->time.start_ns / NS_PER_MINUTE % 60;
    }
    return minutes;
}

static bool is_copy(const struct history_files *files, size_t index) {
    const struct history_file *file = &files->items[index];

    return index > 0 && history_files_are_copies(file - 1, file);
}

static int read_tables(struct history_reader *reader, const struct history_files *files,
                       struct error *error) {
    static int (*const takers[])(void *, struct text) = {take_process, take_rollup, take_execution,
                                                         take_incident};
    int r = 0;

    for (size_t i = 0; i < files->count && r == 0; i++) {
        const struct history_file *file = &files->items[i];
        bool is_csv = file->table == TABLE_ROLLUPS || file->table == TABLE_EXECUTIONS;

        if (file->table == TABLE_SNAPSHOTS) {
            r = stoppages_add_file(&reader->stoppages, file, error);
            continue;
        }
        if ((is_csv && interval_overlap(file->time, reader->window) == 0) ||
            (file->table == TABLE_EXECUTIONS && !reader->reads_executions))
            continue;
        reader->file++;
        if (!is_copy(files, i))
            reader->first_copy = reader->file;
        if (file->table == TABLE_ROLLUPS)
            reader->minutes = reader->reads_executions ? minutes_read(files, file) : 0;
        r = lines_read(file, takers[file->table], reader, error);
    }
    return r;
}

/* Hosts */

struct host_folder {
    char host[NAME_MAX + 1];
    const char *path;
};

static int by_host(const void *left, const void *right) {
    return strcmp(((const struct host_folder *)left)->host, ((const struct host_folder *)right)->host);
}

/* By host, and then a zeroed one. */
static struct host_folder *sort_folders(char *const *paths, size_t count) {
    struct host_folder *folders = calloc(count + 1, sizeof(*folders));

    if (!folders)
        return NULL;
    for (size_t i = 0; i < count; i++)
        layout_host(folders[i].host, folders[i].path = paths[i]);
    qsort(folders, count, sizeof(*folders), by_host);
    return folders;
}

/* Lists the files of one host, and moves on to the next. */
static int list_host(const struct host_folder **folder, struct interval window, struct history_files *files,
                     struct error *error) {
    for (const char *host = (*folder)->host; (*folder)->path && streq((*folder)->host, host); ++*folder) {
        int r = layout_list((*folder)->path, window, files);

        if (r < 0)
            return error_set(error, r, "%s: cannot read it: %s", PRINTABLE(text_of((*folder)->path)),
                             strerror(-r));
    }
    return 0;
}

static int weigh_host(const struct host_folder **folder, struct interval window, double *size,
                      struct error *error) {
    CLEANUP(history_files_release) struct history_files files = {0};
    int r = list_host(folder, window, &files, error);

    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].table == TABLE_EXECUTIONS && !is_copy(&files, i))
            *size += (double)files.items[i].size * (double)interval_overlap(files.items[i].time, window) /
                     NS_PER_MINUTE;
    return r;
}

/* An incident and a process's end are filed when they were noticed, so the days on either side are wanted. */
static int read_host(struct history_reader *reader, const struct host_folder **folder, struct error *error) {
    CLEANUP(history_files_release) struct history_files files = {0};
    struct interval days = {saturating_sub(reader->window.start_ns, NS_PER_DAY),
                            saturating_add(reader->window.stop_ns, NS_PER_DAY)};

    reader->host = (*folder)->host;

    int r = list_host(folder, days, &files, error);
    return r < 0 ? r : read_tables(reader, &files, error);
}

/* An empty window */

static int take_coverage(void *context, struct text line) {
    struct history_reader *reader = context;
    struct text label;
    int r = row_split(&line, &label)
                ? row_read_rollup(line, ANY_TIME, source_texts(reader->source), &reader->rollup)
                : 0;

    if (r > 0)
        interval_widen(&reader->covered, reader->rollup.time);
    return r;
}

static void explain_empty(struct history_reader *reader, char *const *folders, size_t count) {
    struct error ignored;

    for (size_t i = 0; i < count; i++) {
        CLEANUP(history_files_release) struct history_files files = {0};

        layout_list(folders[i], ANY_TIME, &files);
        for (size_t k = 0; k < files.count; k++)
            if (files.items[k].table == TABLE_ROLLUPS &&
                (k == 0 || k + 1 == files.count || files.items[k - 1].table != TABLE_ROLLUPS ||
                 files.items[k + 1].table != TABLE_ROLLUPS))
                lines_read(&files.items[k], take_coverage, reader, &ignored);
    }
    if (reader->covered.stop_ns == 0)
        notice("the history holds no executions yet");
    else
        notice("no execution in the history matches the window and the filters; it covers %s to %s",
               SHOW_TIME(reader->covered.start_ns), SHOW_TIME(reader->covered.stop_ns));
}

int history_read(struct trace_source *source, char *const *folders, size_t count, struct interval window,
                 struct sink *sink, struct error *error) {
    CLEANUP(reader_release) struct history_reader reader = {.source = source, .sink = sink, .window = window};
    CLEANUP(freep) struct host_folder *sorted = sort_folders(folders, count);
    double size = 0;
    int r = 0;

    struct core *core;
    SOURCE_FOREACH(core, source)
        r = MIN(r, core_store_settle(source_store(core)));
    if (!sorted || r < 0)
        return error_set(error, -ENOMEM, "out of memory");
    for (const struct host_folder *folder = sorted; folder->path && r == 0;)
        r = weigh_host(&folder, window, &size, error);
    reader.reads_executions = size <= QUICK_SIZE || (sink && sink->wants_all);
    for (const struct host_folder *folder = sorted; folder->path && r == 0;)
        r = read_host(&reader, &folder, error);
    if (r == 0)
        r = stoppages_judge(&reader.stoppages, recall_finding, &reader, error);
    if (r == 0 && reader.rows == 0)
        explain_empty(&reader, folders, count);
    if (r == 0 && reader.rolled_up > 0 && !(sink && sink->wants_history))
        notice("%s executions were read as roll-ups of %s, %s", SHOW_COUNT(reader.rolled_up),
               SHOW_DURATION(reader.rollup_ns),
               reader.reads_executions ? "since they have aged out"
                                       : "to be quick; a shorter window reads each by itself");
    return r;
}
