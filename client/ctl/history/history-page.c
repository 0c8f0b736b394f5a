/* SPDX-License-Identifier: Apache-2.0 */
/* History as one HTML page: an index of jobs on one timeline, the incidents, the hosts, and then each job. */
#include "client/ctl/diagnose/card.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/history/chronicle.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <stdio.h>

/* Past these, those that lost the fewest core-hours are left out. */
#define JOBS_MAX 100U
#define INCIDENTS_MAX 500U
#define HOSTS_MAX 50U
/* Of a drawing's width. Shorter slices are drawn together. */
#define SLICE_WIDTH_MIN 0.002

static const char *const colours[USE_COUNT] = {
    [USE_PRODUCTIVE] = COLOUR_WORK, [USE_STARTUP] = "#7cc6c0", [USE_COMPILE] = "#8e5ea2",
    [USE_CHECKPOINT] = COLOUR_WAIT, [USE_HANG] = COLOUR_FAULT, [USE_RESTART] = "#ec8fb4",
    [USE_SLOW] = COLOUR_SLOW,       [USE_IDLE] = "#e6dfb8",    [USE_UNKNOWN] = COLOUR_UNKNOWN,
};

/* A job or an incident. */
struct item {
    const struct job_account *job; /* NULL for an incident that has cost no job anything */
    const struct finding *finding;
    struct interval time;
    uint64_t lost_ns;
    size_t position;
};

struct items {
    struct item *list;
    size_t count; /* that are shown, in order of time */
    size_t total;
};

struct page {
    const struct chronicle *chronicle;
    struct items jobs, incidents;
    struct time_slice all; /* its uses are added up over jobs */
    double core_hours, productive_core_hours;
    size_t faults, undecided;
};

static void page_release(struct page *page) {
    free(page->jobs.list);
    free(page->incidents.list);
}

/* Choosing */

static double lost_core_hours(const struct item *item) {
    return item->job ? account_core_hours(item->job, item->lost_ns) : 0;
}

static int by_loss(const void *left, const void *right) {
    const struct item *a = left, *b = right;
    int order = a->finding ? COMPARE(finding_is_fault(b->finding), finding_is_fault(a->finding)) : 0;

    order = order != 0 ? order : COMPARE(lost_core_hours(b), lost_core_hours(a));
    return order != 0 ? order : COMPARE(a->position, b->position);
}

static int by_time(const void *left, const void *right) {
    const struct item *a = left, *b = right;
    int order = COMPARE(a->time.start_ns, b->time.start_ns);

    return order != 0 ? order : COMPARE(a->position, b->position);
}

static void choose(struct items *items, size_t max) {
    qsort(items->list, items->total, sizeof(*items->list), by_loss);
    items->count = MIN(items->total, max);
    qsort(items->list, items->count, sizeof(*items->list), by_time);
}

static void take_job(struct page *page, const struct job_account *job) {
    const uint64_t length_ns = interval_length(job->all.time), work_ns = job->all.ns[USE_PRODUCTIVE];

    page->jobs.list[page->jobs.total] =
        (struct item){job, NULL, job->all.time, length_ns - work_ns, page->jobs.total};
    page->jobs.total++;
    page->undecided += job->undecided != NULL;
    interval_widen(&page->all.time, job->all.time);
    page->core_hours += account_core_hours(job, length_ns);
    page->productive_core_hours += account_core_hours(job, work_ns);
    for (enum use use = 0; use < USE_COUNT; use++)
        page->all.ns[use] = saturating_add(page->all.ns[use], job->all.ns[use]);
    for (size_t i = 0; i < job->cost_count; i++) {
        const struct cost *cost = &job->costs[i];
        size_t position = (size_t)(cost->finding - page->chronicle->verdict.findings);

        page->incidents.list[position] =
            (struct item){job, cost->finding, cost->time, cost->lost_ns, position};
    }
}

static int gather(struct page *page) {
    const struct verdict *verdict = &page->chronicle->verdict;
    size_t jobs = 0;

    JOBS_FOREACH(job, page->chronicle)
        jobs++;
    page->jobs.list = calloc(jobs + 1, sizeof(struct item));
    page->incidents.list = calloc(verdict->count + 1, sizeof(struct item));
    if (!page->jobs.list || !page->incidents.list)
        return -ENOMEM;
    for (size_t i = 0; i < verdict->count; i++) {
        const struct finding *finding = &verdict->findings[i];
        uint64_t since_ns = finding->since_ns != 0 ? finding->since_ns : finding->subject->process->now_ns;

        page->incidents.list[page->incidents.total++] =
            (struct item){NULL, finding, {since_ns, since_ns}, 0, i};
        page->faults += finding_is_fault(finding);
    }
    JOBS_FOREACH(job, page->chronicle)
        take_job(page, job);
    choose(&page->jobs, JOBS_MAX);
    choose(&page->incidents, INCIDENTS_MAX);
    return 0;
}

static void put_left_out(struct buffer *out, size_t count, const char *noun) {
    if (count > 0)
        html_element(
            out, "p class=\"muted\"",
            "Not shown: %s more %s%s, which lost the least. Narrow the page with --job or --since, or use --format json.",
            SHOW_COUNT(count), noun, PLURAL(count));
}

/* Timelines */

static void add_slice(struct shape *shapes, const struct scale *scale, const struct time_slice *slice) {
    struct box box = {scale_x(scale, slice->time.start_ns), scale_x(scale, slice->time.stop_ns), 0, 0};

    box.right = MAX(box.right, box.left + SLICE_WIDTH_MIN);
    for (enum use use = 0; use < USE_COUNT; use++, box.bottom = box.top) {
        box.top += (double)slice->ns[use] / (double)MAX(interval_length(slice->time), 1);
        shape_add(&shapes[use], box);
    }
}

static void draw_timeline(struct buffer *out, const struct job_account *job, const struct scale *scale) {
    struct shape shapes[USE_COUNT] = {0};
    struct time_slice sum = {0};

    for (size_t i = 0; i < job->slice_count; i++) {
        interval_widen(&sum.time, job->timeline[i].time);
        for (enum use use = 0; use < USE_COUNT; use++)
            sum.ns[use] += job->timeline[i].ns[use];
        if (i + 1 == job->slice_count ||
            scale_x(scale, job->timeline[i + 1].time.stop_ns) - scale_x(scale, sum.time.start_ns) >
                2 * SLICE_WIDTH_MIN) {
            add_slice(shapes, scale, &sum);
            sum = (struct time_slice){0};
        }
    }
    for (enum use use = 0; use < USE_COUNT; use++)
        shape_draw(out, &shapes[use], colours[use]);
}

/* Each is a link to its card. */
static void draw_faults(struct buffer *out, const struct page *page, const struct job_account *job,
                        const struct scale *scale) {
    for (const struct item *item = page->incidents.list; item < page->incidents.list + page->incidents.count;
         item++)
        if (item->job == job && finding_is_fault(item->finding)) {
            buffer_printf(out, "<a href=\"#f%zu\">", item->position);
            chart_box(out, scale_box(scale, (struct interval){item->time.start_ns, 0}), COLOUR_INK,
                      FINDING_HEADING(item->finding));
            buffer_printf(out, "</a>");
        }
}

/* The parts of the page */

static void put_summary(struct buffer *out, const struct page *page) {
    const struct chronicle *chronicle = page->chronicle;

    if (page->jobs.total == 0)
        html_element(out, "p", "No execution began in this window.");
    else {
        html_element(out, "p class=\"muted\"", "From %.19s to %.19s", SHOW_TIME(page->all.time.start_ns),
                     SHOW_TIME(page->all.time.stop_ns));
        buffer_printf(out, "<dl>");
        html_figure(out, "Goodput", "%.1f%%",
                    100 * page->productive_core_hours / MAX(page->core_hours, 1e-12));
        html_figure(out, "Core-hours not productive", "%.*f of %.*f",
                    HOURS(page->core_hours - page->productive_core_hours), HOURS(page->core_hours));
        html_figure(out, "Jobs", "%s", SHOW_COUNT(page->jobs.total));
        html_figure(out, "Faults", "%s", SHOW_COUNT(page->faults));
        if (page->undecided > 0)
            html_figure(out, "Undecided", "%s job%s", SHOW_COUNT(page->undecided), PLURAL(page->undecided));
        buffer_printf(out, "</dl>\n");
    }
    if (chronicle->gap_count > 0)
        buffer_printf(out, "<p>Something may be missing: see the <a href=\"#gaps\">gaps</a>.</p>\n");
}

static void put_job_link(struct buffer *out, const struct item *item) {
    buffer_printf(out, "<a href=\"#j%zu\">", item->position);
    html_text(out, text_of(JOB_NAME(item->job)));
    buffer_printf(out, "</a>");
}

static void put_overview(struct buffer *out, const struct page *page) {
    CLEANUP(buffer_release) struct buffer sentences = {0};
    const struct scale scale = {.time = page->all.time};

    html_element(out, "h2", "Where the time went");
    chart_begin(out);
    for (const struct item *item = page->jobs.list; item < page->jobs.list + page->jobs.count; item++) {
        buffer_printf(out, "<div>");
        put_job_link(out, item);
        buffer_printf(out, "</div>");
        chart_begin_row(out, page->jobs.count > 16 ? "thin" : "", NULL, false);
        draw_timeline(out, item->job, &scale);
        draw_faults(out, page, item->job, &scale);
        chart_end_row(out);
    }
    chart_axis(out, &scale);
    chart_begin_caption(out);
    for (enum use use = 0; use < USE_COUNT; use++)
        if (page->all.ns[use] > 0)
            chart_key(out, colours[use], use_phrases[use]);
    if (page->faults > 0)
        chart_key(out, COLOUR_INK, "a fault begins");
    buffer_printf(&sentences, "A row is a job. Where colours lie above each other, they share that time.");
    chart_end(out, &sentences);
    put_left_out(out, page->jobs.total - page->jobs.count, "job");
}

static void put_index(struct buffer *out, const struct page *page) {
    html_element(out, "h2 id=\"jobs\"", "Jobs");
    html_begin_table(out, "Job\nGoodput\nLength\nCores\nRestarts\nLost most to");
    for (const struct item *item = page->jobs.list; item < page->jobs.list + page->jobs.count; item++) {
        const struct job_account *job = item->job;
        enum use most = USE_PRODUCTIVE + 1;

        for (enum use use = most; use < USE_COUNT; use++)
            most = job->all.ns[use] > job->all.ns[most] ? use : most;
        buffer_printf(out, "<tr><td>");
        put_job_link(out, item);
        buffer_printf(out, "</td><td>%.1f%%</td>", 100 * account_goodput(job));
        html_duration(out, interval_length(job->all.time));
        buffer_printf(out, "<td>%s</td><td>%zu</td>", SHOW_COUNT(job->cores), job->restarts);
        if (job->all.ns[most] > 0)
            html_element(out, "td", "%s, %s", use_phrases[most], SHOW_DURATION(job->all.ns[most]));
        else
            html_duration(out, 0);
        buffer_printf(out, "</tr>\n");
    }
    html_end_table(out);
}

static void put_incidents(struct buffer *out, const struct page *page) {
    const struct items *incidents = &page->incidents;

    html_element(out, "h2 id=\"incidents\"", "Incidents, in order of time");
    for (const struct item *item = incidents->list; item < incidents->list + incidents->count; item++)
        put_card(out, item->finding, item->position, item->lost_ns);
    put_left_out(out, incidents->total - incidents->count, "incident");
}

static void put_hosts(struct buffer *out, const struct chronicle *chronicle, size_t blamed) {
    html_element(out, "h2 id=\"hosts\"", "Hosts with a culprit: %s of %s", SHOW_COUNT(blamed),
                 SHOW_COUNT(chronicle->host_count));
    html_begin_table(out, "Host\nLost\nHardware\nCode\nUnclear\nCore-hours\nFindings\nJobs");
    for (const struct host_account *host = chronicle->hosts; host < chronicle->hosts + MIN(blamed, HOSTS_MAX);
         host++) {
        buffer_printf(out, "<tr>");
        html_element(out, "td", "%s", host->host);
        html_duration(out, host->lost_ns);
        for (enum blame blame = 0; blame < BLAME_COUNT; blame++)
            html_duration(out, host->blamed_ns[blame]);
        buffer_printf(out, "<td>%.*f</td><td>%zu</td><td>%zu</td></tr>\n", HOURS(host->lost_core_hours),
                      host->findings, host->jobs);
    }
    html_end_table(out);
    put_left_out(out, saturating_sub(blamed, HOSTS_MAX), "host");
}

/* A column that is shorter than a step would often have none. */
static size_t count_columns(const struct job_account *job) {
    const struct step_series *series = job_series(job);

    return MIN(1 + series->count * series->width_ns / 2 / MAX(job->step_ns, 1), STEP_COLUMNS_MAX);
}

static void put_job_figure(struct buffer *out, const struct page *page, const struct job_account *job) {
    CLEANUP(buffer_release) struct buffer sentences = {0};
    const struct scale scale = {.time = job->all.time};
    const struct step_series *series = job_series(job);
    struct step_chart chart;

    chart_begin(out);
    chart_begin_row(out, "", "time went to", false);
    draw_timeline(out, job, &scale);
    draw_faults(out, page, job, &scale);
    chart_end_row(out);
    if (series->count > 0) {
        buffer_printf(&sentences, "A column's height is the mean step. ");
        step_series_chart(series, count_columns(job), &chart);
        step_chart_draw(out, &chart, &scale, &sentences);
        chart_end_row(out);
    }
    chart_axis(out, &scale);
    chart_begin_caption(out);
    if (series->count > 0) {
        chart_key(out, COLOUR_STEP, "the step");
        chart_key(out, COLOUR_WAIT, "the waiting within it");
    }
    if (series->change_count > 0)
        chart_key(out, COLOUR_SLOW, "a step that has changed");
    buffer_printf(&sentences, "The first row has the colours of the table below.");
    chart_end(out, &sentences);
}

static void put_uses(struct buffer *out, const struct job_account *job) {
    html_begin_table(out, "Use\nTime\nShare\nCore-hours");
    for (enum use use = 0; use < USE_COUNT; use++)
        if (job->all.ns[use] > 0)
            buffer_printf(
                out,
                "<tr><td><i style=\"background:%s\"></i>%s</td><td>%s</td><td>%.1f%%</td><td>%.*f</td></tr>\n",
                colours[use], use_phrases[use], SHOW_DURATION(job->all.ns[use]),
                100 * (double)job->all.ns[use] / (double)interval_length(job->all.time),
                HOURS(account_core_hours(job, job->all.ns[use])));
    html_end_table(out);
}

static void put_job(struct buffer *out, const struct page *page, const struct item *item) {
    const struct job_account *job = item->job;
    char sentence[SENTENCE_MAX];

    buffer_printf(out, "<a id=\"j%zu\"></a>", item->position);
    html_element(out, "h2", "Job %s", JOB_NAME(job));
    html_element(out, "p", "%s.", describe_job(sentence, job));
    if (job->undecided) {
        buffer_printf(out, "<section><h3>Undecided</h3>");
        html_element(out, "p", "%s", job->undecided);
        buffer_printf(out, "</section>\n");
    }
    put_job_figure(out, page, job);
    put_uses(out, job);
    if (job->repeated_steps > 0)
        html_element(out, "p", "%s", describe_repeats(sentence, job));
    for (size_t i = 0; i < job_series(job)->change_count; i++)
        html_element(out, "p", "%s", describe_change(sentence, &job_series(job)->changes[i]));
}

static void put_contents(struct buffer *out, const struct page *page, size_t blamed) {
    buffer_printf(out, "<nav>%s%s%s</nav>\n", page->jobs.total > 0 ? "<a href=\"#jobs\">Jobs</a>" : "",
                  page->incidents.total > 0 ? "<a href=\"#incidents\">Incidents</a>" : "",
                  blamed > 0 ? "<a href=\"#hosts\">Hosts</a>" : "");
}

void chronicle_put_html(struct buffer *out, const struct chronicle *chronicle) {
    CLEANUP(page_release) struct page page = {.chronicle = chronicle};
    const size_t blamed = count_blamed_hosts(chronicle);

    if (gather(&page) < 0) {
        out->failed = true;
        return;
    }
    html_begin(out, "History");
    put_summary(out, &page);
    put_contents(out, &page, blamed);
    if (page.jobs.total > 0) {
        put_overview(out, &page);
        put_index(out, &page);
    }
    if (blamed > 0)
        put_hosts(out, chronicle, blamed);
    if (page.incidents.total > 0)
        put_incidents(out, &page);
    for (size_t i = 0; i < page.jobs.count; i++)
        put_job(out, &page, &page.jobs.list[i]);
    if (chronicle->gap_count > 0)
        html_element(out, "h2 id=\"gaps\"", "Gaps");
    for (size_t i = 0; i < chronicle->gap_count; i++)
        html_element(out, "p", "%s", chronicle->gaps[i].text);
    html_end(out, page.all.time.start_ns);
}
