/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the window out of the folders of one or more hosts' histories. It opens only the files of that
 * window. Roll-ups stand in for the minutes whose executions have aged out, and for all when those are too
 * many. Folders of one host may overlap, and a row that is in several counts once. */
#pragma once

#include "analysis/read/source-history.h"
#include "client/ctl/history/sink.h"

/* `folders` are for layout_list(). Without a sink, the source keeps the executions for the judge. Notices
 * tell of roll-ups, gaps and damage, and what the history covers if the window is empty. */
int history_read(struct trace_source *source, char *const *folders, size_t count, struct interval window,
                 struct sink *sink, struct error *error);
