/* SPDX-License-Identifier: Apache-2.0 */
/* Whether a question without a PATH is for the daemon's history, its memory, or both. */
#pragma once

#include "analysis/model/measure.h"
#include "analysis/read/sink.h"
#include "client/ctl/paths.h"

/* Adds the folders of the daemon's history to `paths`, if the window calls for them. Returns whether the
 * daemon's memory is wanted as well. */
bool live_choose(struct interval window, const struct sink *sink, struct paths *paths);

/* For a report that found nothing in the daemon's memory: a notice, if the daemon has a history. */
void live_point_to_history(void);
