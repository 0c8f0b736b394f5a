/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/chronicle.h"

#include "client/ctl/diagnose/verdict.h"
#include "common/base/clock.h"
#include "common/base/show.h"

#include <math.h>
#include <stdio.h>

#define TEXT_COLUMNS 72U

#define WHOLE(ns) ((uint64_t)fmin(ns, 1e18))
#define DURATION(ns) SHOW_DURATION(WHOLE(ns))

/* Words and columns, for every format */

static double share_waiting(const struct bin *bin) {
    return bin_wait(bin) / fmax(bin_mean(bin, PART_COUNT), 1);
}

const char *describe_job(char *out, const struct job_account *job) {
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

const char *describe_change(char *out, const struct change *change) {
    snprintf(out, SENTENCE_MAX,
             "From %.19s to %.19s a step took %s instead of %s (%+.0f%%), with %s in %s instead of %s.",
             SHOW_TIME(change->time.start_ns), SHOW_TIME(change->time.stop_ns), DURATION(change->step_ns),
             DURATION(change->usual_step_ns), 100 * (change->step_ns / fmax(change->usual_step_ns, 1) - 1),
             DURATION(change->part_ns), part_phrases[change->part], DURATION(change->usual_part_ns));
    return out;
}

const char *describe_repeats(char *out, const struct job_account *job) {
    snprintf(out, SENTENCE_MAX,
             "%s step%s done again after a restart. The %s that this cost count under restarts.",
             SHOW_COUNT(job->repeated_steps), job->repeated_steps == 1 ? " was" : "s were",
             SHOW_DURATION(job->repeated_ns));
    return out;
}

void step_series_chart(const struct step_series *series, size_t columns, struct step_chart *chart) {
    chart->count = MIN(columns, series->count);
    for (size_t i = 0; i < chart->count; i++) {
        size_t from = i * series->count / chart->count, to = (i + 1) * series->count / chart->count;
        struct interval time = {step_series_time(series, from), step_series_time(series, to)};
        struct bin sum = step_series_sum(series, from, to);

        chart->columns[i] = (struct step_column){time, bin_mean(&sum, PART_COUNT), bin_wait(&sum), false};
        for (size_t k = 0; k < series->change_count; k++)
            chart->columns[i].is_marked |= interval_overlap(series->changes[k].time, time) > 0;
    }
    step_chart_fit(chart);
}

size_t count_blamed_hosts(const struct chronicle *chronicle) {
    size_t count = 0;

    while (count < chronicle->host_count && chronicle->hosts[count].findings > 0)
        count++;
    return count;
}

/* The terminal */

static void put_bars(struct buffer *out, const struct step_chart *chart, bool of_waiting) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double most = 0;

    if (chart->count == 0)
        return;
    buffer_printf(out, "  %-8s", of_waiting ? "waiting" : "step");
    for (const struct step_column *column = chart->columns; column < chart->columns + chart->count;
         column++) {
        double ns = of_waiting ? column->wait_ns : column->step_ns;

        buffer_printf(out, "%s", column->step_ns > 0 ? bars[lround(7 * fmin(ns / chart->top_ns, 1))] : " ");
        most = fmax(most, ns);
    }
    buffer_printf(out, "  up to %s\n", DURATION(most));
}

static void put_marks(struct buffer *out, const struct step_chart *chart) {
    size_t end = chart->count;

    while (end > 0 && !chart->columns[end - 1].is_marked)
        end--;
    for (size_t i = 0; i < end; i++)
        buffer_printf(out, "%s%c%s", i == 0 ? "  changed " : "", chart->columns[i].is_marked ? '^' : ' ',
                      i + 1 == end ? "\n" : "");
}

int decimals_of(double hours) {
    return hours >= 100 || hours <= 0 ? 0 : (int)fmin(fmax(1 - floor(log10(hours)), 1), 6);
}

static void put_account(struct buffer *out, const struct job_account *job) {
    const uint64_t length_ns = interval_length(job->all.time);

    buffer_printf(out, "  Goodput %.1f%% of %s, or of %.*f core-hours\n", 100 * account_goodput(job),
                  SHOW_DURATION(length_ns), HOURS(account_core_hours(job, length_ns)));
    for (enum use use = 0; use < USE_COUNT; use++)
        if (job->all.ns[use] > length_ns / 2000)
            buffer_printf(out, "    %-12s%10s%7.1f%%%12.*f core-hours\n", use_phrases[use],
                          SHOW_DURATION(job->all.ns[use]), 100 * (double)job->all.ns[use] / (double)length_ns,
                          decimals_of(account_core_hours(job, length_ns) / 10),
                          account_core_hours(job, job->all.ns[use]));
    if (job->repeated_steps > 0)
        buffer_printf(out, "  %s\n", describe_repeats((char[SENTENCE_MAX]){0}, job));
}

static const char *show_loss(char *out, uint64_t ns) {
    return ns > 0 ? show_duration(out, ns) : "-";
}

static void put_host_row(struct buffer *out, const struct host_account *host) {
    char cell[SHOW_MAX];

    buffer_printf(out, "  %6zu%10zu%11s", host->jobs, host->findings, show_loss(cell, host->lost_ns));
    for (enum blame blame = 0; blame < BLAME_COUNT; blame++)
        buffer_printf(out, "%11s", show_loss(cell, host->blamed_ns[blame]));
    buffer_printf(out, "%12.*f  %s\n", HOURS(host->lost_core_hours), PRINTABLE(text_of(host->host)));
}

static void put_hosts(struct buffer *out, const struct chronicle *chronicle) {
    const size_t blamed = count_blamed_hosts(chronicle);

    if (blamed == 0)
        return;
    buffer_printf(out, "\nHosts with a culprit, %zu of %zu\n  %6s%10s%11s%11s%11s%11s%12s  HOST\n", blamed,
                  chronicle->host_count, "JOBS", "FINDINGS", "LOST", "HARDWARE", "CODE", "UNCLEAR",
                  "CORE-HOURS");
    for (size_t i = 0; i < blamed; i++)
        put_host_row(out, &chronicle->hosts[i]);
}

struct charge {
    const struct job_account *job;
    uint64_t lost_ns;
};

static void put_incident(struct buffer *out, const struct finding *finding, const struct charge *charge) {
    buffer_printf(out, "\n%s\n  %s\n", FINDING_HEADING(finding), finding->message.data);
    if (charge->lost_ns == 0)
        return;
    buffer_printf(out, "  Cost: %s, or %.*f core-hours.", SHOW_DURATION(charge->lost_ns),
                  HOURS(account_core_hours(charge->job, charge->lost_ns)));
    if (cause_names[finding->cause])
        buffer_printf(out, " Cause: %s.", cause_names[finding->cause]);
    buffer_append_char(out, '\n');
}

static void put_incidents(struct buffer *out, const struct chronicle *chronicle) {
    const struct verdict *verdict = &chronicle->verdict;
    CLEANUP(freep) struct charge *charges = calloc(verdict->count + 1, sizeof(*charges));

    out->failed |= !charges;
    JOBS_FOREACH(job, chronicle)
        for (size_t i = 0; charges && i < job->cost_count; i++)
            charges[job->costs[i].finding - verdict->findings] = (struct charge){job, job->costs[i].lost_ns};
    for (size_t i = 0; charges && i < verdict->count; i++)
        put_incident(out, &verdict->findings[i], &charges[i]);
}

void chronicle_put_text(struct buffer *out, const struct chronicle *chronicle) {
    char sentence[SENTENCE_MAX];
    struct step_chart chart;

    JOBS_FOREACH(job, chronicle) {
        step_series_chart(job_series(job), TEXT_COLUMNS, &chart);
        buffer_printf(out, "%sJob %s\n  %s\n", out->size > 0 ? "\n" : "", JOB_NAME(job),
                      describe_job(sentence, job));
        put_account(out, job);
        put_bars(out, &chart, false);
        put_bars(out, &chart, true);
        put_marks(out, &chart);
        for (size_t i = 0; i < job_series(job)->change_count; i++)
            buffer_printf(out, "  %s\n", describe_change(sentence, &job_series(job)->changes[i]));
        if (job->undecided)
            buffer_printf(out, "  Undecided: %s\n", job->undecided);
    }
    put_incidents(out, chronicle);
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
