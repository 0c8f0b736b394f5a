/* SPDX-License-Identifier: Apache-2.0 */
/* How much room a folder's disk has. */
#pragma once

#include <stdint.h>

struct disk {
    uint64_t available;
    uint64_t reserve; /* what the daemon tries to leave free: an eighth of the disk, and at most 64 MiB */
};

/* One that does not say, as some network file systems, has no end. */
struct disk disk_of(const char *path);
