/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/stops.h"

#include "analysis/model/job-key.h"
#include "daemon/monitor/meter.h"
#include "daemon/monitor/snapshot.h"
#include "history/notes.h"
#include "history/zstd-file.h"

/* Enough for the judge to know what is usual. */
#define EXECUTIONS_PER_SNAPSHOT 16U
/* A little less than another host's ranks must wait to hang. It is taken again at four times each age. */
#define SILENCE_NS (4 * NS_PER_SEC)
#define SILENCE_GROWTH 4U
/* A server that is often idle must not crowd out the roll-ups. */
#define SILENCES_AT_FIRST 32U
#define SILENCES_EVERY_NS (15 * NS_PER_MINUTE)

void stops_note_finding(struct monitor *monitor, const struct finding *finding) {
    const struct origin *origin = &finding->subject->process->origin;

    for (struct watched *each = monitor->processes; each; each = each->hh.next)
        each->stops.is_due |= !each->ended && compare_jobs(&each->process.origin, origin) == 0;
    /* It may have ended long before the others missed it. */
    for (size_t i = 0; i < finding->culprits.count; i++)
        CONTAINER_OF(finding->culprits.items[i]->process, struct watched, process)->stops.is_due = true;
}

/* The end of its last execution, else its last event. */
static uint64_t silent_since(const struct watched *process) {
    const struct meter *meter;
    uint64_t progress_ns = 0;

    METER_FOREACH(meter, process)
        progress_ns = MAX(progress_ns, judge_rank_state(&meter->core).progress_ns);
    return progress_ns != 0 ? progress_ns : process->process.latest_ns;
}

static bool is_silent(const struct monitor *monitor, const struct watched *process) {
    uint64_t since_ns = silent_since(process);
    uint64_t known_ns = saturating_sub(process->stops.taken_ns, since_ns);

    return saturating_sub(monitor->now_ns, since_ns) >= MAX(SILENCE_NS, SILENCE_GROWTH * known_ns) &&
           process->stops.count <
               SILENCES_AT_FIRST + (monitor->pass_began_ns - process->watched_ns) / SILENCES_EVERY_NS;
}

/* The beginning of its last execution that finished, which may have been a timeout that only other hosts can
 * show to be one. Without any, its first event. */
static uint64_t last_began(const struct core *core) {
    uint64_t progress_ns = judge_rank_state(core).progress_ns;

    for (size_t i = core->execution_count; i-- > 0;)
        if (core->executions[i].stop_ns == progress_ns)
            return core->executions[i].start_ns;
    return core->seen.start_ns;
}

static void take_snapshot(struct monitor *monitor, const struct watched *process) {
    const struct origin *origin = &process->process.origin;
    struct snapshot_row row = {
        .restart = origin->restart, .noticed_ns = monitor->now_ns, .ended = process->ended};
    CLEANUP(buffer_release) struct buffer line = {0};
    const struct meter *meter;

    SET_STRING(row.job_id, origin->job_id);
    METER_FOREACH(meter, process)
        row.since_ns = MAX(row.since_ns, last_began(&meter->core));
    if (snapshot_begin_process(monitor, process, EXECUTIONS_PER_SNAPSHOT, &line) < 0)
        return;
    note_end_snapshot(&line, &row);
    if (!line.failed && line.size <= LINE_SIZE_MAX)
        recorder_add_line(&monitor->recorder, &process->process, TABLE_SNAPSHOTS, buffer_text(&line),
                          monitor->now_ns);
}

void stops_record(struct monitor *monitor, struct watched *process) {
    bool is_due = TAKE(process->stops.is_due, false);

    /* Only an id tells that ranks on two hosts are of one job. Without one, only its facts are worth keeping.
     */
    if (!monitor->recorder.history_dir ||
        (!process->process.origin.job_id[0] && !(is_due && process->process.facts.count > 0)))
        return;
    if (!is_due && (process->ended || !is_silent(monitor, process)))
        return;
    process->stops.count += !is_due;
    process->stops.taken_ns = monitor->now_ns;
    take_snapshot(monitor, process);
}
