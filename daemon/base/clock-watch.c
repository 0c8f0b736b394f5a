/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/base/clock-watch.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

/* Less than any wait that is judged, and more than an event takes to reach its ring. */
#define STEP_MIN_NS (250 * NS_PER_MS)
#define READING_MAX_NS NS_PER_MS

static uint64_t read_offset(void) {
    for (;;) {
        uint64_t before = clock_ns(CLOCK_MONOTONIC), real = clock_ns(CLOCK_REALTIME);

        if (clock_ns(CLOCK_MONOTONIC) - before <= READING_MAX_NS)
            return real - before;
    }
}

void clock_watch_suspect(struct clock_watch *watch, int64_t step_ns) {
    watch->doubt_ns = (uint64_t)MAX((int64_t)watch->doubt_ns + step_ns, 0);
    watch->doubted_ns = clock_ns(CLOCK_MONOTONIC);
}

int64_t clock_watch_steps(struct clock_watch *watch) {
    uint64_t offset_ns = read_offset();
    int64_t step_ns = (int64_t)(offset_ns - watch->offset_ns);

    if (watch->offset_ns == 0)
        watch->offset_ns = offset_ns;
    else if ((uint64_t)llabs(step_ns) >= STEP_MIN_NS) {
        watch->offset_ns = offset_ns;
        watch->steps_ns += step_ns;
        clock_watch_suspect(watch, step_ns);
    }
    return watch->steps_ns;
}

uint64_t clock_watch_doubt(struct clock_watch *watch) {
    if (clock_ns(CLOCK_MONOTONIC) - watch->doubted_ns >= NS_PER_DAY)
        watch->doubt_ns = 0;
    clock_watch_steps(watch);
    return watch->doubt_ns;
}
