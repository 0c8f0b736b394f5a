/* SPDX-License-Identifier: Apache-2.0 */
/* The figure of a stop: for the first rank of each group, its last executions and what came after. */
#pragma once

#include "client/ctl/diagnose/rank-groups.h"

void put_lanes(struct buffer *out, const struct rank_groups *groups, const struct stop *stop);

/* How the figure shows that rank's state. */
const char *lane_colour(const struct stop_row *row);
const char *lane_words(const struct stop_row *row);
