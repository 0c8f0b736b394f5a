/* SPDX-License-Identifier: Apache-2.0 */
/* Does for a saved trace what the daemon does for a fetch: applies a filter, and counts what is missing.
 * Each core of a process numbers its events one by one, so whatever it lacks between its lowest and highest
 * nc_local_id was lost, or filtered out before the trace was saved. */
#pragma once

#include "common/event/filter.h"

/* Set `filter`, and zero the rest. */
struct saved_filter {
    const struct filter *filter;

    struct saved_core *cores;
    struct saved_core *latest;
    uint64_t settled; /* what was missing from cores that have been forgotten */
};

void saved_filter_release(struct saved_filter *saved);

/* Give it every event, in order. Returns 1 if it is wanted, 0 if not, or -ENOMEM. */
int saved_filter_take(struct saved_filter *saved, const struct event *event);

uint64_t saved_filter_missing(const struct saved_filter *saved);
