/* SPDX-License-Identifier: Apache-2.0 */
/* Judges a history's hangs and crashes again. Each daemon saw only its own host, so its verdict merely says
 * when to look. The snapshots that all hosts stored at that time go to a source of their own. */
#pragma once

#include "analysis/model/origin.h"
#include "common/base/buffer.h"
#include "common/base/error.h"
#include "history/layout.h"

/* Zeroed, it is empty. */
struct stoppages {
    struct stoppage *items;
    size_t count;
    size_t capacity;
    struct buffer lines;
    struct history_files snapshots;
};

void stoppages_release(struct stoppages *stoppages);

/* A stored verdict, from when it began until it was noticed. The origin must outlast the rest. Fails only
 * with -ENOMEM. */
int stoppages_add(struct stoppages *stoppages, const struct origin *origin, struct interval time,
                  struct text line);
int stoppages_add_file(struct stoppages *stoppages, const struct history_file *snapshots,
                       struct error *error);

/* Gives each verdict to `take`, as a row of incidents. Those that no other host adds to are as they were
 * stored. */
int stoppages_judge(struct stoppages *stoppages, int (*take)(void *context, struct text line), void *context,
                    struct error *error);
