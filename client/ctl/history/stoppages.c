/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/stoppages.h"

#include "analysis/explain/explain.h"
#include "analysis/judge/job.h"
#include "analysis/judge/judge.h"
#include "analysis/read/source.h"
#include "client/ctl/history/lines.h"
#include "history/notes.h"

/* A process may end this long before the others miss it. */
#define ENDED_BEFORE_NS NS_PER_MINUTE
/* Later snapshots show how it went on. A host that has no verdict may not take one at once. */
#define TAKEN_AFTER_NS NS_PER_HOUR

struct stoppage {
    const struct origin *origin;
    struct interval time;
    size_t line_at, line_size;
};

/* The verdicts of one attempt of a job that overlap in time. */
struct incident {
    const struct stoppage *first, *end;
    struct interval time;
    struct trace_source *source;
};

void stoppages_release(struct stoppages *stoppages) {
    free(stoppages->items);
    buffer_release(&stoppages->lines);
    history_files_release(&stoppages->snapshots);
}

int stoppages_add(struct stoppages *stoppages, const struct origin *origin, struct interval time,
                  struct text line) {
    size_t at = stoppages->lines.size;

    buffer_append(&stoppages->lines, line);
    if (stoppages->lines.failed ||
        ARRAY_RESERVE(stoppages->items, stoppages->capacity, stoppages->count + 1) < 0)
        return -ENOMEM;
    stoppages->items[stoppages->count++] = (struct stoppage){origin, time, at, line.size};
    return 0;
}

int stoppages_add_file(struct stoppages *stoppages, const struct history_file *snapshots,
                       struct error *error) {
    struct history_files *files = &stoppages->snapshots;
    struct history_file copy = *snapshots;

    if (ARRAY_RESERVE(files->items, files->capacity, files->count + 1) < 0 ||
        !(copy.path = strdup(copy.path)))
        return error_set(error, -ENOMEM, "out of memory");
    files->items[files->count++] = copy;
    return 0;
}

/* Incidents */

static int compare_attempts(const struct origin *a, const struct origin *b) {
    int order = strcmp(a->job_id, b->job_id);

    return order != 0 ? order : COMPARE(a->restart, b->restart);
}

static int by_attempt_and_time(const void *left, const void *right) {
    const struct stoppage *a = left, *b = right;
    int order = compare_attempts(a->origin, b->origin);

    order = order != 0 ? order : COMPARE(a->time.start_ns, b->time.start_ns);
    return order != 0 ? order : COMPARE(a->line_at, b->line_at);
}

static struct incident find_incident(const struct stoppage *first, const struct stoppage *end) {
    struct incident incident = {first, first + 1, first->time, NULL};

    while (incident.end < end && compare_attempts(first->origin, incident.end->origin) == 0 &&
           incident.end->time.start_ns <= saturating_add(incident.time.stop_ns, CLOCK_SKEW_NS))
        interval_widen(&incident.time, incident.end++->time);
    return incident;
}

/* Evidence */

/* A snapshot of an earlier or a later stop would make a healthy rank look absent. */
static bool shows(const struct snapshot_row *row, const struct incident *incident) {
    const struct origin *origin = incident->first->origin;

    return streq(row->job_id, origin->job_id) && row->restart == origin->restart &&
           row->since_ns <= incident->time.stop_ns &&
           saturating_add(row->noticed_ns, row->ended ? ENDED_BEFORE_NS : 0) >= incident->time.start_ns;
}

static int take_snapshot(void *context, struct text line) {
    const struct incident *incident = context;
    struct snapshot_row row;
    struct error ignored;
    int r = note_read_snapshot(line, &row);

    if (r < 0 || !shows(&row, incident))
        return r;
    source_begin(incident->source, NULL);
    r = source_feed(incident->source, line, &ignored);
    return r < 0 ? r : source_end(incident->source, &ignored);
}

static int read_snapshots(const struct history_files *files, struct incident *incident, struct error *error) {
    struct interval time = {saturating_sub(incident->time.start_ns, ENDED_BEFORE_NS),
                            saturating_add(incident->time.stop_ns, TAKEN_AFTER_NS)};
    int r = 0;

    for (size_t i = 0; i < files->count && r == 0 && incident->first->origin->job_id[0]; i++)
        if (interval_overlap(files->items[i].time, time) > 0)
            r = lines_read(&files->items[i], take_snapshot, incident, error);
    return r < 0 ? r : source_finish(incident->source, error);
}

/* Verdicts */

/* One host's daemon knew more than its snapshots do. */
static int judge_if_several_hosts(const struct trace_source *source, struct verdict *verdict) {
    size_t count;
    const struct core *const *cores = (const struct core *const *)source_cores(source, &count);

    for (size_t i = 1; i < count; i++)
        if (!on_same_clock(cores[0], cores[i]))
            return judge(cores, count, JUDGE_STOPPAGES, verdict) < 0 ? -ENOMEM : explain(verdict);
    return 0;
}

static int give_findings(const struct stoppages *stoppages, const struct incident *incident,
                         int (*take)(void *, struct text), void *context) {
    CLEANUP(verdict_release) struct verdict verdict = {0};
    CLEANUP(buffer_release) struct buffer line = {0};
    int r = judge_if_several_hosts(incident->source, &verdict);

    for (size_t i = 0; i < verdict.count && r == 0; i++) {
        buffer_clear(&line);
        note_put_finding(&line, &verdict.findings[i], incident->time.stop_ns);
        r = line.failed ? -ENOMEM : take(context, (struct text){line.data, line.size - 1});
    }
    for (const struct stoppage *each = incident->first; each < incident->end && r == 0 && verdict.count == 0;
         each++)
        r = take(context, (struct text){stoppages->lines.data + each->line_at, each->line_size});
    return r;
}

int stoppages_judge(struct stoppages *stoppages, int (*take)(void *context, struct text line), void *context,
                    struct error *error) {
    const struct filter all = FILTER_ALL;
    int r = 0;

    if (stoppages->count > 1)
        qsort(stoppages->items, stoppages->count, sizeof(*stoppages->items), by_attempt_and_time);
    for (size_t done = 0; done < stoppages->count && r == 0;) {
        struct incident incident =
            find_incident(stoppages->items + done, stoppages->items + stoppages->count);
        CLEANUP(source_freep)
        struct trace_source *source = source_new(&(struct source_options){.filter = &all});

        if (!(incident.source = source))
            return error_set(error, -ENOMEM, "out of memory");
        r = read_snapshots(&stoppages->snapshots, &incident, error);
        if (r == 0)
            r = source_explain(give_findings(stoppages, &incident, take, context), error);
        done += (size_t)(incident.end - incident.first);
    }
    return r;
}
