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

static uint32_t depth_of(const struct stack_sample *sample) {
    return sample->call ? sample->call->depth : 0;
}

/* The deepest come last. */
static int by_place(const void *left, const void *right) {
    const struct stack_sample *a = left, *b = right;

    if (a->call == b->call)
        return COMPARE(activity_number(a->activity), activity_number(b->activity));
    return depth_of(a) != depth_of(b) ? COMPARE(depth_of(a), depth_of(b))
                                      : COMPARE(a->call->serial, b->call->serial);
}

/* Among those from `begin` to `end`, which are some. Returns their new end. */
static size_t join_equal(struct sample_set *set, size_t begin, size_t end) {
    struct stack_sample *last = set->items + begin;

    qsort(last, end - begin, sizeof(*last), by_place);
    for (const struct stack_sample *next = last + 1; next < set->items + end; next++)
        if (by_place(last, next) == 0) {
            last->count += next->count;
            last->seconds += next->seconds;
            call_unref(next->call);
        } else {
            *++last = *next;
        }
    memmove(last + 1, set->items + end, (set->count - end) * sizeof(*last));
    set->count -= (size_t)(set->items + end - ++last);
    return (size_t)(last - set->items);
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

/* Those before `end` are in order, and the rest stay as they are. Of the deepest, the rare ones lose a frame,
 * and the others join the rest. Returns the new end. */
static size_t shorten_deepest(struct sample_set *set, size_t end, const double *rare) {
    uint32_t depth = depth_of(&set->items[end - 1]);
    size_t begin = end;

    for (; begin > 0 && depth_of(&set->items[begin - 1]) + 1 >= depth; begin--) {
        struct stack_sample *each = &set->items[begin - 1], sample = *each;

        if (depth_of(each) < depth)
            continue;
        if (sample.seconds > rare[sample.activity.role]) {
            *each = set->items[--end];
            set->items[end] = sample;
        } else {
            each->call = call_ref(sample.call->caller);
            call_unref(sample.call);
        }
    }
    return begin < end ? join_equal(set, begin, end) : end;
}

void sample_set_fold(struct sample_set *set, size_t max) {
    double rare[THREAD_ROLE_COUNT];

    if (set->count == 0)
        return;
    find_rare(set, max, rare);
    for (size_t end = join_equal(set, 0, set->count);
         set->count > max && end > 0 && set->items[end - 1].call;)
        end = shorten_deepest(set, end, rare);
}
