/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/latency.h"

#include "common/base/clock.h"

#include <inttypes.h>
#include <stdio.h>

/* Once the table has this many, a job's further models share one more. */
#define TABLE_MAX 256U
#define OTHER_MODELS "(other)"

#define STEPS(unit)                                                                                   \
    (unit) * 100, (unit)*121, (unit)*147, (unit)*178, (unit)*215, (unit)*261, (unit)*316, (unit)*383, \
        (unit)*464, (unit)*562, (unit)*681, (unit)*825
#define DECADE(ns) STEPS((ns) / 100)
#define FOUR_DECADES(ns) DECADE(ns), DECADE((ns)*10), DECADE((ns)*100), DECADE((ns)*1000)

const uint64_t latency_bounds[LATENCY_BUCKETS] = {
    FOUR_DECADES(10 * NS_PER_US),
    FOUR_DECADES(100 * NS_PER_MS),
    1000 * NS_PER_SEC,
    UINT64_MAX,
};

static size_t bucket_of(uint64_t ns) {
    size_t low = 0, high = LATENCY_BUCKETS - 1;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (ns > latency_bounds[middle])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct latency_key key_of(const struct origin *origin, struct model model) {
    struct latency_key key = {0};
    /* A name is a path, whose end tells it from others. */
    struct text name = text_skip(model.name.data ? model.name : TEXT(""),
                                 saturating_sub(model.name.size, sizeof(key.model) - 1));

    key.uid = origin->uid;
    snprintf(key.host, sizeof(key.host), "%s", origin->host);
    snprintf(key.job_id, sizeof(key.job_id), "%s", origin->job_id);
    snprintf(key.namespace, sizeof(key.namespace), "%s", origin->namespace);
    if (name.size > 0)
        snprintf(key.model, sizeof(key.model), "%.*s", TEXT_ARG(name));
    else if (model.id != 0)
        snprintf(key.model, sizeof(key.model), "%" PRIu64, model.id);
    return key;
}

static struct latency *find(struct latency **table, struct latency_key key) {
    struct latency *latency;

    HASH_FIND(hh, *table, &key, sizeof(key), latency);
    return latency;
}

static struct latency *add(struct latency **table, struct latency_key key) {
    CLEANUP(freep) struct latency *latency = calloc(1, sizeof(*latency));

    if (!latency)
        return NULL;
    latency->key = key;
    HASH_ADD(hh, *table, key, sizeof(key), latency);
    return HASH_ADDED(latency) ? TAKE_PTR(latency) : NULL;
}

static struct latency_hold *hold_for(struct latencies *latencies, const struct origin *origin,
                                     struct model model) {
    struct latency_hold *hold = latencies->holds;
    struct latency **table = latencies->table;

    for (; hold < latencies->holds + latencies->count; hold++)
        if (hold->model == model_key(model) || hold == latencies->holds + LATENCY_MODELS_PER_CORE)
            return hold;

    struct latency_key key = key_of(origin, model);
    if (latencies->count == LATENCY_MODELS_PER_CORE || (HASH_COUNT(*table) >= TABLE_MAX && !find(table, key)))
        key = key_of(origin, (struct model){0, TEXT(OTHER_MODELS)});

    struct latency *latency = find(table, key);
    if (!latency && !(latency = add(table, key)))
        return NULL;
    latency->holders++;
    latencies->count++;
    *hold = (struct latency_hold){.model = model_key(model), .latency = latency};
    return hold;
}

void latencies_add(struct latencies *latencies, const struct origin *origin,
                   const struct execution *execution) {
    struct latency_hold *hold = hold_for(latencies, origin, execution->model);
    uint64_t ns = execution_total(execution);

    if (!hold)
        return;
    hold->sum_ns = saturating_add(hold->sum_ns, ns);
    hold->latency->sum_ns = saturating_add(hold->latency->sum_ns, ns);
    hold->latency->buckets[bucket_of(ns)]++;
}

void latencies_release(struct latencies *latencies) {
    while (latencies->count > 0) {
        struct latency *latency = latencies->holds[--latencies->count].latency;

        if (--latency->holders == 0) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the table while it is held. */
            HASH_DEL(*latencies->table, latency);
            free(latency);
        }
    }
}

struct text latencies_main_model(const struct latencies *latencies) {
    const struct latency_hold *most = latencies->holds;

    for (size_t i = 1; i < latencies->count; i++)
        most = latencies->holds[i].sum_ns > most->sum_ns ? &latencies->holds[i] : most;
    return text_of(latencies->count > 0 ? most->latency->key.model : "");
}
