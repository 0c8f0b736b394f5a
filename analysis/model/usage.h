/* SPDX-License-Identifier: Apache-2.0 */
/* What a process used over some time, as means. This file needs libc alone, so the relay links it too.
 *
 * Its feeders are the threads that call libnrt to execute, and its main thread. Its workers are the main
 * threads of its descendants, such as a data loader's. The figures of several threads are added up. */
#pragma once

#include "analysis/model/measure.h"
#include "common/base/text.h"

/* The same for feeders and for workers. A share is of one thread's time, so two busy threads have 2. */
enum thread_figure {
    THREADS_COUNT,
    THREADS_CPU,           /* share */
    THREADS_CPU_WAIT,      /* share: ready to run, but without a CPU; the cgroup's throttling is part of it */
    THREADS_MINOR_FAULTS,  /* a second, as are the next three */
    THREADS_MAJOR_FAULTS,  /* those that read from storage */
    THREADS_IO_BYTES,      /* read and written, of files and pipes alike */
    THREADS_STORAGE_BYTES, /* that came from a block device, or will go to one */
    THREADS_SYSTEM,        /* share: the part of THREADS_CPU that was in the kernel */
    THREADS_BLOCKED,       /* share of samples: in a wait for a file or a page */
    THREADS_COLLECTING,    /* share of samples: Python's collector ran in that thread's process */
    THREADS_RESIDENT,      /* bytes, of their processes */
    THREAD_FIGURE_COUNT,
};

/* Files hold them in this order, so a new one goes at the end. */
enum usage_figure {
    USAGE_THROTTLED, /* of a core: the share of its speed that the driver held back */
    USAGE_QUOTA,     /* the share of time for which its cgroup was throttled, added up over CPUs */
    USAGE_FEEDERS,   /* plus a thread_figure, as is the next */
    USAGE_WORKERS = USAGE_FEEDERS + THREAD_FIGURE_COUNT,
    USAGE_FIGURE_COUNT = USAGE_WORKERS + THREAD_FIGURE_COUNT,
};

enum thread_role {
    ROLE_FEEDER,
    ROLE_WORKER,
    THREAD_ROLE_COUNT,
};

static inline enum usage_figure usage_figure_of(enum thread_role role, enum thread_figure figure) {
    return (enum usage_figure)((role == ROLE_FEEDER ? USAGE_FEEDERS : USAGE_WORKERS) + (unsigned)figure);
}

/* Zeroed, nothing is known. */
struct usage {
    float means[USAGE_FIGURE_COUNT];
    float known_s[USAGE_FIGURE_COUNT]; /* the seconds over which each was measured */
};

/* False if it is unknown, which is not the same as zero. */
static inline bool usage_get(const struct usage *usage, enum usage_figure figure, double *ret) {
    if (usage->known_s[figure] > 0)
        *ret = usage->means[figure];
    return usage->known_s[figure] > 0;
}

/* Takes in a mean that held for so many further seconds. */
void usage_note(struct usage *usage, enum usage_figure figure, double mean, double seconds);

/* Takes in a share, from 0 to 1, of the time of `other`. */
void usage_add(struct usage *usage, const struct usage *other, double share);

/* As text, the figures are whole numbers with commas between them, and an unknown one is empty. */
#define USAGE_TEXT_SIZE (USAGE_FIGURE_COUNT * 11U)

void usage_format(const struct usage *usage, char ret[USAGE_TEXT_SIZE]);

/* Figures from a later release are passed over. False if it is no such text. */
bool usage_parse(struct text text, uint64_t measured_ns, struct usage *ret);
