/* SPDX-License-Identifier: Apache-2.0 */
/* The drain that follows every core, on a cursor of its own. It keeps the metrics, the recent executions and
 * the open spans, and puts them before the judge. */
#pragma once

#include "daemon/monitor/state.h"

void monitor_open(struct monitor *monitor, struct timer *timer, struct evidence *evidence);
/* It reads no more, but can give snapshots until it is released. */
void monitor_close(struct monitor *monitor);
void monitor_release(struct monitor *monitor);

/* Does some of the work towards a pass that monitor_ask() gave, and returns whether it has ended. */
bool monitor_advance(struct monitor *monitor, uint64_t pass);

/* Hides the processes that ended more than MetricsLinger ago, and forgets those that the store has too. */
void monitor_expire(struct monitor *monitor);
