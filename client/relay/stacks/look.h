/* SPDX-License-Identifier: Apache-2.0 */
/* One look at the threads of this process and of its descendants, which is sent as a fact for each. */
#pragma once

#include "analysis/model/fact.h"
#include "client/relay/stacks/subject.h"
#include "client/relay/stacks/task.h"
#include "common/base/parse.h"

#define LOOK_FACTS_MAX 128U
#define LOOK_PROCESSES_MAX 64U
#define LOOK_THREADS_MAX 2048U /* whose use of the CPU is followed */

struct look_request {
    bool with_stacks;
    bool continues;                /* the last look was at the same stop */
    uint32_t executing[CORES_MAX]; /* the thread that last fed each core, or 0 */
};

/* What the next look is compared with. */
struct look_memory {
    uint64_t monotonic_ns; /* or 0 if there was none */
    bool is_partial;
    size_t count;
    struct seen_thread {
        uint32_t tid;
        struct task_usage usage;
        uint64_t place; /* a hash of its stack, or 0 if it was not reported */
        uint64_t since_ns;
    } threads[LOOK_THREADS_MAX];
};

/* It is large, and zeroed at first. */
struct look {
    const struct look_request *request;
    uint64_t time_ns;
    struct look_memory memories[2], *now, *before;

    size_t process_count;
    uint32_t pids[LOOK_PROCESSES_MAX], parents[LOOK_PROCESSES_MAX];

    size_t fact_count, stack_bytes;
    struct fact facts[LOOK_FACTS_MAX];
    char stacks[LOOK_STACK_BYTES_MAX];
};

void look_take(struct look *look, const struct look_request *request, struct workspace *workspace);

/* In place of a look, says why none can be taken. */
void look_send_excuse(const char *reason, struct workspace *workspace);
