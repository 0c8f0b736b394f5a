/* SPDX-License-Identifier: Apache-2.0 */
/* How a process ended, as far as that was observed. */
#pragma once

#include "analysis/model/stop.h"

enum ending judge_ending(const struct process *process);

/* One of `exited`, `signal`, `exit_status` and `oom_kill`, or unknown. */
enum cause ending_cause(const struct process *process, enum ending ending);

/* When it raised the exception that it did not survive, or 0. */
uint64_t ending_raised_at(const struct process *process);

/* When its launcher first sent it a signal, or 0. */
uint64_t ending_killed_at(const struct process *process);

/* Whether only the process's own code brings that signal about. */
bool signal_is_fault(uint32_t signal);
