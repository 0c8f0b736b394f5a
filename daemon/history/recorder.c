/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/history/recorder.h"

#include "daemon/base/log.h"
#include "daemon/monitor/snapshot.h"
#include "history/notes.h"

#include <stdio.h>

#define WRITE_EVERY_MS 4000U
#define TIDY_EVERY_MS 600000U
#define BATCH_SIZE_ENOUGH (16 * MIB)
#define BATCH_SIZE_MAX (128 * MIB)

struct delivery {
    uv_work_t work;
    struct recorder *recorder;
    struct history_dir *history_dir;
    bool owns_history_dir; /* the recorder has left it meanwhile */
    struct batch batch;
    struct history_dir_state state;
    struct history_bounds bounds;
    struct interval time;
    int result;
};

static void on_timer(uv_timer_t *timer) {
    recorder_flush(CONTAINER_OF(timer, struct recorder, timer));
}

static void write_soon(struct recorder *recorder) {
    if (recorder->is_open && !TAKE(recorder->is_soon, true))
        uv_timer_start(&recorder->timer, on_timer, WRITE_EVERY_MS, 0);
}

static struct buffer *lines_for(struct recorder *recorder, const char *host, enum history_table table,
                                uint64_t time_ns) {
    if (!recorder->history_dir)
        return NULL;
    write_soon(recorder);
    return batch_lines(&recorder->batch, host, table, time_ns);
}

/* Gaps */

static void widen_gap(struct recorder *recorder, struct interval time, const char *reason) {
    if (recorder->gap.stop_ns == 0)
        snprintf(recorder->gap_reason, sizeof(recorder->gap_reason), "%s", reason);
    interval_widen(&recorder->gap, time);
}

static void note_gap(struct recorder *recorder, struct delivery *delivery) {
    struct interval gap = TAKE(recorder->gap, (struct interval){0});
    struct buffer *out =
        gap.stop_ns == 0
            ? NULL
            : batch_lines(&delivery->batch, snapshot_header_of(recorder->monitor->timer->store).host,
                          TABLE_INCIDENTS, gap.stop_ns);

    if (!out)
        return;
    note_put_gap(out, gap, recorder->gap_reason);
    delivery->time.start_ns = MIN(delivery->time.start_ns, gap.start_ns);
}

/* Writing */

static void take_bookmarks(const struct recorder *recorder, struct history_dir_state *state) {
    const struct history_dir_state *inherited = &recorder->history_dir->inherited;
    struct meter *meter;

    for (const struct watched *process = recorder->monitor->processes; process; process = process->hh.next)
        METER_FOREACH(meter, process)
            if (meter->recorded.generation == recorder->generation &&
                ARRAY_RESERVE(state->bookmarks, state->capacity, state->count + 1) == 0)
                state->bookmarks[state->count++] =
                    (struct bookmark){meter->recorded.process, meter->core.nc_idx, meter->recorded.latest_ns};
    /* Producers take a while to offer their rings again. */
    if (clock_ns(CLOCK_MONOTONIC) - recorder->monitor->opened_ns < NS_PER_MINUTE)
        for (size_t i = 0; i < inherited->count && state->count < 4 * CORES_MAX * 64; i++)
            if (ARRAY_RESERVE(state->bookmarks, state->capacity, state->count + 1) == 0)
                state->bookmarks[state->count++] = inherited->bookmarks[i];
}

static void deliver(uv_work_t *work) {
    struct delivery *delivery = CONTAINER_OF(work, struct delivery, work);

    delivery->result =
        history_dir_store(delivery->history_dir, &delivery->batch, &delivery->state, delivery->bounds);
    batch_release(&delivery->batch);
}

static void delivery_free(struct delivery *delivery) {
    if (delivery->owns_history_dir)
        history_dir_free(delivery->history_dir);
    free(delivery->state.bookmarks);
    free(delivery);
}

static struct delivery *prepare(struct recorder *recorder) {
    const struct config *config = recorder->monitor->timer->store->config;
    struct delivery *delivery = malloc(sizeof(*delivery));
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);

    if (!delivery)
        return NULL;
    *delivery = (struct delivery){
        .recorder = recorder,
        .history_dir = recorder->history_dir,
        .batch = TAKE(recorder->batch, (struct batch){0}),
        .state = {.time_ns = now_ns},
        .bounds = {config->history_max_size, config->history_max_age_ns},
        .time = {TAKE(recorder->batch_began_ns, now_ns), now_ns},
    };
    note_gap(recorder, delivery);
    take_bookmarks(recorder, &delivery->state);
    return delivery;
}

static void report_failure(struct recorder *recorder, const struct delivery *delivery) {
    char reason[sizeof(recorder->gap_reason)];

    snprintf(reason, sizeof(reason), "the history could not be written: %s", strerror(-delivery->result));
    LOG(LOG_ERR, "history-failed", NULL, "%s", reason);
    widen_gap(recorder, delivery->time, reason);
}

static void on_delivered(uv_work_t *work, int status) {
    struct delivery *delivery = CONTAINER_OF(work, struct delivery, work);
    struct recorder *recorder = delivery->recorder;

    (void)status;
    recorder->delivery = NULL;
    recorder->delivered++;
    if (delivery->result < 0)
        report_failure(recorder, delivery);
    if (delivery->result != 0)
        write_soon(recorder);
    delivery_free(delivery);
    if (TAKE(recorder->is_wanted, false) && recorder->is_open)
        recorder_flush(recorder);
}

uint64_t recorder_flush(struct recorder *recorder) {
    if (!recorder->history_dir || !recorder->is_open)
        return recorder->delivered;
    if (recorder->delivery) {
        recorder->is_wanted = true;
        return recorder->delivered + 2;
    }
    recorder->is_soon = false;
    uv_timer_start(&recorder->timer, on_timer, TIDY_EVERY_MS, 0);
    if (!(recorder->delivery = prepare(recorder)))
        return recorder->delivered;
    uv_queue_work(recorder->timer.loop, &recorder->delivery->work, deliver, on_delivered);
    return recorder->delivered + 1;
}

/* Rows */

static struct recorded_core *recorded_of(struct recorder *recorder, struct core *core) {
    struct recorded_core *recorded = &meter_of(core)->recorded;

    if (recorded->generation != recorder->generation) {
        uint64_t process = process_key(&core->process->origin);
        uint64_t resumed_ns = history_dir_bookmark(recorder->history_dir, process, core->nc_idx);

        *recorded = (struct recorded_core){recorder->generation, process, resumed_ns, resumed_ns, 0, {0}};
    }
    return recorded;
}

static void note_process(struct recorder *recorder, const struct process *process, uint64_t time_ns) {
    struct buffer *out = lines_for(recorder, process->origin.host, TABLE_PROCESSES, time_ns);

    if (out)
        note_put_process(out, &process->origin);
}

void recorder_add_execution(struct recorder *recorder, struct core *core, const struct execution *execution) {
    /* One that has no host time cannot be filed. */
    if (!recorder->history_dir || execution->unsynced)
        return;

    struct recorded_core *recorded = recorded_of(recorder, core);
    /* Each hour, so that a row that was lost with a failed write comes again. */
    uint64_t hour = execution->start_ns / NS_PER_HOUR + 1;
    if (execution->start_ns <= recorded->resumed_ns)
        return;
    if (recorder->batch.size >= BATCH_SIZE_MAX ||
        batch_add_execution(&recorder->batch, recorded->process, core, execution) < 0) {
        widen_gap(recorder, (struct interval){execution->start_ns, execution->finish_ns},
                  "the disk was too slow");
        return;
    }
    recorded->latest_ns = MAX(recorded->latest_ns, execution->start_ns);
    if (TAKE(recorded->hour, hour) != hour)
        note_process(recorder, core->process, execution->start_ns);
    write_soon(recorder);
    if (recorder->batch.size >= BATCH_SIZE_ENOUGH)
        recorder_flush(recorder);
}

void recorder_add_end(struct recorder *recorder, const struct process *process) {
    note_process(recorder, process, process->now_ns);
}

void recorder_add_snapshot(struct recorder *recorder, const struct process *process, struct text line) {
    uint64_t now_ns = recorder->monitor->now_ns;
    struct buffer *out = lines_for(recorder, process->origin.host, TABLE_SNAPSHOTS, now_ns);

    if (!out)
        return;
    buffer_append(out, line);
    recorder->batch.size += line.size;
    note_process(recorder, process, now_ns);
}

/* A rank that hangs may have had no execution that day, so its process is noted too. */
void recorder_add_finding(struct recorder *recorder, const struct finding *finding) {
    const struct process *subject = finding->subject->process;
    struct buffer *out = lines_for(recorder, subject->origin.host, TABLE_INCIDENTS, subject->now_ns);

    if (!out)
        return;
    note_put_finding(out, finding, subject->now_ns);
    note_process(recorder, subject, subject->now_ns);
    for (size_t i = 0; i < finding->culprits.count; i++)
        note_process(recorder, finding->culprits.items[i]->process, subject->now_ns);
    for (size_t i = 0; i < finding->waiting.count; i++)
        note_process(recorder, finding->waiting.items[i]->process, subject->now_ns);
}

void recorder_add_errors(struct recorder *recorder, struct core *core, enum finding_kind kind,
                         const char *message) {
    struct recorded_core *recorded = recorder->history_dir ? recorded_of(recorder, core) : NULL;
    bool of_hardware = kind == FINDING_HARDWARE_ERROR;

    if (!recorded || core->process->now_ns - recorded->errors_noted_ns[of_hardware] < NS_PER_MINUTE)
        return;

    CLEANUP(freep) char *copy = strdup(message);
    recorded->errors_noted_ns[of_hardware] = core->process->now_ns;
    recorder_add_finding(recorder,
                         &(struct finding){.kind = kind,
                                           .side = SIDE_DEVICE,
                                           .subject = core,
                                           .culprits = {(const struct core *[]){core}, !of_hardware, 1},
                                           .since_ns = of_hardware ? core->hardware.rose_ns : 0,
                                           .message.data = copy});
}

/* The whole */

void recorder_open(struct recorder *recorder, uv_loop_t *loop, struct monitor *monitor) {
    recorder->monitor = monitor;
    recorder->is_open = true;
    uv_timer_init(loop, &recorder->timer);
}

void recorder_configure(struct recorder *recorder, struct history_dir *history_dir) {
    if (history_dir != recorder->history_dir) {
        /* If a write is under way, what came since goes to the new folder. */
        recorder_flush(recorder);
        if (recorder->delivery && recorder->delivery->history_dir == recorder->history_dir)
            recorder->delivery->owns_history_dir = true;
        else
            history_dir_free(recorder->history_dir);
        recorder->history_dir = history_dir;
        recorder->generation++;
        recorder->batch_began_ns = clock_ns(CLOCK_REALTIME);
        if (history_dir && history_dir->inherited.time_ns != 0)
            widen_gap(recorder, (struct interval){history_dir->inherited.time_ns, recorder->batch_began_ns},
                      history_dir->inherited.stopped ? "the daemon was stopped"
                                                     : "the daemon was killed, or its host went down");
    }
    recorder_flush(recorder);
}

void recorder_close(struct recorder *recorder) {
    if (!TAKE(recorder->is_open, false))
        return;
    uv_close((uv_handle_t *)&recorder->timer, NULL);
    recorder->last = recorder->history_dir ? prepare(recorder) : NULL;
}

void recorder_release(struct recorder *recorder) {
    struct delivery *last = TAKE_PTR(recorder->last);

    if (last) {
        last->state.stopped = true;
        deliver(&last->work);
        if (last->result < 0)
            report_failure(recorder, last);
        delivery_free(last);
    }
    batch_release(&recorder->batch);
    history_dir_free(TAKE_PTR(recorder->history_dir));
}
