/* SPDX-License-Identifier: Apache-2.0 */
/* Gives the history each job's usage and samples: a row every minute, and one when a process ends. */
#pragma once

#include "daemon/monitor/state.h"

/* After each pass, and with `is_last` before the daemon stops. */
void usage_record(struct monitor *monitor, bool is_last);
