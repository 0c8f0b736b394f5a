/* SPDX-License-Identifier: Apache-2.0 */
/* The side of a simulated rank that waits for an execution, and only then records what the device did. */
#include "client/ctl/simulate/track.h"
#include "common/base/clock.h"

#define PHYSICAL_CORES 2U

enum {
    ALGORITHM_RING = 0,
    ALGORITHM_MESH = 2
};

/* Each physical core has a clock of its own, which began up to a day before the job. */
static uint64_t device_time(const struct track *t, uint32_t physical, uint64_t time_ns) {
    const struct plan *plan = job_plan(t->job);

    return time_ns - plan->start_ns + plan_draw(plan, NEVER - 2 - physical, t->rank, 86400 * NS_PER_SEC);
}

static struct entry *device_event(struct track *t, enum nrtt_type type, enum nrtt_phase phase,
                                  uint64_t time_ns, union nrtt_data data) {
    struct entry *entry = track_add(t, type, phase, data);

    entry->event.timestamp_ns = time_ns;
    entry->event.keep_timestamp = true;
    return entry;
}

/* A timeout ends what had begun. Every type's stop has the same payload. */
static void device_span(struct track *t, const struct timing *timing, enum nrtt_type type, uint32_t physical,
                        struct stretch span, union nrtt_data data) {
    if (span.begin_ns >= timing->woke_ns)
        return;

    uint64_t end = MIN(span.end_ns, timing->woke_ns);
    const struct entry *start = device_event(t, type, NRTT_PHASE_START, span.begin_ns, data);
    device_event(t, type, NRTT_PHASE_STOP, end, DATA(nc_exec_running_stop, device_time(t, physical, end)))
        ->start = start;
}

static void report_running(struct track *t, const struct timing *timing, uint32_t physical,
                           uint64_t model_id) {
    const struct plan *plan = job_plan(t->job);
    uint32_t host_core = t->rank % (plan->processes * plan->cores);
    uint64_t skew = plan->period_ns / TICKS_PER_PERIOD;
    /* The first core begins first, and the second ends last. */
    struct stretch span = {saturating_add(timing->begin_ns, physical * skew),
                           timing->end_ns - (physical == 0 ? skew : 0)};

    device_span(t, timing, NRTT_NC_EXEC_RUNNING, physical, span,
                DATA(nc_exec_running, .device_core_idx = host_core * PHYSICAL_CORES + physical,
                     .exec_id = track_exec_id(t), .nc_timestamp_ns = device_time(t, physical, span.begin_ns),
                     .model_id = model_id));
}

static void report_waits(struct track *t, const struct timing *timing, uint64_t model_id) {
    const struct plan *plan = job_plan(t->job);
    uint32_t count = plan_collectives(plan);
    /* Stages differ in their sends and receives, which come just before the first collective. */
    uint64_t link_ns = timing->slice_ns / 100;
    uint32_t links = plan->scenario == SCENARIO_PIPELINE ? t->rank / plan->group % 4 * 2 : 0;

    if (count > 0)
        device_span(t, timing, NRTT_CC_EXEC_BARRIER, 0,
                    (struct stretch){timing->begin_ns, timing->released_ns},
                    DATA(cc_exec_barrier, .model_id = model_id,
                         .nc_timestamp_ns = device_time(t, 0, timing->begin_ns)));
    for (uint32_t op = 0; op < links + count; op++) {
        struct stretch span = timing_collective(timing, op < links ? 0 : op - links, count);

        if (op < links && span.begin_ns != NEVER) {
            span.begin_ns -= 2 * (links - op) * link_ns;
            span.end_ns = span.begin_ns + link_ns;
        }

        device_span(t, timing, NRTT_CC_RUNNING, 0, span,
                    DATA(cc_running, .gid = t->rank % plan_world(plan), .op_id = op,
                         .exec_id = track_exec_id(t), .nc_timestamp_ns = device_time(t, 0, span.begin_ns),
                         .algorithm = op % 2 ? ALGORITHM_MESH : ALGORITHM_RING));
    }
}

static void post(struct track *t, const struct timing *timing, union nrtt_data ids) {
    const struct entry *stage = track_start(t, NRTT_KBL_EXEC_POST, ids);
    bool is_full = !job_plan(t->job)->few_events;

    if (is_full)
        track_leaf(t, NRTT_EXEC_CONSUME_CC_CORE_NOTIFICATIONS, ids);
    for (uint32_t physical = 0; physical < PHYSICAL_CORES; physical++)
        report_running(t, timing, physical, ids.kbl_exec_post.model_id);
    report_waits(t, timing, ids.kbl_exec_post.model_id);
    for (uint32_t physical = 0; physical < PHYSICAL_CORES; physical++) {
        if (is_full) {
            track_leaf(t, NRTT_NOTIFICATION_CONSUME_ERRORS, ids);
            track_leaf(t, NRTT_EXEC_CONSUME_GPSIMD_STDIO, ids);
        }
        device_event(t, NRTT_TIMESTAMP_SYNC_POINT, NRTT_PHASE_INSTANT, t->now_ns,
                     DATA(timestamp_sync_point, .exec_id = track_exec_id(t),
                          .nc_timestamp_ns = device_time(t, physical, t->now_ns),
                          .cpu_timestamp_ns = t->now_ns));
    }
    track_stop(t, stage, NO_DATA);
}

/* A worker with an empty queue waits for work, which is no hang however long it takes. */
static void idle(struct track *t, const struct timing *timing) {
    uint64_t since =
        t->step == 0 ? job_load(t->job, t->rank).end_ns : job_timing(t->job, t->step - 1, t->rank)->done_ns;

    track_skip_to(t, since);
    if (job_plan(t->job)->shape != SHAPE_VLLM || timing->wait_ns <= since)
        return;

    const struct entry *span = track_start(t, NRTT_NRT_ASYNC_SEMA_WAIT,
                                           DATA(nrt_async_sema_wait, .available_request_slots = QUEUE_DEPTH));
    track_skip_to(t, timing->wait_ns);
    track_stop(t, span, NO_DATA);
}

void track_complete(struct track *t) {
    const struct timing *timing = job_timing(t->job, t->step, t->rank);
    /* Every stage, and every kind of notification, carries the same two ids. */
    const union nrtt_data ids = DATA(kbl_exec_wait, track_exec_id(t), t->model_ids[timing->trouble.model]);

    t->count = 0;
    idle(t, timing);
    track_skip_to(t, timing->wait_ns);
    const struct entry *stage = track_start(t, NRTT_KBL_EXEC_WAIT, ids);
    track_skip_to(t, timing->woke_ns);
    track_stop(t, stage, NO_DATA);
    post(t, timing, ids);
    t->step++;
}
