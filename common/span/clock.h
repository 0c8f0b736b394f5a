/* SPDX-License-Identifier: Apache-2.0 */
/* One core's sync points, which turn its device time into host time. A zeroed clock is empty. */
#pragma once

#include "common/event/event.h"

#define SYNC_POINTS_DEFAULT 512U
/* An execution's own sync point is looked for among this many on either side of its device time. */
#define SYNC_REACH 64U
#define EXEC_ID_NONE UINT64_MAX

struct sync_point {
    uint64_t exec_id;
    uint64_t device_ns;
    uint64_t host_ns;
};

struct core_clock {
    size_t limit; /* at this many points, the older half is forgotten; 0 for SYNC_POINTS_DEFAULT */
    struct sync_point *points; /* by device time */
    size_t count;
    size_t capacity;
};

void core_clock_release(struct core_clock *clock);

/* Returns 1 if the event is a sync point, 0 if it is not, or -ENOMEM. */
int core_clock_add(struct core_clock *clock, const struct event *event);

/* The point of that execution, else the nearest, else NULL. A stop goes by the exec_id of its start. */
const struct sync_point *core_clock_find(const struct core_clock *clock, uint64_t device_ns,
                                         uint64_t exec_id);

/* Whether core_clock_find() has its last word, so that waiting for more points would gain nothing. */
bool core_clock_is_final(const struct core_clock *clock, uint64_t device_ns, uint64_t exec_id);

static inline uint64_t sync_point_host_time(const struct sync_point *point, uint64_t device_ns) {
    if (device_ns < point->device_ns)
        return saturating_sub(point->host_ns, point->device_ns - device_ns);
    return saturating_add(point->host_ns, device_ns - point->device_ns);
}

/* `own_ns`, the record's timestamp_ns, is the answer when there is no sync point. */
static inline uint64_t core_clock_host_time(const struct core_clock *clock, uint64_t device_ns,
                                            uint64_t exec_id, uint64_t own_ns) {
    const struct sync_point *point = core_clock_find(clock, device_ns, exec_id);

    return point ? sync_point_host_time(point, device_ns) : own_ns;
}

/* Some types carry only the low half of an exec_id. */
static inline bool exec_id_equal(uint64_t a, uint64_t b) {
    return a != EXEC_ID_NONE && b != EXEC_ID_NONE && (uint32_t)a == (uint32_t)b;
}
