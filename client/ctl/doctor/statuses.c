/* SPDX-License-Identifier: Apache-2.0 */
/* A status confirms its meaning only where something else that is known of the process bears it out. */
#include "analysis/model/nrt-status.h"
#include "client/ctl/doctor/observe.h"
#include "client/ctl/doctor/sum.h"

#include <inttypes.h>
#include <stdio.h>

/* The other status of its kind is that of a collective, which a peer may end early. */
#define TIMED_OUT 5U

/* What a process shows, over all of its cores. */
struct signs {
    uint64_t longest_call_ns;
    uint64_t numerical_errors;
    uint64_t hw_errors;
    bool is_whole; /* no call is missing, or still open */
};

static struct signs signs_of(const struct trace_source *source, const struct process *process) {
    struct signs signs = {.is_whole = process->origin.dropped == 0 && process->origin.interrupted_ns == 0};
    const struct core *core;

    SOURCE_FOREACH(core, source) {
        if (core->process != process)
            continue;
        signs.longest_call_ns = MAX(signs.longest_call_ns, observations_of(core)->longest_call_ns);
        signs.numerical_errors |= core->numerical_errors;
        signs.hw_errors |= core_driver(core)->hw_errors | core_driver(core)->ecc_uncorrected;
        signs.is_whole &= core->known_from_start && source_totals(source)->lost == 0 && core->open_count == 0;
    }
    return signs;
}

/* A failure is told at once, and its events only with the next fetch. */
static struct tally judge_timeout(const struct process *process, const struct fact *failure,
                                  const struct signs *signs) {
    const struct fact *timeout = fact_list_last(&process->facts, FACT_TIMEOUT, FACT_NO_CORE);
    bool is_fetched = process->origin.state == PROCESS_CLOSED || process->latest_ns >= failure->time.start_ns;

    if (!timeout || failure->failure.call != FAILED_EXECUTION || signs->longest_call_ns == 0)
        return (struct tally){0};
    if (signs->longest_call_ns >= timeout->timeout.timeout_ns / 10 * 9)
        return (struct tally){.held = 1};
    return (struct tally){.broken = signs->is_whole && is_fetched && failure->failure.status == TIMED_OUT};
}

/* Memory that is left may be in pieces, so room does not contradict. */
static bool lacked_room(const struct process *process, const struct fact *failure) {
    FACT_FOREACH(fact, &process->facts, FACT_MEMORY) {
        uint64_t room = saturating_sub(fact->memory.limit_bytes, fact->memory.used_bytes);

        if (fact->nc_idx == failure->nc_idx && failure->failure.bytes > room)
            return true;
    }
    return false;
}

/* A failure, an invalid argument, and a libnrt that is not initialised. No verdict needs their meaning. */
static bool is_general(uint32_t status) {
    return status == 1 || status == 2 || status == 13;
}

static struct tally judge_failure(const struct process *process, const struct fact *failure,
                                  const struct signs *signs) {
    struct status_meaning meaning = status_meaning(failure->failure.status);

    switch (meaning.kind) {
    case STATUS_TIMEOUT:
        return judge_timeout(process, failure, signs);
    case STATUS_NO_MEMORY:
        return (struct tally){.held = lacked_room(process, failure)};
    case STATUS_NAN:
        return (struct tally){.held = signs->numerical_errors > 0};
    case STATUS_HARDWARE:
        return (struct tally){.held = signs->hw_errors > 0};
    default:
        return (struct tally){.broken = !meaning.phrase && !is_general(meaning.status)};
    }
}

static void note_status(struct word_list *list, uint32_t status, struct tally tally) {
    const char *how = tally.held                      ? "borne-out"
                      : !tally.broken                 ? "untested"
                      : status_meaning(status).phrase ? "too-soon"
                                                      : "unknown";
    char word[32];

    snprintf(word, sizeof(word), "%" PRIu32 ":%s", status, how);
    word_list_add(list, text_of(word));
}

void check_statuses(const struct subject *subject, struct result *result) {
    struct word_list statuses = {0};
    struct sum sum = {0};

    for (const struct process *process = NULL; (process = source_next_process(subject->source, process));)
        FACT_FOREACH(fact, &process->facts, FACT_FAILURE) {
            struct signs signs = signs_of(subject->source, process);
            struct tally tally = judge_failure(process, fact, &signs);

            *(audit_of(process) ? &sum.tally.held : &sum.unproven) += tally.held;
            sum.tally.broken += tally.broken;
            note_status(&statuses, fact->failure.status, tally);
        }
    sum_conclude(&sum, ALLOW_NONE, "failures",
                 statuses.text[0] ? "nothing else shows why a call failed" : "no relay has seen a call fail",
                 result);
    if (statuses.text[0])
        buffer_printf(&result->detail, "; statuses%s", statuses.text);
}
