/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/stop.h"

#include "analysis/explain/rank.h"
#include "analysis/explain/waits.h"
#include "analysis/explain/wording.h"
#include "analysis/model/failures.h"
#include "analysis/model/look.h"
#include "common/base/show.h"

#define DESCRIBED_MAX 3U

typedef void row_words(struct buffer *out, const struct stop_row *row);

static const struct stop_row *subject_row(const struct finding *finding) {
    const struct stop_row *row = finding->stop.rows;

    while (row->core != finding->subject)
        row++;
    return row;
}

static void describe(struct finding *finding, const struct stop_row *row, row_words *put) {
    begin_sentence(&finding->message, PLACE(row->core));
    buffer_printf(&finding->message, " ");
    put(&finding->message, row);
    buffer_printf(&finding->message, ".");
}

/* The subject, and a few other processes that have its standing. */
static void describe_each(struct finding *finding, row_words *put) {
    const struct stop_row *subject = subject_row(finding), *previous = subject;
    size_t count = 1;

    describe(finding, subject, put);
    for (const struct stop_row *row = finding->stop.rows; row < finding->stop.rows + finding->stop.row_count;
         row++)
        if (row->standing == subject->standing && row->core->process != subject->core->process &&
            row->core->process != previous->core->process && count++ < DESCRIBED_MAX)
            describe(finding, previous = row, put);
}

static void name_culprits(struct finding *finding, const char *predicate) {
    begin_sentence(&finding->message, finding->culprits.count == 1 ? "It" : RANKS_LABEL(&finding->culprits));
    buffer_printf(&finding->message, " %s.", predicate);
}

/* It failed by itself */

static void tell_of_failure(struct finding *finding, row_words *put) {
    describe_each(finding, put);
    if (finding->culprits.count > 1)
        name_culprits(finding, "failed");
    if (finding->waiting.count > 0)
        buffer_printf(&finding->message, " That left %s waiting.", RANKS_LABEL(&finding->waiting));
}

static void put_hardware_status(struct buffer *out, const struct stop_row *row) {
    buffer_printf(out, "had a fault of its own hardware: libnrt returned ");
    put_status(out, row->state.failure);
}

static void explain_hardware_status(struct finding *finding) {
    tell_of_failure(finding, put_hardware_status);
    buffer_printf(&finding->advice, "Read that host's kernel log, and run the job without that device.");
}

static void put_lack_of_memory(struct buffer *out, const struct stop_row *row) {
    const struct failure_fact *failure = &core_lack_of_memory(row->core)->failure;
    const struct fact *reading =
        fact_list_last(&row->core->process->facts, FACT_MEMORY, (int32_t)row->core->nc_idx);
    uint64_t used_bytes =
        failure->used_bytes != 0 || !reading ? failure->used_bytes : reading->memory.used_bytes;

    buffer_printf(out, "ran out of device memory while %s",
                  failure->call == FAILED_LOAD        ? "loading a model"
                  : failure->call == FAILED_EXECUTION ? "executing"
                                                      : "allocating");
    if (failure->bytes != 0)
        buffer_printf(out, failure->call == FAILED_ALLOCATION ? " %s" : ", at a request for %s",
                      SHOW_BYTES(failure->bytes));
    if (used_bytes != 0)
        buffer_printf(out, ", with %s in use", SHOW_BYTES(used_bytes));
    if (used_bytes != 0 && reading && reading->memory.limit_bytes != 0)
        buffer_printf(out, " of %s", SHOW_BYTES(reading->memory.limit_bytes));
}

static void explain_out_of_memory(struct finding *finding) {
    describe(finding, subject_row(finding), put_lack_of_memory);
    if (finding->culprits.count > 1)
        buffer_printf(&finding->message, " In all, %s ran out.", RANKS_LABEL(&finding->culprits));
    if (finding->until_ns != 0)
        buffer_printf(&finding->message, " The job went on.");
    else if (finding->waiting.count > 0)
        buffer_printf(&finding->message, " That left %s waiting.", RANKS_LABEL(&finding->waiting));
    buffer_printf(
        &finding->advice,
        "Lower the batch size or the sequence length, shard the model over more cores, or unload models that are not in use.");
}

static void advise_log(struct finding *finding) {
    bool is_plain = finding->cause == CAUSE_EXIT_STATUS || finding->cause == CAUSE_EXITED;

    buffer_printf(&finding->advice, "Read the log of %s%s.", PLACE(finding->subject),
                  is_plain ? "" : ", and its host's kernel log");
}

static void explain_failed(struct finding *finding) {
    tell_of_failure(finding, put_ending);
    advise_log(finding);
}

static void explain_ended_first(struct finding *finding) {
    describe_each(finding, put_ending);
    if (finding->stop.row_count > finding->culprits.count)
        name_culprits(finding, finding->culprits.count == 1 ? "seems to have ended first"
                                                            : "seem to have ended first");
    if (finding->waiting.count > 0)
        buffer_printf(&finding->message, " That left %s waiting.", RANKS_LABEL(&finding->waiting));
    advise_log(finding);
}

static void explain_vanished(struct finding *finding) {
    const struct stop_row *row = subject_row(finding);

    put_places(&finding->message, &finding->culprits);
    if (row->core->process->origin.state == PROCESS_DIED)
        buffer_printf(&finding->message, " died, and every other process outlasted it.");
    else
        buffer_printf(&finding->message,
                      " %s to have died: the trace stops in %s, and every other process timed out.",
                      AGREE(&finding->culprits, "seems", "seem"), PRINTABLE(row->state.span->type));
    put_waits(finding);
    advise_log(finding);
}

/* It does not come */

static void advise_on_absence(struct finding *finding) {
    const struct stop_row *row = subject_row(finding);
    const struct origin *origin = &row->core->process->origin;
    const struct fact *thread = row->state.thread;

    if (finding->cause == CAUSE_EXITED || finding->cause == CAUSE_IDLE)
        buffer_printf(
            &finding->advice,
            "Check that every rank is given the same number of batches or requests, and read the log of %s.",
            PLACE(row->core));
    else if (thread && thread_waits_for_file(thread))
        buffer_printf(&finding->advice, "Check that host's storage and mounts. " ADVICE_ON_STACK ".");
    else if (thread && thread->stack.size > 0)
        buffer_printf(&finding->advice, ADVICE_ON_STACK ", and those of its children.");
    else if (origin->state == PROCESS_LIVE)
        buffer_printf(&finding->advice, "See where it is, on its host: py-spy dump --pid %u", origin->pid);
    else
        buffer_printf(&finding->advice, "Read the log of %s. The other ranks' errors follow from it.",
                      PLACE(row->core));
}

/* The line of code comes first, if there is one. */
static void explain_absent(struct finding *finding) {
    const struct stop_row *row = subject_row(finding);
    const char *absence = row->state.progress_ns == 0 ? "never began what the others wait in"
                                                      : "never began the execution that the others wait in";

    if (finding->stop.reason == STOP_BLOCKED)
        describe_each(finding, put_absence);
    else if (row->state.thread) {
        describe_each(finding, put_absence);
        name_culprits(finding, absence);
    } else {
        put_places(&finding->message, &finding->culprits);
        buffer_printf(&finding->message, " %s.", absence);
        begin_sentence(&finding->message, finding->culprits.count == 1 ? "It" : PLACE(row->core));
        buffer_printf(&finding->message, " ");
        put_absence(&finding->message, row);
        buffer_printf(&finding->message, ".");
    }
    put_waits(finding);
    advise_on_absence(finding);
}

/* It does something else */

static void put_other_graph(struct buffer *out, const struct stop_row *row) {
    buffer_printf(out, "began another graph than its peers, %s", MODEL_LABEL(row->state.model));
}

static void put_own_load(struct buffer *out, const struct stop_row *row) {
    buffer_printf(out, "began to load a new graph, in %s, which its peers did not",
                  PRINTABLE(row->state.span->type));
}

static void put_own_executions(struct buffer *out, const struct stop_row *row) {
    const struct core *core = row->core;

    buffer_printf(out, "has gone on by itself with %s, without any collective",
                  MODEL_LABEL(core->executions[core->execution_count - 1].model));
}

static void explain_desync(struct finding *finding) {
    enum stop_reason reason = finding->stop.reason;

    describe_each(finding, reason == STOP_OTHER_GRAPH   ? put_other_graph
                           : reason == STOP_LOADS_ALONE ? put_own_load
                                                        : put_own_executions);
    if (finding->culprits.count > 1)
        name_culprits(finding, "are out of step with the rest");
    put_waits(finding);
    buffer_printf(
        &finding->advice,
        "Look for a branch that only some ranks take, such as logging or evaluation, or for an input of another shape.");
}

/* Its hardware */

static void put_stuck(struct buffer *out, const struct stop_row *row) {
    buffer_printf(out, "has been stuck on the device for %s, outside any collective",
                  SHOW_DURATION(row->state.age_ns));
}

static void explain_on_device(struct finding *finding) {
    describe_each(finding, put_stuck);
    put_waits(finding);
    buffer_printf(&finding->advice,
                  "Look for errors of that core in its host's kernel log, and in neuron-monitor.");
}

static void explain_hardware_errors(struct finding *finding) {
    put_places(&finding->message, &finding->culprits);
    buffer_printf(&finding->message, " %s: every rank seen is waiting, and %s hardware errors rose.",
                  AGREE(&finding->culprits, "is the suspect", "are the suspects"),
                  AGREE(&finding->culprits, "its", "their"));
    put_waits(finding);
    buffer_printf(&finding->advice,
                  "Read that host's kernel log for neuron%u, and run the job without that device.",
                  core_driver(finding->subject)->device);
}

/* No culprit */

static const char *why_nobody(const struct finding *finding) {
    switch (finding->stop.reason) {
    case STOP_MOST_ABSENT:
        return "Most of the others never began it, so they may be waiting too, where nothing is traced.";
    case STOP_EVENTS_MISSING:
        return "The latest events of some other ranks are missing.";
    case STOP_UNRELATED:
        return "The other ranks do not seem to be what is waited for.";
    default:
        return finding->cause == CAUSE_NETWORK
                   ? "Every rank seen is waiting, and libnrt says that the EFA network failed."
                   : "Every rank seen is waiting.";
    }
}

static void explain_no_culprit(struct finding *finding) {
    put_waits(finding);
    begin_sentence(&finding->message, why_nobody(finding));
    if (finding->stop.reason != STOP_ALL_WAIT)
        put_stacks(finding);
    buffer_printf(&finding->message, " No culprit can be named.");
    if (finding->unseen_count > 0 || finding->job.ranks < finding->job.world_size)
        return;
    buffer_printf(
        &finding->advice, "%s %s",
        finding->job.ranks == 1 || finding->job.world_size == 0
            ? "If the job has other hosts, give 'nrt-tracectl diagnose' a snapshot of each. Otherwise check"
            : "Check",
        finding->job.ranks == 1
            ? "the device."
            : "the network and the devices, and that all ranks run the same collectives.");
}

static void explain_deaths(struct finding *finding) {
    static const char *const doubts[] = {
        [STOP_FAILED_TOGETHER] = "Other ranks failed at the same moment",
        [STOP_FAILED_LATE] = "It may have given up waiting for another rank, where nothing is traced",
        [STOP_DIED_TOGETHER] = "Other ranks died at about the same time, as when a job is cancelled",
        [STOP_BARELY_FIRST] = "It was the first, but only by as little as when a job is cancelled",
        [STOP_MAYBE_KILLED] = "A launcher may have killed it for another rank's fault",
    };

    describe(finding, subject_row(finding), put_ending);
    buffer_printf(&finding->message, " %s, so no culprit can be named.", doubts[finding->stop.reason]);
    buffer_printf(&finding->advice,
                  "The launcher's log says which rank failed first, or who cancelled the job.");
}

static void explain_silent(struct finding *finding) {
    buffer_printf(&finding->message, "No rank has executed anything for %s, and none waits in libnrt.",
                  SHOW_DURATION(finding->duration_ns));
    put_stacks(finding);
    if (finding->stop.reason == STOP_MOST_BLOCKED)
        buffer_printf(&finding->advice,
                      "Most ranks are blocked on a file: check the storage that they share.");
    else
        buffer_printf(
            &finding->advice,
            "That is no fault in a server without requests. A job that should be running is stuck on the host.");
}

/* Notes */

static const char *pause_phrase(enum cause cause) {
    return cause == CAUSE_COMPILE      ? "compiling"
           : cause == CAUSE_LOAD       ? "loading a model"
           : cause == CAUSE_CHECKPOINT ? "saving a checkpoint"
                                       : "in a declared pause";
}

static void explain_busy(struct finding *finding) {
    const struct stop_row *row = subject_row(finding);
    bool is_guess = finding->cause == CAUSE_CHECKPOINT && !row->state.thread;

    buffer_printf(&finding->message, "%s %s %s", PLACE(row->core), is_guess ? "seems to be" : "is",
                  pause_phrase(finding->cause));
    if (finding->cause == CAUSE_DECLARED)
        buffer_printf(&finding->message, ", '%s', of up to %s",
                      PRINTABLE(text_of(row->state.pause->pause.name)),
                      SHOW_DURATION(row->state.pause->pause.expected_ns));
    if (is_guess && !row->state.span)
        buffer_printf(&finding->message, ": it copied from the device until %s ago",
                      SHOW_DURATION(saturating_sub(row->core->process->now_ns, row->core->last_call_ns)));
    buffer_printf(&finding->message, ".");
    if (finding->bottleneck.count > 1)
        buffer_printf(&finding->message, " In all, %s pause.", RANKS_LABEL(&finding->bottleneck));
    put_waits(finding);
    buffer_printf(&finding->message, " That is no hang, unless a rank times out or the work stops.");
}

static void explain_resumed(struct finding *finding) {
    buffer_printf(&finding->message, "The job stood still for %s", SHOW_DURATION(finding->duration_ns));
    if (finding->bottleneck.count > 0)
        buffer_printf(&finding->message, ", for %s", RANKS_LABEL(&finding->bottleneck));
    if (finding->cause != CAUSE_UNKNOWN)
        buffer_printf(&finding->message, " (%s)", pause_phrase(finding->cause));
    buffer_printf(&finding->message, ", and then went on.");
}

static void explain_all_killed(struct finding *finding) {
    buffer_printf(
        &finding->message,
        "All ranks died of SIGKILL at once. The job was cancelled, or its container ran out of memory.");
    buffer_printf(&finding->advice, "The scheduler's log, or the host's kernel log, says which.");
}

static void explain_unseen(struct finding *finding) {
    buffer_printf(&finding->message, "The latest events of %s are missing, so a hang would not show.",
                  PLACE(finding->subject));
    buffer_printf(&finding->advice,
                  "'nrt-tracectl status' says whether a profiler has the capture, or events were lost.");
}

static void explain_unfinished(struct finding *finding) {
    enum process_state state = finding->subject->process->origin.state;
    struct buffer *out = &finding->message;

    buffer_printf(out, "The trace of %s ends inside %s", PLACE(finding->subject),
                  SPAN_LABEL(subject_row(finding)->state.span));
    if (state != PROCESS_UNKNOWN)
        buffer_printf(out, ", after %s", SHOW_DURATION(finding->duration_ns));
    if (finding->waiting.count > 1)
        buffer_printf(out, ". In all, %s end inside a call", RANKS_LABEL(&finding->waiting));
    buffer_printf(out, state > PROCESS_LIVE ? ". The process exited with it open."
                                            : ". It is too soon to tell whether that is a hang.");
    if (finding->bottleneck.count > 0)
        buffer_printf(out, " If it is, look first at %s, which had not begun to wait like the others.",
                      RANKS_LABEL(&finding->bottleneck));
    if (state == PROCESS_UNKNOWN)
        buffer_printf(&finding->advice,
                      "A plain trace does not say when it was saved. 'nrt-tracectl snapshot' does.");
}

void explain_stop(struct finding *finding) {
    static void (*const explainers[])(struct finding *) = {
        [STOP_HARDWARE_STATUS] = explain_hardware_status,
        [STOP_OUT_OF_MEMORY] = explain_out_of_memory,
        [STOP_FAILED] = explain_failed,
        [STOP_ENDED_FIRST] = explain_ended_first,
        [STOP_VANISHED] = explain_vanished,
        [STOP_ABSENT] = explain_absent,
        [STOP_BLOCKED] = explain_absent,
        [STOP_LOADS_ALONE] = explain_desync,
        [STOP_OTHER_GRAPH] = explain_desync,
        [STOP_RUNS_ALONE] = explain_desync,
        [STOP_ON_DEVICE] = explain_on_device,
        [STOP_HARDWARE_ERRORS] = explain_hardware_errors,
        [STOP_MOST_ABSENT] = explain_no_culprit,
        [STOP_EVENTS_MISSING] = explain_no_culprit,
        [STOP_UNRELATED] = explain_no_culprit,
        [STOP_ALL_WAIT] = explain_no_culprit,
        [STOP_MOST_BLOCKED] = explain_silent,
        [STOP_FAILED_TOGETHER] = explain_deaths,
        [STOP_FAILED_LATE] = explain_deaths,
        [STOP_DIED_TOGETHER] = explain_deaths,
        [STOP_BARELY_FIRST] = explain_deaths,
        [STOP_MAYBE_KILLED] = explain_deaths,
        [STOP_BUSY] = explain_busy,
        [STOP_SILENT] = explain_silent,
        [STOP_ALL_KILLED] = explain_all_killed,
        [STOP_UNFINISHED] = explain_unfinished,
        [STOP_UNSEEN] = explain_unseen,
        [STOP_RESUMED] = explain_resumed,
    };

    explainers[finding->stop.reason](finding);
}
