/* SPDX-License-Identifier: Apache-2.0 */
/* How a process ended, for one that is not its parent. It needs Linux 6.15. */
#pragma once

#include "common/base/macro.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* The first version of struct pidfd_info, which older systems' headers lack. */
struct pidfd_answer {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    uint32_t wait_status;
};
#define PIDFD_ASK _IOWR(0xff, 11, struct pidfd_answer)
#define PIDFD_ANSWER_EXIT 8U

/* Negative on failure. */
static inline int pidfd_of(pid_t pid) {
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* Returns 1, 0 until the process has been reaped, or a negative errno. */
static inline int pidfd_wait_status(int pidfd, uint32_t *ret) {
    struct pidfd_answer answer = {.mask = PIDFD_ANSWER_EXIT};

    if (ioctl(pidfd, PIDFD_ASK, &answer) < 0)
        return -errno;
    if (!(answer.mask & PIDFD_ANSWER_EXIT))
        return 0;
    *ret = answer.wait_status;
    return 1;
}
