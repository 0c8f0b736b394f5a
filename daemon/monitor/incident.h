/* SPDX-License-Identifier: Apache-2.0 */
/* Logs stalls, numerical errors and crashes, each once, and has their evidence saved. */
#pragma once

#include "daemon/monitor/monitor.h"

/* Looking at every open span is worth doing only a few times within StallThreshold. */
bool stalls_are_due(struct monitor *monitor);

/* After each pass, for the last time when the process has just ended. */
void incidents_report(struct monitor *monitor, struct process *process, bool check_stalls);
