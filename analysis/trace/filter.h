/* SPDX-License-Identifier: Apache-2.0 */
/* Which events a reader wants, from the daemon or from a file. */
#pragma once

#include "analysis/trace/clock.h"
#include "common/base/parse.h"
#include "common/event/type-filter.h"

struct user_filter {
    bool is_one;
    uint32_t uid;
};

#define ALL_USERS ((struct user_filter){0})
#define ONE_USER(id) ((struct user_filter){true, (id)})

static inline bool user_filter_wants(struct user_filter users, uint32_t uid) {
    return !users.is_one || users.uid == uid;
}

struct filter {
    struct user_filter users; /* only the daemon applies it */
    uint32_t pid;             /* 0 for all */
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

/* What one core's events have shown of host time so far. A zeroed one has seen none. */
struct filter_clock {
    uint64_t latest_ns;
    struct core_clock device;
};

/* The event's host time. One that has only a device time is placed by what came before it on its core, and
 * gives 0 if nothing did. */
uint64_t filter_clock_time(struct filter_clock *clock, const struct event *event);

/* Whether the event is known to be from before `since_ns`. */
bool filter_is_too_old(const struct filter *filter, struct filter_clock *clock, const struct event *event);

static inline bool filter_wants_type(const struct filter *filter, const struct event *event) {
    return !filter->has_types || type_filter_wants(&filter->types, event);
}

/* Give it each event of a core, in order. It leaves the pid and the cores to the caller, who can skip whole
 * rings by them. */
static inline bool filter_wants(const struct filter *filter, struct filter_clock *clock,
                                const struct event *event) {
    return !(filter->since_ns && filter_is_too_old(filter, clock, event)) && filter_wants_type(filter, event);
}
