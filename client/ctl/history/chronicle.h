/* SPDX-License-Identifier: Apache-2.0 */
/* What `history` shows: the jobs, incidents and gaps of a window. */
#pragma once

#include "analysis/judge/judge.h"
#include "client/ctl/history/step-series.h"

struct chronicle_job {
    const char *id; /* empty for the processes that have none */
    const char *namespace;
    uint32_t uid;
    size_t cores;
    struct interval time;
    struct step_series step_series;
    struct chronicle_job *next;
};

struct chronicle_gap {
    struct interval time;
    char text[640]; /* safe to print */
};

struct chronicle {
    struct chronicle_job *jobs;
    struct verdict verdict;
    struct chronicle_gap *gaps;
    size_t gap_count;
    size_t gap_capacity;
};

/* Each adds the whole of its output. */
void chronicle_put_text(struct buffer *out, const struct chronicle *chronicle);
void chronicle_put_json(struct buffer *out, const struct chronicle *chronicle);
void chronicle_put_html(struct buffer *out, const struct chronicle *chronicle);
