/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/history/recorder.h"

#include "common/base/show.h"
#include "daemon/base/log.h"
#include "daemon/store/origin.h"
#include "history/notes.h"

#include <stdio.h>

#define WRITE_EVERY_MS 4000U
#define TIDY_EVERY_MS 600000U
/* One batch is written while the next fills. */
#define BATCH_SIZE_ENOUGH (8 * MIB)
#define BATCH_SIZE_MAX (32 * MIB)
/* A write that takes longer is not waited for. */
#define DELIVERY_WAIT_NS (3 * NS_PER_SEC)

struct delivery {
    uv_work_t work;
    struct recorder *recorder;
    struct history_dir *history_dir;
    bool owns_history_dir; /* the recorder has left it meanwhile */
    struct batch batch;
    struct history_dir_state state;
    struct history_bounds bounds;
    struct interval time;
    uint64_t began_ns; /* monotonic */
    int result;
    bool began_rollups;
};

static void on_timer(uv_timer_t *timer) {
    recorder_flush(CONTAINER_OF(timer, struct recorder, timer));
}

static void write_soon(struct recorder *recorder) {
    if (recorder->is_open && !TAKE(recorder->is_soon, true))
        uv_timer_start(&recorder->timer, on_timer, WRITE_EVERY_MS, 0);
}

static struct buffer *lines_for(struct recorder *recorder, const struct origin *origin,
                                enum history_table table, uint64_t time_ns) {
    if (!recorder->history_dir)
        return NULL;
    write_soon(recorder);
    return batch_lines(&recorder->batch, origin->host, owner_of(origin), table, time_ns);
}

/* Gaps */

static void add_host_gap(struct recorder *recorder, struct interval time, const char *reason) {
    gap_list_add(&recorder->gaps, store_host_name(recorder->store), OWNER_NONE, "", time, reason);
    write_soon(recorder);
}

static void add_job_gap(struct recorder *recorder, const struct origin *origin, struct interval time,
                        const char *what) {
    char reason[256];

    snprintf(reason, sizeof(reason), "%s job %.128s", what,
             origin->job_id[0] ? PRINTABLE(text_of(origin->job_id)) : "without an id");
    gap_list_add(&recorder->gaps, origin->host, owner_of(origin), origin->job_id, time, reason);
    write_soon(recorder);
}

/* Writing */

static void take_bookmarks(const struct recorder *recorder, struct history_dir_state *state) {
    const struct history_dir_state *inherited = &recorder->history_dir->inherited;
    const struct recorded_core *recorded;

    DL_FOREACH(recorder->cores, recorded)
        if (recorded->progress.generation == recorder->generation &&
            ARRAY_RESERVE(state->bookmarks, state->capacity, state->count + 1) == 0)
            state->bookmarks[state->count++] = recorded->progress.mark;
    /* Producers take a while to offer their rings again. */
    if (clock_ns(CLOCK_MONOTONIC) - recorder->started_ns < NS_PER_MINUTE)
        for (size_t i = 0; i < inherited->count && state->count < 4 * CORES_MAX * 64; i++)
            if (ARRAY_RESERVE(state->bookmarks, state->capacity, state->count + 1) == 0)
                state->bookmarks[state->count++] = inherited->bookmarks[i];
}

static void deliver(uv_work_t *work) {
    struct delivery *delivery = CONTAINER_OF(work, struct delivery, work);

    delivery->result =
        history_dir_store(delivery->history_dir, &delivery->batch, &delivery->state, delivery->bounds);
    delivery->began_rollups = delivery->batch.began_rollups;
    batch_release(&delivery->batch);
}

static void delivery_free(struct delivery *delivery) {
    if (delivery->owns_history_dir)
        history_dir_free(delivery->history_dir);
    free(delivery->state.bookmarks);
    free(delivery);
}

/* The state has the time up to which all is written, since a kill loses the roll-ups that are left open. */
static struct delivery *prepare(struct recorder *recorder) {
    const struct config *config = recorder->store->config;
    struct delivery *delivery = malloc(sizeof(*delivery));
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);

    if (!delivery)
        return NULL;
    *delivery = (struct delivery){
        .recorder = recorder,
        .history_dir = recorder->history_dir,
        .batch = batch_take(&recorder->batch, TAKE(recorder->wants_all, false) ? BATCH_ALL : now_ns),
        .began_ns = clock_ns(CLOCK_MONOTONIC),
        .bounds = {config->history_max_size, config->history_max_age_ns, now_ns,
                   clock_watch_doubt(recorder->clock)},
        .time = {recorder->batch_began_ns, now_ns},
    };
    recorder->batch_began_ns = delivery->state.time_ns = MIN(now_ns, batch_open_since(&recorder->batch));

    uint64_t earliest_ns = gap_list_put(&recorder->gaps, &delivery->batch);
    delivery->time.start_ns = MIN(delivery->time.start_ns, earliest_ns);
    take_bookmarks(recorder, &delivery->state);
    return delivery;
}

static void report_failure(struct recorder *recorder, const struct delivery *delivery) {
    char reason[128];

    snprintf(reason, sizeof(reason), "the history could not be %s: %s",
             delivery->result < 0 ? "written" : "tidied", strerror(-recorder->failure));
    LOG(LOG_ERR, "history-failed", NULL, "%s", reason);
    store_count(recorder->store, COUNTER_HISTORY_FAILURES);
    if (delivery->result < 0)
        add_host_gap(recorder, delivery->time, reason);
}

static void take_result(struct recorder *recorder, const struct delivery *delivery) {
    const struct history_dir *history_dir = delivery->history_dir;

    recorder->failure = delivery->result < 0 ? delivery->result : MIN(history_dir->tidy_result, 0);
    recorder->epoch += delivery->result < 0 || delivery->began_rollups;
    if (recorder->failure < 0)
        report_failure(recorder, delivery);
    if (history_dir->was_remade) {
        LOG(LOG_WARNING, "history-removed", NULL, "HistoryDirectory was removed, and has been made again");
        add_host_gap(recorder, (struct interval){recorder->opened_ns, delivery->time.start_ns},
                     "its folder was removed");
    }
    if (history_dir->tidy_result > 0)
        write_soon(recorder);
}

static uint64_t write_now(struct recorder *recorder);

static void on_delivered(uv_work_t *work, int status) {
    struct delivery *delivery = CONTAINER_OF(work, struct delivery, work);
    struct recorder *recorder = delivery->recorder;

    (void)status;
    recorder->delivery = NULL;
    recorder->delivered++;
    take_result(recorder, delivery);
    delivery_free(delivery);
    if (TAKE(recorder->is_wanted, false) && recorder->is_open)
        write_now(recorder);
}

static uint64_t write_now(struct recorder *recorder) {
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
    if (recorder->batch.runs)
        write_soon(recorder);
    return recorder->delivered + 1;
}

uint64_t recorder_flush(struct recorder *recorder) {
    recorder->wants_all = true;
    return write_now(recorder);
}

bool recorder_needs_a_moment(const struct recorder *recorder) {
    return recorder->batch.size >= BATCH_SIZE_MAX / 2 && recorder->delivery &&
           clock_ns(CLOCK_MONOTONIC) - recorder->delivery->began_ns < DELIVERY_WAIT_NS;
}

/* Rows */

void recorder_add_core(struct recorder *recorder, struct recorded_core *recorded) {
    DL_APPEND(recorder->cores, recorded);
}

void recorder_remove_core(struct recorder *recorder, struct recorded_core *recorded) {
    DL_DELETE(recorder->cores, recorded);
}

/* The daemon that left it may not have known the boot id, as 1.1.0's did not under systemd. */
static struct bookmark find_bookmark(const struct history_dir *history_dir, const struct core *core) {
    struct origin origin = core->process->origin;
    const uint64_t key = process_key(&origin);
    struct bookmark mark = history_dir_bookmark(history_dir, key, core->nc_idx);

    origin.boot[0] = '\0';
    if (mark.start_ns == 0)
        mark = history_dir_bookmark(history_dir, process_key(&origin), core->nc_idx);
    mark.process = key;
    return mark;
}

static struct core_progress *progress_of(struct recorder *recorder, struct recorded_core *recorded) {
    struct core_progress *progress = &recorded->progress;
    const struct core *core = recorded->core;

    if (progress->generation != recorder->generation) {
        struct bookmark mark = find_bookmark(recorder->history_dir, core);

        *progress = (struct core_progress){
            .generation = recorder->generation,
            .mark = mark,
            .is_replaying = mark.start_ns != 0 && (mark.ticket == 0 || recorded->first_ticket < mark.ticket),
            .known_ns = mark.start_ns,
        };
    }
    return progress;
}

static void note_process(struct recorder *recorder, const struct process *process, uint64_t time_ns) {
    struct buffer *out = lines_for(recorder, &process->origin, TABLE_PROCESSES, time_ns);

    if (out)
        note_put_process(out, &process->origin);
}

/* The ring says which came before the bookmark. Only the few that were about to be handed over go by time. */
static bool was_written_earlier(struct core_progress *progress, uint64_t ticket,
                                const struct execution *execution) {
    if (!progress->is_replaying || ticket < progress->mark.ticket)
        return progress->is_replaying;

    bool is_marked = execution->start_ns == progress->mark.start_ns ||
                     exec_id_equal(execution->exec_id, progress->mark.exec_id);
    progress->is_replaying = !is_marked && execution->start_ns < progress->mark.start_ns;
    return is_marked || progress->is_replaying;
}

/* Before a core's first execution, its gap begins when the daemon first met its process. */
static uint64_t gap_start(const struct recorded_core *recorded) {
    const struct core_progress *progress = &recorded->progress;
    uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - recorded->producer->ledger->since_ns;

    return progress->known_ns != 0 ? progress->known_ns : saturating_sub(clock_ns(CLOCK_REALTIME), age_ns);
}

/* For the time up to `until_ns`, which is in no step. */
static void account_for(struct recorder *recorder, struct recorded_core *recorded, bool has_loss,
                        uint64_t until_ns) {
    struct core_progress *progress = progress_of(recorder, recorded);
    const struct core *core = recorded->core;
    const struct origin *origin = &core->process->origin;
    struct interval time = {gap_start(recorded), until_ns};

    if (core->tracer->assembly.resumed_ns > time.start_ns && progress->known_ns != 0)
        add_job_gap(recorder, origin, time, "the capture was interrupted, as by a profiler, in");
    else if (has_loss && !core_is_filtered(core))
        add_job_gap(recorder, origin, time, "events were lost in");
    progress->known_ns = until_ns;
}

/* Again each hour, since a day's processes must be in that day's file. */
static void note_process_once(struct recorder *recorder, struct recorded_core *recorded, uint64_t time_ns) {
    struct core_progress *progress = progress_of(recorder, recorded);
    const struct core *core = recorded->core;
    uint64_t hour = time_ns / NS_PER_HOUR + 1;

    if (progress->hour != hour || progress->epoch != recorder->epoch)
        note_process(recorder, core->process, time_ns);
    progress->hour = hour;
    progress->epoch = recorder->epoch;
}

static void add_row(struct recorder *recorder, struct recorded_core *recorded,
                    const struct execution *execution, uint64_t ticket) {
    struct core_progress *progress = progress_of(recorder, recorded);
    const struct core *core = recorded->core;

    if (recorder->batch.size >= BATCH_SIZE_MAX ||
        batch_add_execution(&recorder->batch, progress->mark.process, core, execution) < 0) {
        add_job_gap(recorder, &core->process->origin,
                    (struct interval){execution->start_ns, execution->finish_ns},
                    "the disk was too slow for");
        return;
    }
    progress->mark.start_ns = execution->start_ns;
    progress->mark.exec_id = execution->exec_id;
    progress->mark.ticket = ticket;
    note_process_once(recorder, recorded, execution->start_ns);
    write_soon(recorder);
    if (recorder->batch.size >= BATCH_SIZE_ENOUGH)
        write_now(recorder);
}

void recorder_add_execution(struct recorder *recorder, struct recorded_core *recorded,
                            const struct execution *execution, uint64_t ticket) {
    /* One that has no host time cannot be filed. */
    if (!recorder->history_dir || execution->unsynced)
        return;

    struct core_progress *progress = progress_of(recorder, recorded);
    const struct core *core = recorded->core;
    if (!was_written_earlier(progress, ticket, execution)) {
        if (!execution->has_gap)
            account_for(recorder, recorded, core->tracer->assembly.follows_loss, execution->submit_ns);
        add_row(recorder, recorded, execution, ticket);
    }
    progress->known_ns = execution->finish_ns;
}

/* A gap is written when the next execution ends it, but there may be none, or not for hours. */
void recorder_end_pass(struct recorder *recorder, struct recorded_core *recorded, bool has_ended) {
    const struct core_progress *progress = &recorded->progress;
    const struct core *core = recorded->core;
    const struct process *process = core->process;

    if (!recorder->history_dir || progress->generation != recorder->generation || progress->is_replaying)
        return;
    if (has_ended || saturating_sub(core->tracer->assembly.resumed_ns, progress->known_ns) >= NS_PER_MINUTE)
        account_for(recorder, recorded, core->tracer->spans.gaps != core->tracer->assembly.gaps,
                    process->now_ns);
}

void recorder_add_clock_step(struct recorder *recorder, int64_t step_ns) {
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    char reason[128];

    snprintf(reason, sizeof(reason), "the clock was set %s by %s", step_ns < 0 ? "back" : "forward",
             SHOW_DURATION((uint64_t)llabs(step_ns)));
    LOG(LOG_NOTICE, "clock-step", NULL, "%s", reason);
    if (recorder->history_dir)
        add_host_gap(recorder, (struct interval){now_ns - (uint64_t)MAX(step_ns, 0), now_ns}, reason);
}

void recorder_add_end(struct recorder *recorder, const struct process *process) {
    note_process(recorder, process, process->now_ns);
}

void recorder_add_line(struct recorder *recorder, const struct process *process, enum history_table table,
                       struct text line, uint64_t now_ns) {
    struct buffer *out = lines_for(recorder, &process->origin, table, now_ns);

    if (!out)
        return;
    buffer_append(out, line);
    recorder->batch.size += line.size;
    if (table == TABLE_SNAPSHOTS)
        note_process(recorder, process, now_ns);
}

/* A rank that hangs may have had no execution that day, so its process is noted too. */
void recorder_add_finding(struct recorder *recorder, const struct finding *finding) {
    const struct process *subject = finding->subject->process;
    struct buffer *out = lines_for(recorder, &subject->origin, TABLE_INCIDENTS, subject->now_ns);

    if (!out)
        return;
    note_put_finding(out, finding, subject->now_ns);
    note_process(recorder, subject, subject->now_ns);
    for (size_t i = 0; i < finding->culprits.count; i++)
        note_process(recorder, finding->culprits.items[i]->process, subject->now_ns);
    for (size_t i = 0; i < finding->waiting.count; i++)
        note_process(recorder, finding->waiting.items[i]->process, subject->now_ns);
    for (size_t i = 0; i < finding->bottleneck.count; i++)
        note_process(recorder, finding->bottleneck.items[i]->process, subject->now_ns);
}

void recorder_add_errors(struct recorder *recorder, struct recorded_core *recorded, enum finding_kind kind,
                         const char *message) {
    struct core_progress *progress = recorder->history_dir ? progress_of(recorder, recorded) : NULL;
    const struct core *core = recorded->core;
    bool of_hardware = kind == FINDING_HARDWARE_ERROR;

    if (!progress || core->process->now_ns - progress->errors_noted_ns[of_hardware] < NS_PER_MINUTE)
        return;

    CLEANUP(freep) char *copy = strdup(message);
    progress->errors_noted_ns[of_hardware] = core->process->now_ns;
    recorder_add_finding(recorder,
                         &(struct finding){.kind = kind,
                                           .side = SIDE_DEVICE,
                                           .subject = core,
                                           .culprits = {(const struct core *[]){core}, !of_hardware, 1},
                                           .since_ns = of_hardware ? core_driver(core)->rose_ns : 0,
                                           .message.data = copy});
}

/* The whole */

void recorder_open(struct recorder *recorder, uv_loop_t *loop, struct store *store,
                   struct clock_watch *clock) {
    recorder->store = store;
    recorder->clock = clock;
    recorder->started_ns = clock_ns(CLOCK_MONOTONIC);
    recorder->is_open = true;
    uv_timer_init(loop, &recorder->timer);
}

/* A long absence may also be a host that has booted with a wrong clock. */
static void follow_earlier_daemon(struct recorder *recorder, const struct history_dir_state *state) {
    uint64_t absence_ns = saturating_sub(recorder->opened_ns, state->time_ns);

    add_host_gap(recorder, (struct interval){state->time_ns, recorder->opened_ns},
                 state->stopped ? "the daemon was stopped" : "the daemon was killed, or its host went down");
    if (absence_ns >= NS_PER_DAY)
        clock_watch_suspect(recorder->clock, (int64_t)absence_ns);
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
        recorder->failure = 0;
        recorder->opened_ns = recorder->batch_began_ns = clock_ns(CLOCK_REALTIME);
        if (history_dir && history_dir->inherited.time_ns != 0)
            follow_earlier_daemon(recorder, &history_dir->inherited);
    }
    recorder_flush(recorder);
}

void recorder_close(struct recorder *recorder) {
    if (!TAKE(recorder->is_open, false))
        return;
    uv_close((uv_handle_t *)&recorder->timer, NULL);
    recorder->wants_all = true;
    recorder->last = recorder->history_dir ? prepare(recorder) : NULL;
}

void recorder_release(struct recorder *recorder) {
    struct delivery *last = TAKE_PTR(recorder->last);

    if (last) {
        last->state.stopped = true;
        deliver(&last->work);
        take_result(recorder, last);
        delivery_free(last);
    }
    batch_release(&recorder->batch);
    gap_list_release(&recorder->gaps);
    history_dir_free(TAKE_PTR(recorder->history_dir));
}
