/* SPDX-License-Identifier: Apache-2.0 */
/* The threads whose usage is measured and whose stacks are sampled: see analysis/model/usage.h. Their
 * descriptors stay open, since opening is most of what a sample would cost. */
#pragma once

#include "client/relay/stacks/subject.h"
#include "client/relay/stacks/task.h"
#include "common/base/parse.h"

#define FEEDERS_MAX 8U
#define WORKERS_MAX 32U

/* A process that stays open, and is opened anew now and then: it may have become another program. */
struct kept_subject {
    bool is_open;
    uint64_t found_ns, due_ns;
    struct subject subject;
};

struct followed_thread {
    uint32_t tid; /* 0 if the slot is free */
    int folder;
    int call; /* its file "syscall", or negative */
    bool has_totals;
    struct task_totals totals; /* at the last measuring */
    struct kept_subject *process;
};

/* It is large, and zeroed at first. */
struct followed {
    bool with_stacks;
    bool sees_children; /* the kernel lists them */
    unsigned searches;  /* how many more updates look for the children of every thread */
    struct followed_thread feeders[FEEDERS_MAX], workers[WORKERS_MAX];
    struct kept_subject own, children[WORKERS_MAX];
};

/* Finds new feeders and workers. `executing` has the thread that last fed each core, or 0. Returns whether
 * this process was opened anew. */
bool followed_update(struct followed *followed, const _Atomic uint32_t executing[CORES_MAX], uint64_t now_ns);

/* Only the first part of that, which is cheap unless there is a new feeder. */
void followed_add_feeders(struct followed *followed, const _Atomic uint32_t executing[CORES_MAX]);

/* Notes what they have used since the last call, which was so long ago, and forgets those that are gone. */
void followed_measure(struct followed *followed, double seconds, struct usage *usage);
