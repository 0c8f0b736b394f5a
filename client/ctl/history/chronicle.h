/* SPDX-License-Identifier: Apache-2.0 */
/* What `history` shows: the jobs, hosts, incidents and gaps of a window. */
#pragma once

#include "analysis/judge/judge.h"
#include "client/ctl/chart.h"
#include "client/ctl/history/step-series.h"

static inline const struct step_series *job_series(const struct job_account *job) {
    return job->user;
}

struct chronicle_gap {
    struct interval time;
    char text[640]; /* safe to print */
};

struct chronicle {
    const struct job_account *jobs;
    const struct host_account *hosts; /* the costliest first */
    size_t host_count;
    struct verdict verdict; /* the incidents, in order of time */
    struct chronicle_gap *gaps;
    size_t gap_count;
    size_t gap_capacity;
};

#define JOBS_FOREACH(job, chronicle) \
    for (const struct job_account *job = (chronicle)->jobs; job; job = job->next)

/* For every format. Each returns `out`, which has room for SENTENCE_MAX bytes. */
#define SENTENCE_MAX 512
const char *describe_job(char *out, const struct job_account *job);
const char *describe_repeats(char *out, const struct job_account *job);
const char *describe_change(char *out, const struct change *change);

/* The two arguments of "%.*f", for at least two digits however small it is. */
#define HOURS(hours) decimals_of(hours), (hours)
int decimals_of(double hours);

/* In at most so many columns. Those of a change are marked. */
void step_series_chart(const struct step_series *series, size_t columns, struct step_chart *chart);

/* Those with a culprit, which come first. */
size_t count_blamed_hosts(const struct chronicle *chronicle);

/* Each adds the whole of its output. */
void chronicle_put_text(struct buffer *out, const struct chronicle *chronicle);
void chronicle_put_json(struct buffer *out, const struct chronicle *chronicle);
void chronicle_put_html(struct buffer *out, const struct chronicle *chronicle);
