/* SPDX-License-Identifier: Apache-2.0 */
/* Asks the judge about this host's cores, and logs, counts and saves the evidence of what is new. */
#pragma once

#include "daemon/monitor/state.h"

void incidents_release(struct incidents *incidents);

/* At the end of a pass: for each process that had not ended before it, and then once. */
void incidents_note(struct monitor *monitor, struct watched *process);
void incidents_report(struct monitor *monitor);
