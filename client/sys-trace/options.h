/* SPDX-License-Identifier: Apache-2.0 */
/* What a tool has asked for, and the same in the daemon's words. */
#pragma once

#include "common/base/parse.h"
#include "common/event/type-filter.h"
#include "common/json/build.h"

#include <nrt-trace/sys-trace.h>

#define TYPE_CHOICES_MAX (EVENT_TYPE_COUNT + TYPE_FILTER_FOREIGN_MAX)

struct type_choice {
    char name[TYPE_FILTER_NAME_MAX + 1];
    bool enabled;
};

struct nrt_sys_trace_config {
    bool cores[CORES_MAX];
    /* The table's types, and then those of a newer runtime that the tool has named. */
    struct type_choice types[TYPE_CHOICES_MAX];
    size_t type_count;
};

struct nrt_sys_trace_fetch_options {
    uint64_t max_events_per_nc;
    bool one_core;
    uint64_t nc_idx;
};

/* Adds the filters to a fetch request. False if they leave no core to fetch from. */
bool options_to_json(const struct nrt_sys_trace_config *config,
                     const struct nrt_sys_trace_fetch_options *options, struct json *request);
