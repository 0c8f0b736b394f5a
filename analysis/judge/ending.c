/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/ending.h"

#include <signal.h>

/* As a shell gives it, and a handler that ends its process. */
#define STATUS_OF_SIGNAL 128U

static bool is_request(uint32_t signal) {
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

static uint64_t first_kill(const struct process *process, enum sender sender) {
    FACT_FOREACH(fact, &process->facts, FACT_KILL)
    if (fact->kill.sender == sender && (fact->kill.signal == SIGKILL || is_request(fact->kill.signal)) &&
        (sender == SENDER_OOM_KILLER || fact->time.start_ns <= process->now_ns))
        return fact->time.start_ns;
    return 0;
}

uint64_t ending_killed_at(const struct process *process) {
    return first_kill(process, SENDER_LAUNCHER);
}

uint64_t ending_raised_at(const struct process *process) {
    const struct fact *stack = fact_list_last(&process->facts, FACT_STACK, FACT_NO_CORE);
    uint64_t killed_ns = ending_killed_at(process);

    if (!stack || stack->last_stack.occasion != STACK_EXCEPTION ||
        (killed_ns != 0 && killed_ns <= stack->time.start_ns))
        return 0;
    return stack->time.start_ns;
}

enum ending judge_ending(const struct process *process) {
    const struct fact *fact = fact_list_last(&process->facts, FACT_EXIT, FACT_NO_CORE);

    if (process->origin.state <= PROCESS_LIVE)
        return ENDING_NONE;
    if (first_kill(process, SENDER_OOM_KILLER) != 0)
        return ENDING_FAULT;
    if (fact && fact->exit.signal == 0 && fact->exit.status == 0)
        return ENDING_SUCCESS;
    /* One that is told to end may crash on its way out, so this comes before its signal. */
    if (ending_killed_at(process) != 0)
        return ENDING_KILLED;
    if (!fact)
        return process->origin.state == PROCESS_CLOSED ? ENDING_CLOSED : ENDING_DIED;
    if (signal_is_fault(fact->exit.signal))
        return ENDING_FAULT;
    return is_request(fact->exit.signal) || is_request(fact->exit.status - STATUS_OF_SIGNAL) ? ENDING_ASKED
                                                                                             : ENDING_FAILED;
}

enum cause ending_cause(const struct process *process, enum ending ending) {
    const struct fact *fact = fact_list_last(&process->facts, FACT_EXIT, FACT_NO_CORE);

    if (ending == ENDING_CLOSED || ending == ENDING_SUCCESS)
        return CAUSE_EXITED;
    if (first_kill(process, SENDER_OOM_KILLER) != 0)
        return CAUSE_OOM_KILL;
    if (!fact)
        return CAUSE_UNKNOWN;
    return fact->exit.signal != 0 ? CAUSE_SIGNAL : CAUSE_EXIT_STATUS;
}

bool signal_is_fault(uint32_t signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGSYS;
}
