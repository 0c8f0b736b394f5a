/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/trace/step.h"

/* 512 KiB, for a core whose executions are far apart. Marks may double it. */
#define ACTIVITIES_MAX 16384U

/* Where spans overlap, the first of these gets the time. What the runtime calls from inside another span
 * comes before that span, and the host matters only while the device does not work. */
enum layer {
    LAYER_COLLECTIVE,
    LAYER_DEVICE_BARRIER,
    LAYER_DEVICE_SWITCH,
    LAYER_DEVICE,
    LAYER_DMA,
    LAYER_ALLOCATION,
    LAYER_SWITCH,
    LAYER_BARRIER,
    LAYER_WAIT,
    LAYER_COPY,
    LAYER_RUNTIME,
    LAYER_MARK,
};

_Static_assert(LAYER_MARK < COVERAGE_LAYERS, "a coverage has room for every layer");

static const enum part layer_parts[COVERAGE_LAYERS] = {
    [LAYER_COLLECTIVE] = PART_COLLECTIVES,
    [LAYER_DEVICE_BARRIER] = PART_BARRIER,
    [LAYER_DEVICE_SWITCH] = PART_SWITCH,
    [LAYER_DEVICE] = PART_COMPUTE,
    [LAYER_DMA] = PART_COPIES,
    [LAYER_ALLOCATION] = PART_ALLOCATION,
    [LAYER_SWITCH] = PART_SWITCH,
    [LAYER_BARRIER] = PART_BARRIER,
    [LAYER_WAIT] = PART_RUNTIME,
    [LAYER_COPY] = PART_COPIES,
    [LAYER_RUNTIME] = PART_RUNTIME,
    [LAYER_MARK] = PART_MARKS,
};

static enum layer layer_of(const struct activity *activity) {
    static const uint8_t layers[ROLE_COUNT] = {
        [ROLE_OTHER] = LAYER_RUNTIME,
        [ROLE_DEVICE] = LAYER_DEVICE,
        [ROLE_COLLECTIVE] = LAYER_COLLECTIVE,
        [ROLE_BARRIER] = LAYER_BARRIER,
        [ROLE_WAIT] = LAYER_WAIT,
        [ROLE_DMA] = LAYER_DMA,
        [ROLE_COPY] = LAYER_COPY,
        [ROLE_ALLOCATION] = LAYER_ALLOCATION,
        [ROLE_SWITCH] = LAYER_SWITCH,
        [ROLE_SUBMISSION] = LAYER_RUNTIME,
        [ROLE_LOAD] = LAYER_RUNTIME,
        [ROLE_JOIN] = LAYER_BARRIER,
        [ROLE_MARK] = LAYER_MARK,
    };
    enum layer layer = layers[activity->role];

    if (activity->on_device && (layer == LAYER_BARRIER || layer == LAYER_SWITCH))
        return layer == LAYER_BARRIER ? LAYER_DEVICE_BARRIER : LAYER_DEVICE_SWITCH;
    return layer;
}

void steps_release(struct steps *steps) {
    free(steps->activities);
    coverage_release(&steps->coverage);
    *steps = (struct steps){0};
}

static size_t count_marks(const struct steps *steps) {
    size_t count = 0;

    for (size_t i = 0; i < steps->count; i++)
        count += steps->activities[i].role == ROLE_MARK;
    return count;
}

static void forget_oldest(struct steps *steps, size_t calls, size_t marks) {
    size_t kept = 0;

    for (size_t i = 0; i < steps->count; i++) {
        size_t *left = steps->activities[i].role == ROLE_MARK ? &marks : &calls;

        if (*left > 0)
            --*left;
        else
            steps->activities[kept++] = steps->activities[i];
    }
    steps->count = kept;
}

/* libnrt's spans are given up only for each other. */
bool steps_make_room(struct steps *steps) {
    if (steps->count >= ACTIVITIES_MAX) {
        size_t marks = count_marks(steps), calls = steps->count - marks;

        forget_oldest(steps, calls >= ACTIVITIES_MAX ? calls / 2 : 0,
                      marks >= ACTIVITIES_MAX / 2 ? marks / 2 : 0);
    }
    return ARRAY_RESERVE(steps->activities, steps->capacity, steps->count + 1) == 0;
}

static struct interval device_time(const struct execution *execution) {
    return (struct interval){execution->start_ns, execution->on_device ? execution->stop_ns : 0};
}

/* Some activities in a row. */
struct range {
    const struct activity *begin, *end;
};

static bool has_detail(const struct activity *activity) {
    return activity->on_device || activity->role == ROLE_COLLECTIVE || activity->role == ROLE_LOAD ||
           activity->role == ROLE_JOIN;
}

/* Returns a range that holds all with a detail. They are few, and the device's come together. */
static struct range share_out(struct steps *steps, struct execution *execution, struct interval step) {
    struct range detailed = {0};
    const struct interval device = device_time(execution);
    uint64_t layers_ns[COVERAGE_LAYERS];

    coverage_add(&steps->coverage, LAYER_DEVICE, device.start_ns, device.stop_ns);
    for (size_t i = 0; i < steps->count; i++) {
        const struct activity *each = &steps->activities[i];
        uint64_t start_ns = MAX(each->time.start_ns, step.start_ns),
                 stop_ns = MIN(each->time.stop_ns, step.stop_ns);
        enum layer layer = layer_of(each);
        bool hidden = layer > LAYER_DEVICE && start_ns >= device.start_ns && stop_ns <= device.stop_ns;

        if (start_ns < stop_ns && !hidden)
            coverage_add(&steps->coverage, layer, start_ns, stop_ns);
        if (UNLIKELY(has_detail(each)))
            detailed = (struct range){detailed.begin ? detailed.begin : each, each + 1};
    }
    coverage_finish(&steps->coverage, layers_ns);
    for (size_t layer = 0; layer < COVERAGE_LAYERS; layer++)
        execution->parts_ns[layer_parts[layer]] += layers_ns[layer];
    execution->parts_ns[PART_CODE] = saturating_sub(step.stop_ns - step.start_ns, execution_step(execution));
    return detailed;
}

/* The longest span of a part says the most, as nrt_tensor_write does of the DMA inside it. But calls and
 * marks nest deeply, and there the innermost that took half of the time is wanted. */
static struct text name_call(const struct steps *steps, const struct execution *execution,
                             struct interval step) {
    enum part part = execution_call_part(execution);
    uint64_t enough_ns = part >= PART_RUNTIME ? execution->parts_ns[part] / 2 : UINT64_MAX, most_ns = 0;
    struct text name = {0};

    for (size_t i = 0; i < steps->count && most_ns <= enough_ns && execution->parts_ns[part] > 0; i++) {
        const struct activity *each = &steps->activities[i];

        if (each->time.stop_ns - each->time.start_ns < most_ns || layer_parts[layer_of(each)] != part)
            continue;

        uint64_t ns = interval_overlap(each->time, step) -
                      (each->on_device ? 0 : interval_overlap(each->time, device_time(execution)));
        if (ns > 0 && ns >= most_ns) {
            most_ns = ns;
            name = (struct text){each->name, each->name_size};
        }
    }
    return name;
}

/* The device's own work before `until_ns`. A barrier or a switch may lie inside its span, and comes first. */
static uint64_t compute_before(struct range detailed, const struct execution *execution, uint64_t until_ns) {
    struct interval lead = {execution->start_ns, MIN(until_ns, device_time(execution).stop_ns)};

    for (const struct activity *each = detailed.begin; each != detailed.end; each++)
        if (each->on_device && layer_of(each) < LAYER_DEVICE && interval_overlap(each->time, lead) > 0)
            lead.start_ns += interval_overlap(each->time, lead);
    return MIN(saturating_sub(lead.stop_ns, lead.start_ns), execution->parts_ns[PART_COMPUTE]);
}

static void add_details(struct steps *steps, struct range detailed, struct execution *execution,
                        struct interval step) {
    const struct interval before = {step.start_ns, execution->start_ns};
    uint64_t *details = execution->details, first_ns = UINT64_MAX;
    struct interval last = {0};

    for (const struct activity *each = detailed.begin; each != detailed.end; each++)
        if (each->role == ROLE_COLLECTIVE &&
            interval_overlap(each->time, step) * 2 > interval_length(each->time)) {
            details[DETAIL_COLLECTIVES]++;
            first_ns = MIN(first_ns, each->time.start_ns);
            last = each->time.stop_ns > last.stop_ns ? each->time : last;
        } else if (each->role == ROLE_LOAD || each->role == ROLE_JOIN)
            details[DETAIL_LOAD] += interval_overlap(each->time, before);

    details[DETAIL_LEAD] = compute_before(detailed, execution, first_ns);
    details[DETAIL_CLOSING] = interval_length(last);
    details[DETAIL_STEP_MARKS] = TAKE(steps->marks, 0);
    execution->has_details = true;
}

/* On the device's own clock, the host's spans would never be reached. */
static void forget_until_end(struct steps *steps, const struct execution *execution) {
    size_t kept = 0;

    for (size_t i = 0; i < steps->count; i++)
        if (steps->activities[i].time.stop_ns > execution->stop_ns &&
            (!execution->unsynced || steps->activities[i].on_device))
            steps->activities[kept++] = steps->activities[i];
    steps->count = kept;
}

void steps_measure(struct steps *steps, struct execution *execution, uint64_t end_ns) {
    bool follows = steps->end_ns != 0;
    struct interval step = {follows ? MIN(steps->end_ns, execution->start_ns) : execution->submit_ns, end_ns};

    execution->has_gap = follows;
    execution->gap_ns = follows ? saturating_sub(execution->start_ns, steps->stop_ns) : 0;
    add_details(steps, share_out(steps, execution, step), execution, step);
    execution->call = name_call(steps, execution, step);
    forget_until_end(steps, execution);
    steps->stop_ns = execution->stop_ns;
    steps->end_ns = end_ns;
}
