/* SPDX-License-Identifier: Apache-2.0 */
/* What the daemon does with a verdict: it logs, counts and stores what is new, tells the meters their parts,
 * and closes the stops that a job has come back from. */
#pragma once

#include "analysis/judge/judge.h"

struct monitor;

/* The findings of the last verdict, so that each is reported once. Zeroed, it is empty. */
struct verdicts {
    struct known_finding *known;
    size_t count;
    size_t capacity;
};

/* A core's part in the latest stop of its job, until the job goes on. Times are Unix time. */
struct standstill {
    uint64_t since_ns; /* 0 if there is none */
    uint64_t seen_ns;
    uint64_t finished; /* executions, when it was last seen */
    enum cause cause;  /* if it was a pause */
    bool was_awaited;
};

void verdicts_release(struct verdicts *verdicts);
void verdicts_take(struct monitor *monitor, const struct verdict *verdict, enum judge_scope scope);
