/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/usual.h"

#include "analysis/model/measure.h"
#include "client/ctl/history/loads.h"
#include "common/base/show.h"

#include <stdio.h>

#define SAMPLES_MAX 512U
/* With fewer, the median is no other execution's. */
#define EXECUTIONS_MIN 3U

struct usual {
    struct usual_key {
        uint64_t model;
        uint32_t uid;
        char job[sizeof(ORIGIN_UNKNOWN.namespace) + sizeof(ORIGIN_UNKNOWN.job_id)]; /* a NUL between them */
    } key;
    uint64_t executions;
    uint64_t seen; /* samples, of which a roll-up gives one */
    uint64_t (*samples)[DURATION_COUNT];
    size_t capacity;
    uint64_t medians[DURATION_COUNT];
    bool has_medians;
    UT_hash_handle hh;
};

static void usual_free(struct usual *usual) {
    free(usual->samples);
    free(usual);
}

void usual_release(struct usual **table) {
    HASH_RELEASE(*table, usual_free);
}

/* A job is as compare_jobs() has it. Returns the size of the part that matters. */
static unsigned make_key(struct usual_key *key, const struct core *core, const struct execution *execution) {
    const struct origin *origin = &core->process->origin;

    key->model = model_key(execution->model);
    key->uid = origin->uid;
    return (unsigned)(stpcpy(stpcpy(key->job, origin->namespace) + 1, origin->job_id) - (char *)key);
}

static struct usual *find(struct usual *table, const struct core *core, const struct execution *execution) {
    struct usual_key key;
    unsigned size = make_key(&key, core, execution);
    struct usual *usual;

    HASH_FIND(hh, table, &key, size, usual);
    return usual;
}

/* A reservoir, with a fixed key so that the same input gives the same answer. */
static uint64_t next_slot(uint64_t seen) {
    return seen < SAMPLES_MAX ? seen : siphash13((const uint64_t[2]){0}, &seen, sizeof(seen)) % (seen + 1);
}

static int add_sample(struct usual **table, const struct core *core, const struct execution *execution,
                      uint64_t count) {
    const struct execution rest = without_load(execution);
    struct usual *usual = find(*table, core, execution);

    if (!usual && (usual = calloc(1, sizeof(*usual)))) {
        unsigned size = make_key(&usual->key, core, execution);

        HASH_ADD(hh, *table, key, size, usual);
        if (!HASH_ADDED(usual))
            free(TAKE_PTR(usual));
    }
    if (!usual || ARRAY_RESERVE(usual->samples, usual->capacity, MIN(usual->seen + 1, SAMPLES_MAX)) < 0)
        return -ENOMEM;

    uint64_t slot = next_slot(usual->seen++);
    for (unsigned duration = 0; duration < DURATION_COUNT && slot < SAMPLES_MAX; duration++)
        usual->samples[slot][duration] = duration_of(&rest, duration);
    usual->executions = saturating_add(usual->executions, count);
    return 0;
}

int usual_add(struct usual **table, const struct core *core, const struct execution *execution) {
    return add_sample(table, core, execution, 1);
}

/* The loads that its slowest did not hold were the others'. */
int usual_add_rollup(struct usual **table, const struct core *core, const struct rollup *rollup) {
    const struct execution slowest = slowest_with_load(rollup);
    struct execution others = rollup_usual(rollup);

    if (rollup->count <= 1)
        return add_sample(table, core, &slowest, 1);
    others.details[DETAIL_LOAD] =
        saturating_sub(rollup->details[DETAIL_LOAD], execution_load(&slowest)) / (rollup->count - 1);
    return add_sample(table, core, &others, rollup->count);
}

static const uint64_t *medians_of(struct usual *usual) {
    size_t count = MIN(usual->seen, SAMPLES_MAX);
    uint64_t values[SAMPLES_MAX];

    for (unsigned duration = 0; duration < DURATION_COUNT && !usual->has_medians; duration++) {
        for (size_t i = 0; i < count; i++)
            values[i] = usual->samples[i][duration];
        usual->medians[duration] = select_nth(values, count, (count - 1) / 2);
    }
    usual->has_medians = true;
    return usual->medians;
}

/* A server's idle time before a request is no reason for the request to be slow. */
static bool can_explain(enum part part, unsigned duration) {
    switch (duration) {
    case DURATION_STEP:
        return true;
    case DURATION_LOAD:
        return false;
    case DURATION_GAP:
        return part != PART_COMPUTE && part != PART_COLLECTIVES;
    case DURATION_WAIT:
        return part <= PART_BARRIER;
    case DURATION_DEVICE:
        return part <= PART_COMPUTE || part == PART_SWITCH;
    default:
        return duration < PART_COUNT ? part == duration : part != PART_CODE;
    }
}

/* The part that grew the most, and by more than the reason's excess, which it raises; or PART_COUNT. */
static enum part find_grown_part(struct reason *reason, const struct execution *execution,
                                 const uint64_t *medians, unsigned duration, uint64_t least_ns) {
    enum part grown = PART_COUNT;

    for (enum part part = 0; part < PART_COUNT; part++) {
        uint64_t part_ns = saturating_sub(execution->parts_ns[part], medians[part]);

        if (can_explain(part, duration) && part_ns > MAX(reason->excess_ns, least_ns)) {
            grown = part;
            reason->excess_ns = part_ns;
        }
    }
    return grown;
}

static void explain_excess(struct reason *reason, const struct execution *execution, const uint64_t *medians,
                           unsigned duration, char *text, size_t size) {
    const struct execution rest = without_load(execution);
    uint64_t excess_ns = duration_of(execution, duration) - medians[duration];
    uint64_t load_ns = saturating_sub(duration_of(execution, duration), duration_of(&rest, duration));

    reason->excess_ns = load_ns > excess_ns / 5 ? load_ns : 0;

    enum part part = find_grown_part(reason, &rest, medians, duration, excess_ns / 5);
    if (part < PART_COUNT) {
        bool has_call = rest.call.size > 0 && execution_call_part(&rest) == part;

        reason->part = part_keys[part];
        snprintf(text, size, "%s more in %s%s%s%s", SHOW_DURATION(reason->excess_ns), part_phrases[part],
                 has_call ? " (" : "", has_call ? PRINTABLE(rest.call) : "", has_call ? ")" : "");
    } else if (reason->excess_ns > 0) {
        reason->part = detail_keys[DETAIL_LOAD];
        snprintf(text, size, "%s in loading a model", SHOW_DURATION(load_ns));
    } else
        snprintf(text, size, "%s more, queued or in nothing that is traced", SHOW_DURATION(excess_ns));
}

void usual_explain(struct usual *table, const struct core *core, const struct execution *execution,
                   unsigned duration, struct reason *ret) {
    struct usual *usual = find(table, core, execution);
    const uint64_t *medians = medians_of(usual);

    *ret = (struct reason){.usual_ns = medians[duration]};

    char *text = stpcpy(ret->text, execution->timed_out ? "timed out; " : "");
    size_t size = sizeof(ret->text) - (size_t)(text - ret->text);
    if (saturating_sub(duration_of(execution, duration), ret->usual_ns) > ret->usual_ns / 20)
        explain_excess(ret, execution, medians, duration, text, size);
    else
        snprintf(text, size, "%s",
                 usual->executions >= EXECUTIONS_MIN ? "as usual" : "its model ran too seldom to tell");
}
