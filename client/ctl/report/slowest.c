/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/slowest.h"

#include <errno.h>

struct runner {
    const struct traced_core *core;
    uint64_t mean_ns;
};

static int compare_means(const void *left, const void *right) {
    const struct runner *a = left, *b = right;

    return COMPARE(a->mean_ns, b->mean_ns);
}

/* `model` is NULL when the runners do not share one. */
static void race(struct slowest *slowest, struct runner *runners, size_t count, const struct model *model) {
    if (count < 2)
        return;
    qsort(runners, count, sizeof(*runners), compare_means);

    uint64_t low_ns = runners[(count - 2) / 2].mean_ns, high_ns = runners[(count - 1) / 2].mean_ns;
    struct slowest last = {
        .core = runners[count - 1].core,
        .model = model ? *model : (struct model){0},
        .same_model = model,
        .mean_ns = runners[count - 1].mean_ns,
        .others_ns = low_ns + (high_ns - low_ns) / 2,
        .other_count = count - 1,
    };
    if (!slowest->core || slowest_ratio(&last) > slowest_ratio(slowest))
        *slowest = last;
}

static int compare_models(const struct pace *a, const struct pace *b) {
    return memcmp(&a->key.model, &b->key.model, sizeof(a->key.model));
}

static void race_by_model(struct summary *summary, struct runner *runners) {
    size_t count = 0;

    HASH_SORT(summary->paces, compare_models);
    for (const struct pace *pace = summary->paces; pace; pace = pace->hh.next) {
        runners[count++] = (struct runner){pace->key.core, pace->total_ns / pace->count};
        if (!pace->hh.next || compare_models(pace, pace->hh.next) != 0)
            race(&summary->slowest, runners, TAKE(count, 0), &pace->model);
    }
}

static void race_all(struct summary *summary, struct runner *runners) {
    size_t count = 0;

    for (const struct traced_core *core = summary->cores.first; core; core = core->hh.next) {
        const struct core_tally *tally = tally_of(core);

        if (tally->executions > 0)
            runners[count++] = (struct runner){core, tally->executions_ns / tally->executions};
    }
    race(&summary->slowest, runners, count, NULL);
}

int find_slowest(struct summary *summary) {
    CLEANUP(freep) struct runner *runners = calloc(HASH_COUNT(summary->cores.first) + 1, sizeof(*runners));

    if (!runners)
        return -ENOMEM;
    race_by_model(summary, runners);
    if (!summary->slowest.core)
        race_all(summary, runners);
    return 0;
}
