/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/samples.h"

#include <errno.h>

void sample_set_release(struct sample_set *set) {
    for (size_t i = 0; i < set->count; i++)
        call_unref(set->items[i].call);
    free(set->items);
    *set = (struct sample_set){0};
}

int sample_set_add(struct sample_set *set, const struct stack_sample *sample, double share) {
    if (ARRAY_RESERVE(set->items, set->capacity, set->count + 1) < 0)
        return -ENOMEM;
    set->items[set->count++] =
        (struct stack_sample){call_ref(sample->call), sample->activity, (float)(sample->count * share),
                              (float)(sample->seconds * share)};
    return 0;
}

int sample_set_add_all(struct sample_set *set, const struct sample_set *other, double share) {
    int r = 0;

    for (size_t i = 0; i < other->count && r == 0; i++)
        r = sample_set_add(set, &other->items[i], share);
    return r;
}

static int by_place(const void *left, const void *right) {
    const struct stack_sample *a = left, *b = right;

    if (a->call != b->call)
        return COMPARE(a->call ? a->call->serial : 0, b->call ? b->call->serial : 0);
    return COMPARE(activity_number(a->activity), activity_number(b->activity));
}

static void join_equal(struct sample_set *set) {
    size_t last = 0;

    qsort(set->items, set->count, sizeof(*set->items), by_place);
    for (const struct stack_sample *next = set->items + 1; next < set->items + set->count; next++)
        if (by_place(&set->items[last], next) == 0) {
            set->items[last].count += next->count;
            set->items[last].seconds += next->seconds;
            call_unref(next->call);
        } else {
            set->items[++last] = *next;
        }
    set->count = last + 1;
}

/* Many workers must not crowd out one feeder, so each role is measured against itself. */
static void find_rare(const struct sample_set *set, size_t max, double ret[THREAD_ROLE_COUNT]) {
    double totals[THREAD_ROLE_COUNT] = {0};

    for (size_t i = 0; i < set->count; i++)
        totals[set->items[i].activity.role] += set->items[i].seconds;

    double roles = totals[ROLE_FEEDER] > 0 && totals[ROLE_WORKER] > 0 ? 2 : 1;
    for (size_t role = 0; role < THREAD_ROLE_COUNT; role++)
        ret[role] = totals[role] * roles / (double)max;
}

static uint32_t depth_if_rare(const struct stack_sample *sample, const double *rare) {
    return sample->call && sample->seconds <= rare[sample->activity.role] ? sample->call->depth : 0;
}

/* False if none of the rare ones has a frame left. */
static bool shorten_deepest(struct sample_set *set, const double *rare) {
    uint32_t deepest = 0;

    for (size_t i = 0; i < set->count; i++)
        deepest = MAX(deepest, depth_if_rare(&set->items[i], rare));
    for (struct stack_sample *each = set->items; deepest > 0 && each < set->items + set->count; each++)
        if (depth_if_rare(each, rare) == deepest) {
            const struct call_path *caller = call_ref(each->call->caller);

            call_unref(each->call);
            each->call = caller;
        }
    return deepest > 0;
}

void sample_set_fold(struct sample_set *set, size_t max) {
    double rare[THREAD_ROLE_COUNT];

    if (set->count == 0)
        return;
    find_rare(set, max, rare);
    do
        join_equal(set);
    while (set->count > max && shorten_deepest(set, rare));
}
