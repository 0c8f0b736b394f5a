/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/page.h"

#include "analysis/judge/attempts.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

/* Past this, a job without findings is only counted. */
#define QUIET_JOBS_MAX 8U

struct page {
    struct buffer out;
    const struct verdict *verdict;
    size_t quiet_jobs;
};

static bool has_member(const struct job *job, const struct core *core) {
    const struct member *member;

    JOB_FOREACH(member, job)
        if (member->core == core)
            return true;
    return false;
}

static void put_finding_section(struct buffer *out, const struct finding *finding) {
    buffer_printf(out, "<section class=\"%s\">", finding_is_fault(finding) ? "fault" : "note");
    html_element(out, "h3", "%s", FINDING_HEADING(finding));
    html_element(out, "p", "%s", finding->message.data);
    if (finding->advice.size > 0)
        html_element(out, "p", "Next: %s", finding->advice.data);
    buffer_printf(out, "</section>\n");
}

/* Both lists are in the order of ranks. */
static void mark_culprits(const struct job *job, const struct finding *finding, bool *culprits) {
    for (size_t i = 0, next = 0; i < job->count && next < finding->culprits.count; i++)
        if (job->members[i].core == finding->culprits.items[next]) {
            culprits[i] = true;
            next++;
        }
}

static void put_job(struct job *job, void *context) {
    struct page *page = context;
    const struct finding *findings = page->verdict->findings;
    const struct origin *origin = &job->members->core->process->origin;
    CLEANUP(freep) bool *culprits = calloc(job->count, sizeof(*culprits));
    size_t first = 0, end = page->verdict->count;

    while (first < end && !has_member(job, findings[first].subject))
        first++;
    job->failed = !culprits;
    if (!culprits || (first == end && (job->ranks == 0 || ++page->quiet_jobs > QUIET_JOBS_MAX)))
        return;

    html_element(&page->out, "h2", "%s%s: %s rank%s", origin->job_id[0] ? "Job " : "A job without an id",
                 origin->job_id, SHOW_COUNT(job->ranks), PLURAL(job->ranks));
    if (first == end)
        html_element(&page->out, "p", "%s.", all_clear_words(page->verdict));
    for (size_t i = first; i < end; i++)
        if (has_member(job, findings[i].subject)) {
            put_finding_section(&page->out, &findings[i]);
            mark_culprits(job, &findings[i], culprits);
        }
    put_heat_map(&page->out, job, culprits);
    put_usual_steps(&page->out, job, culprits);
}

int page_print(const struct verdict *verdict, const struct trace_source *source) {
    struct page page = {.verdict = verdict};
    size_t count;
    const struct core *const *cores = (const struct core *const *)source_cores(source, &count);

    html_begin(
        &page.out, "Diagnosis",
        ".culprit{fill:#c62828;font-weight:bold}i{display:inline-block;width:.8em;height:.8em;margin-right:.4em}");

    int r = jobs_visit(cores, count, put_job, &page);
    if (verdict->jobs == 0 && verdict->count == 0)
        html_element(&page.out, "p", "The input has no job.");
    if (page.quiet_jobs > QUIET_JOBS_MAX)
        html_element(&page.out, "p", "Nothing was found in %s more jobs.",
                     SHOW_COUNT(page.quiet_jobs - QUIET_JOBS_MAX));
    html_end(&page.out);
    r = r < 0 ? r : print_json(&page.out);
    buffer_release(&page.out);
    return r;
}
