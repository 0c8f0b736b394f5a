/* SPDX-License-Identifier: Apache-2.0 */
/* The thread that samples the job while it works, looks at it when it stops, and keeps its last stack.
 *
 * It is not the thread that fetches, for two reasons. It opens files, so it needs a table of descriptors of
 * its own. And it may block for good, on a mount that is dead, where nothing that the job waits for may. */
#pragma once

#include "analysis/model/fact.h"
#include "client/relay/settings.h"

/* These are for the relay's thread. Without a watcher, a job only lacks these facts. */
void watcher_start(const struct relay_settings *settings);
void watcher_stop(void);
uint64_t watcher_cpu_ns(void);

/* For each event of an execution or a load. `tid` is the thread that made the call, or 0. */
void watcher_note_progress(uint32_t core, uint32_t tid);

/* After each poll, while there is a daemon to tell. */
void watcher_tick(void);

/* Has the calling thread's stack sent, or that of an uncaught exception, and waits a bounded time for that.
 * It is safe in a signal handler. */
void watcher_take_last_stack(enum stack_occasion occasion);

/* What the job has written to its standard output or error. Python clears an exception away before it exits,
 * so the moment at which it prints one is the last at which it is certain to be there. */
void watcher_note_output(struct text output);
