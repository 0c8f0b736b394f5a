/* SPDX-License-Identifier: Apache-2.0 */
/* Samples of threads, folded: one entry for all that found a role in the same place, doing the same. */
#pragma once

#include "analysis/model/call.h"

struct stack_sample {
    const struct call_path *call; /* NULL without a Python stack */
    struct thread_activity activity;
    float count;   /* how many were taken, which says how far `seconds` can be trusted */
    float seconds; /* of the threads' time that they stand for */
};

/* It holds a reference to each call. Zeroed, it is empty. */
struct sample_set {
    struct stack_sample *items;
    size_t count;
    size_t capacity;
};

void sample_set_release(struct sample_set *set);

/* These append a share, from 0 to 1, and leave equal entries to sample_set_fold(). They fail only with
 * -ENOMEM. */
int sample_set_add(struct sample_set *set, const struct stack_sample *sample, double share);
int sample_set_add_all(struct sample_set *set, const struct sample_set *other, double share);

/* Joins equal entries. While there are more than about `max`, the rare ones lose their innermost frames,
 * until they meet. So no time is lost, and a path that has more than a `max`th of it stays whole. */
void sample_set_fold(struct sample_set *set, size_t max);
