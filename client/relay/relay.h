/* SPDX-License-Identifier: Apache-2.0 */
/* Where the hooks report what the workload does, from any thread.
 *
 * Each call records what happened, asks the relay's thread to act on it, and waits a bounded time. All but
 * relay_begin() are safe in a signal handler. Nothing here can fail, as far as the workload can tell. */
#pragma once

#include "client/relay/arbiter.h"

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

/* The first two throw away the events that the workload has not fetched. */
enum intent {
    INTENT_CLOSE,
    INTENT_STOP,
    INTENT_OTHER,
};

/* Between these two, libnrt is as it would be without the relay. `config` goes with OUTCOME_TRACE_STARTED. */
void relay_step_aside(enum intent intent);
void relay_step_back(enum outcome outcome, struct nrt_sys_trace_config *config);

/* Makes the workload's fetch, and copies what it gets. */
int relay_fetch(__typeof__(nrt_sys_trace_fetch_events) *fetch, char **buffer, size_t *size,
                const void *options);

/* For _exit(). The relay hears of exit() by itself. */
void relay_tell_status(int status);

/* Before _exit() or exec(), which run no exit handlers, and after an exec() that has failed. */
void relay_leave(bool for_good);
void relay_stay(void);

/* Around mlockall(). */
void relay_hide_rings(bool hidden);

/* Whether an nrt_init() has come through the relay, here or in a parent. */
bool relay_was_reached(void);
