/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the window out of the folders of one or more hosts' histories, an hour of all hosts at a time. It
 * opens only the files of that window. Roll-ups stand in for executions that are missing, and for all when
 * those are too many. Folders of one host may overlap, and a row that is in several counts once. */
#pragma once

#include "analysis/read/history-options.h"

/* After all other inputs, which are more detailed. `folders` are for layout_list(). */
int history_read(struct trace_source *source, char *const *folders, size_t count,
                 const struct history_options *options, struct error *error);
