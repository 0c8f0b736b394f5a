/* SPDX-License-Identifier: Apache-2.0 */
/* A simulated inference server, one core and one execution at a time. It only fills in records: it
 * reads no clock and writes to no ring, so one seed always gives the same events. */
#pragma once

#include <nrt-trace/producer.h>

#define WORKLOAD_MODEL_NAME "simulated-llm.neff"
/* No call gives more. */
#define WORKLOAD_EVENTS_MAX 1024

enum workload_fault {
    WORKLOAD_HEALTHY,
    WORKLOAD_SLOW,  /* the device takes twice as long */
    WORKLOAD_STUCK, /* the events end inside a collective */
};

struct workload {
    /* The caller sets these, and zeroes the rest. */
    uint32_t nc_idx;
    uint32_t host_core; /* which is also its worker_gid */
    uint64_t thread_id;
    uint64_t model_id;
    uint64_t period_ns; /* from one execution to the next; at least 100 microseconds */
    uint64_t random;    /* the seed */
    uint64_t now_ns;    /* host time; each call moves it on by one period */

    uint64_t device_epoch_ns; /* the host time at which the device's clock read 0 */
    uint64_t last_id;
    uint64_t tensor_id;
    uint64_t tensor_bytes;
    uint32_t exec_id;
    struct nrtt_event *next;
};

/* Each returns how many events it has put in `events`. The model is loaded once, before all else. */
size_t workload_load(struct workload *workload, struct nrtt_event *events);
size_t workload_execute(struct workload *workload, enum workload_fault fault, struct nrtt_event *events);
