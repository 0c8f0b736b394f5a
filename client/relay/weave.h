/* SPDX-License-Identifier: Apache-2.0 */
/* Puts the job's marks among libnrt's events, in the order of their times. A mark is known at once and an
 * event only at the next fetch, so marks wait here. They go to the first core that executes. */
#pragma once

#include "client/producer/marks.h"
#include "client/relay/pauses.h"

struct weave {
    struct nrtt_producer *producer;
    struct taken_marks marks;
    struct pauses pauses;
    uint32_t core;
    bool has_executed;
    bool has_events;  /* of libnrt's, on that core */
    uint64_t surplus; /* of marks since then, over what libnrt's events allow for */
    uint64_t last_id;
    uint64_t last_start_id;
    uint64_t moved_id; /* spans up to this one began on core 0, before any core had executed */
};

void weave_begin(struct weave *weave, struct nrtt_producer *producer);
void weave_end(struct weave *weave);

/* Passes on the marks that were made by then. */
void weave_until(struct weave *weave, uint64_t time_ns);

/* Private to the next. */
void weave_before_slowly(struct weave *weave, const struct event *event);

static inline void weave_before(struct weave *weave, const struct event *event) {
    const struct mark_queue *later = &weave->marks.later;

    if (UNLIKELY(later->next != ring_head(later->ring) || weave->marks.earlier.ring || !weave->has_executed ||
                 weave->surplus > 0))
        weave_before_slowly(weave, event);
}
