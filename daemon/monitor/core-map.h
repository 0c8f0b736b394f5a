/* SPDX-License-Identifier: Apache-2.0 */
/* Which of the driver's physical cores a process's logical core is. */
#pragma once

#include "common/shm/layout.h"

struct core_clues {
    uint32_t device_count; /* of the host */
    uint32_t cores_per_device;

    struct placement placement;
    uint32_t cores_used; /* by the process */
    uint32_t nc_idx;
    uint32_t width;       /* in physical cores, as its executions show; 0 before the first */
    uint32_t device_core; /* the device_core_idx of one of them, or UINT32_MAX */
};

/* Gives the first of them, counted over the host. False unless the clues allow exactly one. */
bool core_map_find(const struct core_clues *clues, uint32_t *ret);
