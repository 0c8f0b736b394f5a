/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/usage.h"

#include "analysis/model/usage-table.h"

/* A row's text has at most this for each process, and the second for the frames that they share. */
#define BYTES_PER_PROCESS (2 * KIB)
#define BYTES_PER_ROW (64 * KIB)
#define PROCESSES_PER_ROW 128U
#define SLICES_PER_ROW 6U

static uint64_t known_until(const struct usage_log *log) {
    uint64_t until_ns = 0;

    for (size_t i = 0; i < log->count; i++)
        if (log->series[i].count > 0)
            until_ns = MAX(until_ns, log->series[i].items[log->series[i].count - 1].time.stop_ns);
    return until_ns;
}

/* The process's own slices come late, so its cores' wait for them. */
static struct interval unrecorded(const struct watched *process) {
    const struct usage_log *log = &process->process.facts.usage;
    const struct slice_series *own = usage_log_series(log, FACT_NO_CORE);
    bool waits = own && own->count > 0 && !process->ended;

    return (struct interval){process->usage_recorded_ns,
                             waits ? own->items[own->count - 1].time.stop_ns : known_until(log)};
}

static bool is_due(const struct watched *process, bool for_all) {
    return (for_all || process->ended) && interval_length(unrecorded(process)) > 0;
}

/* A row is in one owner's file. */
static bool share_a_row(const struct origin *a, const struct origin *b) {
    return streq(a->job_id, b->job_id) && streq(a->host, b->host) &&
           owner_compare(owner_of(a), owner_of(b)) == 0;
}

static void record_job(struct monitor *monitor, struct watched *first, bool for_all) {
    CLEANUP(buffer_release) struct buffer line = {0};
    struct usage_owner owners[PROCESSES_PER_ROW];
    struct json json = {.out = &line};
    size_t count = 0;

    for (struct watched *each = first; each && count < PROCESSES_PER_ROW; each = each->hh.next)
        if (is_due(each, for_all) && share_a_row(&each->process.origin, &first->process.origin)) {
            owners[count] = (struct usage_owner){process_key(&each->process.origin),
                                                 &each->process.facts.usage, unrecorded(each)};
            each->usage_recorded_ns = owners[count++].time.stop_ns;
        }
    json_object(&json, NULL);
    json_u64(&json, "noticed_ns", monitor->now_ns);
    json_string(&json, "job_id", first->process.origin.job_id);

    bool has_any = usage_table_put(
        &json, owners, count,
        (struct usage_limits){BYTES_PER_ROW + count * BYTES_PER_PROCESS, SLICES_PER_ROW, true});
    json_end_object(&json);
    buffer_append_char(&line, '\n');
    if (has_any && !line.failed)
        recorder_add_line(&monitor->recorder, &first->process, TABLE_USAGE, buffer_text(&line),
                          monitor->now_ns);
}

void usage_record(struct monitor *monitor, bool is_last) {
    uint64_t minute = monitor->now_ns / NS_PER_MINUTE;
    bool for_all = TAKE(monitor->usage_minute, minute) != minute || is_last;

    for (struct watched *each = monitor->processes; each && monitor->recorder.history_dir;
         each = each->hh.next)
        if (is_due(each, for_all))
            record_job(monitor, each, for_all);
}
