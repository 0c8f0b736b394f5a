/* SPDX-License-Identifier: Apache-2.0 */
#include "common/span/clock.h"

#include "common/base/buffer.h"

#include <errno.h>

void core_clock_release(struct core_clock *clock) {
    free(clock->points);
    *clock = (struct core_clock){.limit = clock->limit};
}

/* The index of the first point that is not before `device_ns`. Most questions are about the newest. */
static size_t first_from(const struct core_clock *clock, uint64_t device_ns) {
    size_t low = 0, high = clock->count;

    if (high >= 2 && clock->points[high - 2].device_ns < device_ns)
        low = high - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (clock->points[middle].device_ns < device_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int insert(struct core_clock *clock, struct sync_point point) {
    if (clock->count >= (clock->limit > 0 ? clock->limit : SYNC_POINTS_DEFAULT)) {
        size_t kept = clock->count / 2;

        memmove(clock->points, clock->points + clock->count - kept, kept * sizeof(point));
        clock->count = kept;
    }
    if (ARRAY_RESERVE(clock->points, clock->capacity, clock->count + 1) < 0)
        return -ENOMEM;

    size_t index = first_from(clock, saturating_add(point.device_ns, 1));
    /* So far back, the device's clock has started again, and the old points would mislead. */
    if (clock->count - index > SYNC_REACH)
        clock->count = index = 0;
    memmove(clock->points + index + 1, clock->points + index, (clock->count++ - index) * sizeof(point));
    clock->points[index] = point;
    return 1;
}

int core_clock_add(struct core_clock *clock, const struct event *event) {
    struct sync_point point = {.exec_id = EXEC_ID_NONE};

    if (event->record.event_type != NRTT_TIMESTAMP_SYNC_POINT ||
        !event_number(event, KEY_NC_TIMESTAMP_NS, &point.device_ns) ||
        !event_number(event, KEY_CPU_TIMESTAMP_NS, &point.host_ns))
        return 0;
    event_number(event, KEY_EXEC_ID, &point.exec_id);
    return insert(clock, point);
}

/* Looks through the points from `first` on, where an execution's own is expected. */
static const struct sync_point *own_after(const struct core_clock *clock, size_t first, uint64_t exec_id) {
    for (size_t i = first; i < MIN(clock->count, first + SYNC_REACH); i++)
        if (exec_id_equal(clock->points[i].exec_id, exec_id))
            return &clock->points[i];
    return NULL;
}

static const struct sync_point *own_before(const struct core_clock *clock, size_t first, uint64_t exec_id) {
    for (size_t i = first; i > saturating_sub(first, SYNC_REACH); i--)
        if (exec_id_equal(clock->points[i - 1].exec_id, exec_id))
            return &clock->points[i - 1];
    return NULL;
}

const struct sync_point *core_clock_find(const struct core_clock *clock, uint64_t device_ns,
                                         uint64_t exec_id) {
    if (clock->count == 0)
        return NULL;

    size_t first = first_from(clock, device_ns);
    if (exec_id != EXEC_ID_NONE) {
        const struct sync_point *own = own_after(clock, first, exec_id);

        if (own || (own = own_before(clock, first, exec_id)))
            return own;
    }

    const struct sync_point *after = clock->points + first;
    if (first == 0)
        return after;
    if (first == clock->count || device_ns - after[-1].device_ns <= after->device_ns - device_ns)
        return after - 1;
    return after;
}

bool core_clock_is_final(const struct core_clock *clock, uint64_t device_ns, uint64_t exec_id) {
    size_t first = first_from(clock, device_ns);

    if (exec_id == EXEC_ID_NONE)
        return first < clock->count;
    return clock->count - first >= SYNC_REACH || own_after(clock, first, exec_id);
}
