/* SPDX-License-Identifier: Apache-2.0 */
/* How the ends of two ranks compare, though their hosts have no clock in common. */
#pragma once

#include "analysis/judge/job.h"

/* A moment on the clock of a member's host. */
struct moment {
    const struct member *member;
    uint64_t ns;
};

static inline struct moment end_of(const struct member *member) {
    return (struct moment){member, member->core->process->now_ns};
}

struct deaths {
    const struct member *furthest; /* the last to finish an execution */
    uint64_t usual_ns;
    uint64_t unseen_ns; /* the longest execution that a last poll may have held */
};

struct deaths deaths_of(const struct job *job);

/* How long after `first` the other surely was. */
uint64_t sure_lag(const struct deaths *deaths, struct moment first, struct moment other);

/* Whether the job went on executing without it. */
bool is_outlived(const struct deaths *deaths, const struct member *member);

/* Whether `a` says more of why the job stopped. */
bool matters_more(const struct deaths *deaths, struct moment a, struct moment b);

/* Whether it had timed out, or had been in its posture for longer than a running rank is. */
bool had_stopped_long_before(const struct deaths *deaths, const struct member *member);
