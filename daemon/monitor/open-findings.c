/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/open-findings.h"

#include "analysis/model/finding-json.h"
#include "analysis/model/job-key.h"
#include "analysis/read/source.h"

#include <inttypes.h>
#include <stdio.h>

/* What the judge makes of a job later than this after its end, as its processes are forgotten, is no news. */
#define AFTERMATH_NS NS_PER_MINUTE

/* It outlasts its closing for as long as the judge gives it, so that it does not open again. */
struct tracked_finding {
    uint64_t id;
    uint64_t family; /* its kind and its job's attempt */
    enum finding_kind kind;
    uint32_t uid;
    char job_id[sizeof(((struct origin *)0)->job_id)];

    uint64_t producer; /* of its subject, as is the next */
    uint32_t nc_idx;
    uint64_t digest;       /* of what makes a change */
    struct buffer members; /* as JSON, without braces */
    bool is_open;
    const struct finding *match; /* during an update */
    struct tracked_finding *prev, *next;
};

static void forget(struct open_findings *findings, struct tracked_finding *tracked) {
    DL_DELETE(findings->tracked, tracked);
    buffer_release(&tracked->members);
    free(tracked);
}

void open_findings_release(struct open_findings *findings) {
    while (findings->tracked)
        forget(findings, findings->tracked);
}

/* Messages */

static bool wants(const struct watcher *watcher, const struct tracked_finding *tracked) {
    return user_filter_wants(watcher->users, tracked->uid) && job_id_matches(tracked->job_id, watcher->job);
}

static void put_message(struct buffer *out, const struct tracked_finding *tracked, const char *event,
                        const char *outcome) {
    struct json json = {.out = out};

    json_object(&json, NULL);
    json_string(&json, "event", event);
    json_u64(&json, "time_ns", clock_ns(CLOCK_REALTIME));
    json_string(&json, "outcome", outcome);
    json_raw(&json, NULL, buffer_text(&tracked->members));
    json_end_object(&json);
    buffer_append_char(out, '\0');
    out->failed |= tracked->members.failed;
}

static void tell(const struct open_findings *findings, const struct tracked_finding *tracked,
                 const char *event, const char *outcome) {
    CLEANUP(buffer_release) struct buffer message = {0};
    struct watcher *watcher;

    put_message(&message, tracked, event, outcome);
    DL_FOREACH(findings->watchers, watcher)
        if (wants(watcher, tracked))
            watcher->take(watcher, message.failed ? (struct text){0} : buffer_text(&message));
}

void open_findings_list(const struct open_findings *findings, const struct watcher *watcher,
                        struct buffer *out) {
    const struct tracked_finding *tracked;

    DL_FOREACH(findings->tracked, tracked)
        if (tracked->is_open && wants(watcher, tracked))
            put_message(out, tracked, "open", NULL);
}

/* Which finding is which */

/* Not hash_bytes(), so that the next daemon gives a finding the same id. */
static uint64_t mix(uint64_t hash, uint64_t number, const char *text) {
    return siphash13((uint64_t[]){hash, number}, text, strlen(text));
}

static uint64_t family_of(const struct finding *finding) {
    const struct origin *origin = &finding->subject->process->origin;

    return mix(mix(mix(0, origin->uid, origin->host), finding->kind, origin->job_id), origin->restart,
               origin->namespace);
}

static uint64_t mix_cores(uint64_t hash, const struct core_list *list) {
    for (size_t i = 0; i < list->count; i++)
        hash = mix(hash, list->items[i]->process->origin.producer * CORES_MAX + list->items[i]->nc_idx, "");
    return mix(hash, list->count, "");
}

static uint64_t digest_of(const struct finding *finding) {
    uint64_t hash =
        mix_cores(mix_cores(mix(finding->cause, finding->side, ""), &finding->culprits), &finding->hosts);

    return finding_kind_is_stoppage(finding->kind) ? mix_cores(hash, &finding->waiting) : hash;
}

static bool has_subject(const struct tracked_finding *tracked, const struct finding *finding) {
    return tracked->producer == finding->subject->process->origin.producer &&
           tracked->nc_idx == finding->subject->nc_idx;
}

static bool ran_beside(const struct watched *process, const struct watched *ended) {
    return !watched_is_import(process) && process->watched_ns <= ended->producer->ledger->since_ns &&
           compare_attempts(&process->process.origin, &ended->process.origin) == 0;
}

/* Whether that process has ended, and so has every one of its job that ran beside it. */
static bool has_job_ended(const struct monitor *monitor, uint64_t producer) {
    const struct watched *subject;

    HASH_FIND(hh, monitor->processes, &producer, sizeof(producer), subject);
    for (const struct watched *each = monitor->processes; each && subject; each = each->hh.next)
        if (!each->ended && (each == subject || (subject->ended && ran_beside(each, subject))))
            return false;
    return true;
}

static bool is_over(const struct monitor *monitor, const struct finding *finding) {
    return has_job_ended(monitor, finding->subject->process->origin.producer);
}

static bool is_long_over(const struct monitor *monitor, const struct finding *finding) {
    uint64_t ended_ns = finding->subject->process->origin.ended_ns;

    return ended_ns != 0 && saturating_sub(monitor->now_ns, ended_ns) > AFTERMATH_NS &&
           is_over(monitor, finding);
}

/* A slow stretch that has had its end only closes a finding. */
static bool is_present(const struct finding *finding) {
    return finding_is_fault(finding) && (finding->until_ns == 0 || finding_kind_is_stoppage(finding->kind));
}

static bool is_matched(const struct open_findings *findings, const struct finding *finding) {
    const struct tracked_finding *tracked;

    DL_SEARCH_SCALAR(findings->tracked, tracked, match, finding);
    return tracked != NULL;
}

/* By its subject, or else as a finding of that family whose subject has changed. */
static bool match(struct monitor *monitor, const struct finding *finding, bool by_subject) {
    uint64_t family = family_of(finding);
    struct tracked_finding *tracked;

    DL_FOREACH(monitor->open_findings.tracked, tracked)
        if (!tracked->match && tracked->family == family &&
            (by_subject ? has_subject(tracked, finding) : tracked->is_open != is_over(monitor, finding))) {
            tracked->match = finding;
            return true;
        }
    return false;
}

static bool is_id_taken(const struct open_findings *findings, uint64_t id) {
    const struct tracked_finding *tracked;

    DL_SEARCH_SCALAR(findings->tracked, tracked, id, id);
    return tracked != NULL;
}

static struct tracked_finding *track(struct open_findings *findings, const struct finding *finding) {
    const struct origin *origin = &finding->subject->process->origin;
    struct tracked_finding *tracked = malloc(sizeof(*tracked));

    if (!tracked)
        return NULL;
    *tracked = (struct tracked_finding){
        .family = family_of(finding), .kind = finding->kind, .uid = origin->uid, .match = finding};
    SET_STRING(tracked->job_id, origin->job_id);
    for (tracked->id = tracked->family; is_id_taken(findings, tracked->id);)
        tracked->id++;
    DL_APPEND(findings->tracked, tracked);
    return tracked;
}

/* What becomes of each */

static void describe(struct tracked_finding *tracked, const struct finding *finding) {
    const struct origin *origin = &finding->subject->process->origin;
    struct json json = {.out = &tracked->members};
    char id[17];

    snprintf(id, sizeof(id), "%016" PRIx64, tracked->id);
    buffer_clear(&tracked->members);
    json_string(&json, "id", id);
    json_string(&json, "host", origin->host);
    json_string(&json, "job_id", origin->job_id[0] ? origin->job_id : NULL);
    json_string(&json, "namespace", origin->namespace[0] ? origin->namespace : NULL);
    json_u64(&json, "uid", origin->uid);
    finding_put(&json, finding);
    tracked->producer = origin->producer;
    tracked->nc_idx = finding->subject->nc_idx;
    tracked->digest = digest_of(finding);
}

static void open_anew(struct open_findings *findings, struct tracked_finding *tracked) {
    describe(tracked, tracked->match);
    tracked->is_open = true;
    tell(findings, tracked, "open", NULL);
}

static void refresh(struct monitor *monitor, struct tracked_finding *tracked) {
    uint64_t digest = tracked->digest;

    describe(tracked, tracked->match);
    if (tracked->digest != digest && !is_over(monitor, tracked->match))
        tell(&monitor->open_findings, tracked, "change", NULL);
}

static void take_end_of_stretch(struct tracked_finding *tracked, const struct verdict *verdict) {
    for (const struct finding *each = verdict->findings; each < verdict->findings + verdict->count; each++)
        if (!is_present(each) && has_subject(tracked, each) && family_of(each) == tracked->family)
            describe(tracked, each);
}

static void settle(struct monitor *monitor, struct tracked_finding *tracked, bool is_gone) {
    bool has_ended = tracked->is_open && has_job_ended(monitor, tracked->producer);

    if (tracked->is_open && (has_ended || is_gone)) {
        tell(&monitor->open_findings, tracked, "close", has_ended ? "ended" : "cleared");
        tracked->is_open = false;
        buffer_release(&tracked->members);
    }
    tracked->match = NULL;
    if (is_gone)
        forget(&monitor->open_findings, tracked);
}

static void take_unmatched(struct monitor *monitor, const struct finding *finding) {
    if (match(monitor, finding, false) || is_long_over(monitor, finding))
        return;

    struct tracked_finding *tracked = track(&monitor->open_findings, finding);
    if (tracked)
        open_anew(&monitor->open_findings, tracked);
    else
        store_count(monitor->timer->store, COUNTER_OUT_OF_RESOURCES);
}

void open_findings_update(struct monitor *monitor, const struct verdict *verdict, enum judge_scope scope) {
    const struct finding *end = verdict->findings + verdict->count;
    struct open_findings *findings = &monitor->open_findings;
    struct tracked_finding *tracked, *next;

    for (const struct finding *finding = verdict->findings; finding < end; finding++)
        if (is_present(finding))
            match(monitor, finding, true);
    for (const struct finding *finding = verdict->findings; finding < end; finding++)
        if (is_present(finding) && !is_matched(findings, finding))
            take_unmatched(monitor, finding);
    DL_FOREACH_SAFE(findings->tracked, tracked, next) {
        if (tracked->match && tracked->is_open)
            refresh(monitor, tracked);
        else if (tracked->match && !is_over(monitor, tracked->match))
            open_anew(findings, tracked);
        else if (tracked->is_open)
            take_end_of_stretch(tracked, verdict);
        settle(monitor, tracked,
               !tracked->match && (scope == JUDGE_ALL || finding_kind_is_stoppage(tracked->kind)));
    }
}
