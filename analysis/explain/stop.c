/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/stop.h"

#include "analysis/explain/wording.h"
#include "common/base/show.h"

static void put_wait(struct finding *finding) {
    const struct rank_state *rank_state = &finding->stop.waiter;
    const struct core_list *waiting = &finding->waiting;
    struct buffer *out = &finding->message;
    size_t offset = out->size;

    buffer_printf(out, "%s ", RANKS_LABEL(waiting));
    capitalise(out, offset);
    if (rank_state->timeout)
        buffer_printf(out, "waited until libnrt %s out after %s, in an execution of %s",
                      rank_state->timeout->timed_out ? "timed" : "seems to have timed",
                      SHOW_DURATION(rank_state->age_ns), MODEL_LABEL(rank_state->timeout->model));
    else
        buffer_printf(out, "%s waited for %s in %s", AGREE(waiting, "has", "have"),
                      SHOW_DURATION(finding->duration_ns), SPAN_LABEL(rank_state->span));
    if (finding->stop.usual_ns > 0)
        buffer_printf(out, ", where an execution usually takes %s", SHOW_DURATION(finding->stop.usual_ns));
    buffer_printf(out, ".");
}

static void blame_absent(struct finding *finding) {
    const struct origin *origin = &finding->subject->process->origin;
    const struct open_span *wait = finding->stop.waiter.span;
    struct buffer *out = &finding->message;

    if (finding->stop.reason == STOP_ABSENT)
        buffer_printf(out, " never began the %s that the others wait in. %s ",
                      wait && wait->role == ROLE_JOIN ? "nrt_load_collectives" : "execution",
                      AGREE(&finding->culprits, "It", "The first"));
    buffer_printf(out, "%s ",
                  finding->stop.reason == STOP_IN_CALL ? " has been"
                  : origin->state == PROCESS_LIVE      ? "has been"
                  : origin->state == PROCESS_UNKNOWN   ? "was last seen"
                                                       : "was");
    put_occupation(out, finding->subject, &finding->stop.subject);
    buffer_printf(out, "%s.",
                  origin->state == PROCESS_CLOSED ? ", and has exited"
                  : origin->state == PROCESS_DIED ? ", until it was killed"
                                                  : "");
    if (origin->state == PROCESS_LIVE)
        buffer_printf(&finding->advice, "See where it is, on its host: py-spy dump --pid %u", origin->pid);
    else
        buffer_printf(&finding->advice, "Read the log of %s. The other ranks' errors follow from it.",
                      PLACE(finding->subject));
}

static void blame_vanished(struct finding *finding) {
    if (finding->subject->process->origin.state == PROCESS_DIED)
        buffer_printf(&finding->message, " died in %s, and every other process outlasted it.",
                      SPAN_LABEL(finding->stop.subject.span));
    else
        buffer_printf(&finding->message,
                      " %s to have died: the trace stops in %s, and every other process timed out.",
                      AGREE(&finding->culprits, "seems", "seem"), SPAN_LABEL(finding->stop.subject.span));
    buffer_printf(&finding->advice, "Read the log of %s, and its host's kernel log for a lack of memory.",
                  PLACE(finding->subject));
}

static void blame_device(struct finding *finding) {
    buffer_printf(&finding->message, " %s been stuck on the device for %s, outside any collective.",
                  AGREE(&finding->culprits, "has", "have"), SHOW_DURATION(finding->stop.subject.age_ns));
    buffer_printf(&finding->advice,
                  "Look for errors of that core in its host's kernel log, and in neuron-monitor.");
}

static void blame_hardware(struct finding *finding) {
    buffer_printf(&finding->message, " %s: every rank seen is waiting, and %s hardware errors rose.",
                  AGREE(&finding->culprits, "is the suspect", "are the suspects"),
                  AGREE(&finding->culprits, "its", "their"));
    buffer_printf(&finding->advice,
                  "Read that host's kernel log for neuron%u, and run the job without that device.",
                  finding->subject->hardware.device);
}

static void blame(struct finding *finding) {
    static void (*const blames[])(struct finding *) = {
        [STOP_ABSENT] = blame_absent,    [STOP_IN_CALL] = blame_absent,    [STOP_VANISHED] = blame_vanished,
        [STOP_ON_DEVICE] = blame_device, [STOP_HARDWARE] = blame_hardware,
    };

    put_places(&finding->message, &finding->culprits);
    blames[finding->stop.reason](finding);
    if (finding->waiting.count > 0) {
        buffer_printf(&finding->message, " ");
        put_wait(finding);
    }
}

static void blame_nobody(struct finding *finding) {
    struct buffer *out = &finding->message;

    put_wait(finding);
    if (finding->stop.reason == STOP_MOST_ABSENT)
        buffer_printf(
            out, " Most of the others never began it, so they may be waiting too, where nothing is traced.");
    else if (finding->stop.reason == STOP_EVENTS_MISSING)
        buffer_printf(out, " The latest events of %s other core%s are missing.",
                      SHOW_COUNT(finding->stop.missing), PLURAL(finding->stop.missing));
    else if (finding->stop.reason == STOP_UNRELATED)
        buffer_printf(out, " The other ranks do not seem to be what %s for.",
                      AGREE(&finding->waiting, "it waits", "they wait"));
    else
        buffer_printf(out, " Every rank seen is waiting.");
    buffer_printf(out, " No culprit can be named.");
    if (finding->unseen_count > 0 || finding->job.ranks < finding->job.world_size)
        return;
    if (finding->job.ranks == 1 || finding->job.world_size == 0)
        buffer_printf(
            &finding->advice,
            "If the job has other hosts, give 'nrt-tracectl diagnose' a snapshot of each. Otherwise check ");
    else
        buffer_printf(&finding->advice, "Check ");
    buffer_printf(&finding->advice,
                  finding->job.ranks == 1
                      ? "the device."
                      : "the network and the devices, and that all ranks run the same collectives.");
}

static void excuse(struct finding *finding) {
    put_wait(finding);
    buffer_printf(&finding->message, " That is no hang yet: %s is still at work, on a load or a checkpoint.",
                  PLACE(finding->bottleneck.items[0]));
}

static void explain_deaths(struct finding *finding) {
    struct buffer *out = &finding->message;

    buffer_printf(out, "%s died ", PLACE(finding->subject));
    put_occupation(out, finding->subject, &finding->stop.subject);
    if (finding->stop.reason == STOP_DIED_TOGETHER)
        buffer_printf(out, ". Other ranks died at the same moment, as when a job is cancelled");
    else if (finding->stop.reason == STOP_BARELY_FIRST)
        buffer_printf(out, ". It was the first, but only by %s. That also happens when a job is cancelled",
                      SHOW_DURATION(finding->stop.lead_ns));
    else
        buffer_printf(out, ". A launcher may have killed it for another rank's fault");
    buffer_printf(out, ", so no culprit can be named.");
    buffer_printf(&finding->advice,
                  "The launcher's log says which rank failed first, or who cancelled the job.");
}

static void blame_first(struct finding *finding) {
    const struct rank_state *state = &finding->stop.subject;
    struct buffer *out = &finding->message;

    put_places(out, &finding->culprits);
    buffer_printf(out, " %s ",
                  finding->subject->process->origin.state == PROCESS_DIED ? "died" : "exited first,");
    put_occupation(out, finding->subject,
                   &(struct rank_state){.span = state->span, .progress_ns = state->progress_ns});
    buffer_printf(out, ".");
    if (finding->waiting.count > 0)
        buffer_printf(out, " That left %s waiting.", RANKS_LABEL(&finding->waiting));
    buffer_printf(&finding->advice, "Read the log of %s, and its host's kernel log for a lack of memory.",
                  PLACE(finding->subject));
}

void explain_stop(struct finding *finding) {
    if (finding->kind == FINDING_PAUSE)
        excuse(finding);
    else if (finding->kind == FINDING_CRASH)
        (finding->culprits.count > 0 ? blame_first : explain_deaths)(finding);
    else
        (finding->culprits.count > 0 ? blame : blame_nobody)(finding);
}

void explain_unfinished(struct finding *finding) {
    enum process_state state = finding->subject->process->origin.state;
    struct buffer *out = &finding->message;

    buffer_printf(out, "the trace of %s ends inside %s", PLACE(finding->subject),
                  SPAN_LABEL(finding->stop.subject.span));
    if (state != PROCESS_UNKNOWN)
        buffer_printf(out, ", after %s", SHOW_DURATION(finding->duration_ns));
    if (finding->waiting.count > 1)
        buffer_printf(out, ". In all, %s end inside a call", RANKS_LABEL(&finding->waiting));
    buffer_printf(out, state == PROCESS_CLOSED ? ". The process exited with it open."
                                               : ". It is too soon to tell whether that is a hang.");
    if (finding->bottleneck.count > 0)
        buffer_printf(out, " If it is, look first at %s, which had not begun to wait like the others.",
                      RANKS_LABEL(&finding->bottleneck));
    if (state == PROCESS_UNKNOWN)
        buffer_printf(&finding->advice,
                      "A plain trace does not say when it was saved. 'nrt-tracectl snapshot' does.");
}
