/* SPDX-License-Identifier: Apache-2.0 */
/* What one core is doing at its last known moment, by its own evidence alone. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/stop.h"

/* Whether an open span could be a stall: it is surely open, and is neither idleness nor the user's own mark.
 */
static inline bool open_span_is_work(const struct open_span *span) {
    return !span->doubtful && !span->unsynced && span->role != ROLE_IDLE && span->role != ROLE_MARK;
}

/* Of those that began within `began`, the one that says the most: the host waits for the device, and an outer
 * span for an inner one. NULL if there is none. */
const struct open_span *judge_innermost(const struct core *core, struct interval began);

/* Whether a call of that name copies from the device, as a checkpoint does. */
bool call_reads_device(struct text call);

struct rank_state judge_rank_state(const struct core *core);

/* As judge_rank_state(), if that execution has timed out. It may be NULL. */
struct rank_state rank_state_presuming(const struct core *core, const struct execution *timeout);
