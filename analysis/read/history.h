/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the window out of the folders of one or more hosts' histories, an hour of all hosts at a time. It
 * opens only the files of that window. Roll-ups stand in for executions that are missing, and for all when
 * those are too many. Folders of one host may overlap, and a row that is in several counts once. */
#pragma once

#include "analysis/read/sink.h"
#include "analysis/read/source-history.h"

enum usage_wanted {
    USAGE_UNWANTED,
    USAGE_ENOUGH, /* for the causes of slowness: in a long window, that of some minutes */
    USAGE_WHOLE,
};

struct history_options {
    struct sink *sink;  /* without one, the source keeps the executions for the judge */
    judge_cores *judge; /* for stops that took several hosts, and for jobs that are over */
    /* Tells of roll-ups, gaps and damage, and what the history covers if the window is empty. */
    void (*notice)(const char *format, ...) PRINTF(1, 2);
    enum usage_wanted usage;
};

/* After all other inputs, which are more detailed. `folders` are for layout_list(). */
int history_read(struct trace_source *source, char *const *folders, size_t count,
                 const struct history_options *options, struct error *error);
