/* SPDX-License-Identifier: Apache-2.0 */
/* Reads what went wrong on a core, from its events and from the statuses that libnrt returned. */
#pragma once

#include "analysis/model/core.h"

/* Numerical errors inside the window. */
struct errors {
    uint64_t count;
    uint64_t first_ns; /* 0 if unknown */
};

struct errors core_errors(const struct core *core);

/* The latest allocation or load that failed for lack of device memory. May be NULL. */
const struct fact *core_lack_of_memory(const struct core *core);
