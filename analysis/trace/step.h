/* SPDX-License-Identifier: Apache-2.0 */
/* Shares out the step of each execution among its parts, from what a core was doing meanwhile. Zeroed, it is
 * ready for a core's first span. */
#pragma once

#include "analysis/model/execution.h"
#include "analysis/model/measure.h"
#include "analysis/trace/coverage.h"
#include "analysis/trace/span.h"

/* A finished span, without its events. */
struct activity {
    struct interval time;
    const char *name;
    uint32_t name_size;
    uint8_t role;
    bool on_device;
};

struct steps {
    struct activity *activities; /* that end after the last step */
    size_t count;
    size_t capacity;
    struct coverage coverage;
    uint64_t marks; /* of the job's own steps, since the last execution */

    /* Of the last execution. The first is 0 if it is not known. */
    uint64_t end_ns;
    uint64_t stop_ns;
};

void steps_release(struct steps *steps);

/* Private to steps_add(). */
bool steps_make_room(struct steps *steps);

/* If there is no room, the span's time counts as the job's own code. */
static inline void steps_add(struct steps *steps, const struct span *span, struct text name) {
    if (LIKELY(steps->count < steps->capacity) || steps_make_room(steps))
        steps->activities[steps->count++] = (struct activity){{span->start_ns, span->stop_ns},
                                                              name.data,
                                                              (uint32_t)name.size,
                                                              (uint8_t)span->role,
                                                              span->on_device};
}

/* Says that the next execution may not follow the last, as after a loss of events. */
static inline void steps_break(struct steps *steps) {
    steps->end_ns = 0;
}

/* Fills in the gap, the parts, the details and the call of the next execution, whose step ends at `end_ns`.
 */
void steps_measure(struct steps *steps, struct execution *execution, uint64_t end_ns);
