/* SPDX-License-Identifier: Apache-2.0 */
/* Preloaded, it moves a process's real clock by the nanoseconds in the file that FAKE_CLOCK names. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const _Atomic int64_t *offset_ns;

__attribute__((constructor)) static void map_offset(void) {
    const char *path = getenv("FAKE_CLOCK");
    void *page = mmap(NULL, sizeof(*offset_ns), PROT_READ, MAP_SHARED, path ? open(path, O_RDONLY) : -1, 0);

    offset_ns = page == MAP_FAILED ? NULL : page;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now) {
    int r = (int)syscall(SYS_clock_gettime, clock, now);

    if (r == 0 && clock == CLOCK_REALTIME && offset_ns) {
        int64_t ns = now->tv_sec * 1000000000 + now->tv_nsec + *offset_ns;

        *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    return r;
}
