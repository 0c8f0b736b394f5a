/* SPDX-License-Identifier: Apache-2.0 */
/* A line on stderr that shows long work going on. It appears only on a terminal, and only once the work
 * has taken long enough for someone to wonder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *activity; /* "reading" */
    uint64_t due_ns;
    bool shown;
};

struct progress progress_begin(const char *activity);

/* `done` and `total` are in any one unit. A total of 0 is unknown. */
void progress_update(struct progress *progress, uint64_t events, uint64_t done, uint64_t total);

/* Wipes the line. */
void progress_end(struct progress *progress);
