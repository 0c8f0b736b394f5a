/* SPDX-License-Identifier: Apache-2.0 */
/* Brings a source its bytes: from the files and folders that a verb was given, or else from the daemon,
 * without consuming anything. The flags of selection.h apply to both. */
#pragma once

#include "analysis/read/history.h"

#include <limits.h>

#define INPUT_OPERANDS .operands = "[PATH]...", .operands_max = INT_MAX
#define INPUT_HELP \
    "Reads files and folders (- for stdin), or else all that the daemon holds, without consuming it.\n"
#define HISTORY_HELP \
    "A folder may be a history. With no PATH, a window that reaches past the rings reads the daemon's history.\n"

struct input {
    struct source_options options; /* but for the filter, the window and the job */
    bool records_suffice;          /* the daemon need not send events, unless there is a window to cut */
    enum usage_wanted wants_usage; /* for the causes of slowness, or for sampled stacks */
    struct sink *sink;             /* may be NULL */
};

/* `operands` ends with NULL. `*ret` is set before the first handler is called, and the caller frees it even
 * after a failure. Long work shows a progress line on a terminal. Notices say why nothing was found, and what
 * was dropped, cut or unusable; loss is the caller's to tell. */
int input_read(char *const *operands, const struct input *input, struct trace_source **ret,
               struct error *error);
