/* SPDX-License-Identifier: Apache-2.0 */
/* The one rule that makes an outcome of the tallies of many cores. */
#pragma once

#include "client/ctl/doctor/check.h"
#include "client/ctl/doctor/tally.h"

/* Any events can contradict, since they are misread whoever made them. Only libnrt's can
 * confirm. */
struct sum {
    struct tally tally;
    uint64_t unproven;    /* it held, in other events */
    bool fails_on_a_core; /* mostly, however many others there are */
};

void sum_add(struct sum *sum, const struct core *core, struct tally tally);

/* How large a share of exceptions does not yet contradict, in percent. More than a few never confirm. */
enum allowance {
    ALLOW_NONE = 0,
    ALLOW_FEW = 5,   /* for a host's clock that is set, and for the ends of a ring */
    ALLOW_SOME = 50, /* for a ring of libnrt's that overflows */
};

/* `things` is what was counted, in the plural. `none` says why there may have been nothing to count. */
void sum_conclude(const struct sum *sum, enum allowance allowance, const char *things, const char *none,
                  struct result *result);
