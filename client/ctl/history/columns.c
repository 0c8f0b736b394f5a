/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/columns.h"

#include "client/ctl/history/loads.h"

const char *duration_key(unsigned duration) {
    static const char *const keys[] = {"device_ns", "total_ns", "latency_ns", "step_ns",
                                       "wait_ns",   "gap_ns",   "load_ns"};

    return duration < PART_COUNT ? part_keys[duration] : keys[duration - PART_COUNT];
}

uint64_t duration_of(const struct execution *execution, unsigned duration) {
    switch (duration) {
    case DURATION_DEVICE:
        return execution->device_ns;
    case DURATION_TOTAL:
        return execution_total(execution);
    case DURATION_LATENCY:
        return execution_latency(execution);
    case DURATION_STEP:
        return execution_step(execution);
    case DURATION_WAIT:
        return execution_wait(execution);
    case DURATION_GAP:
        return execution->gap_ns;
    case DURATION_LOAD:
        return execution_load(execution);
    default:
        return execution->parts_ns[duration];
    }
}
