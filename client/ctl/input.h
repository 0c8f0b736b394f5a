/* SPDX-License-Identifier: Apache-2.0 */
/* The events that a verb works on: a saved trace, or all that the daemon holds, without consuming it.
 * Either way they pass through the one trace reader and the flags of selection.h. */
#pragma once

#include "common/base/error.h"
#include "common/event/event.h"

/* The event lasts until the handler returns. A negative result ends the reading. */
typedef int (*input_handler)(void *context, const struct event *event, struct error *error);

struct input_totals {
    uint64_t events;
    uint64_t lost; /* live: no longer in the rings; saved: gaps in nc_local_id */
    uint64_t invalid;
};

/* `path` is a file, "-" for stdin, or NULL for the daemon. Events carry their pid and producer where
 * the source gives them. Long work shows a progress line on a terminal. If there are no events, a
 * notice says why. The events' `names` are gone when this returns. */
int input_read(const char *path, input_handler handler, void *context, struct input_totals *ret,
               struct error *error);
