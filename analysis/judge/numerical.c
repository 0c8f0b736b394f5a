/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/numerical.h"

struct erring {
    struct member *member;
    struct errors errors;
    uint64_t lead_ns; /* to the last of its host's ranks that had one later */
    bool is_later;
};

/* Errors within half an execution are of the same step. */
static bool is_before(const struct erring *a, const struct erring *b, uint64_t margin_ns) {
    return a->errors.first_ns != 0 && saturating_add(a->errors.first_ns, margin_ns) < b->errors.first_ns;
}

/* Two hosts' clocks may differ, but the flag is sticky, so the earlier rank has more errors too. */
static bool rule_had_it_earlier(const struct erring *a, const struct erring *b, uint64_t step_ns) {
    if (on_same_clock(a->member->core, b->member->core))
        return is_before(a, b, step_ns / 2);
    return is_before(a, b, a->errors.count > b->errors.count ? step_ns / 2 : CLOCK_SKEW_NS);
}

/* An error that comes through a collective comes to all at once, so a rank far ahead of its own host's is a
 * source. */
static bool rule_leads_its_host(struct erring *errings, size_t count) {
    uint64_t longest_ns = 0;

    for (size_t i = 0; i < count; i++)
        longest_ns = MAX(longest_ns, errings[i].is_later ? 0 : errings[i].lead_ns);
    for (size_t i = 0; i < count; i++)
        errings[i].is_later |= errings[i].lead_ns < longest_ns / 2;
    return longest_ns > 0;
}

/* Once an error is known to have spread, its source is the one that has had it for the most executions. */
static bool rule_has_most(struct erring *errings, size_t count) {
    const struct erring *most = NULL;
    bool has_spread = false;

    for (const struct erring *each = errings; each < errings + count; each++) {
        has_spread |= each->is_later;
        most = !each->is_later && (!most || each->errors.count > most->errors.count) ? each : most;
    }
    for (struct erring *each = errings; has_spread && most && each < errings + count; each++)
        each->is_later |=
            each->errors.count < most->errors.count && !on_same_clock(each->member->core, most->member->core);
    return has_spread;
}

static void compare(struct erring *errings, size_t count, uint64_t step_ns) {
    for (struct erring *a = errings; a < errings + count; a++)
        for (struct erring *b = errings; b < errings + count && !a->is_later; b++)
            if (rule_had_it_earlier(a, b, step_ns)) {
                b->is_later = true;
                if (on_same_clock(a->member->core, b->member->core))
                    a->lead_ns = MAX(a->lead_ns, b->errors.first_ns - a->errors.first_ns);
            }
    rule_leads_its_host(errings, count);
    rule_has_most(errings, count);
}

/* Those that are left may only seem to be level, because their clocks differ. */
static bool rule_cannot_be_compared(const struct erring *first, const struct erring *end) {
    for (const struct erring *each = first; each < end; each++)
        if (!each->is_later && !on_same_clock(each->member->core, first->member->core))
            return true;
    return false;
}

static void report(struct job *job, const struct erring *errings, size_t count) {
    const struct erring *first = errings;

    while (first->is_later && first + 1 < errings + count)
        first++;

    struct finding *finding = job_add_finding(job, FINDING_NUMERICAL_ERROR, first->member->core);
    if (!finding)
        return;

    bool is_open = rule_cannot_be_compared(first, errings + count);
    finding->side = SIDE_DEVICE;
    finding->since_ns = first->errors.first_ns;
    for (const struct erring *each = errings; each < errings + count; each++)
        job_list(job, each->is_later || is_open ? &finding->waiting : &finding->culprits, each->member->core);
}

void judge_numerical_errors(struct job *job) {
    CLEANUP(freep) struct erring *errings = calloc(job->count, sizeof(*errings));
    struct member *member;
    size_t count = 0;

    job->failed |= !errings;
    JOB_FOREACH(member, job) {
        struct errors errors = core_errors(member->core);

        if (errings && errors.count > 0 && (!member->bystander || member->core->numerical_errors > 0))
            errings[count++] = (struct erring){.member = member, .errors = errors};
    }
    if (count == 0)
        return;
    compare(errings, count, job_precedent(job, (struct model){0}).usual_ns);
    report(job, errings, count);
}
