/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/trace/filter.h"

uint64_t filter_clock_time(struct filter_clock *clock, const struct event *event) {
    uint64_t own_ns = event->record.timestamp_ns, device_ns;

    if (!event_needs_sync(event, &device_ns))
        return clock->latest_ns = own_ns;
    core_clock_add(&clock->device, event);
    if (own_ns != device_ns && own_ns != 0)
        return own_ns;
    return core_clock_host_time(&clock->device, device_ns, EXEC_ID_NONE, clock->latest_ns);
}

bool filter_is_too_old(const struct filter *filter, struct filter_clock *clock, const struct event *event) {
    uint64_t time_ns = filter_clock_time(clock, event);

    return time_ns != 0 && time_ns < filter->since_ns;
}
