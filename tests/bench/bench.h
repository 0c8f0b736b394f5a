/* SPDX-License-Identifier: Apache-2.0 */
/* What the benchmark's programs share. Each does one round of one contestant, and prints its figures. */
#pragma once

#include "common/base/clock.h"
#include "common/base/macro.h"
#include "common/base/text.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The time that this thread has run, which other work on the machine disturbs least. */
static inline uint64_t cpu_ns(void) {
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline void print_ns_each(uint64_t ns, uint64_t count) {
    printf("%.4f\n", (double)ns / (double)count);
}

static inline uint64_t number(const char *argument) {
    return strtoull(argument, NULL, 10);
}

/* With every page in place, so that no round pays for faults. It lasts until the program ends. */
static inline struct text map_file(const char *path) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        err(EXIT_FAILURE, "%s", path);
    void *data = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (data == MAP_FAILED)
        err(EXIT_FAILURE, "%s", path);
    return (struct text){data, (size_t)file.st_size};
}
