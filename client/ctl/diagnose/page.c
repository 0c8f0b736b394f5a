/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/page.h"

#include "analysis/judge/attempts.h"
#include "client/ctl/diagnose/card.h"
#include "client/ctl/diagnose/step-view.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <inttypes.h>

/* Past these, a finding goes without its proof, and a job that has none is only counted. */
#define PROOFS_MAX 24U
#define QUIET_JOBS_MAX 8U

struct page {
    const struct verdict *verdict;
    bool *is_shown;      /* for each finding */
    struct buffer title; /* of the last job */
    struct buffer index;
    struct buffer faulty; /* jobs with a fault come first */
    struct buffer others;
    size_t jobs, faults, quiet_jobs;
    size_t proofs[2]; /* of notes, and of faults */
    uint64_t latest_ns;
};

static void page_release(struct page *page) {
    free(page->is_shown);
    buffer_release(&page->title);
    buffer_release(&page->index);
    buffer_release(&page->faulty);
    buffer_release(&page->others);
}

/* Proofs */

static bool is_of_slowness(const struct finding *finding) {
    return finding->kind == FINDING_STRAGGLER || finding->kind == FINDING_SLOWDOWN ||
           (finding->slow.reason != SLOW_NONE && finding->kind != FINDING_UNDECIDED);
}

/* Without a finding, they are the job's usual steps. */
static int put_steps(struct buffer *out, struct job_steps *steps, struct job *job,
                     const struct finding *finding) {
    CLEANUP(step_view_release) struct step_view view = {0};
    int r = steps->job ? 0 : job_steps_init(steps, job);

    if (r < 0 || (r = step_view_init(&view, steps, finding)) <= 0)
        return r;
    put_steps_over_time(out, &view);
    put_beside_peers(out, &view);
    put_heat_map(out, &view);
    return 1;
}

/* Returns whether it has shown one. */
static bool put_proof(struct page *page, struct buffer *out, struct job_steps *steps, struct job *job,
                      const struct finding *finding) {
    int r = 0;

    if (finding->stop.row_count == 0 && !is_of_slowness(finding) && !finding_kind_is_stoppage(finding->kind))
        return false;
    /* Most traces of a healthy job end in the middle of a step. */
    if (finding->kind == FINDING_UNFINISHED && finding->duration_ns < NS_PER_SEC)
        return false;
    if (page->proofs[finding_is_fault(finding)]++ >= PROOFS_MAX) {
        html_element(out, "p class=\"muted\"",
                     "This page has no room for the evidence. Narrow it with --job or --since.");
        return true;
    }
    if (finding->stop.row_count > 0) {
        put_last_moments(out, &finding->stop);
        return true;
    }
    if (is_of_slowness(finding))
        r = put_steps(out, steps, job, finding);
    if (r == 0)
        html_element(out, "p class=\"muted\"", "Only the verdict was kept, without %s.",
                     is_of_slowness(finding) ? "the steps" : "the last moments of the ranks");
    job->failed |= r < 0;
    return true;
}

/* Jobs */

static bool has_member(const struct job *job, const struct core *core) {
    const struct member *member;

    if (!streq(job->members->core->process->origin.job_id, core->process->origin.job_id))
        return false;
    JOB_FOREACH(member, job)
        if (member->core == core)
            return true;
    return false;
}

static void put_job_title(struct buffer *out, const struct job *job) {
    const struct origin *origin = &job->members->core->process->origin;

    buffer_clear(out);
    buffer_printf(out, "%s%s", origin->job_id[0] ? "Job " : "A job without an id",
                  PRINTABLE(text_of(origin->job_id)));
    if (origin->restart > 0)
        buffer_printf(out, ", restart %" PRIu32, origin->restart);
    buffer_printf(out, ": %s", SHOW_COUNT(job->ranks));
    if (job_has_unseen(job))
        buffer_printf(out, " of %s", SHOW_COUNT(job->world_size));
    buffer_printf(out, " rank%s", PLURAL(MAX(job->ranks, job->world_size)));
    buffer_append_char(out, '\0');
}

/* Adds the job's faults, or its notes. Only the first of those needs a proof. Returns how many there are. */
static size_t put_findings(struct page *page, struct buffer *out, struct job_steps *steps, struct job *job,
                           bool faults, bool *has_proof) {
    size_t count = 0;

    for (size_t i = 0; i < page->verdict->count; i++) {
        const struct finding *finding = &page->verdict->findings[i];

        if (page->is_shown[i] || finding_is_fault(finding) != faults || !has_member(job, finding->subject))
            continue;
        page->is_shown[i] = true;
        count++;
        put_card(out, finding, i, 0);
        if (faults)
            put_card_link(&page->index, finding, i);
        if (faults || !*has_proof)
            *has_proof |= put_proof(page, out, steps, job, finding);
    }
    return count;
}

static void put_job(struct job *job, void *context) {
    struct page *page = context;
    CLEANUP(job_steps_release) struct job_steps steps = {0};
    CLEANUP(buffer_release) struct buffer body = {0};
    bool has_proof = false;
    size_t faults = put_findings(page, &body, &steps, job, true, &has_proof);
    size_t notes = put_findings(page, &body, &steps, job, false, &has_proof);
    struct buffer *out = faults > 0 ? &page->faulty : &page->others;

    if (faults + notes == 0 && (job->ranks == 0 || ++page->quiet_jobs > QUIET_JOBS_MAX))
        return;
    if (!has_proof && faults == 0 && page->proofs[0]++ < PROOFS_MAX)
        job->failed |= put_steps(&body, &steps, job, NULL) < 0;
    page->jobs++;
    page->faults += faults;
    page->latest_ns = MAX(page->latest_ns, job->members->core->process->now_ns);
    put_job_title(&page->title, job);
    if (page->verdict->jobs > 1 && !page->title.failed)
        html_element(out, "h2", "%s%s", page->title.data, faults + notes > 0 ? "" : ", and no finding");
    html_include(out, &body);
}

/* A long history lets go of the cores of jobs that are over. */
static void put_the_rest(struct page *page) {
    for (size_t i = 0; i < page->verdict->count; i++) {
        const struct finding *finding = &page->verdict->findings[i];

        if (page->is_shown[i])
            continue;
        put_card(finding_is_fault(finding) ? &page->faulty : &page->others, finding, i, 0);
        if (finding_is_fault(finding))
            put_card_link(&page->index, finding, i);
        page->faults += finding_is_fault(finding);
    }
}

/* The whole */

static void put_lines(struct buffer *out, const char *tag, struct buffer *text) {
    for (struct text lines = buffer_text(text), line; text->size > 0 && text_split(&lines, '\n', &line);)
        if (line.size > 0)
            html_element(out, tag, "%.*s", TEXT_ARG(line));
    out->failed |= text->failed;
    buffer_clear(text);
}

static void put_page(struct buffer *out, const struct page *page, const struct trace_source *source) {
    CLEANUP(buffer_release) struct buffer text = {0};
    const struct snapshot_header *evidence = &source_totals(source)->evidence;

    out->failed |= page->title.failed;
    html_begin(out,
               page->verdict->jobs == 1 && page->jobs > 0 && !out->failed ? page->title.data : "Diagnosis");
    if (page->faults == 0) {
        put_all_clear(&text, page->verdict);
        buffer_printf(out, "<section>");
        put_lines(out, "p", &text);
        buffer_printf(out, "</section>\n");
    } else if (page->faults > 1) {
        buffer_printf(out, "<nav><ul>");
        html_include(out, &page->index);
        buffer_printf(out, "</ul></nav>\n");
    }
    html_include(out, &page->faulty);
    html_include(out, &page->others);
    if (page->quiet_jobs > QUIET_JOBS_MAX)
        html_element(out, "p", "Not shown: %s more without a finding.",
                     SHOW_COUNT(page->quiet_jobs - QUIET_JOBS_MAX));
    if (evidence->trigger[0])
        html_element(out, "p class=\"muted\"", "The daemon of %s saved this evidence at %s: %s",
                     evidence->host, SHOW_TIME(evidence->taken_ns), evidence->message);
    html_end(out, page->latest_ns);
}

int page_print(const struct verdict *verdict, const struct trace_source *source) {
    CLEANUP(page_release) struct page page = {verdict, .is_shown = calloc(verdict->count + 1, sizeof(bool))};
    CLEANUP(buffer_release) struct buffer out = {0};
    size_t count;
    const struct core *const *cores = (const struct core *const *)source_cores(source, &count);

    if (!page.is_shown || jobs_visit(cores, count, put_job, &page) < 0)
        return -ENOMEM;
    put_the_rest(&page);
    put_page(&out, &page, source);
    return print_json(&out);
}
