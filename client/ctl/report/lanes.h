/* SPDX-License-Identifier: Apache-2.0 */
/* Viewers draw the spans of a track as a stack, and drop or bend one that overlaps another without lying
 * inside it. So a track is split into lanes, in each of which all spans nest. */
#pragma once

#include "client/ctl/report/timeline.h"

#define LANES_MAX 256U
#define LANE_DEPTH_MAX 48U

/* Sorts the slices, outer before inner, and gives each span the first lane in which it fits. Returns the
 * number of lanes. A span that fits in none goes into the last, and is added to `*misfits`. */
size_t lanes_assign(struct slice *slices, size_t count, uint64_t *misfits);
