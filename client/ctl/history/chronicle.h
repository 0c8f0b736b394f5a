/* SPDX-License-Identifier: Apache-2.0 */
/* What `history` shows: the jobs, hosts, incidents and gaps of a window. */
#pragma once

#include "analysis/judge/judge.h"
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
    struct verdict verdict;
    struct chronicle_gap *gaps;
    size_t gap_count;
    size_t gap_capacity;
};

/* Each adds the whole of its output. */
void chronicle_put_text(struct buffer *out, const struct chronicle *chronicle);
void chronicle_put_json(struct buffer *out, const struct chronicle *chronicle);
void chronicle_put_html(struct buffer *out, const struct chronicle *chronicle);
