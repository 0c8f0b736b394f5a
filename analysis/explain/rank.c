/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/rank.h"

#include "analysis/explain/wording.h"
#include "analysis/model/look.h"
#include "analysis/model/nrt-status.h"
#include "common/base/clock.h"
#include "common/base/show.h"

#include <inttypes.h>

/* A thread that was in its place at a look this soon after its rank stopped has been there since. */
#define FIRST_LOOK_NS (3 * NS_PER_SEC / 2)

void put_status(struct buffer *out, const struct fact *failure) {
    const char *phrase = status_meaning(failure->failure.status).phrase;

    buffer_printf(out, "status %" PRIu32, failure->failure.status);
    if (phrase)
        buffer_printf(out, " (%s)", phrase);
}

/* Threads */

static struct text base_name(struct text path) {
    const char *slash = path.size > 0 ? memrchr(path.data, '/', path.size) : NULL;

    return slash ? text_skip(path, (size_t)(slash + 1 - path.data)) : path;
}

/* The job's own line says more than that of the library that it has called. */
void put_frame(struct buffer *out, struct text stack) {
    struct stack_frame frame;

    if (!stack_find_own(stack, &frame) && !stack_next(&stack, &frame))
        return;
    buffer_printf(out, " in %s (%s", PRINTABLE(frame.function), PRINTABLE(base_name(frame.file)));
    if (frame.line != 0)
        buffer_printf(out, ":%" PRIu32, frame.line);
    buffer_printf(out, ")");
}

static const char *wait_phrase(const struct thread_fact *thread) {
    static const char *const phrases[] = {
        [THREAD_WAIT_OPEN] = "opening a file",
        [THREAD_WAIT_READ] = "reading a file",
        [THREAD_WAIT_WRITE] = "writing a file",
        [THREAD_WAIT_PAGE] = "waiting for a page of memory",
        [THREAD_WAIT_FILE_LOCK] = "waiting for a file's lock",
        [THREAD_WAIT_LOCK] = "waiting for a lock",
        [THREAD_WAIT_GIL] = "waiting for the GIL",
        [THREAD_WAIT_SLEEP] = "sleeping",
        [THREAD_WAIT_PIPE] = "waiting on a pipe or a socket",
        [THREAD_WAIT_CHILD] = "waiting for a child process",
        [THREAD_WAIT_DEVICE] = "waiting for a device",
    };

    if (thread->state == THREAD_STOPPED)
        return "stopped by a signal";
    return (size_t)thread->wait < ELEMENTSOF(phrases) ? phrases[thread->wait] : NULL;
}

void put_thread_place(struct buffer *out, const struct fact *thread) {
    put_frame(out, thread->stack);
    if (wait_phrase(&thread->thread))
        buffer_printf(out, ", %s", wait_phrase(&thread->thread));
    if (thread->thread.holds_gil)
        buffer_printf(out, ", holding the GIL");
}

static void put_owner(struct buffer *out, const struct process *process, const struct fact *fact) {
    const struct thread_fact *thread = &fact->thread;

    if (thread_is_of_child(fact) && stack_has_function(fact->stack, "_worker_loop"))
        buffer_printf(out, ", in its loader worker %" PRIu32, thread->pid);
    else if (thread_is_of_child(fact))
        buffer_printf(out, ", in its child process %" PRIu32 " (%s)", thread->pid,
                      PRINTABLE(text_of(thread->program)));
    else if (fact != look_feeder(process, look_time(process)))
        buffer_printf(out, ", in its thread %" PRIu32, thread->tid);
}

static void put_thread(struct buffer *out, const struct stop_row *row) {
    const struct fact *fact = row->state.thread;
    bool runs = fact->thread.state == THREAD_RUNNING;
    bool was_there = runs || fact->time.start_ns <= saturating_add(row->state.since_ns, FIRST_LOOK_NS);

    buffer_printf(out, "%s for %s", runs ? "busy" : "blocked",
                  SHOW_DURATION(was_there ? row->state.age_ns
                                          : saturating_sub(row->core->process->now_ns, fact->time.start_ns)));
    put_thread_place(out, fact);
    put_owner(out, row->core->process, fact);
}

/* Calls and marks */

static const struct open_span *innermost_mark(const struct core *core) {
    for (size_t i = core->open_count; i-- > 0;)
        if (core->open[i].role == ROLE_MARK && !core->open[i].doubtful)
            return &core->open[i];
    return NULL;
}

static void put_occupation(struct buffer *out, const struct stop_row *row, bool with_age) {
    const struct core *core = row->core;
    const struct open_span *mark = row->state.span ? NULL : innermost_mark(core);
    /* One that has executions inside it, as around a whole run, does not say what has held the rank up. */
    bool is_around = mark && mark->start_ns < row->state.progress_ns;
    const struct open_span *span = row->state.span || is_around ? row->state.span : mark;
    uint64_t age_ns = span && row->state.age_ns > 0 ? open_span_age(core, span) : row->state.age_ns;

    buffer_printf(out, "in %s", span ? SPAN_LABEL(span) : "the job's own code");
    if (with_age && core->process->origin.state != PROCESS_UNKNOWN && age_ns > 0)
        buffer_printf(out, " for %s", SHOW_DURATION(age_ns));
    if (is_around)
        buffer_printf(out, ", within %s", SPAN_LABEL(mark));
    if (!span && core->last_call.data)
        buffer_printf(out, ", after %s", PRINTABLE(core->last_call));
}

/* Ends */

void put_end(struct buffer *out, const struct stop_row *row) {
    const struct fact_list *facts = &row->core->process->facts;
    const struct fact *exit = fact_list_last(facts, FACT_EXIT, FACT_NO_CORE);

    FACT_FOREACH(fact, facts, FACT_KILL)
    if (fact->kill.sender == SENDER_OOM_KILLER) {
        /* The kernel counts its kills for the whole host, and names no process. */
        buffer_printf(out, "seems to have been killed by the kernel for lack of memory");
        return;
    }
    if (row->state.ending == ENDING_KILLED)
        buffer_printf(out, "was ended by its launcher");
    else if (exit && exit->exit.signal != 0)
        buffer_printf(out, "died of %s", SIGNAL_NAME(exit->exit.signal));
    else if (exit && exit->exit.status != 0)
        buffer_printf(out, "exited with status %" PRIu32, exit->exit.status);
    else
        buffer_printf(out, exit                                 ? "exited in good order"
                           : row->state.ending == ENDING_CLOSED ? "exited"
                                                                : "died");
}

static void put_last_stack(struct buffer *out, const struct fact *fact) {
    if (fact->kind == FACT_THREAD || fact->last_stack.occasion == STACK_SAMPLED)
        buffer_printf(out, ". It was last seen");
    else if (fact->last_stack.occasion == STACK_EXCEPTION)
        buffer_printf(out, ", after an exception");
    put_frame(out, fact->stack);
}

void put_ending(struct buffer *out, const struct stop_row *row) {
    const struct fact *stack = process_last_stack(row->core->process);

    put_end(out, row);
    if (stack && stack->stack.size > 0)
        put_last_stack(out, stack);
    else if (row->state.is_sure && (row->state.span || !row->state.timeout) &&
             row->state.cause != CAUSE_EXITED) {
        buffer_printf(out, " ");
        put_occupation(out, row, false);
    } else if (!row->state.is_sure && !row->state.timeout)
        buffer_printf(out, ", and its last moments were not recorded");
    if (row->state.failure) {
        buffer_printf(out, ". Its last call of libnrt's to fail returned ");
        put_status(out, row->state.failure);
    }
}

static void put_stay(struct buffer *out, const struct stop_row *row) {
    const struct rank_state *state = &row->state;

    if (state->thread && !state->span)
        put_thread(out, row);
    else if (state->cause == CAUSE_IDLE)
        buffer_printf(out, "idle for %s", SHOW_DURATION(state->age_ns));
    else
        put_occupation(out, row, true);
    if (state->thread && state->span && state->thread->stack.size > 0) {
        buffer_printf(out, ", with its Python code");
        put_frame(out, state->thread->stack);
    }
    if (state->pause)
        buffer_printf(out, ", in a pause that it declared, '%s', of %s",
                      PRINTABLE(text_of(state->pause->pause.name)),
                      SHOW_DURATION(state->pause->pause.expected_ns));
}

void put_absence(struct buffer *out, const struct stop_row *row) {
    const struct rank_state *state = &row->state;

    if (state->ending != ENDING_NONE && state->cause != CAUSE_ABSENT && state->cause != CAUSE_IDLE) {
        put_ending(out, row);
        return;
    }
    buffer_printf(out, "%s ",
                  state->ending != ENDING_NONE                       ? "was"
                  : row->core->process->origin.state == PROCESS_LIVE ? "has been"
                                                                     : "was last seen");
    put_stay(out, row);
    if (state->ending != ENDING_NONE) {
        buffer_printf(out, ", until it ");
        put_end(out, row);
    }
}
