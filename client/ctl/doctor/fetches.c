/* SPDX-License-Identifier: Apache-2.0 */
/* The checks that need what a relay saw inside the job. Events say nothing of these once they have been
 * stored and written again. */
#include "client/ctl/doctor/observe.h"
#include "client/ctl/doctor/sum.h"
#include "common/base/show.h"

#define NO_RELAY "only a relay sees this: give --job, or a snapshot of a job under 'run'"

/* Of all processes. */
static struct libnrt_fact sum_audits(const struct subject *subject) {
    struct libnrt_fact sum = {0};

    for (const struct process *process = NULL; (process = source_next_process(subject->source, process));) {
        const struct libnrt_fact *audit = audit_of(process);

        for (const struct json_member *member = fact_members(FACT_LIBNRT); audit && member->key; member++) {
            size_t at = member->offset - offsetof(struct fact, libnrt);
            uint64_t *total = (void *)((char *)&sum + at);

            if (member->kind == JSON_U64)
                *total = saturating_add(*total, *(const uint64_t *)(const void *)((const char *)audit + at));
        }
        sum.difference = MAX(sum.difference, audit ? audit->difference : DIFFERENCE_NONE);
        sum.has_no_limits |= audit && audit->has_no_limits;
    }
    return sum;
}

void check_bytes(const struct subject *subject, struct result *result) {
    static const char *const differences[] = {
        [DIFFERENCE_DOCUMENT] = "differ around the events",
        [DIFFERENCE_EVENT] = "differ within the events",
        [DIFFERENCE_UNREADABLE] = "differ, and the relay could not read one",
    };
    struct libnrt_fact all = sum_audits(subject);

    if (all.difference != DIFFERENCE_NONE)
        result_set(result, OUTCOME_CONTRADICTED, "%s of %s sampled fetches %s", SHOW_COUNT(all.differing),
                   SHOW_COUNT(all.fetches), differences[all.difference]);
    else if (all.events > 0)
        result_set(result, OUTCOME_CONFIRMED, "%s events in %s sampled fetches", SHOW_COUNT(all.events),
                   SHOW_COUNT(all.fetches));
    else
        result_set(result, OUTCOME_NOT_SEEN, "%s",
                   all.fetches > 0 ? "the relay has fetched no events" : NO_RELAY);
}

void check_limited_fetches(const struct subject *subject, struct result *result) {
    struct libnrt_fact all = sum_audits(subject);

    if (all.has_no_limits)
        result_set(result, OUTCOME_CONTRADICTED, "this libnrt takes no limit");
    else if (all.overfull > 0)
        result_set(result, OUTCOME_CONTRADICTED, "a core gave more than the limit, %s time%s",
                   SHOW_COUNT(all.overfull), PLURAL(all.overfull));
    else
        sum_conclude(&(struct sum){.tally = {all.resumed, all.skipped}}, ALLOW_SOME,
                     "fetches that reached the limit",
                     all.fetches > 0 ? "no sampled fetch reached its limit" : NO_RELAY, result);
    if (result->outcome == OUTCOME_CONTRADICTED && !all.has_no_limits && all.overfull == 0)
        buffer_printf(&result->detail, " skipped events, unless libnrt's ring was overflowing");
}

void check_delay(const struct subject *subject, struct result *result) {
    struct libnrt_fact all = sum_audits(subject);

    sum_conclude(&(struct sum){.tally = {all.timely, all.late}}, ALLOW_FEW, "sampled device spans",
                 all.fetches > 0 ? "no sampled fetch had a device span with a recent host time" : NO_RELAY,
                 result);
}

void check_core_numbers(const struct subject *subject, struct result *result) {
    struct libnrt_fact all = sum_audits(subject);
    struct sum sum = {0};
    const struct core *core;

    if (all.stray_events > 0) {
        result_set(result, OUTCOME_CONTRADICTED,
                   "%s of %s sampled events are of a core that the process does not have",
                   SHOW_COUNT(all.stray_events), SHOW_COUNT(all.events));
        return;
    }
    SOURCE_FOREACH(core, subject->source)
        sum_add(&sum, core, observations_of(core)->timing.cores);
    sum_conclude(&sum, ALLOW_NONE, "device spans", "no core has two device spans that name a physical core",
                 result);
    if (result->outcome == OUTCOME_CONFIRMED && all.events == 0)
        buffer_printf(&result->detail, "; only a relay sees how nc_idx counts");
}
