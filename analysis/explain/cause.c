/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/cause.h"

#include "analysis/explain/rank.h"
#include "analysis/explain/wording.h"
#include "analysis/model/look.h"
#include "common/base/show.h"

#include <inttypes.h>

static const struct {
    const char *doing; /* follows "spends 3 ms a step" */
    const char *advice;
} words[CAUSE_COUNT] = {
    [CAUSE_THROTTLED] =
        {"on being throttled",
         "The device is held back for power or heat. Compare it with the others in neuron-monitor, and if it stays so, move the job off that host."},
    [CAUSE_CPU_WAIT] =
        {"waiting for a CPU",
         "See in 'top' what else runs on its CPUs, and in 'taskset -cp PID' which it may use. Give it CPUs of its own, or run fewer threads and workers."},
    [CAUSE_CPU_QUOTA] =
        {"held back by a cgroup's CPU quota",
         "Raise or remove the CPU limit of its container or job (cpu.max), or run fewer threads and workers in it."},
    [CAUSE_IO] =
        {"waiting for files",
         "Look at the storage that it uses. Move the data to a local disk, or read it further ahead."},
    [CAUSE_PAGE_FAULTS] =
        {"in page faults",
         "Reuse large buffers instead of allocating them in each step, and see whether the host or the cgroup is short of memory."},
    [CAUSE_GC] =
        {"in Python's garbage collector",
         "Call gc.freeze() once the job is set up, or gc.disable() and have all ranks collect in the same step."},
    [CAUSE_CODE] =
        {NULL,
         "See what makes that code slower there, such as the size of its input. 'nrt-tracectl tree --samples' shows all its call paths."},
};

static const char *const why_unknown[] = {
    [INSIGHT_COARSE] = "the input's measurements are too coarse for so short a stretch",
    [INSIGHT_NO_STACKS] =
        "there are few samples of Python's stacks or none, and nothing else that was measured accounts for half of that",
    [INSIGHT_FULL] = "nothing that was measured accounts for half of that",
};

static const char *owner_of(const struct delay *delay) {
    return delay->core ? "its" : "the ranks'";
}

static void put_usual(struct buffer *out, const struct attribution *why) {
    const char *usual = why->usual_ns > 0 ? SHOW_DURATION(why->usual_ns) : "none";

    if (why->by_past)
        buffer_printf(out, ", against %s before", usual);
    else
        buffer_printf(out, ", where its peers%s spend %s", why->is_in_workers ? "' workers" : "", usual);
}

/* " in augment (data.py:41)", and the function that sets it apart if that is another. */
static void put_path(struct buffer *out, const struct attribution *why) {
    CLEANUP(buffer_release) struct buffer stack = {0};
    struct stack_frame frame;
    uint32_t depth = why->call ? why->call->depth : 0;

    call_to_stack(why->call, &stack);
    out->failed |= stack.failed;
    if (why->departure && stack_find_own(buffer_text(&stack), &frame))
        for (const char *at = stack.data; at < frame.function.data; at++)
            depth -= *at == '\n';
    if (why->departure && depth < why->departure->depth)
        buffer_printf(out, " in %s, called", PRINTABLE(why->departure->frame.function));
    put_frame(out, buffer_text(&stack));
    if (why->departure && depth > why->departure->depth)
        buffer_printf(out, " under %s", PRINTABLE(why->departure->frame.function));
}

bool put_code(struct buffer *out, const struct finding *finding, const struct delay *delay) {
    const struct attribution *why = &delay->why;

    if (why->cause != CAUSE_CODE)
        return false;
    buffer_printf(out, ",%s", why->is_certain ? "" : " it seems");
    if (why->is_in_workers)
        buffer_printf(out, " waiting for %s loader workers. They %s %s %s", owner_of(delay),
                      finding->until_ns ? "spent" : "spend", SHOW_DURATION(why->ns), a_step(finding));
    put_path(out, why);
    if (!why->is_in_workers && why->by_past)
        buffer_printf(out, ": %s %s", SHOW_DURATION(why->ns), a_step(finding));
    put_usual(out, why);
    return true;
}

static void put_amount(struct buffer *out, const struct attribution *why) {
    if (why->cause == CAUSE_PAGE_FAULTS && why->amount > 0)
        buffer_printf(out, " (%s of them)", SHOW_COUNT(why->amount));
    else if (why->cause == CAUSE_IO && why->amount > 0)
        buffer_printf(out, " (%s)", SHOW_BYTES(why->amount));
    else if (why->cause == CAUSE_THROTTLED)
        buffer_printf(out, " (to %" PRIu64 "%% of full speed)", why->amount);
}

static void put_spends(struct buffer *out, const struct finding *finding, const struct delay *delay) {
    const struct attribution *why = &delay->why;
    const char *ending = why->is_in_workers ? "" : "s";

    if (why->is_in_workers)
        buffer_printf(out, " %s for loader workers, which", delay->core ? "It waits" : "The ranks wait");
    else
        buffer_printf(out, " %s", delay->core ? "It" : "A rank");
    if (!why->is_certain)
        buffer_printf(out, " seem%s to %s", ending, finding->until_ns ? "have spent" : "spend");
    else if (finding->until_ns)
        buffer_printf(out, " spent");
    else
        buffer_printf(out, " spend%s", ending);
}

void put_cause(struct buffer *out, const struct finding *finding, const struct delay *delay) {
    const struct attribution *why = &delay->why;

    if (why->cause == CAUSE_UNKNOWN && why->insight != INSIGHT_NONE)
        buffer_printf(out, " The cause is not known: %s.", why_unknown[why->insight]);
    if (!words[why->cause].doing)
        return;
    put_spends(out, finding, delay);
    buffer_printf(out, " %s %s %s", SHOW_DURATION(why->ns), a_step(finding), words[why->cause].doing);
    put_amount(out, why);
    put_path(out, why);
    put_usual(out, why);
    buffer_printf(out, ".");
}

const char *advise_on_cause(const struct finding *finding) {
    return words[finding->slow.delays->why.cause].advice;
}
