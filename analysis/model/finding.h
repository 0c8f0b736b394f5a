/* SPDX-License-Identifier: Apache-2.0 */
/* What the judge has found, as values. */
#pragma once

#include "analysis/model/slowness.h"
#include "analysis/model/stop.h"
#include "common/base/buffer.h"

enum finding_kind {
    FINDING_HANG,
    FINDING_CRASH,
    FINDING_STRAGGLER,
    FINDING_SLOWDOWN, /* the job is slower than its own past, and no rank is to blame */
    FINDING_NUMERICAL_ERROR,
    FINDING_OUT_OF_MEMORY, /* on the device */
    /* The rest are notes: they say what is not a fault, or is not known to be one. */
    FINDING_UNFINISHED,     /* the input ends inside a call */
    FINDING_PAUSE,          /* ranks wait for one that has a good reason */
    FINDING_UNEVEN,         /* a rank is slower than its peers, at a cost that is not clear */
    FINDING_HARDWARE_ERROR, /* the driver's counters rose, and the job went on */
    FINDING_IMBALANCE,      /* time is steadily lost to a longer stage, or to load that wanders */
    FINDING_UNDECIDED,      /* something could not be checked */
    FINDING_SILENT,         /* every rank has stopped, and none waits */
    FINDING_MEMORY_GROWTH,
    FINDING_KIND_COUNT,
};

enum side {
    SIDE_UNKNOWN,
    SIDE_HOST,
    SIDE_DEVICE,
};

extern const char *const finding_kind_names[FINDING_KIND_COUNT];
extern const char *const side_names[]; /* NULL for SIDE_UNKNOWN */

/* In the order of their ranks. A zeroed list is empty. */
struct core_list {
    const struct core **items;
    size_t count;
    size_t capacity;
};

/* Of the job as a whole. */
struct job_outline {
    size_t ranks;                /* in the input */
    uint32_t world_size;         /* 0 if unknown */
    const struct core *troubled; /* one of which the driver has something to say, or NULL */
    size_t other_troubled;
};

/* Of the core whose memory will be full first. */
struct growth {
    uint64_t since_ns;
    uint64_t used_bytes;
    uint64_t limit_bytes;
    uint64_t bytes_per_hour;
    uint64_t full_in_ns;
};

/* It refers to the cores that were judged. */
struct finding {
    enum finding_kind kind;
    enum cause cause;
    enum side side;
    const struct core *subject; /* the first culprit, else the core that shows it best; it gives the job */
    struct core_list culprits;
    struct core_list waiting;
    struct core_list bottleneck; /* in a note: those that the others wait for */
    struct core_list hosts;      /* a core of each host that is suspected of a slow network */
    int32_t *unseen;             /* ranks of the job's world that are not in the input */
    size_t unseen_count;
    size_t unseen_capacity;

    uint64_t since_ns;    /* on the subject's clock */
    uint64_t until_ns;    /* 0 while it lasts */
    uint64_t duration_ns; /* of a hang; of a straggler, the time that the job has lost */
    double slowdown;      /* of a straggler: 0.25 if the job takes a quarter longer */
    struct slowness slow;
    struct stop stop;
    struct growth growth;
    size_t driver_gaps; /* cores, the subject first, whose driver's counters are not known */
    struct job_outline job;
    struct buffer places; /* as JSON, if it has outlived its culprits' facts */
    /* From explain(). Both are safe to print, and end in a NUL that their sizes leave out. */
    struct buffer message;
    struct buffer advice;
};

/* A zeroed verdict is empty. */
struct verdict {
    struct finding *findings; /* by job */
    size_t count;
    size_t capacity;
    size_t jobs;
    size_t ranks;
    size_t unseen;    /* ranks of those jobs that are not in the input */
    size_t stateless; /* ranks of which the input does not say whether they live */
    size_t compared;  /* ranks that had enough executions, and waited for others, to show a straggler */
};

void verdict_release(struct verdict *verdict);
void finding_release(struct finding *finding);

/* Both fail only with -ENOMEM. */
int core_list_add(struct core_list *list, const struct core *core);
int finding_add_unseen(struct finding *finding, int32_t rank);

/* Copies an explained finding over `to`, which may be zeroed, without what only explain() reads. `map` gives
 * the core that stands for each of its cores, or NULL to leave that out; without it they stay. Fails only
 * with -ENOMEM. */
typedef const struct core *core_map(void *context, const struct core *core);
int finding_copy(struct finding *to, const struct finding *from, core_map *map, void *context);

static inline bool finding_kind_is_stoppage(enum finding_kind kind) {
    return kind == FINDING_HANG || kind == FINDING_CRASH || kind == FINDING_OUT_OF_MEMORY;
}

static inline bool finding_is_slowness(const struct finding *finding) {
    return finding->kind == FINDING_STRAGGLER || finding->kind == FINDING_SLOWDOWN;
}

static inline bool finding_is_fault(const struct finding *finding) {
    return finding->kind < FINDING_UNFINISHED;
}
