/* SPDX-License-Identifier: Apache-2.0 */
/* Reads a process's threads out of its facts. A look is all of them, and of its children, at one moment. */
#pragma once

#include "analysis/model/core.h"

/* The moment of the latest look, or 0. */
uint64_t look_time(const struct process *process);

#define LOOK_FOREACH(fact, process, look_ns)           \
    FACT_FOREACH(fact, &(process)->facts, FACT_THREAD) \
    if (fact->time.start_ns <= (look_ns) && fact->time.stop_ns >= (look_ns))

/* The process's own thread that feeds the device, or its main thread if only that has a stack. May be NULL.
 */
const struct fact *look_feeder(const struct process *process, uint64_t look_ns);

/* The fact whose stack says best where the process is, or was when it ended. May be NULL. */
const struct fact *process_last_stack(const struct process *process);

static inline bool thread_is_of_child(const struct fact *fact) {
    return fact->thread.parent_pid != 0;
}

bool thread_waits_for_file(const struct fact *fact);

/* Whether a frame's file, or else its function, has that in its name. */
bool stack_has_file(struct text stack, const char *part);
bool stack_has_function(struct text stack, const char *part);

/* The innermost frame that is not of Python's library or of an installed package. A forked worker has its
 * parent's frames under its own, and those do not count. */
bool stack_find_own(struct text stack, struct stack_frame *ret);

/* "SIGSEGV". It lasts to the end of the enclosing block. */
#define SIGNAL_NAME(signal) signal_name((char[24]){0}, signal)
const char *signal_name(char *out, uint32_t signal);
