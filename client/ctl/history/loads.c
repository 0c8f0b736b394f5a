/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/loads.h"

#include "common/base/show.h"

#include <stdio.h>

/* A server tries each model a few times as it loads them. One that never stops loading is not warming up. */
#define CALM_EXECUTIONS 10U
#define WARM_UP_EXECUTIONS_MAX 100U

/* A load allocates and copies, and one of collectives waits for the other ranks. */
static const enum part load_parts[] = {PART_RUNTIME, PART_BARRIER, PART_COPIES, PART_ALLOCATION, PART_SWITCH};

uint64_t execution_load(const struct execution *execution) {
    uint64_t room_ns = 0;

    if (execution->details[DETAIL_LOAD] == 0)
        return !execution->has_details && text_equal(execution->call, TEXT("nrt_load"))
                   ? execution->parts_ns[PART_RUNTIME]
                   : 0;
    for (size_t i = 0; i < ELEMENTSOF(load_parts); i++)
        room_ns = saturating_add(room_ns, execution->parts_ns[load_parts[i]]);
    return MIN(execution->details[DETAIL_LOAD], room_ns);
}

struct execution without_load(const struct execution *execution) {
    struct execution rest = *execution;
    uint64_t left_ns = execution_load(execution);

    rest.gap_ns = saturating_sub(rest.gap_ns, left_ns);
    rest.details[DETAIL_LOAD] = 0;
    if (left_ns > 0)
        rest.call = (struct text){0};
    for (size_t i = 0; i < ELEMENTSOF(load_parts); i++) {
        uint64_t ns = MIN(left_ns, rest.parts_ns[load_parts[i]]);

        rest.parts_ns[load_parts[i]] -= ns;
        left_ns -= ns;
    }
    return rest;
}

struct execution slowest_with_load(const struct rollup *rollup) {
    struct execution slowest = rollup->slowest;

    slowest.details[DETAIL_LOAD] = rollup->details[DETAIL_LOAD];
    return slowest;
}

/* Warm-up */

static bool advance(struct warm_up *warm_up, uint64_t count, bool has_load, struct interval time) {
    warm_up->is_followed = warm_up->is_over;
    if (warm_up->is_over)
        return time.start_ns < warm_up->end_ns;
    warm_up->executions = saturating_add(warm_up->executions, count);
    warm_up->calm = has_load ? 0 : saturating_add(warm_up->calm, count);
    warm_up->is_over = warm_up->calm >= CALM_EXECUTIONS || warm_up->executions >= WARM_UP_EXECUTIONS_MAX;
    warm_up->end_ns = time.stop_ns;
    return true;
}

/* If the first that is seen followed another, the window begins in the middle of the run. */
bool warm_up_take(struct warm_up *warm_up, const struct execution *execution) {
    warm_up->is_over |= warm_up->executions == 0 && execution->has_gap;
    return advance(warm_up, 1, execution_load(execution) > 0, (struct interval){UINT64_MAX, 0});
}

/* Those of a core's other models may cover the same time. */
bool warm_up_take_rollup(struct warm_up *warm_up, const struct origin *origin, const struct rollup *rollup) {
    warm_up->is_over |=
        warm_up->executions == 0 && origin->ready_ns != 0 &&
        saturating_sub(rollup->time.start_ns, origin->ready_ns) > interval_length(rollup->time);
    return advance(warm_up, rollup->count, rollup->details[DETAIL_LOAD] > 0, rollup->time);
}

bool warm_up_is_unfinished(const struct warm_up *warm_up) {
    return warm_up->calm < warm_up->executions && !warm_up->is_followed;
}

/* Counting */

void loads_merge(struct loads *loads, const struct loads *other) {
    loads->count += other->count;
    loads->ns = saturating_add(loads->ns, other->ns);
    loads->has_rollups |= other->has_rollups;
    loads->is_partial |= other->is_partial;
}

void loads_add(struct loads *loads, const struct execution *execution) {
    uint64_t ns = execution_load(execution);

    loads_merge(loads, &(struct loads){ns > 0, ns, .is_partial = !execution->has_details});
}

void loads_add_rollup(struct loads *loads, const struct rollup *rollup) {
    uint64_t ns = rollup->has_details ? rollup->details[DETAIL_LOAD] : execution_load(&rollup->slowest);

    loads_merge(loads, &(struct loads){ns > 0, ns, ns > 0 && rollup->count > 1, !rollup->has_details});
}

const char *loads_label(char *out, const struct loads *loads) {
    if (loads->count == 0)
        return loads->is_partial ? "none seen, but 1.1.0 did not record them all" : "none";
    snprintf(out, LOADS_LABEL_MAX, "%s%s execution%s waited %s",
             loads->has_rollups || loads->is_partial ? "at least " : "", SHOW_COUNT(loads->count),
             PLURAL(loads->count), SHOW_DURATION(loads->ns));
    return out;
}

void loads_put(struct json *json, const struct loads *loads) {
    json_object(json, "late_loads");
    json_u64(json, "executions", loads->count);
    json_u64(json, "load_ns", loads->ns);
    json_bool(json, "is_exact", !loads->has_rollups && !loads->is_partial);
    json_end_object(json);
}
