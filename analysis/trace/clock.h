/* SPDX-License-Identifier: Apache-2.0 */
/* The clock rule: how an event's device time becomes host time.
 *
 * Where libnrt has given an event its host time, that stands, because only libnrt knows which physical core's
 * clock it was on. Any other goes by a sync point of its logical core. Each physical core has a clock of its
 * own, and a sync point does not say whose it is, so the nearest in device time is taken. */
#pragma once

#include "analysis/model/execution.h"
#include "common/event/event.h"

#define SYNC_POINTS_MAX 128U

struct sync_point {
    uint64_t exec_id;
    uint64_t device_ns;
    uint64_t host_ns;
};

/* One logical core's latest sync points. A zeroed clock is empty. */
struct core_clock {
    uint64_t added;
    bool has_twins; /* some execution has had two points */
    struct sync_point points[SYNC_POINTS_MAX];
};

/* Whether the event has a device time that libnrt has not moved to host time. */
static inline bool event_needs_sync(const struct event *event, uint64_t *ret_device_ns) {
    const struct nrtt_event *record = &event->record;

    return event_number(event, KEY_NC_TIMESTAMP_NS, ret_device_ns) &&
           (!record->keep_timestamp || record->timestamp_ns == *ret_device_ns || record->timestamp_ns == 0);
}

/* Returns whether the event is a sync point. */
bool core_clock_add(struct core_clock *clock, const struct event *event);

/* The nearer point of that execution, else the nearest of all, else NULL. A stop goes by the exec_id of its
 * start. */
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
