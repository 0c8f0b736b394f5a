/* SPDX-License-Identifier: Apache-2.0 */
/* Decides who has libnrt's one capture: the relay, whenever the workload does not want it.
 *
 * The hooks report here what the workload does, from any thread. Apart from a fetch, no lock is held
 * while a call of the workload's runs, since libnrt may wait in it for a thread of its own that is in
 * a hook too. Nothing here can fail, as far as the workload can tell. */
#pragma once

#include "client/relay/libnrt.h"

/* Whether this thread is within a hook or is the relay's own. libnrt calls its own exported functions,
 * and those calls must pass straight through. */
extern _Thread_local bool relay_inside __attribute__((tls_model("initial-exec")));

/* After nrt_init() has succeeded. */
void relay_begin(const struct libnrt *libnrt);

/* What a call of the workload's has done to the capture. */
enum outcome {
    OUTCOME_NOTHING,
    OUTCOME_TRACE_STARTED,
    OUTCOME_TRACE_STOPPED,
    OUTCOME_INSPECT_STARTED,
    OUTCOME_INSPECT_STOPPED,
    OUTCOME_CLOSED,
};

/* Between these two, libnrt is as it would be without the relay. `discards` says that the call throws
 * away the events that the workload has not fetched. `config` goes with OUTCOME_TRACE_STARTED. */
void relay_step_aside(bool discards);
void relay_step_back(enum outcome outcome, struct nrt_sys_trace_config *config);

/* Makes the workload's fetch, and copies what it gets. */
int relay_fetch(__typeof__(nrt_sys_trace_fetch_events) *fetch, char **buffer, size_t *size,
                const void *options);
