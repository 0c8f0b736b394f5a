/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/execution.h"

const char *const part_keys[PART_COUNT] = {
    "collectives_ns", "barrier_ns", "compute_ns", "copies_ns", "allocation_ns",
    "switch_ns",      "runtime_ns", "marks_ns",   "code_ns",
};

const char *const detail_keys[DETAIL_COUNT] = {
    "collective_count", "lead_ns", "last_collective_ns", "load_ns", "step_marks",
};

const char *const part_phrases[PART_COUNT] = {
    [PART_COLLECTIVES] = "collectives",       [PART_BARRIER] = "the barrier",
    [PART_COMPUTE] = "the device's own work", [PART_COPIES] = "copies",
    [PART_ALLOCATION] = "allocation",         [PART_SWITCH] = "a model switch",
    [PART_RUNTIME] = "runtime calls",         [PART_MARKS] = "marked code",
    [PART_CODE] = "the job's own code",
};

uint64_t execution_step(const struct execution *execution) {
    uint64_t sum = 0;

    for (enum part part = 0; part < PART_COUNT; part++)
        sum = saturating_add(sum, execution->parts_ns[part]);
    return sum;
}

enum part execution_call_part(const struct execution *execution) {
    enum part largest = PART_COPIES;

    for (enum part part = PART_COPIES; part <= PART_MARKS; part++)
        if (execution->parts_ns[part] > execution->parts_ns[largest])
            largest = part;
    return largest;
}
