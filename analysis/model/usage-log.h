/* SPDX-License-Identifier: Apache-2.0 */
/* The usage and the samples of one process over its life, in bounded space. It is process->facts.usage.
 *
 * Time is cut into slices. They come about a second long, and neighbours are joined as they age. Nothing is
 * measured while a process executes nothing, so there may be gaps. */
#pragma once

#include "analysis/model/samples.h"

#define SLICES_MAX 192U
#define SLICE_SAMPLES_MAX 32U

struct usage_slice {
    struct interval time;
    struct usage usage;
    struct sample_set samples;
    uint64_t grain_ns; /* if it is a part of a longer slice, that one's length */
};

static inline uint64_t usage_slice_grain(const struct usage_slice *slice) {
    return MAX(slice->grain_ns, interval_length(slice->time));
}

/* Apart, and in order. */
struct slice_series {
    int32_t nc_idx; /* FACT_NO_CORE for the process's own; a core's have only USAGE_THROTTLED */
    struct usage_slice *items;
    size_t count;
    size_t capacity;
};

/* Zeroed, it is empty. */
struct usage_log {
    struct slice_series *series;
    size_t count;
    size_t capacity;
    /* If it is not 0, a series has at most so many slices, and old ones are no longer than new ones. That
     * suits a window of the past. */
    size_t even_max;
};

void usage_log_release(struct usage_log *log);

/* Copies the slice, but for the time that the log has at least as finely. Fails only with -ENOMEM. */
int usage_log_add(struct usage_log *log, int32_t nc_idx, const struct usage_slice *slice);

/* Takes a FACT_USAGE, or one of the FACT_SAMPLES that follow it. Fails with -EBADMSG or -ENOMEM. */
int usage_log_add_fact(struct usage_log *log, const struct fact *fact);

/* Fills an empty log with a stretch of another, in at most so many slices for each series, of about so many
 * samples each. Fails only with -ENOMEM. */
int usage_log_copy(struct usage_log *log, const struct usage_log *other, struct interval time, size_t slices,
                   size_t samples);

/* After a step of the clock. */
void usage_log_shift(struct usage_log *log, int64_t step_ns);

/* NULL if there is none. */
const struct slice_series *usage_log_series(const struct usage_log *log, int32_t nc_idx);

/* The sums over any stretch of time. A slice that lies partly in it counts in proportion. */

/* The process's figures, with the throttling of that core, which may be FACT_NO_CORE. */
struct usage usage_over(const struct usage_log *log, int32_t nc_idx, struct interval time);

/* Adds the samples of both roles to `set`, and joins equal ones. Fails only with -ENOMEM. */
int samples_over(const struct usage_log *log, struct interval time, struct sample_set *set);
