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

/* Fills in the name and the state. `ret` may be NULL. False if the thread is gone. */
bool task_read(int folder, struct thread_fact *thread, struct task_usage *ret);

/* Those of analysis/model/usage.h that the kernel counts, in seconds and bytes. NAN where it does not. */
struct task_totals {
    double figures[THREAD_FIGURE_COUNT];
};

/* False if the thread is gone, or has ended. */
bool task_read_totals(int folder, struct task_totals *ret);

/* Fills in the kernel's function in which it waits. */
void task_read_wchan(int folder, struct thread_fact *thread);

/* Fills in what it waits for. Returns the address of the lock, if it waits for one, or else 0. */
uint64_t task_read_wait(int folder, struct thread_fact *thread);

/* The same, for a thread whose file "syscall" is kept open. */
uint64_t task_reread_wait(int folder, int file, struct thread_fact *thread);
