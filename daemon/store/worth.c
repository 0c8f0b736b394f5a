/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/worth.h"

#define HOUR_NS (3600 * NS_PER_SEC)
#define HAS_EVENTS (UINT64_C(1) << 63)
#define LAST_EVENTS 2048U

static bool producer_is_empty(const struct producer *producer) {
    for (uint32_t core = 0; core < producer_core_count(producer); core++)
        if (producer_head(producer, core) > 0)
            return false;
    return ring_head(&producer->region.costs) == 0;
}

/* A rough look, backwards, for a start of libnrt's that no stop follows. */
static bool ends_inside_span(const struct producer *producer, uint32_t core) {
    uint64_t ticket = producer_head(producer, core), looked = 0, stops = 0, tag;
    struct event event;

    while (ticket > producer_oldest(producer, core) && looked < LAST_EVENTS) {
        bool complete =
            ring_read(&producer->region.cores[core], --ticket, event.words, &tag) == SLOT_COMPLETE;

        if (complete && tag == TAG_MARK)
            continue;
        looked++;
        if (!complete)
            continue;
        if (event.record.phase == NRTT_PHASE_START && stops-- == 0)
            return true;
        stops += event.record.phase == NRTT_PHASE_STOP;
    }
    return false;
}

uint64_t producer_worth(const struct producer *producer) {
    uint64_t ended_ns = producer->ledger->since_ns, worth = HAS_EVENTS + ended_ns;

    if (producer_is_empty(producer) || producer_has_only_marks(producer))
        return ended_ns;
    if (producer_has_closed(producer))
        return worth;
    for (uint32_t core = 0; core < producer_core_count(producer); core++)
        if (ends_inside_span(producer, core))
            return worth + 24 * HOUR_NS;
    return worth + HOUR_NS;
}
