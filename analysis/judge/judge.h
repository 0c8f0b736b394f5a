/* SPDX-License-Identifier: Apache-2.0 */
/* The only code that says stall, hang, crash or straggler. It reads no clock: each process brings its own
 * `now_ns`, since no two hosts need agree on the time.
 *
 * Ranks wait for each other, so the culprit is the rank that is absent or waits least. Where the evidence
 * cannot tell a culprit from a victim, a finding names none, and says why. docs/diagnose.md has the rules. */
#pragma once

#include "analysis/model/finding.h"
#include "analysis/trace/core.h"

enum judge_scope {
    JUDGE_STOPPAGES, /* hangs and crashes, which are cheap to look for */
    JUDGE_ALL,
};

/* The cores may be of any jobs and hosts, and their `open` spans must be up to date. Fails only with -ENOMEM.
 */
int judge(const struct core *const *cores, size_t count, enum judge_scope scope, struct verdict *verdict);

/* Whether an open span could be a stall: it is surely open, and is neither idleness nor the user's own mark.
 */
static inline bool open_span_is_work(const struct open_span *span) {
    return !span->doubtful && !span->unsynced && span->role != ROLE_IDLE && span->role != ROLE_MARK;
}

/* Of those that began within `began`, the one that says the most: the host waits for the device, and an outer
 * span for an inner one. NULL if there is none. */
const struct open_span *judge_innermost(const struct core *core, struct interval began);
#define ANY_TIME ((struct interval){0, UINT64_MAX})

/* What a core is doing, as far as a hang is concerned. */
enum posture {
    POSTURE_UNKNOWN, /* its latest events may be missing */
    POSTURE_RUNNING,
    POSTURE_WAITING, /* for its device or for other ranks, or it did until it timed out */
    POSTURE_ABSENT,  /* it has stopped executing, and waits for nothing */
    POSTURE_BUSY,    /* it is absent for a good reason: it loads a model, or saves a checkpoint */
};

struct rank_state {
    enum posture posture;
    const struct open_span *span;    /* what it is in; may be NULL */
    const struct execution *timeout; /* its wait, if that has timed out and nothing has finished since */
    uint64_t progress_ns;            /* when it last finished an execution, or 0 */
    uint64_t since_ns;               /* of the posture */
    uint64_t age_ns;                 /* how long that has surely lasted */
};

struct rank_state judge_rank_state(const struct core *core);

/* As judge_rank_state(), if that execution has timed out. It may be NULL. */
struct rank_state rank_state_presuming(const struct core *core, const struct execution *timeout);
