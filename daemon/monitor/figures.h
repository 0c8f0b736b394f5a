/* SPDX-License-Identifier: Apache-2.0 */
/* What is published about a core, in JSON and for Prometheus alike. A new figure is a row in figures.c. */
#pragma once

#include "daemon/monitor/monitor.h"

struct figure {
    const char *key;    /* in JSON; one that ends in _ns is in seconds for Prometheus */
    const char *metric; /* after "nrt_trace_"; one that ends in _total is a counter */
    const char *help;
    size_t offset; /* in struct meter */
};

/* Each list ends with a zeroed row. */
extern const struct figure scalar_figures[];    /* of uint64_t */
extern const struct figure rank_figures[];      /* the same, labelled with their origin for Prometheus */
extern const struct figure histogram_figures[]; /* of struct histogram */

static inline const void *figure_of(const struct figure *figure, const struct meter *meter) {
    return (const char *)meter + figure->offset;
}

/* Each has the processes of `job`, or of all for NULL. This one adds members to an open object. */
void figures_to_json(struct monitor *monitor, const char *job, struct json *json);

/* In the text format, version 0.0.4. */
void figures_to_prometheus(struct monitor *monitor, const char *job, struct buffer *out);
