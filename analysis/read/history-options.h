/* SPDX-License-Identifier: Apache-2.0 */
/* What a caller wants of a history, and where its rows and notices go. */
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
