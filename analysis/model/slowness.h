/* SPDX-License-Identifier: Apache-2.0 */
/* What a finding says of a slow job, beyond what every finding has. */
#pragma once

#include <stdbool.h>

struct slowness {
    bool is_bound; /* the job has lost no more than the finding says, and perhaps less */
};
