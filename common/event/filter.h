/* SPDX-License-Identifier: Apache-2.0 */
/* Which events a reader wants, from the daemon or from a file. */
#pragma once

#include "common/base/parse.h"
#include "common/event/type-filter.h"

struct filter {
    uint32_t pid; /* 0 for all */
    struct core_set cores;
    bool has_types;
    struct type_filter types;
    uint64_t since_ns; /* Unix time; 0 for all */
};

#define FILTER_ALL ((struct filter){.cores = CORE_SET_ALL})

/* Whether the filter passes over some events of a core that it wants. */
static inline bool filter_is_partial(const struct filter *filter) {
    return filter->has_types || filter->since_ns > 0;
}

/* Leaves the pid and the cores to the caller, who can skip whole rings by them. */
static inline bool filter_wants(const struct filter *filter, const struct event *event) {
    return event->record.timestamp_ns >= filter->since_ns &&
           (!filter->has_types || type_filter_wants(&filter->types, event));
}
