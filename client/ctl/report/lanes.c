/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/lanes.h"

/* The spans that are under way, outermost first. */
struct lane {
    size_t depth;
    struct slice *stack[LANE_DEPTH_MAX];
};

/* Of two spans with the same times, the one that was closed later is the outer one. */
static int compare_slices(const void *left, const void *right) {
    const struct slice *a = left, *b = right;

    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    if (a->stop_ns != b->stop_ns)
        return COMPARE(b->stop_ns, a->stop_ns);
    return a->kind == SLICE_COUNTER ? COMPARE(a->text, b->text) : COMPARE(b->text, a->text);
}

static bool lane_take(struct lane *lane, struct slice *slice) {
    while (lane->depth > 0 && lane->stack[lane->depth - 1]->stop_ns <= slice->start_ns) {
        struct slice *ended = lane->stack[--lane->depth];

        ended->touches |= ended->stop_ns == slice->start_ns;
    }

    const struct slice *outer = lane->depth > 0 ? lane->stack[lane->depth - 1] : NULL;
    if (lane->depth == LANE_DEPTH_MAX || (outer && outer->stop_ns < slice->stop_ns))
        return false;
    slice->touches = outer && outer->stop_ns == slice->stop_ns;
    slice->depth = (uint8_t)lane->depth;
    lane->stack[lane->depth++] = slice;
    return true;
}

size_t lanes_assign(struct slice *slices, size_t count, uint64_t *misfits) {
    struct lane lanes[LANES_MAX];
    size_t used = 1;

    qsort(slices, count, sizeof(*slices), compare_slices);
    lanes[0].depth = 0;
    for (struct slice *slice = slices; slice < slices + count; slice++) {
        size_t lane = 0;

        if (slice->kind == SLICE_INSTANT || slice->kind == SLICE_COUNTER)
            continue;
        while (lane < LANES_MAX && !lane_take(&lanes[lane], slice))
            if (++lane == used && used < LANES_MAX)
                lanes[used++].depth = 0;
        *misfits += lane == LANES_MAX;
        slice->lane = (uint8_t)MIN(lane, LANES_MAX - 1);
    }
    return used;
}
