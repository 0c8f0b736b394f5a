/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/history-stops.h"

#include "analysis/model/job-key.h"
#include "history/notes.h"

/* How far apart two hosts' clocks may be. */
#define SKEW_NS (30 * NS_PER_SEC)
/* A process may end this long before the others miss it. */
#define ENDED_BEFORE_NS NS_PER_MINUTE
/* Later snapshots show how it went on. A host that has no verdict may not take one at once. */
#define TAKEN_AFTER_NS NS_PER_HOUR

struct stored_stop {
    struct finding finding;
    struct interval time; /* from when it began until it was noticed */
    size_t position;
};

struct stored_snapshot {
    const char *host;
    bool is_late; /* it is of this stop only if its host's clock is ahead */
    size_t at, size;
};

/* The verdicts of one attempt of a job that overlap in time. */
struct incident {
    const struct origin *origin; /* NULL after the last */
    struct stored_stop *first, *end;
    struct interval time;
    struct stored_snapshot *snapshots;
    size_t snapshot_count;
    size_t snapshot_capacity;
    struct buffer lines; /* of those */
    bool is_judged;
};

static void incident_release(struct incident *incident) {
    free(TAKE_PTR(incident->snapshots));
    buffer_release(&incident->lines);
}

void stored_stops_release(struct stored_stops *stops) {
    while (stops->count > 0)
        finding_release(&stops->items[--stops->count].finding);
    while (stops->incident_count > 0)
        incident_release(&stops->incidents[--stops->incident_count]);
    free(stops->items);
    free(stops->incidents);
}

int stored_stops_add(struct stored_stops *stops, struct finding *finding, uint64_t noticed_ns) {
    struct interval time = {finding->since_ns, noticed_ns};

    if (ARRAY_RESERVE(stops->items, stops->capacity, stops->count + 1) < 0)
        return -ENOMEM;
    stops->items[stops->count] =
        (struct stored_stop){TAKE(*finding, (struct finding){0}), time, stops->count};
    stops->count++;
    return 0;
}

/* Incidents */

static const struct origin *origin_of(const struct stored_stop *stop) {
    return &stop->finding.subject->process->origin;
}

static bool has_executed(const struct core *core) {
    return core->seen.stop_ns >= core->window.start_ns;
}

/* A hang from before the window lasts into it only if its process does, and does nothing there. */
static void drop_those_over(struct stored_stops *stops) {
    uint64_t start_ns = stops->reading->window.start_ns;
    size_t kept = 0;

    for (struct stored_stop *each = stops->items; each < stops->items + stops->count; each++)
        if (each->time.stop_ns < start_ns &&
            (has_executed(each->finding.subject) || origin_of(each)->ended_ns - 1 < start_ns))
            finding_release(&each->finding);
        else
            stops->items[kept++] = *each;
    stops->count = kept;
}

static int by_attempt_and_time(const void *left, const void *right) {
    const struct stored_stop *a = left, *b = right;
    int order = compare_attempts(origin_of(a), origin_of(b));

    order = order != 0 ? order : COMPARE(a->time.start_ns, b->time.start_ns);
    return order != 0 ? order : COMPARE(a->position, b->position);
}

static int find_incidents(struct stored_stops *stops) {
    struct incident *last = NULL;

    if (!(stops->incidents = calloc(stops->count + 1, sizeof(*stops->incidents))))
        return -ENOMEM;
    qsort(stops->items, stops->count, sizeof(*stops->items), by_attempt_and_time);
    for (struct stored_stop *each = stops->items; each < stops->items + stops->count; each++) {
        if (!last || compare_attempts(last->origin, origin_of(each)) != 0 ||
            each->time.start_ns > saturating_add(last->time.stop_ns, SKEW_NS))
            *(last = &stops->incidents[stops->incident_count++]) =
                (struct incident){.origin = origin_of(each), .first = each};
        interval_widen(&last->time, each->time);
        last->end = each + 1;
    }
    return 0;
}

/* When its snapshots may have been taken. Only an id tells that ranks on two hosts are of one job. */
static struct interval reach_of(const struct incident *incident) {
    if (!incident->origin->job_id[0])
        return (struct interval){0};
    return (struct interval){saturating_sub(incident->time.start_ns, ENDED_BEFORE_NS),
                             saturating_add(incident->time.stop_ns, TAKEN_AFTER_NS)};
}

static bool is_wanted(const struct stored_stops *stops, struct interval time) {
    for (const struct incident *each = stops->incidents; each && each->origin; each++)
        if (!each->is_judged && interval_overlap(reach_of(each), time) > 0)
            return true;
    return false;
}

/* Snapshots */

/* A snapshot of an earlier or a later stop would make a healthy rank look absent. */
static bool shows(const struct snapshot_row *row, const struct incident *incident) {
    return !incident->is_judged && row->job_id[0] && row->restart == incident->origin->restart &&
           row->since_ns <= saturating_add(incident->time.stop_ns, SKEW_NS) &&
           saturating_add(row->noticed_ns, row->ended ? ENDED_BEFORE_NS : 0) >= incident->time.start_ns;
}

static struct incident *first_of_job(const struct stored_stops *stops, const char *job_id) {
    size_t low = 0, high = stops->incident_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (strcmp(stops->incidents[middle].origin->job_id, job_id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return stops->incidents + low;
}

static int add_snapshot(struct incident *incident, const char *host, const struct snapshot_row *row,
                        struct text line) {
    if (ARRAY_RESERVE(incident->snapshots, incident->snapshot_capacity, incident->snapshot_count + 1) < 0)
        return -ENOMEM;
    incident->snapshots[incident->snapshot_count++] = (struct stored_snapshot){
        host, row->since_ns > incident->time.stop_ns, incident->lines.size, line.size};
    buffer_append(&incident->lines, line);
    return incident->lines.failed ? -ENOMEM : 0;
}

static int take_snapshot(void *context, struct text line) {
    const struct stored_stops *stops = context;
    struct snapshot_row row;
    int r = note_read_snapshot(line, &row);

    for (struct incident *each = first_of_job(stops, row.job_id);
         r == 0 && each->origin && streq(each->origin->job_id, row.job_id); each++)
        r = shows(&row, each) ? add_snapshot(each, stops->host, &row, line) : 0;
    return r;
}

static int read_snapshot(struct reading *reading, struct text line, struct trace_source *source) {
    struct error cause;

    source_begin(source, NULL);

    int r = source_feed(source, line, &cause);
    if ((r < 0 ? r : (r = source_end(source, &cause))) != -EBADMSG)
        return r;
    reading->options->notice("a snapshot in the history is damaged, and is left out: %s", cause.message);
    return 0;
}

static int by_host(const void *left, const void *right) {
    const struct stored_snapshot *a = left, *b = right;
    int order = COMPARE((uintptr_t)a->host, (uintptr_t)b->host);

    order = order != 0 ? order : COMPARE(a->is_late, b->is_late);
    return order != 0 ? order : COMPARE(a->at, b->at);
}

/* Late ones count only for a host that has no others. */
static int read_snapshots(struct reading *reading, const struct incident *incident,
                          struct trace_source *source) {
    const struct stored_snapshot *first = incident->snapshots, *end = first + incident->snapshot_count;
    struct error ignored;
    int r = 0;

    qsort(incident->snapshots, incident->snapshot_count, sizeof(*first), by_host);
    for (const struct stored_snapshot *each = first; each < end && r == 0; each++) {
        first = each->host == first->host ? first : each;
        if (each->is_late == first->is_late)
            r = read_snapshot(reading, (struct text){incident->lines.data + each->at, each->size}, source);
    }
    return r < 0 ? r : source_finish(source, &ignored);
}

/* Verdicts */

static bool has_several_hosts(struct core *const *cores, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (!streq(cores[i]->process->origin.host, cores[0]->process->origin.host))
            return true;
    return false;
}

static const struct core *recall_core(void *source, const struct core *core) {
    return source_recall_like(source, core);
}

static int recall(struct reading *reading, const struct finding *finding) {
    CLEANUP(finding_release) struct finding copy = {0};
    int r = finding_copy(&copy, finding, recall_core, reading->source);

    reading->rows++;
    return r < 0 || !copy.subject ? r : source_recall_finding(reading->source, &copy);
}

/* Returns how many findings it gave. One host's daemon knew more than its snapshots do. */
static int judge_again(struct reading *reading, const struct incident *incident) {
    const struct filter all = FILTER_ALL;
    CLEANUP(source_freep) struct trace_source *source = source_new(&(struct source_options){.filter = &all});
    CLEANUP(verdict_release) struct verdict verdict = {0};
    int r = source ? read_snapshots(reading, incident, source) : -ENOMEM, given = 0;
    size_t count = 0;
    struct core *const *cores = r == 0 ? source_cores(source, &count) : NULL;

    if (has_several_hosts(cores, count))
        r = reading->options->judge((const struct core *const *)cores, count, true, &verdict);
    for (size_t i = 0; i < verdict.count && r == 0; i++)
        if (compare_jobs(&verdict.findings[i].subject->process->origin, incident->origin) == 0) {
            r = recall(reading, &verdict.findings[i]);
            given++;
        }
    for (size_t i = 0; i < count && r == 0; i++)
        r = source_recall_facts(reading->source, cores[i]->process);
    return r < 0 ? r : given;
}

static int judge_incident(struct reading *reading, struct incident *incident) {
    int r = incident->snapshot_count > 0 ? judge_again(reading, incident) : 0;

    for (struct stored_stop *each = incident->first; each < incident->end && r == 0; each++) {
        reading->rows++;
        r = source_recall_finding(reading->source, &each->finding);
    }
    incident_release(incident);
    incident->is_judged = true;
    return MIN(r, 0);
}

/* Those whose snapshots were all taken before that moment. */
static int judge_until(struct stored_stops *stops, uint64_t time_ns) {
    int r = 0;

    for (struct incident *each = stops->incidents; each->origin && r == 0; each++)
        if (!each->is_judged && reach_of(each).stop_ns <= time_ns)
            r = judge_incident(stops->reading, each);
    return source_explain(r, stops->reading->error);
}

static int read_day(struct stored_stops *stops, uint64_t day_ns) {
    CLEANUP(host_files_release) struct host_files files = {0};
    int r = reading_list_day(stops->reading, day_ns, 1U << TABLE_SNAPSHOTS, &files);
    bool wanted = false;

    for (size_t i = 0; i < files.count && r == 0; i++) {
        const struct host_file *each = &files.items[i];

        if (i == 0 || host_file_hour(each) != host_file_hour(each - 1)) {
            r = judge_until(stops, host_file_hour(each));
            wanted = r == 0 && is_wanted(stops, each->file.time);
        }
        stops->host = each->host;
        if (wanted)
            r = reading_lines(stops->reading, &each->file, take_snapshot, stops);
    }
    return r;
}

int stored_stops_judge(struct stored_stops *stops) {
    const struct reading *reading = stops->reading;

    if (stops->count == 0)
        return 0;
    drop_those_over(stops);

    int r = source_explain(find_incidents(stops), reading->error);
    for (const uint64_t *day = reading->days; day < reading->days + reading->day_count && r == 0; day++)
        if (is_wanted(stops, (struct interval){*day, saturating_add(*day, NS_PER_DAY)}))
            r = read_day(stops, *day);
    return r < 0 ? r : judge_until(stops, UINT64_MAX);
}
