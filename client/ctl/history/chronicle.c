/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/chronicle.h"

#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/html.h"
#include "common/base/clock.h"
#include "common/base/show.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#define TEXT_COLUMNS 72U
#define CHART_COLUMNS 480U
#define CHART_WIDTH 960.0
#define CHART_HEIGHT 160.0
#define SENTENCE_MAX 512

#define WHOLE(ns) ((uint64_t)fmin(ns, 1e18))
#define DURATION(ns) SHOW_DURATION(WHOLE(ns))
#define JOBS_FOREACH(job, chronicle) \
    for (const struct job_account *job = (chronicle)->jobs; job; job = job->next)

/* Words and columns, for every format */

static double share_waiting(const struct bin *bin) {
    return bin_wait(bin) / fmax(bin_mean(bin, PART_COUNT), 1);
}

static const char *describe_job(char *out, const struct job_account *job) {
    struct bin all = step_series_sum(job_series(job), 0, job_series(job)->count);

    int size = snprintf(out, SENTENCE_MAX, "%s core%s, %s to %s", SHOW_COUNT(job->cores), PLURAL(job->cores),
                        SHOW_TIME(job->all.time.start_ns), SHOW_TIME(job->all.time.stop_ns));

    if (job->restarts > 0)
        size += sprintf(out + size, ", %s restart%s", SHOW_COUNT(job->restarts), PLURAL(job->restarts));
    size += sprintf(out + size, ": %s executions", SHOW_COUNT(WHOLE(all.count)));
    if (job->steps > 0)
        size += sprintf(out + size, ", %s a step, %.0f%% of it waiting", SHOW_DURATION(job->step_ns),
                        100 * share_waiting(&all));
    if (job->memory_bytes > 0)
        sprintf(out + size, ", up to %s of a device's memory", SHOW_BYTES(job->memory_bytes));
    return out;
}

static const char *describe_change(char *out, const struct change *change) {
    snprintf(out, SENTENCE_MAX,
             "From %.19s to %.19s a step took %s instead of %s (%+.0f%%), with %s in %s instead of %s.",
             SHOW_TIME(change->time.start_ns), SHOW_TIME(change->time.stop_ns), DURATION(change->step_ns),
             DURATION(change->usual_step_ns), 100 * (change->step_ns / fmax(change->usual_step_ns, 1) - 1),
             DURATION(change->part_ns), part_phrases[change->part], DURATION(change->usual_part_ns));
    return out;
}

struct chart {
    size_t columns;
    double step_ns[CHART_COLUMNS]; /* 0 where nothing ran */
    double wait_ns[CHART_COLUMNS];
    double top_ns;
    double tallest_ns;
};

/* A few tall columns are cut off, so that a pause does not flatten the rest. */
static void draw(const struct step_series *step_series, size_t columns, struct chart *chart) {
    uint64_t heights[CHART_COLUMNS];
    size_t count = 0;

    *chart = (struct chart){.columns = MIN(columns, step_series->count), .top_ns = 1};
    for (size_t i = 0; i < chart->columns; i++) {
        struct bin sum = step_series_sum(step_series, i * step_series->count / chart->columns,
                                         (i + 1) * step_series->count / chart->columns);

        chart->step_ns[i] = bin_mean(&sum, PART_COUNT);
        chart->wait_ns[i] = bin_wait(&sum);
        chart->tallest_ns = fmax(chart->tallest_ns, chart->step_ns[i]);
        if (sum.count > 0)
            heights[count++] = WHOLE(chart->step_ns[i]);
    }
    if (count > 0)
        chart->top_ns =
            fmin(fmax(chart->tallest_ns, 1), 8 * (double)select_nth(heights, count, count / 2) + 1);
}

/* The terminal */

static void put_bars(struct buffer *out, const char *label, const struct chart *chart, const double *values) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double most = 0;

    buffer_printf(out, "  %-8s", label);
    for (size_t i = 0; i < chart->columns; i++) {
        buffer_printf(out, "%s",
                      chart->step_ns[i] > 0 ? bars[lround(7 * fmin(values[i] / chart->top_ns, 1))] : " ");
        most = fmax(most, values[i]);
    }
    buffer_printf(out, "  up to %s\n", DURATION(most));
}

static void put_marks(struct buffer *out, const struct step_series *step_series, size_t columns) {
    size_t column = 0;

    for (const struct change *change = step_series->changes;
         change < step_series->changes + step_series->change_count; change++) {
        size_t from = (change->time.start_ns / step_series->width_ns - step_series->first) * columns /
                      step_series->count;
        size_t last = ((change->time.stop_ns - 1) / step_series->width_ns - step_series->first) * columns /
                      step_series->count;

        for (buffer_printf(out, "%s", change == step_series->changes ? "  changed " : ""); column <= last;
             column++)
            buffer_append_char(out, column >= from ? '^' : ' ');
    }
    buffer_printf(out, "%s", column > 0 ? "\n" : "");
}

static void put_account(struct buffer *out, const struct job_account *job) {
    const uint64_t length_ns = interval_length(job->all.time);

    buffer_printf(out, "  Goodput %.1f%% of %s, or of %.2f core-hours\n", 100 * account_goodput(job),
                  SHOW_DURATION(length_ns), account_core_hours(job, length_ns));
    for (enum use use = 0; use < USE_COUNT; use++)
        if (job->all.ns[use] > length_ns / 2000)
            buffer_printf(out, "    %-12s%10s%7.1f%%%12.2f core-hours\n", use_phrases[use],
                          SHOW_DURATION(job->all.ns[use]), 100 * (double)job->all.ns[use] / (double)length_ns,
                          account_core_hours(job, job->all.ns[use]));
    if (job->repeated_steps > 0)
        buffer_printf(out,
                      "  %s step%s done again after a restart. The %s that this cost count under restarts.\n",
                      SHOW_COUNT(job->repeated_steps), job->repeated_steps == 1 ? " was" : "s were",
                      SHOW_DURATION(job->repeated_ns));
}

static const char *show_loss(char *out, uint64_t ns) {
    return ns > 0 ? show_duration(out, ns) : "-";
}

static void put_host_row(struct buffer *out, const struct host_account *host) {
    char cell[SHOW_MAX];

    buffer_printf(out, "  %6zu%10zu%11s", host->jobs, host->findings, show_loss(cell, host->lost_ns));
    for (enum blame blame = 0; blame < BLAME_COUNT; blame++)
        buffer_printf(out, "%11s", show_loss(cell, host->blamed_ns[blame]));
    buffer_printf(out, "%12.2f  %s\n", host->lost_core_hours, PRINTABLE(text_of(host->host)));
}

static void put_hosts(struct buffer *out, const struct chronicle *chronicle) {
    size_t blamed = 0;

    while (blamed < chronicle->host_count && chronicle->hosts[blamed].findings > 0)
        blamed++;
    if (blamed == 0)
        return;
    buffer_printf(out, "\nHosts with a culprit, %zu of %zu\n  %6s%10s%11s%11s%11s%11s%12s  HOST\n", blamed,
                  chronicle->host_count, "JOBS", "FINDINGS", "LOST", "HARDWARE", "CODE", "UNCLEAR",
                  "CORE-HOURS");
    for (size_t i = 0; i < blamed; i++)
        put_host_row(out, &chronicle->hosts[i]);
}

void chronicle_put_text(struct buffer *out, const struct chronicle *chronicle) {
    char sentence[SENTENCE_MAX];
    struct chart chart;

    JOBS_FOREACH(job, chronicle) {
        draw(job_series(job), TEXT_COLUMNS, &chart);
        buffer_printf(out, "%sJob %s\n  %s\n", out->size > 0 ? "\n" : "", JOB_NAME(job),
                      describe_job(sentence, job));
        put_account(out, job);
        put_bars(out, "step", &chart, chart.step_ns);
        put_bars(out, "waiting", &chart, chart.wait_ns);
        put_marks(out, job_series(job), chart.columns);
        for (size_t i = 0; i < job_series(job)->change_count; i++)
            buffer_printf(out, "  %s\n", describe_change(sentence, &job_series(job)->changes[i]));
    }
    for (size_t i = 0; i < chronicle->verdict.count; i++)
        buffer_printf(out, "\n%s\n  %s\n", FINDING_HEADING(&chronicle->verdict.findings[i]),
                      chronicle->verdict.findings[i].message.data);
    put_hosts(out, chronicle);
    for (size_t i = 0; i < chronicle->gap_count; i++)
        buffer_printf(out, "%s%s\n", i == 0 ? "\n" : "", chronicle->gaps[i].text);
}

/* JSON */

static void put_time(struct json *json, struct interval time) {
    json_u64(json, "start_ns", time.start_ns);
    json_u64(json, "stop_ns", time.stop_ns);
}

static void put_steps(struct json *json, const struct bin *bin) {
    json_u64(json, "executions", WHOLE(bin->count));
    json_u64(json, "step_ns", WHOLE(bin_mean(bin, PART_COUNT)));
    json_u64(json, "wait_ns", WHOLE(bin_wait(bin)));
}

static void put_change(struct json *json, const struct change *change) {
    json_object(json, NULL);
    put_time(json, change->time);
    json_u64(json, "step_ns", WHOLE(change->step_ns));
    json_u64(json, "usual_step_ns", WHOLE(change->usual_step_ns));
    json_string(json, "part", part_keys[change->part]);
    json_u64(json, "part_ns", WHOLE(change->part_ns));
    json_u64(json, "usual_part_ns", WHOLE(change->usual_part_ns));
    json_string(json, "message", describe_change((char[SENTENCE_MAX]){0}, change));
    json_end_object(json);
}

static void put_job(struct json *json, const struct job_account *job) {
    const struct step_series *step_series = job_series(job);
    struct bin all = step_series_sum(step_series, 0, step_series->count);

    json_object(json, NULL);
    job_account_put(json, job);
    json_u64(json, "executions", WHOLE(all.count));
    json_u64(json, "wait_ns", WHOLE(share_waiting(&all) * (double)job->step_ns));
    json_array(json, "changes");
    for (size_t i = 0; i < step_series->change_count; i++)
        put_change(json, &step_series->changes[i]);
    json_end_array(json);
    json_array(json, "series");
    for (size_t i = 0; i < step_series->count; i++)
        if (step_series->bins[i].count > 0) {
            json_object(json, NULL);
            put_time(json, (struct interval){step_series_time(step_series, i),
                                             step_series_time(step_series, i + 1)});
            put_steps(json, &step_series->bins[i]);
            json_end_object(json);
        }
    json_end_array(json);
    json_end_object(json);
}

void chronicle_put_json(struct buffer *out, const struct chronicle *chronicle) {
    struct json json = {.out = out};

    json_object(&json, NULL);
    json_array(&json, "jobs");
    JOBS_FOREACH(job, chronicle)
        put_job(&json, job);
    json_end_array(&json);
    json_array(&json, "hosts");
    for (size_t i = 0; i < chronicle->host_count; i++) {
        json_object(&json, NULL);
        host_account_put(&json, &chronicle->hosts[i]);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_array(&json, "incidents");
    for (size_t i = 0; i < chronicle->verdict.count; i++) {
        const struct finding *finding = &chronicle->verdict.findings[i];
        const char *job_id = finding->subject->process->origin.job_id;

        json_object(&json, NULL);
        json_string(&json, "job_id", job_id[0] ? job_id : NULL);
        finding_put(&json, finding);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_array(&json, "gaps");
    for (size_t i = 0; i < chronicle->gap_count; i++) {
        json_object(&json, NULL);
        put_time(&json, chronicle->gaps[i].time);
        json_string(&json, "message", chronicle->gaps[i].text);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    buffer_append_char(out, '\n');
}

/* HTML */

static void put_area(struct buffer *out, const char *class, const struct chart *chart, const double *values) {
    buffer_printf(out, "<path class=\"%s\" d=\"M0 %g", class, CHART_HEIGHT);
    for (size_t i = 0; i < chart->columns; i++)
        buffer_printf(out, "V%.1fH%.1f", CHART_HEIGHT * (1 - fmin(values[i] / chart->top_ns, 1)),
                      CHART_WIDTH * (double)(i + 1) / (double)chart->columns);
    buffer_printf(out, "V%gZ\"/>\n", CHART_HEIGHT);
}

static void put_band(struct buffer *out, const char *class, const struct step_series *step_series,
                     struct interval time, const char *title) {
    double first = (double)step_series_time(step_series, 0),
           scale = CHART_WIDTH / (double)(step_series->count * step_series->width_ns);

    buffer_printf(out, "<rect class=\"%s\" x=\"%.1f\" width=\"%.1f\" height=\"%g\">", class,
                  fmin(fmax(((double)time.start_ns - first) * scale, 0), CHART_WIDTH - 3),
                  fmax((double)(time.stop_ns - time.start_ns) * scale, 3), CHART_HEIGHT);
    html_element(out, "title", "%s", title);
    buffer_printf(out, "</rect>\n");
}

/* A page is read on other machines, so it names its time zone. */
static void put_legend(struct buffer *out, const struct chart *chart, uint64_t start_ns) {
    time_t seconds = (time_t)(start_ns / NS_PER_SEC);
    char zone[SHOW_MAX] = "", cut[SENTENCE_MAX] = "";

    strftime(zone, sizeof(zone), "%Z", localtime_r(&seconds, &(struct tm){0}));
    if (chart->tallest_ns > chart->top_ns)
        snprintf(cut, sizeof(cut), " Taller columns, of up to %s, are cut off.", DURATION(chart->tallest_ns));
    html_element(
        out, "p class=\"muted\"",
        "Step time in blue, from 0 to %s, and the waiting within it in dark blue.%s Changes are framed "
        "in orange, and incidents are red. Times are in %s.",
        DURATION(chart->top_ns), cut, zone);
}

/* A short job's labels have milliseconds in place of the date. */
static void put_axis(struct buffer *out, const struct step_series *step_series) {
    static const char *const anchors[] = {"start", "middle", "middle", "middle", "end"};
    const size_t parts = ELEMENTSOF(anchors) - 1;
    uint64_t length_ns = step_series->count * step_series->width_ns;

    for (size_t i = 0; i <= parts; i++) {
        double x = CHART_WIDTH * (double)i / (double)parts;
        const char *time = SHOW_TIME(step_series_time(step_series, 0) + length_ns / parts * i);

        buffer_printf(out, "<path class=\"tick\" d=\"M%g %gv4\"/>", x, CHART_HEIGHT);
        buffer_printf(out, "<text x=\"%g\" y=\"%g\" text-anchor=\"%s\">%.19s</text>\n", x, CHART_HEIGHT + 17,
                      anchors[i], length_ns < 60 * NS_PER_SEC ? strchr(time, ' ') + 1 : time);
    }
}

static bool is_of_job(const struct origin *origin, const struct job_account *job) {
    return streq(origin->job_id, job->id) && streq(origin->namespace, job->namespace) &&
           origin->uid == job->uid;
}

static void put_figure(struct buffer *out, const struct chronicle *chronicle, const struct job_account *job) {
    const struct step_series *step_series = job_series(job);
    char sentence[SENTENCE_MAX];
    struct chart chart;

    if (step_series->count == 0)
        return;
    draw(step_series, CHART_COLUMNS, &chart);
    put_legend(out, &chart, job->all.time.start_ns);
    buffer_printf(out, "<svg viewBox=\"0 0 %g %g\" role=\"img\" aria-label=\"step time and waiting\">\n",
                  CHART_WIDTH, CHART_HEIGHT + 20);
    put_area(out, "step", &chart, chart.step_ns);
    put_area(out, "wait", &chart, chart.wait_ns);
    for (size_t i = 0; i < step_series->change_count; i++)
        put_band(out, "change", step_series, step_series->changes[i].time,
                 describe_change(sentence, &step_series->changes[i]));
    for (size_t i = 0; i < chronicle->verdict.count; i++) {
        const struct finding *finding = &chronicle->verdict.findings[i];

        if (is_of_job(&finding->subject->process->origin, job) && finding_is_fault(finding))
            put_band(out, "incident", step_series, (struct interval){finding->since_ns, finding->since_ns},
                     finding->message.data);
    }
    put_axis(out, step_series);
    buffer_printf(out, "</svg>\n");
}

void chronicle_put_html(struct buffer *out, const struct chronicle *chronicle) {
    char sentence[SENTENCE_MAX];

    html_begin(
        out, "nrt-trace history",
        "svg{width:100%;overflow:visible}svg text{font-size:12px;fill:currentColor}.step{fill:#8db8e8}.wait{fill:#2a5d9f}"
        ".tick{stroke:currentColor}.change{fill:transparent;stroke:#f57c00;stroke-width:3}.incident{fill:#d62728}");
    for (size_t i = 0; i < chronicle->verdict.count; i++) {
        const struct finding *finding = &chronicle->verdict.findings[i];

        buffer_printf(out, "<section class=\"%s\">", finding_is_fault(finding) ? "fault" : "note");
        html_element(out, "h2", "%s", FINDING_HEADING(finding));
        html_element(out, "p", "%s", finding->message.data);
        buffer_printf(out, "</section>\n");
    }
    JOBS_FOREACH(job, chronicle) {
        html_element(out, "h2", "Job %s", JOB_NAME(job));
        html_element(out, "p", "%s", describe_job(sentence, job));
        put_figure(out, chronicle, job);
        for (size_t i = 0; i < job_series(job)->change_count; i++)
            html_element(out, "p", "%s", describe_change(sentence, &job_series(job)->changes[i]));
    }
    if (!chronicle->jobs)
        html_element(out, "p", "No execution began in this window.");
    for (size_t i = 0; i < chronicle->gap_count; i++)
        html_element(out, "p class=\"muted\"", "%s", chronicle->gaps[i].text);
    html_end(out);
}
