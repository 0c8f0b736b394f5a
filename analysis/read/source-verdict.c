/* SPDX-License-Identifier: Apache-2.0 */
/* Joins the verdicts that a history has stored with what the judge has found, so that each is told once. */
#include "analysis/model/job-key.h"
#include "analysis/read/source-history.h"
#include "analysis/read/source-private.h"

/* Two verdicts that begin this close together are of one incident. */
#define SAME_INCIDENT_NS NS_PER_MINUTE

struct candidate {
    const struct finding *finding;
    size_t position; /* the judge's come first */
    bool is_stored;
};

int verdict_take(struct verdict *verdict, struct finding *finding) {
    if (ARRAY_RESERVE(verdict->findings, verdict->capacity, verdict->count + 1) < 0)
        return -ENOMEM;
    verdict->findings[verdict->count++] = TAKE(*finding, (struct finding){0});
    return 0;
}

static int compare_subjects(const struct candidate *a, const struct candidate *b) {
    return compare_attempts(&a->finding->subject->process->origin, &b->finding->subject->process->origin);
}

static int by_attempt(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    int order = compare_subjects(a, b);

    return order != 0 ? order : COMPARE(a->position, b->position);
}

static bool is_same_moment(const struct finding *a, const struct finding *b) {
    return distance(a->since_ns, b->since_ns) < SAME_INCIDENT_NS &&
           (a->subject->process->origin.job_id[0] || a->subject == b->subject);
}

static bool lasts_over(const struct finding *finding, uint64_t time_ns, uint64_t slack_ns) {
    return finding->since_ns <= saturating_add(time_ns, slack_ns) &&
           (finding->until_ns == 0 || time_ns < finding->until_ns);
}

static bool is_over_before(const struct finding *a, const struct finding *b) {
    return a->until_ns != 0 && a->until_ns <= b->since_ns;
}

/* To one host, a straggler on another is a slowdown. */
static bool is_same_incident(const struct finding *a, const struct finding *b) {
    if (b->kind == FINDING_SLOWDOWN && (a->kind == FINDING_SLOWDOWN || a->kind == FINDING_STRAGGLER))
        return lasts_over(a, b->since_ns, SAME_INCIDENT_NS);
    if (a->kind == FINDING_PAUSE && b->kind == FINDING_PAUSE && a->until_ns != 0)
        return lasts_over(a, b->since_ns, SAME_INCIDENT_NS) && a->since_ns < b->until_ns;
    if (a->kind != b->kind)
        return false;
    if (a->kind == FINDING_HARDWARE_ERROR && a->subject != b->subject)
        return false;
    if (a->kind == FINDING_STRAGGLER && (is_over_before(a, b) || is_over_before(b, a)))
        return false;
    if (a->kind == FINDING_STRAGGLER || a->kind == FINDING_NUMERICAL_ERROR) {
        for (size_t i = 0; i < a->culprits.count; i++)
            if (a->culprits.items[i] == b->subject)
                return true;
        return false;
    }
    return is_same_moment(a, b);
}

/* Executions show a timeout, but not who else was waiting, so the verdict from open spans is the better. */
static bool is_superseded(const struct candidate *judged, const struct candidate *end) {
    const struct finding *finding = judged->finding;

    if (!finding_kind_is_stoppage(finding->kind) || source_process_of(finding->subject)->known_at_ns != 0)
        return false;
    for (const struct candidate *each = judged; each < end; each++)
        if (each->is_stored && finding_kind_is_stoppage(each->finding->kind) &&
            is_same_moment(finding, each->finding))
            return true;
    return false;
}

/* A stop that the job came back from is a pause. */
static bool was_closed(const struct finding *hang, const struct candidate *begin,
                       const struct candidate *end) {
    for (const struct candidate *each = begin; each < end && hang->kind == FINDING_HANG; each++)
        if (each->is_stored && each->finding->kind == FINDING_PAUSE && each->finding->until_ns != 0 &&
            lasts_over(each->finding, hang->since_ns, SAME_INCIDENT_NS))
            return true;
    return false;
}

/* A daemon stores a slow stretch again as it grows, when it ends, and when it learns who is to blame. */
static bool was_updated(const struct finding *old, const struct candidate *begin,
                        const struct candidate *end) {
    for (const struct candidate *each = begin; each < end && finding_is_slowness(old); each++) {
        const struct finding *other = each->finding;
        int order = COMPARE(other->until_ns != 0, old->until_ns != 0);

        order = order != 0 ? order : COMPARE(other->duration_ns, old->duration_ns);
        if (each->is_stored && (other->kind == old->kind ? order > 0 : other->kind == FINDING_STRAGGLER) &&
            is_same_incident(other, old))
            return true;
    }
    return false;
}

static bool knows_more(const struct finding *a, const struct finding *b) {
    if ((a->culprits.count > 0) != (b->culprits.count > 0))
        return a->culprits.count > 0;
    return finding_kind_is_stoppage(a->kind) &&
           a->culprits.count + a->waiting.count > b->culprits.count + b->waiting.count;
}

static int add_copy(struct verdict *verdict, const struct finding *finding) {
    CLEANUP(finding_release) struct finding copy = {0};
    int r = finding_copy(&copy, finding, NULL, NULL);

    return r < 0 ? r : verdict_take(verdict, &copy);
}

/* The findings of its attempt begin at `first`. */
static int add_stored(struct verdict *verdict, size_t first, const struct finding *stored) {
    for (size_t i = first; i < verdict->count; i++)
        if (is_same_incident(&verdict->findings[i], stored))
            return knows_more(stored, &verdict->findings[i])
                       ? finding_copy(&verdict->findings[i], stored, NULL, NULL)
                       : 0;
    return add_copy(verdict, stored);
}

/* The candidates are of one attempt. Those of `judged` are moved, and the source's are copied. */
static int add_attempt(struct verdict *verdict, const struct candidate *begin, const struct candidate *end,
                       struct verdict *judged) {
    size_t first = verdict->count;
    int r = 0;

    for (const struct candidate *each = begin; each < end && r == 0; each++)
        if (each->is_stored)
            r = was_closed(each->finding, begin, end) || was_updated(each->finding, begin, end)
                    ? 0
                    : add_stored(verdict, first, each->finding);
        else if (!is_superseded(each, end))
            r = each->position < judged->count ? verdict_take(verdict, &judged->findings[each->position])
                                               : add_copy(verdict, each->finding);
    return r;
}

static size_t list(struct candidate *candidates, size_t count, const struct verdict *verdict,
                   bool is_stored) {
    for (size_t i = 0; i < verdict->count; i++, count++)
        candidates[count] = (struct candidate){&verdict->findings[i], count, is_stored};
    return count;
}

static int join(const struct trace_source *source, struct verdict *judged, struct verdict *verdict) {
    size_t count = judged->count + source->retired.count + source->recalled.count;
    CLEANUP(freep) struct candidate *all = calloc(count, sizeof(*all));
    int r = 0;

    if (!all)
        return -ENOMEM;
    list(all, list(all, list(all, 0, judged, false), &source->retired, false), &source->recalled, true);
    qsort(all, count, sizeof(*all), by_attempt);
    for (size_t first = 0, end = 0; first < count && r == 0; first = end) {
        while (end < count && compare_subjects(&all[first], &all[end]) == 0)
            end++;
        r = add_attempt(verdict, all + first, all + end, judged);
    }
    return r;
}

int source_complete_verdict(const struct trace_source *source, struct verdict *verdict) {
    verdict->jobs += source->retired.jobs;
    verdict->ranks += source->retired.ranks;
    verdict->compared += source->retired.compared;
    verdict->unseen += source->retired.unseen;
    verdict->stateless += source->retired.stateless;
    if (source->retired.count + source->recalled.count == 0)
        return 0;

    CLEANUP(verdict_release)
    struct verdict judged = {.findings = TAKE_PTR(verdict->findings), .count = TAKE(verdict->count, 0)};
    verdict->capacity = 0;
    return join(source, &judged, verdict);
}
