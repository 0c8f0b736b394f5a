/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/trace/clock.h"

#include "common/base/clock.h"

/* A point that follows a device time by more than this may well be on another clock. */
#define SAME_CLOCK_NS NS_PER_SEC
/* Points come in the order of their executions, so the last few say how far the device has come. */
#define LATEST_POINTS 4U

static size_t count_of(const struct core_clock *clock) {
    return MIN(clock->added, SYNC_POINTS_MAX);
}

/* The newest has age 0. */
static const struct sync_point *point_at(const struct core_clock *clock, size_t age) {
    return &clock->points[(clock->added - 1 - age) % SYNC_POINTS_MAX];
}

bool core_clock_add(struct core_clock *clock, const struct event *event) {
    struct sync_point point = {.exec_id = EXEC_ID_NONE};

    if (event->record.event_type != NRTT_TIMESTAMP_SYNC_POINT ||
        !event_number(event, KEY_NC_TIMESTAMP_NS, &point.device_ns) ||
        !event_number(event, KEY_CPU_TIMESTAMP_NS, &point.host_ns))
        return false;
    event_number(event, KEY_EXEC_ID, &point.exec_id);
    clock->has_twins |= clock->added > 0 && exec_id_equal(point_at(clock, 0)->exec_id, point.exec_id);
    clock->points[clock->added++ % SYNC_POINTS_MAX] = point;
    return true;
}

static const struct sync_point *nearer(const struct sync_point *best, const struct sync_point *other,
                                       uint64_t device_ns) {
    return best && distance(best->device_ns, device_ns) < distance(other->device_ns, device_ns) ? best
                                                                                                : other;
}

const struct sync_point *core_clock_find(const struct core_clock *clock, uint64_t device_ns,
                                         uint64_t exec_id) {
    const struct sync_point *own = NULL, *any = NULL;
    size_t own_count = 0;

    for (size_t age = 0, end = count_of(clock); age < end; age++) {
        const struct sync_point *point = point_at(clock, age);

        if (exec_id_equal(point->exec_id, exec_id)) {
            own = nearer(own, point, device_ns);
            own_count++;
            end = MIN(end, age + LATEST_POINTS);
        }
        any = nearer(any, point, device_ns);
    }
    /* The point of its own physical core may have been lost. */
    if (own && clock->has_twins && own_count == 1 &&
        distance(own->device_ns, device_ns) - distance(any->device_ns, device_ns) > SAME_CLOCK_NS)
        return any;
    return own ? own : any;
}

bool core_clock_is_final(const struct core_clock *clock, uint64_t device_ns, uint64_t exec_id) {
    size_t own = 0;

    for (size_t age = 0; age < MIN(count_of(clock), LATEST_POINTS); age++) {
        const struct sync_point *point = point_at(clock, age);
        bool follows = point->device_ns >= device_ns;

        if (exec_id == EXEC_ID_NONE || point->exec_id == EXEC_ID_NONE) {
            if (follows && (!clock->has_twins || point->device_ns - device_ns < 60 * SAME_CLOCK_NS))
                return true;
        } else if (exec_id_equal(point->exec_id, exec_id)) {
            if (++own == 2 || (!clock->has_twins && follows && point->device_ns - device_ns < SAME_CLOCK_NS))
                return true;
        } else if (follows && (int32_t)(point->exec_id - exec_id) > 0)
            return true;
    }
    return false;
}
