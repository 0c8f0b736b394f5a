/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/slow.h"

#include "analysis/explain/cause.h"
#include "analysis/explain/wording.h"
#include "common/base/show.h"

#define HOSTS_NAMED_MAX 4U

/* " since 03:10:00", or " from 03:10:00 to 03:40:00". The heading has the date. */
static void put_when(struct buffer *out, const struct finding *finding) {
    if (finding->slow.is_dated)
        buffer_printf(out, " %s %.8s", finding->until_ns ? "from" : "since",
                      strchr(SHOW_TIME(finding->since_ns), ' ') + 1);
    if (finding->until_ns)
        buffer_printf(out, " %s %.8s", finding->slow.is_dated ? "to" : "until",
                      strchr(SHOW_TIME(finding->until_ns), ' ') + 1);
}

static void put_part(struct buffer *out, const struct delay *delay) {
    if (delay->part == PART_MARKS && delay->call.size > 0)
        buffer_printf(out, "in %s", PRINTABLE(delay->call));
    else
        buffer_printf(out, delay->call.size > 0 ? "in %s (%s)" : "in %s", part_phrases[delay->part],
                      PRINTABLE(delay->call));
}

/* "12% longer for it: 112 ms a step instead of 100 ms." */
static void put_cost(struct buffer *out, const struct finding *finding, const char *reason) {
    buffer_printf(out, "%s", finding->slow.is_bound ? "up to " : "");
    if (finding->slowdown < 4)
        buffer_printf(out, "%.0f%% longer", 100 * finding->slowdown);
    else
        buffer_printf(out, "%s times as long", SHOW_COUNT(whole_ns(finding->slowdown + 1.5)));
    buffer_printf(out, "%s: %s %s instead of %s.", reason, SHOW_DURATION(finding->slow.step_ns),
                  a_step(finding), SHOW_DURATION(finding->slow.usual_step_ns));
}

/* Ranks */

static void put_delay(struct buffer *out, const struct finding *finding, const struct delay *delay) {
    const char *is = finding->until_ns ? "was" : "is";
    size_t offset = out->size;

    buffer_printf(out, "%s %s ", PLACE(delay->core), is);
    capitalise(out, offset);
    if (delay->pauses > 0)
        buffer_printf(out, "late by about %s in %s of %s steps, on the %s", SHOW_DURATION(delay->excess_ns),
                      SHOW_COUNT(delay->pauses), SHOW_COUNT(finding->slow.steps),
                      delay->part == PART_COMPUTE ? "device" : "host");
    else
        buffer_printf(out, "%s by %s %s",
                      delay->part == PART_COMPUTE ? "slow on the device" : "late on the host",
                      SHOW_DURATION(delay->excess_ns), a_step(finding));
    if (delay == finding->slow.delays)
        put_when(out, finding);
    if (!put_code(out, finding, delay) && delay->part != PART_COMPUTE &&
        (delay->part != PART_CODE || delay->why.cause == CAUSE_UNKNOWN)) {
        buffer_printf(out, ", ");
        put_part(out, delay);
    }
    buffer_printf(out, ".");
    put_cause(out, finding, delay);
    buffer_printf(out, " ");
}

static void put_delays(struct finding *finding, size_t ranks) {
    for (size_t i = 0; i < finding->slow.delay_count; i++)
        put_delay(&finding->message, finding, &finding->slow.delays[i]);
    if (ranks > finding->slow.delay_count)
        buffer_printf(&finding->message, "%s more %s slow too. ",
                      SHOW_COUNT(ranks - finding->slow.delay_count),
                      ranks == finding->slow.delay_count + 1 ? "is" : "are");
}

static const char *const recompile_advice =
    "Each new shape or constant makes a new graph. Pad the inputs to a few sizes, and pass values that change as tensors.";

static void explain_straggler(struct finding *finding) {
    put_delays(finding, finding->culprits.count);
    buffer_printf(&finding->message, "%s %s ", finding->slow.is_partial ? "This part of the job" : "The job",
                  finding->until_ns ? "took" : "takes");
    put_cost(&finding->message, finding, " for it");
    if (finding->waiting.count > 0)
        buffer_printf(&finding->message, " Merely waiting: %s.", RANKS_LABEL(&finding->waiting));
    buffer_printf(
        &finding->advice, "%s",
        advise_on_cause(finding)            ? advise_on_cause(finding)
        : finding->cause == CAUSE_RECOMPILE ? recompile_advice
        : finding->side == SIDE_DEVICE
            ? "Compare that core with its peers in neuron-monitor, and see whether the fault moves with the rank or stays with the core."
            : "Look at that host's CPUs, memory and storage, and at the rank's input. 'nrt-tracectl summary' there shows its calls.");
}

static void explain_uneven(struct finding *finding) {
    put_delays(finding, finding->bottleneck.count);
    buffer_printf(&finding->message,
                  "Other ranks keep the job waiting about as long, so it loses little or nothing by that.");
}

static void explain_checkpoints(struct finding *finding) {
    const struct delay *delay = finding->slow.delays;

    buffer_printf(&finding->message,
                  "%s pauses %s times for about %s, while the others wait. That looks like a checkpoint.",
                  PLACE(delay->core), SHOW_COUNT(delay->pauses), SHOW_DURATION(delay->excess_ns));
}

/* The whole job */

static void put_hosts(struct buffer *out, const struct finding *finding) {
    const struct core_list *hosts = &finding->hosts;

    if (hosts->count == 0 || !hosts->items[0]->process->origin.host[0])
        return;
    if (finding->slow.all_hosts && hosts->count > 2) {
        buffer_printf(out, " Nothing sets one of its %s hosts apart.", SHOW_COUNT(hosts->count));
        return;
    }
    buffer_printf(out, " The suspect%s", AGREE(hosts, " is host", "s are hosts"));
    for (size_t i = 0; i < MIN(hosts->count, HOSTS_NAMED_MAX); i++)
        buffer_printf(out, "%s %s",
                      i == 0                  ? ""
                      : i + 1 == hosts->count ? " and"
                                              : ",",
                      PRINTABLE(text_of(hosts->items[i]->process->origin.host)));
    if (hosts->count > HOSTS_NAMED_MAX)
        buffer_printf(out, " and %s more", SHOW_COUNT(hosts->count - HOSTS_NAMED_MAX));
    buffer_printf(out, ".");
}

static const char *const network_advice =
    "Look at those hosts' EFA counters and links, and at what else uses the network.";

static const char *advise_slowdown(const struct finding *finding) {
    if (advise_on_cause(finding))
        return advise_on_cause(finding);
    switch (finding->cause) {
    case CAUSE_NETWORK:
        return network_advice;
    case CAUSE_RECOMPILE:
        return recompile_advice;
    case CAUSE_DEVICE:
        return "See whether its inputs have grown, and whether the devices are throttled.";
    default:
        return "Look at what the hosts share: storage, the source of the data, and any limit on their CPUs.";
    }
}

static void explain_slowdown(struct finding *finding) {
    struct buffer *out = &finding->message;

    buffer_printf(out, "%s %s ",
                  finding->waiting.count < finding->job.ranks ? RANKS_LABEL(&finding->waiting) : "the job",
                  finding->until_ns                                                           ? "took"
                  : finding->waiting.count > 1 && finding->waiting.count < finding->job.ranks ? "take"
                                                                                              : "takes");

    CLEANUP(buffer_release) struct buffer when = {0};
    put_when(&when, finding);
    buffer_append_char(&when, '\0');
    put_cost(out, finding, when.failed ? "" : when.data);
    if (finding->cause == CAUSE_RECOMPILE)
        buffer_printf(out, " It keeps running new graphs, and the time goes to compiling and loading them.");
    else {
        buffer_printf(out, " No rank is to blame. The time is lost ");
        put_part(out, finding->slow.delays);
        put_code(out, finding, finding->slow.delays);
        buffer_printf(
            out, finding->cause == CAUSE_NETWORK ? ", where even the last rank to come waits longer." : ".");
        put_cause(out, finding, finding->slow.delays);
    }
    put_hosts(out, finding);
    buffer_printf(&finding->advice, "%s", advise_slowdown(finding));
}

static void explain_imbalance(struct finding *finding) {
    const char *side = finding->side == SIDE_DEVICE ? "device" : "host";
    const struct core_list *bottleneck = &finding->bottleneck;
    struct buffer *out = &finding->message;

    if (finding->slow.reason == SLOW_WANDERING)
        buffer_printf(
            out, "load on the %s wanders from rank to rank, and each step waits for whichever has the most.",
            side);
    else if (finding->slow.reason == SLOW_LINK)
        buffer_printf(out, "%s %s no longer to reach the first collective, but %s longer in collectives.",
                      RANKS_LABEL(bottleneck), AGREE(bottleneck, "takes", "take"),
                      AGREE(bottleneck, "spends", "spend"));
    else
        buffer_printf(out,
                      "%s %s the most to do on the %s, about %s %s more than the mean, and the others wait.",
                      RANKS_LABEL(bottleneck), AGREE(bottleneck, "has", "have"), side,
                      SHOW_DURATION(finding->slow.delays[0].excess_ns), a_step(finding));
    buffer_printf(out, " %s takes ", finding->slow.is_partial ? "This part of the job" : "The job");
    put_cost(out, finding, " than if all had the same");
    put_hosts(out, finding);
    buffer_printf(
        &finding->advice, "%s",
        finding->slow.reason == SLOW_LINK ? network_advice
        : finding->slow.reason == SLOW_STAGE
            ? "If they are a stage of a pipeline, move some of its layers to another. If not, compare their hosts with the rest."
        : finding->side == SIDE_DEVICE
            ? "Even out the work of a step, as by packing sequences to one length or balancing the experts."
            : "Make all ranks pause in the same step, as by collecting garbage at a fixed interval.");
}

static void explain_doubt(struct finding *finding) {
    static const char *const doubts[] = {

        [SLOW_NO_PEERS] =
            "No two ranks do the same work, so one that has been slow from the start would look like a longer stage.",
        [SLOW_WORK_VARIES] =
            "Executions have become longer, but one model's name stands for work of many sizes, so they may just be larger.",
        [SLOW_MAY_BE_IDLE] =
            "All ranks now spend longer between executions. That may be a stall on every host, or a server that waits for requests.",
    };
    struct buffer *out = &finding->message;
    enum slow_reason reason = finding->slow.reason;

    if (reason == SLOW_FEW_STEPS)
        buffer_printf(out, "the input has %s whole step%s of %s, too few to tell whether a rank is slow.",
                      SHOW_COUNT(finding->slow.steps), PLURAL(finding->slow.steps), PLACE(finding->subject));
    else if (reason == SLOW_NOISE)
        buffer_printf(
            out,
            "the ranks' times vary too much to tell in %s steps whether one is slow. If one is, look first at %s.",
            SHOW_COUNT(finding->slow.steps), PLACE(finding->subject));
    else if (reason == SLOW_NO_WAITS)
        buffer_printf(
            out,
            "%s was not seen to wait in step with another rank, so one that has been late from the start may not show.",
            PLACE(finding->subject));
    else if (reason == SLOW_LATE_TOGETHER)
        buffer_printf(
            out,
            "%s spends longer on the host than its peers, but in step with another rank. It may only be waiting there, as in gloo.",
            PLACE(finding->subject));
    else
        buffer_printf(out, "%s", doubts[reason]);
    if (reason == SLOW_FEW_STEPS || reason == SLOW_NOISE)
        buffer_printf(&finding->advice, "Ask again later, or give a longer window.");
    else if (reason == SLOW_MAY_BE_IDLE || reason == SLOW_WORK_VARIES)
        buffer_printf(&finding->advice,
                      "A training job settles this by marking its steps, with nrt_trace.step().");
}

static void explain_long_steps(struct finding *finding) {
    const struct slowness *slow = &finding->slow;
    struct buffer *out = &finding->message;

    buffer_printf(out, "%s step%s", SHOW_COUNT(slow->steps), PLURAL(slow->steps));
    put_when(out, finding);
    buffer_printf(out, " took %s%s instead of %s, which lost %s. ", slow->steps > 1 ? "a mean of " : "",
                  SHOW_DURATION(slow->step_ns), SHOW_DURATION(slow->usual_step_ns),
                  SHOW_DURATION(finding->duration_ns));
    buffer_printf(
        out,
        "No rank is known to be the cause. It may be a warm-up, a checkpoint, or a fault too brief or uneven to be placed.");
    buffer_printf(&finding->advice, "'nrt-tracectl executions' for that time shows what each rank did.");
}

void explain_slow(struct finding *finding) {
    enum slow_reason reason = finding->slow.reason;

    if (reason == SLOW_RANKS)
        explain_straggler(finding);
    else if (reason == SLOW_UNEVEN)
        explain_uneven(finding);
    else if (reason == SLOW_CHECKPOINTS)
        explain_checkpoints(finding);
    else if (reason == SLOW_THAN_BEFORE)
        explain_slowdown(finding);
    else if (reason == SLOW_UNEXPLAINED)
        explain_long_steps(finding);
    else if (finding->kind == FINDING_IMBALANCE)
        explain_imbalance(finding);
    else
        explain_doubt(finding);
}
