/* SPDX-License-Identifier: Apache-2.0 */
/* What the kernel says of one thread. `folder` is the thread's in /proc. */
#pragma once

#include "analysis/model/fact.h"

/* Since the thread began. */
struct task_usage {
    uint64_t cpu_ns;
    uint64_t read_bytes, written_bytes;
    bool has_io;
};

/* Fills in the name and the state. False if the thread is gone. */
bool task_read(int folder, struct thread_fact *thread, struct task_usage *ret);

/* Fills in what it waits for. Returns the address of the lock, if it waits for one, or else 0. */
uint64_t task_read_wait(int folder, struct thread_fact *thread);
