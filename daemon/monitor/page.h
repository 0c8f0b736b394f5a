/* SPDX-License-Identifier: Apache-2.0 */
/* Writes Prometheus's text format, version 0.0.4. Every name gets the prefix nrt_trace_. */
#pragma once

#include "common/base/buffer.h"

/* Set `out` and `job`, and zero the rest. */
struct page {
    struct buffer *out;
    const char *job;      /* the one that the page is about, or NULL */
    const char *metric;   /* of the present family */
    struct buffer labels; /* of the present sample, each followed by a comma */
};

void page_family(struct page *page, const char *metric, const char *type, const char *help);
/* A counter if its name ends in _total, and otherwise a gauge. */
void page_plain_family(struct page *page, const char *metric, const char *help);

void page_label(struct page *page, const char *name, struct text value);

/* Adds a line, and then drops the labels past `keep` bytes. */
void page_sample(struct page *page, const char *suffix, uint64_t value, bool is_ns, size_t keep);

/* The buckets are not cumulative, and the last has no bound. Drops the labels. */
void page_histogram(struct page *page, const uint64_t *bounds_ns, const uint64_t *buckets, size_t count,
                    uint64_t sum_ns);
