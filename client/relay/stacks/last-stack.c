/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/last-stack.h"

#include "common/base/clock.h"

/* Every healthy process has one of these in each snapshot. */
#define SAMPLE_SIZE KIB

static bool read_stack(struct subject *subject, struct workspace *workspace, uint32_t tid, size_t size) {
    uint64_t state = subject_python_state(subject, tid);

    buffer_clear(&workspace->stack);
    return state && python_stack(&subject->python, state, size, &workspace->stack) &&
           workspace->stack.size > 0;
}

static void send_stack(struct last_stack *last, enum stack_occasion occasion, uint32_t tid,
                       struct workspace *workspace) {
    struct fact fact = fact_at(FACT_STACK, clock_ns(CLOCK_REALTIME));

    fact.last_stack = (struct stack_fact){occasion, tid};
    fact.stack = buffer_text(&workspace->stack);
    workspace->send(&fact, &workspace->json);
    last->is_final = occasion != STACK_SAMPLED;
}

/* Once it is over, the main thread runs nothing, or hooks that are called from C. */
static bool program_is_running(struct subject *subject, struct workspace *workspace) {
    struct stack_frame outermost = {0};

    read_stack(subject, workspace, subject->pid, SAMPLE_SIZE);
    for (struct text stack = buffer_text(&workspace->stack); stack_next(&stack, &outermost);)
        continue;
    return text_equal(outermost.function, TEXT("<module>")) ||
           text_equal(outermost.function, TEXT("_run_module_as_main"));
}

/* An extension that prints an error, and goes on, sets sys.last_traceback too. */
static bool read_uncaught(struct last_stack *last, struct subject *subject, struct workspace *workspace) {
    struct python *python = &subject->python;
    uint64_t traceback = python_last_traceback(python);

    if (!traceback || traceback == last->past_traceback)
        return false;
    if (program_is_running(subject, workspace)) {
        last->past_traceback = traceback;
        return false;
    }
    return python_traceback_stack(python, traceback, STACK_SIZE_MAX, &workspace->stack);
}

static void take(struct last_stack *last, struct subject *subject, enum stack_occasion occasion, uint32_t tid,
                 struct workspace *workspace) {
    uint32_t main_tid = subject->pid;

    if (read_uncaught(last, subject, workspace))
        send_stack(last, STACK_EXCEPTION, main_tid, workspace);
    else if (occasion == STACK_EXCEPTION)
        return;
    else if (read_stack(subject, workspace, tid, occasion == STACK_SAMPLED ? SAMPLE_SIZE : STACK_SIZE_MAX))
        send_stack(last, occasion, tid, workspace);
    else if (occasion == STACK_SAMPLED && read_stack(subject, workspace, main_tid, SAMPLE_SIZE))
        send_stack(last, occasion, main_tid, workspace);
}

void last_stack_sample(struct last_stack *last, struct subject *subject, uint32_t tid,
                       struct workspace *workspace) {
    if (!last->is_final)
        take(last, subject, STACK_SAMPLED, tid, workspace);
}

bool last_stack_take(struct last_stack *last, enum stack_occasion occasion, uint32_t tid,
                     struct workspace *workspace) {
    if (last->is_final || subject_open(&workspace->subject, (uint32_t)getpid(), true) < 0)
        return false;

    bool has_stacks = !workspace->subject.no_stack;
    if (has_stacks)
        take(last, &workspace->subject, occasion, tid, workspace);
    subject_close(&workspace->subject);
    return has_stacks;
}
