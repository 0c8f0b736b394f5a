/* SPDX-License-Identifier: Apache-2.0 */
/* Where the call paths of slow ranks depart from the usual ones. */
#pragma once

#include "analysis/judge/spending.h"

struct departure {
    struct evidence evidence;     /* zeros if there is none */
    const struct call_path *call; /* the commonest way on from there */
    const struct call_path *from; /* that or one of its callers */
};

/* Of the samples with that occupation, the outermost call that has `least_ns` too much, and is mostly that.
 * It reorders the paths. */
struct departure find_departure(struct spending *spending, enum occupation occupation, double least_ns);
