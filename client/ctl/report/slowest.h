/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the core whose executions take the longest, beside those of the other cores on the same model. */
#pragma once

#include "client/ctl/report/summary.h"

/* Sets summary->slowest, and leaves the paces in another order. */
int find_slowest(struct summary *summary);

static inline double slowest_ratio(const struct slowest *slowest) {
    return (double)slowest->mean_ns / (double)MAX(slowest->others_ns, 1);
}
