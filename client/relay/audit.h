/* SPDX-License-Identifier: Apache-2.0 */
/* What only the relay can see of libnrt: the bytes of its documents, what it does with the limit of a fetch,
 * and how soon it has a device's events. A few fetches are read a second time for this, so that forwarding
 * pays nothing for each event. The counts go out as a FACT_LIBNRT. For the arbiter alone. */
#pragma once

#include "common/base/text.h"

struct audited_fetch {
    struct text document; /* data is NULL if libnrt gave none */
    uint64_t limit;       /* of events for each core; 0 if libnrt takes no options */
    bool ids_may_skip;    /* for a filter */
    bool ends_drain;      /* libnrt should have no more */
    bool is_unreadable;
};

void audit_begin(uint32_t core_count);

/* In the child of a fork, whose copy may have been made in the middle of a fetch. */
void audit_forget(void);

/* Takes every fetch of the relay's own. */
void audit_fetch(const struct audited_fetch *fetch);
