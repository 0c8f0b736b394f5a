/* SPDX-License-Identifier: Apache-2.0 */
/* Makes facts of the marks that declare a pause. */
#pragma once

#include "common/event/event.h"

#define PAUSES_MAX 64U

/* Zeroed, it has none. */
struct pauses {
    struct open_pause {
        uint64_t tracking_id;
        uint64_t start_ns;
        uint64_t expected_ns;
        uint32_t name_number;
    } open[PAUSES_MAX];
    size_t count;
    uint64_t repeated_ns;
};

void pauses_take_mark(struct pauses *pauses, const struct nrtt_event *mark);

/* Says, now and then, that the open ones lasted until then, so that later facts do not push them out. */
void pauses_repeat(struct pauses *pauses, uint64_t time_ns);
