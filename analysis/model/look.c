/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/look.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

uint64_t look_time(const struct process *process) {
    uint64_t look_ns = 0;

    FACT_FOREACH(fact, &process->facts, FACT_THREAD)
    if (fact->time.start_ns <= process->now_ns)
        look_ns = MAX(look_ns, MIN(fact->time.stop_ns, process->now_ns));
    return look_ns;
}

static int feeder_score(const struct fact *fact) {
    int role = fact->thread.executes ? 2 : fact->thread.tid == fact->thread.pid;

    return role > 0 && fact->stack.size > 0 ? 2 + role : role;
}

const struct fact *look_feeder(const struct process *process, uint64_t look_ns) {
    const struct fact *best = NULL;

    LOOK_FOREACH(fact, process, look_ns)
    if (!thread_is_of_child(fact) && (!best || feeder_score(fact) > feeder_score(best)))
        best = fact;
    return best;
}

const struct fact *process_last_stack(const struct process *process) {
    const struct fact *last = fact_list_last(&process->facts, FACT_STACK, FACT_NO_CORE);
    const struct fact *feeder = look_feeder(process, look_time(process));

    if (!last || last->stack.size == 0 || (feeder && process->origin.state == PROCESS_LIVE))
        return feeder;
    return feeder && last->last_stack.occasion == STACK_SAMPLED && feeder->time.stop_ns >= last->time.stop_ns
               ? feeder
               : last;
}

bool thread_waits_for_file(const struct fact *fact) {
    return fact->thread.wait >= THREAD_WAIT_OPEN && fact->thread.wait <= THREAD_WAIT_FILE_LOCK;
}

static bool has_part(struct text text, const char *part) {
    return text.size > 0 && memmem(text.data, text.size, part, strlen(part));
}

static bool next_own(struct text *stack, struct stack_frame *frame) {
    return stack_next(stack, frame) && !frame_begins_process(frame);
}

bool stack_has_file(struct text stack, const char *part) {
    for (struct stack_frame frame; next_own(&stack, &frame);)
        if (has_part(frame.file, part))
            return true;
    return false;
}

bool stack_has_function(struct text stack, const char *part) {
    for (struct stack_frame frame; next_own(&stack, &frame);)
        if (has_part(frame.function, part))
            return true;
    return false;
}

bool stack_find_own(struct text stack, struct stack_frame *ret) {
    for (struct stack_frame frame; next_own(&stack, &frame);)
        if (frame_is_own(&frame)) {
            *ret = frame;
            return true;
        }
    return false;
}

const char *signal_name(char *out, uint32_t signal) {
    const char *name = sigabbrev_np((int)MIN(signal, INT_MAX));

    if (name)
        sprintf(out, "SIG%s", name);
    else
        sprintf(out, "SIG%" PRIu32, signal);
    return out;
}
