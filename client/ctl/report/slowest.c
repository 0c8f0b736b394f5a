/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/summary.h"

/* One core's executions of one model. */
struct runner {
    const struct core *core;
    struct model model;
    uint64_t count;
    uint64_t device_ns;
    uint64_t work_ns;
};

struct runners {
    struct runner *items;
    size_t count;
    size_t capacity;
};

#define MODELS_PER_CORE_MAX 64U

static uint64_t work_of(const struct runner *runner) {
    return runner->work_ns / runner->count;
}

static int compare_runners(const void *left, const void *right) {
    const struct runner *a = left, *b = right;
    int order = COMPARE(model_key(a->model), model_key(b->model));

    return order != 0 ? order : COMPARE(work_of(a), work_of(b));
}

static int add_core(struct runners *runners, const struct core *core, bool by_model) {
    size_t first = runners->count;

    for (const struct execution *each = core->executions; each < core->executions + core->execution_count;
         each++) {
        struct model model = by_model ? each->model : (struct model){0};
        size_t i = first;

        while (i < runners->count && model_key(runners->items[i].model) != model_key(model))
            i++;
        if (!each->on_device || each->start_ns < core->window.start_ns || i - first == MODELS_PER_CORE_MAX)
            continue;
        if (ARRAY_RESERVE(runners->items, runners->capacity, i + 1) < 0)
            return -ENOMEM;
        if (i == runners->count)
            runners->items[runners->count++] = (struct runner){.core = core, .model = model};
        runners->items[i].count++;
        runners->items[i].device_ns = saturating_add(runners->items[i].device_ns, each->device_ns);
        runners->items[i].work_ns = saturating_add(runners->items[i].work_ns, each->parts_ns[PART_COMPUTE]);
    }
    return 0;
}

static double ratio_of(const struct slowest *slowest) {
    return (double)slowest->work_ns / (double)MAX(slowest->others_work_ns, 1);
}

/* The runners are in the order of their work, and the one in the middle stands for the others. */
static void race(struct slowest *slowest, const struct runner *runners, size_t count,
                 const struct core *culprit) {
    const struct runner *last = &runners[count - 1], *other = &runners[(count - 2) / 2];

    while (culprit && last > runners && last->core != culprit)
        last--;
    other += last <= other;

    const struct slowest result = {
        last->core,    last->model,   last->device_ns / last->count, other->device_ns / other->count,
        work_of(last), work_of(other)};
    if ((!culprit || last->core == culprit) && (!slowest->core || ratio_of(&result) > ratio_of(slowest)))
        *slowest = result;
}

static int race_all(const struct trace_source *source, bool by_model, const struct core *culprit,
                    struct slowest *slowest) {
    struct runners runners = {0};
    const struct core *core;
    int r = 0;

    SOURCE_FOREACH(core, source)
        r = r < 0 ? r : add_core(&runners, core, by_model);
    if (r == 0 && runners.count > 0)
        qsort(runners.items, runners.count, sizeof(*runners.items), compare_runners);
    for (size_t first = 0, end = 0; r == 0 && first < runners.count; first = end) {
        while (end < runners.count &&
               model_key(runners.items[end].model) == model_key(runners.items[first].model))
            end++;
        if (end - first > 1)
            race(slowest, runners.items + first, end - first, culprit);
    }
    free(runners.items);
    return r;
}

int find_slowest(struct summary *summary) {
    const struct core *culprit = NULL;

    for (size_t i = summary->verdict.count; i-- > 0;)
        if (summary->verdict.findings[i].kind == FINDING_STRAGGLER)
            culprit = summary->verdict.findings[i].subject;

    int r = race_all(summary->source, true, culprit, &summary->slowest);
    return r < 0 || summary->slowest.core ? r : race_all(summary->source, false, culprit, &summary->slowest);
}
