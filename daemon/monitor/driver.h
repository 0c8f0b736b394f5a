/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the driver's counters every few seconds while a job runs, on a worker thread, and adds what has risen
 * to the FACT_DRIVER of each core that was in use. A core's throttling goes into its process's usage. */
#pragma once

#include "common/json/build.h"
#include "daemon/monitor/state.h"

/* For the end of each pass. */
void driver_poll(struct monitor *monitor);
void driver_close(struct monitor *monitor);

/* Adds the member "devices", with the totals as last read, unless there is no driver. */
void driver_to_json(const struct monitor *monitor, struct json *json);
