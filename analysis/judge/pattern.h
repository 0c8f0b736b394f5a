/* SPDX-License-Identifier: Apache-2.0 */
/* What one rank does in each of the job's own steps, found from its step marks or its repeating executions. A
 * model's name only tells it from the other models of its process. */
#pragma once

#include "analysis/model/core.h"

/* An execution inside the window, as a pattern sees it. */
struct run {
    const struct execution *execution;
    uint32_t model; /* counted from 1 within the core; 0 for any that ran only once */
    uint32_t kind;  /* what the pattern goes by: its model, or only whether that is the commonest */
    uint32_t collectives;
    /* What the model's first executions took. For model 0, its own time on the device, and 0. */
    float usual_device_ns;
    float usual_host_ns;
    bool is_fresh; /* its model had just been loaded, or never ran again */
};

struct pattern {
    struct run *runs;
    size_t count;
    struct model usual; /* one that runs about as often as any */
    uint32_t commonest; /* the model that runs most often */

    size_t length;  /* executions in a step */
    size_t example; /* the run that ends a typical step */
    size_t telling; /* how many runs up to that one are unlike any others in the step; 0 if none are */
    bool repeats;   /* otherwise each execution is taken for a step */
    bool is_marked;
};

/* Fails only with -ENOMEM. */
int pattern_find(const struct core *core, struct pattern *ret);
void pattern_release(struct pattern *pattern);

/* Takes so many executions for a step. */
void pattern_set_length(struct pattern *pattern, size_t length);

/* Graphs that share a name may still differ in their times. The length of a step by those too. */
size_t pattern_length_by_time(const struct pattern *pattern);

/* Whether that run ends a step, for a pattern that has telling runs. */
bool pattern_ends_at(const struct pattern *pattern, size_t index);

/* Orders the patterns of any ranks, and gives 0 for those that do the same in a step. */
int pattern_compare(const struct pattern *a, const struct pattern *b);

/* Whether the first is the second with one more collective or execution, as for logging the loss. */
bool pattern_has_one_more(const struct pattern *a, const struct pattern *b);

/* The share of their computing that lies at different places in their steps, whichever is the slower. */
double pattern_time_unlike(const struct pattern *a, const struct pattern *b);

/* By name, or for lack of one by id. */
int compare_models(struct model a, struct model b);
