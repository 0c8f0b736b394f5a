/* SPDX-License-Identifier: Apache-2.0 */
/* How long the CPU quota of this process's cgroup, or of one above it, has held it back. */
#pragma once

#include "common/base/text.h"

#include <stdint.h>

#define QUOTA_LEVELS_MAX 4U

/* Zeroed, it knows none. */
struct quota {
    size_t count;
    struct quota_level {
        int fd; /* of its cpu.stat */
        uint64_t throttled_ns;
    } levels[QUOTA_LEVELS_MAX];
};

/* Finds the cgroups anew, below `root`, and begins to count. `lines` are those of /proc/self/cgroup. */
void quota_open(struct quota *quota, const char *root, struct text lines);
void quota_close(struct quota *quota);

/* Since it was opened or last taken. False if it is unknown. */
bool quota_take(struct quota *quota, uint64_t *ret_ns);
