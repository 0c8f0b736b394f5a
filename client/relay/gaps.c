/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/gaps.h"

#include "common/base/macro.h"

void gaps_add(struct gaps *gaps, uint64_t id) {
    if (gaps->begun && id <= gaps->highest) {
        gaps->awaited = saturating_sub(gaps->awaited, 1);
        return;
    }
    gaps->batch.lowest = gaps->batch.count++ == 0 ? id : MIN(gaps->batch.lowest, id);
    gaps->batch.highest = MAX(gaps->batch.highest, id);
}

/* The ids between the batch and the one before it. */
static uint64_t skipped_before(const struct gaps *gaps) {
    uint64_t previous = gaps->batch.lowest > gaps->highest ? gaps->highest : 0;

    return saturating_sub(gaps->batch.lowest, previous + 1);
}

static uint64_t missing_from_batch(const struct gaps *gaps, const struct gap_rules *rules) {
    uint64_t count = gaps->batch.count, before = skipped_before(gaps);
    uint64_t within = saturating_sub(gaps->batch.highest - gaps->batch.lowest, count - 1);
    bool overflowed = count >= rules->full;

    if (!rules->sparse)
        return (gaps->begun || overflowed ? before : 0) + within;
    /* Of the ids that were overwritten, as large a share was wanted as of those that were not. */
    return overflowed ? (uint64_t)((unsigned __int128)before * count / saturating_add(count, within)) : 0;
}

uint64_t gaps_end_batch(struct gaps *gaps, const struct gap_rules *rules) {
    uint64_t lost = TAKE(gaps->awaited, 0);

    /* Only its size tells whether the first batch overflowed, so that one goes on until it is whole. */
    if (gaps->batch.count > 0 && (gaps->begun || !rules->is_cut || gaps->batch.count >= rules->full))
        *gaps = (struct gaps){
            .begun = true,
            .highest = gaps->batch.highest,
            .awaited = missing_from_batch(gaps, rules),
        };
    return lost;
}

uint64_t gaps_end_capture(struct gaps *gaps) {
    gaps->begun = false;
    return TAKE(gaps->awaited, 0);
}
