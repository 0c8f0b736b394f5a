/* SPDX-License-Identifier: Apache-2.0 */
/* One core of a simulated job in eager PyTorch, where each operator is an execution. No trace of one is
 * published, so it has only the events of the group `steps`, as a synchronous call on Trn2 gives them. */
#pragma once

#include "common/event/event.h"
#include "tests/bench/bench.h"
#include "tests/unit/random.h"

#include <inttypes.h>

#define EAGER_PERIOD_NS (400 * NS_PER_US)
/* As reported for a forward pass and an optimizer's step. */
#define EAGER_STEP (227U + 270U)
#define EAGER_MODELS 120U
#define EAGER_COLLECTIVE_EVERY 8U /* of the models */
#define EAGER_EVENTS_MAX 18U

struct eager {
    uint64_t time_ns; /* at which the next execution is submitted */
    uint64_t thread_id;
    uint64_t random;
    uint64_t executions;
    uint64_t last_id;
    uint64_t model_ids[EAGER_MODELS];
    struct nrtt_event events[EAGER_EVENTS_MAX];
    size_t count;
};

#define DATA(member, ...) ((union nrtt_data){.member = {__VA_ARGS__}})

/* It lasts until the next call. */
static inline const char *eager_model_name(uint64_t model) {
    static char name[96];

    sprintf(name, "/var/tmp/neuron-compile-cache/MODULE_%020" PRIu64 "/model.neff", random_next(&model));
    return name;
}

static inline void eager_name_models(struct eager *eager, struct names *names) {
    for (uint32_t model = 0; model < EAGER_MODELS; model++)
        names_add(names, text_of(eager_model_name(model)), &eager->model_ids[model]);
}

static inline struct nrtt_event *eager_add(struct eager *eager, enum nrtt_type type, enum nrtt_phase phase,
                                           uint64_t time_ns, union nrtt_data data) {
    uint64_t id = ++eager->last_id;

    eager->events[eager->count] = (struct nrtt_event){.event_type = type,
                                                      .thread_id = eager->thread_id,
                                                      .id = id,
                                                      .nc_local_id = id,
                                                      .tracking_id = id,
                                                      .timestamp_ns = time_ns,
                                                      .data = data,
                                                      .phase = phase,
                                                      .keep_timestamp = true};
    return &eager->events[eager->count++];
}

/* Each physical core has a clock of its own. */
static inline uint64_t eager_device_time(uint64_t time_ns, uint32_t physical) {
    return time_ns % (1000 * NS_PER_DAY) + physical * NS_PER_HOUR;
}

/* The device's time is left out where the type has none. */
static inline void eager_stop(struct eager *eager, const struct nrtt_event *start, uint64_t time_ns,
                              uint32_t physical) {
    eager_add(eager, start->event_type, NRTT_PHASE_STOP, time_ns,
              DATA(nc_exec_running_stop, eager_device_time(time_ns, physical)))
        ->tracking_id = start->id;
}

static inline void eager_span(struct eager *eager, enum nrtt_type type, uint64_t start_ns, uint64_t stop_ns,
                              uint32_t physical, union nrtt_data data) {
    eager_stop(eager, eager_add(eager, type, NRTT_PHASE_START, start_ns, data), stop_ns, physical);
}

static inline uint64_t eager_about(struct eager *eager, uint64_t us) {
    return us * 900 + random_below(&eager->random, us * 200);
}

static inline void eager_report(struct eager *eager, uint32_t model, uint64_t begin_ns, uint64_t end_ns) {
    uint32_t exec_id = (uint32_t)eager->executions;
    uint64_t model_id = eager->model_ids[model], released_ns = begin_ns + eager_about(eager, 5);

    for (uint32_t physical = 0; physical < 2; physical++)
        eager_span(eager, NRTT_NC_EXEC_RUNNING, begin_ns, end_ns, physical,
                   DATA(nc_exec_running, .device_core_idx = physical, .exec_id = exec_id,
                        .nc_timestamp_ns = eager_device_time(begin_ns, physical), .model_id = model_id));
    if (model % EAGER_COLLECTIVE_EVERY == 0) {
        eager_span(
            eager, NRTT_CC_EXEC_BARRIER, begin_ns, released_ns, 0,
            DATA(cc_exec_barrier, .model_id = model_id, .nc_timestamp_ns = eager_device_time(begin_ns, 0)));
        eager_span(
            eager, NRTT_CC_RUNNING, released_ns, end_ns, 0,
            DATA(cc_running, .exec_id = exec_id, .nc_timestamp_ns = eager_device_time(released_ns, 0)));
    }
    for (uint32_t physical = 0; physical < 2; physical++)
        eager_add(eager, NRTT_TIMESTAMP_SYNC_POINT, NRTT_PHASE_INSTANT, end_ns,
                  DATA(timestamp_sync_point, .exec_id = exec_id,
                       .nc_timestamp_ns = eager_device_time(end_ns, physical), .cpu_timestamp_ns = end_ns));
}

/* Puts the next execution in `events`. An operator takes 20 to 260 microseconds, give or take a tenth. */
static inline void eager_execute(struct eager *eager) {
    uint32_t model = (uint32_t)(++eager->executions % EAGER_STEP) * 7 % EAGER_MODELS;
    const union nrtt_data ids = DATA(kbl_exec_wait, eager->executions, eager->model_ids[model]);
    uint64_t call_ns = eager->time_ns + random_below(&eager->random, 40 * NS_PER_US),
             begin_ns = call_ns + eager_about(eager, 15),
             end_ns = begin_ns + eager_about(eager, 20 + 2 * model),
             woke_ns = end_ns + eager_about(eager, 10), done_ns = woke_ns + eager_about(eager, 15);

    eager->count = 0;
    eager->time_ns += EAGER_PERIOD_NS;

    const struct nrtt_event *call = eager_add(eager, NRTT_NRT_EXECUTE, NRTT_PHASE_START, call_ns,
                                              DATA(nrt_execute, eager->model_ids[model]));
    eager_span(eager, NRTT_KBL_EXEC_PRE, call_ns + 500, begin_ns - 500, 0, ids);
    eager_span(eager, NRTT_KBL_EXEC_WAIT, begin_ns, woke_ns, 0, ids);

    const struct nrtt_event *post =
        eager_add(eager, NRTT_KBL_EXEC_POST, NRTT_PHASE_START, woke_ns + 500, ids);
    eager_report(eager, model, begin_ns, end_ns);
    eager_stop(eager, post, done_ns - 500, 0);
    eager_stop(eager, call, done_ns, 0);
}
