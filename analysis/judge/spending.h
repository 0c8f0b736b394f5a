/* SPDX-License-Identifier: Apache-2.0 */
/* What ranks have spent a step on, by their facts: in a slow stretch, beside their peers and their past. */
#pragma once

#include "analysis/model/core.h"

/* So many ranks stand for all the others, which keeps the cost of a finding the same for any job. */
#define VIEW_RANKS_MAX 8U

enum view {
    VIEW_OWN,
    VIEW_PEERS,
    VIEW_PAST,
    VIEW_COUNT,
};

struct stretch_of_ranks {
    const struct core *cores[VIEW_RANKS_MAX];
    struct interval times[VIEW_RANKS_MAX]; /* each on its core's clock */
    size_t count;
    double step_ns;
};

enum meter {
    METER_CPU,
    METER_SYSTEM, /* a part of that */
    METER_CPU_WAIT,
    METER_QUOTA,
    METER_FAULTS,
    METER_IO_BYTES,
    METER_THROTTLED, /* the step, times the share of its speed that the core is denied */
    METER_COUNT,
};

enum occupation {
    IN_CODE,
    IN_COLLECTOR,
    IN_FILE,
    IN_PAGE,
    IN_NOTHING, /* stopped from outside, or a pool's thread without work */
};

struct path {
    const struct call_path *call; /* borrowed from the facts; may be NULL */
    enum view view;
    enum occupation occupation;
    double count; /* of samples */
};

struct spending {
    enum thread_role role;
    double step_ns[VIEW_COUNT];
    double meters[VIEW_COUNT][METER_COUNT]; /* for each step; NAN where the source is not known */
    double samples[VIEW_COUNT];
    double stacks[VIEW_COUNT];    /* those of the samples that have one */
    double sample_ns[VIEW_COUNT]; /* how much of a step one of them stands for */
    double focus;                 /* the share of VIEW_OWN's facts' time that lies inside the stretch */
    struct path *paths;
    size_t path_count;
    size_t path_capacity;
};

/* It must be zeroed. Fails only with -ENOMEM. */
int spending_gather(struct spending *spending, const struct stretch_of_ranks views[VIEW_COUNT],
                    enum thread_role role);
void spending_release(struct spending *spending);

/* How much of a step something takes, and how much it would if all were well. */
struct evidence {
    double ns;
    double usual_ns;
    double most_ns;  /* of the difference, if the lesser of the peers' and the past's is what is usual */
    double error_ns; /* of the difference; 0 for what is counted and not sampled */
    double chance;   /* that sampling alone makes such a difference */
    bool by_past;
};

static inline double evidence_excess(struct evidence evidence) {
    return evidence.ns - evidence.usual_ns;
}

/* The usual is the greater of the peers' and the past's. Unless one of them is known, the excess is NAN. */
struct evidence weigh_meter(const struct spending *spending, enum meter meter);
struct evidence weigh_samples(const struct spending *spending, const double counts[VIEW_COUNT]);
