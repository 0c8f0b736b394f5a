/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/history-incidents.h"

#include "analysis/model/finding-json.h"
#include "common/base/show.h"
#include "history/notes.h"

struct known_line {
    uint64_t hash;
    UT_hash_handle hh;
};

void incident_reader_release(struct incident_reader *reader) {
    HASH_RELEASE(reader->lines, free);
}

/* Returns 1 the first time. */
static int is_new(struct incident_reader *reader, struct text line) {
    uint64_t hash = hash_bytes(line.data, line.size);
    struct known_line *known;

    HASH_FIND(hh, reader->lines, &hash, sizeof(hash), known);
    if (known || !(known = malloc(sizeof(*known))))
        return known ? 0 : -ENOMEM;
    known->hash = hash;
    HASH_ADD(hh, reader->lines, hash, sizeof(hash), known);
    if (!HASH_ADDED(known))
        free(TAKE_PTR(known));
    return known ? 1 : -ENOMEM;
}

static int take_gap(struct incident_reader *reader, const struct incident_row *row) {
    const struct history_options *options = reader->reading->options;
    struct interval gap = {row->since_ns, row->noticed_ns};

    if (interval_overlap(gap, reader->reading->window) == 0 ||
        (row->job_id[0] && !source_wants_job(reader->reading->source, row->job_id)))
        return 0;
    if (options->sink && options->sink->gap)
        return options->sink->gap(options->sink, reader->host, gap, row->message);
    options->notice("the history of %s may have a gap from %s to %s: %s", PRINTABLE(text_of(reader->host)),
                    SHOW_TIME(gap.start_ns), SHOW_TIME(gap.stop_ns), PRINTABLE(text_of(row->message)));
    return 0;
}

/* Verdicts */

/* Returns 1, or 0 after the last. Gives NULL for one that is not wanted. */
static int next_core(struct incident_reader *reader, struct text *list, struct core **ret) {
    struct named_core named;
    struct origin origin;

    if (!note_next_core(list, &named))
        return 0;
    known_processes_find(reader->processes, named.process, reader->host, &origin);

    int r = source_recall_core(reader->reading->source, &origin, named.nc_idx, named.rank, ret);
    if (r == 0 && *ret)
        source_pin(*ret);
    return r < 0 ? r : 1;
}

static int take_cores(struct incident_reader *reader, struct text list, struct core_list *cores) {
    struct core *core;
    int r;

    while ((r = next_core(reader, &list, &core)) > 0)
        if (core && core_list_add(cores, core) < 0)
            return -ENOMEM;
    return r;
}

/* Leaves the subject NULL if the row names none, or it is not wanted. */
static int place_finding(struct incident_reader *reader, const struct incident_row *row,
                         struct finding *finding) {
    struct text subjects = row->subject_core;
    struct core *subject = NULL;
    int r = next_core(reader, &subjects, &subject);

    if (r < 0 || !(finding->subject = subject))
        return MIN(r, 0);
    if ((r = take_cores(reader, row->culprit_cores, &finding->culprits)) < 0 ||
        (r = take_cores(reader, row->waiting_cores, &finding->waiting)) < 0 ||
        (r = take_cores(reader, row->bottleneck_cores, &finding->bottleneck)) < 0)
        return r;
    return take_cores(reader, row->host_cores, &finding->hosts);
}

/* A hang from before the window may last into it if its process does. */
static bool may_be_in_window(struct incident_reader *reader, const struct incident_row *row,
                             enum finding_kind kind) {
    struct interval window = reader->reading->window;
    struct text subjects = row->subject_core;
    struct named_core named;
    struct origin origin;

    if (row->noticed_ns >= window.start_ns)
        return row->since_ns < window.stop_ns;
    if (kind != FINDING_HANG || !note_next_core(&subjects, &named))
        return false;
    known_processes_find(reader->processes, named.process, reader->host, &origin);
    return origin.ended_ns - 1 >= window.start_ns;
}

static int take_verdict(struct incident_reader *reader, const struct incident_row *row, struct text line) {
    CLEANUP(finding_release) struct finding finding = {0};
    int r = finding_read(line, &finding);

    if (r < 0 || finding.kind == FINDING_KIND_COUNT || !may_be_in_window(reader, row, finding.kind) ||
        (r = place_finding(reader, row, &finding)) < 0 || !finding.subject)
        return r;
    if (finding_kind_is_stoppage(finding.kind))
        return stored_stops_add(reader->stops, &finding, row->noticed_ns);
    reader->reading->rows++;
    return source_recall_finding(reader->reading->source, &finding);
}

static int take_incident(void *context, struct text line) {
    struct incident_reader *reader = context;
    struct incident_row row;
    int r = note_read_incident(line, &row);

    if (r < 0 || (r = is_new(reader, line)) <= 0)
        return r;
    return streq(row.kind, INCIDENT_GAP) ? take_gap(reader, &row) : take_verdict(reader, &row, line);
}

int incident_reader_read(struct incident_reader *reader, const struct host_file *file) {
    if (!file->is_copy)
        incident_reader_release(reader);
    reader->host = file->host;
    return reading_lines(reader->reading, &file->file, take_incident, reader);
}
