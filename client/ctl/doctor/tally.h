/* SPDX-License-Identifier: Apache-2.0 */
/* How often an assumption held. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tally {
    uint64_t held;
    uint64_t broken;
};

static inline void tally_count(struct tally *tally, bool held) {
    tally->held += held;
    tally->broken += !held;
}
