/* SPDX-License-Identifier: Apache-2.0 */
/* The only code that says stall, hang, crash or straggler. It writes no sentence, and reads no clock: each
 * process brings its own `now_ns`, since no two hosts need agree on the time.
 *
 * Ranks wait for each other, so the culprit is the rank that is absent or waits least. Where the evidence
 * cannot tell a culprit from a victim, a finding names none, and says why. See docs/reference/diagnose.md. */
#pragma once

#include "analysis/judge/rank-state.h"
#include "analysis/model/finding.h"

enum judge_scope {
    JUDGE_STOPPAGES, /* hangs and crashes, which are cheap to look for */
    JUDGE_ALL,
};

/* The cores may be of any jobs and hosts, and their `open` spans must be up to date. Fails only with -ENOMEM.
 */
int judge(const struct core *const *cores, size_t count, enum judge_scope scope, struct verdict *verdict);
