/* SPDX-License-Identifier: Apache-2.0 */
#include "history/disk.h"

#include "common/base/macro.h"

#include <sys/statvfs.h>

#define RESERVE_MAX (64 * MIB)

struct disk disk_of(const char *path) {
    struct statvfs disk;

    if (statvfs(path, &disk) < 0 || disk.f_blocks == 0)
        return (struct disk){UINT64_MAX, RESERVE_MAX};
    return (struct disk){disk.f_bavail * disk.f_frsize, MIN(disk.f_blocks * disk.f_frsize / 8, RESERVE_MAX)};
}
