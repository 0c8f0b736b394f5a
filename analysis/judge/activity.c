/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/activity.h"

#include "analysis/judge/thresholds.h"
#include "analysis/model/look.h"

/* Threads */

static bool uses_cpu(const struct fact *fact) {
    const struct thread_fact *thread = &fact->thread;

    return thread->measured_ns > 0 ? (double)thread->cpu_ns >= WORK_CPU_SHARE * (double)thread->measured_ns
                                   : thread->state == THREAD_RUNNING;
}

static bool is_at_work(const struct fact *fact) {
    return uses_cpu(fact) || fact->thread.io_bytes >= WORK_IO_BYTES ||
           fact->time.stop_ns - fact->time.start_ns < WORK_STILL_NS;
}

static bool waits_for_child(const struct fact *feeder) {
    return feeder->thread.wait == THREAD_WAIT_CHILD || stack_has_file(feeder->stack, "/dataloader.py") ||
           stack_has_file(feeder->stack, "/multiprocessing/") ||
           stack_has_file(feeder->stack, "/subprocess.py") ||
           stack_has_file(feeder->stack, "/concurrent/futures/");
}

/* A worker with nothing to do waits for its queue, in a library. 0 for one of those. */
static int suspicion_of_child(const struct fact *child) {
    struct stack_frame frame;
    bool has_task = stack_find_own(child->stack, &frame) || stack_has_file(child->stack, "/_utils/fetch.py");

    if (thread_waits_for_file(child) || child->thread.state == THREAD_STOPPED)
        return 3 + has_task;
    if (uses_cpu(child))
        return 2 + has_task;
    return has_task && child->thread.tid == child->thread.pid && child->thread.wait != THREAD_WAIT_CHILD;
}

static int suspicion_of(const struct fact *fact, const struct fact *feeder) {
    if (thread_is_of_child(fact))
        return waits_for_child(feeder) ? suspicion_of_child(fact) : 0;
    if (fact->thread.holds_gil &&
        (feeder->thread.wait == THREAD_WAIT_GIL || feeder->thread.state == THREAD_RUNNING))
        return 5;
    return feeder->thread.wait == THREAD_WAIT_LOCK && thread_waits_for_file(fact) ? 4 : 0;
}

const struct fact *find_holding_thread(const struct process *process, uint64_t since_ns) {
    uint64_t look_ns = look_time(process);
    const struct fact *feeder = look_ns > since_ns ? look_feeder(process, look_ns) : NULL, *best = feeder;
    int most = 0;

    if (!feeder || thread_waits_for_file(feeder) || feeder->thread.holds_gil)
        return feeder;
    LOOK_FOREACH(fact, process, look_ns) {
        int suspicion = suspicion_of(fact, feeder);

        if (suspicion > most ||
            (suspicion == most && most > 0 && fact->time.start_ns < best->time.start_ns)) {
            most = suspicion;
            best = fact;
        }
    }
    return best;
}

bool waits_on_host(const struct rank_state *state) {
    struct text stack = state->thread ? state->thread->stack : (struct text){0};
    struct stack_frame frame;

    return state->ending != ENDING_SUCCESS && stack_next(&stack, &frame) &&
           !thread_waits_for_file(state->thread) && text_ends_with(frame.file, TEXT("/distributed_c10d.py"));
}

/* Good reasons */

static uint64_t expected_end(const struct fact *pause) {
    return saturating_add(pause->time.start_ns, pause->pause.expected_ns);
}

const struct fact *find_declared_pause(const struct process *process) {
    const struct fact *longest = NULL;

    FACT_FOREACH(fact, &process->facts, FACT_PAUSE)
    if (fact->time.start_ns <= process->now_ns &&
        (!fact->pause.ended || fact->time.stop_ns > process->now_ns) &&
        (!longest || expected_end(fact) > expected_end(longest)))
        longest = fact;
    return longest;
}

bool is_in_declared_pause(const struct core *core, const struct rank_state *state) {
    return state->pause && state->ending == ENDING_NONE && core->process->now_ns < expected_end(state->pause);
}

bool call_reads_device(struct text call) {
    uint32_t type = event_type_from_name(call);

    return type == NRTT_NRT_TENSOR_READ || type == NRTT_NRT_TENSOR_READ_BATCH ||
           type == NRTT_DMEM_BUF_COPYOUT || type == NRTT_DMEM_BUF_BATCH_COPYOUT;
}

/* The compiler's own children do most of its work. */
static bool rule_compiles(const struct core *core, const struct rank_state *state) {
    uint64_t look_ns = state->thread ? look_time(core->process) : 0;
    bool has_compiler = false, works = false;

    LOOK_FOREACH(fact, core->process, look_ns)
    if (thread_is_of_child(fact)) {
        has_compiler |= strstr(fact->thread.program, "neuronx-cc") != NULL;
        works |= is_at_work(fact);
    }
    return has_compiler && works;
}

static bool has_called_lately(const struct core *core, const struct rank_state *state, uint64_t within_ns) {
    return core->last_call_ns > state->progress_ns + LATELY_NS &&
           core->process->now_ns < core->last_call_ns + within_ns;
}

static bool rule_loads(const struct core *core, const struct rank_state *state) {
    for (size_t i = 0; i < core->open_count; i++)
        if (open_span_is_work(&core->open[i]) && core->open[i].role == ROLE_LOAD)
            return open_span_age(core, &core->open[i]) < LOAD_LONG_NS;
    return has_called_lately(core, state, READ_LONG_NS) &&
           text_equal(core->last_call, event_types[NRTT_NRT_LOAD].name);
}

/* Every step reads its loss, but only a checkpoint reads so much, or for seconds. It is then written out. */
static bool rule_has_copied(const struct core *core, const struct rank_state *state) {
    for (size_t i = 0; i < core->open_count; i++)
        if (open_span_is_work(&core->open[i]) && call_reads_device(core->open[i].type))
            return open_span_age(core, &core->open[i]) < READ_LONG_NS;

    bool has_copied =
        core->read_bytes >= SAVE_BYTES
            ? core->process->now_ns < core->last_call_ns + SAVE_LONG_NS
            : call_reads_device(core->last_call) && has_called_lately(core, state, SAVE_LONG_NS);
    return has_copied && !state->span && (!state->thread || is_at_work(state->thread));
}

static bool rule_writes(const struct core *core, const struct rank_state *state) {
    uint64_t look_ns = state->thread ? look_time(core->process) : 0;

    LOOK_FOREACH(fact, core->process, look_ns)
    if (!thread_is_of_child(fact) && fact->thread.written_bytes >= WORK_IO_BYTES &&
        (call_reads_device(core->last_call) || stack_has_function(fact->stack, "save") ||
         stack_has_function(fact->stack, "checkpoint")))
        return true;
    return false;
}

enum cause find_good_reason(const struct core *core, const struct rank_state *state) {
    if (state->ending != ENDING_NONE)
        return CAUSE_UNKNOWN;
    if (is_in_declared_pause(core, state))
        return CAUSE_DECLARED;
    if (rule_compiles(core, state))
        return CAUSE_COMPILE;
    if (rule_loads(core, state))
        return CAUSE_LOAD;
    return rule_has_copied(core, state) || rule_writes(core, state) ? CAUSE_CHECKPOINT : CAUSE_UNKNOWN;
}
