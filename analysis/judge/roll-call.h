/* SPDX-License-Identifier: Apache-2.0 */
/* Each rank's part in a hang: whether it waits, is awaited, or is left out, and why. */
#pragma once

#include "analysis/judge/job.h"

enum presence {
    PRESENCE_WAITS,
    PRESENCE_AWAITED, /* it stopped when the others did, and does not wait */
    PRESENCE_GOES_ON, /* it still executes, or stopped at another time or with other ranks */
    PRESENCE_UNKNOWN, /* its latest events are missing */
    PRESENCE_APART,   /* it is a bystander, or of a group that those who wait never meet */
    PRESENCE_COUNT,
};

struct hang {
    struct job *job;
    const struct member *first; /* that is overdue */
    enum presence *presences;   /* for each member */
    size_t counts[PRESENCE_COUNT];
    size_t size; /* of the group that hangs, in ranks */
    struct interval
        stops;         /* from the first of the waiters' last executions to the last of their waits' starts */
    uint64_t usual_ns; /* of an execution; 0 if none has finished */
    bool coupled;      /* its ranks are known to wait for each other */
    bool timed_out;    /* somewhere */
};

/* Fails only with -ENOMEM. Release it either way. */
int hang_call_roll(struct hang *hang, struct job *job, const struct member *overdue);
void hang_release(struct hang *hang);

static inline enum presence presence_of(const struct hang *hang, const struct member *member) {
    return hang->presences[member - hang->job->members];
}

/* Whether its last execution finished when those of the waiters did. */
bool stopped_with(const struct hang *hang, const struct member *member);
