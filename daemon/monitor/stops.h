/* SPDX-License-Identifier: Apache-2.0 */
/* Decides when the history gets a brief snapshot of a process, so that a hang or a crash can be judged again
 * over all hosts. The culprit's host may have no verdict: none of its ranks need be waiting. So a snapshot is
 * also taken when a process has stopped executing for a while, and when it has ended. */
#pragma once

#include "analysis/judge/judge.h"
#include "daemon/monitor/state.h"

/* Makes the processes of a hang's or a crash's job due. */
void stops_note_finding(struct monitor *monitor, const struct finding *finding);

/* After each verdict, for each process that was judged. */
void stops_record(struct monitor *monitor, struct watched *process);
