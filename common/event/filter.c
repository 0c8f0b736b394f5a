/* SPDX-License-Identifier: Apache-2.0 */
#include "common/event/filter.h"

static uint64_t host_time(struct filter_clock *clock, const struct event *event) {
    uint64_t own_ns = event->record.timestamp_ns, device_ns, host_ns;

    if (!event_number(event, KEY_NC_TIMESTAMP_NS, &device_ns))
        return clock->latest_ns = own_ns;
    if (event_number(event, KEY_CPU_TIMESTAMP_NS, &host_ns)) {
        clock->offset_ns = host_ns - device_ns;
        clock->synced = true;
    }
    if (own_ns != device_ns)
        return own_ns;
    if (clock->synced)
        return device_ns + clock->offset_ns;
    return clock->latest_ns ? clock->latest_ns : UINT64_MAX;
}

bool filter_is_too_old(const struct filter *filter, struct filter_clock *clock, const struct event *event) {
    return host_time(clock, event) < filter->since_ns;
}
