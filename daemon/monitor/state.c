/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/state.h"

struct watched *monitor_find(const struct monitor *monitor, const struct producer *producer) {
    struct watched *process;

    HASH_FIND(hh, monitor->processes, &producer->id, sizeof(producer->id), process);
    return process;
}

uint64_t monitor_ask(struct monitor *monitor) {
    monitor->asked = true;
    timer_resume(monitor->timer, &monitor->drain);
    return monitor->passes + 1 + monitor->in_pass;
}
