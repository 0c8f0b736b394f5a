/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/usual.h"

#include "analysis/model/measure.h"
#include "common/base/show.h"

#include <stdio.h>

#define SAMPLES_MAX 512U

struct usual {
    struct usual_key {
        uint64_t model;
        uint32_t uid;
        char job[sizeof(ORIGIN_UNKNOWN.namespace) + sizeof(ORIGIN_UNKNOWN.job_id)]; /* a NUL between them */
    } key;
    uint64_t seen;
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

int usual_add(struct usual **table, const struct core *core, const struct execution *execution) {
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
        usual->samples[slot][duration] = duration_of(execution, duration);
    return 0;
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

static void put_in_words(struct reason *reason, const struct execution *execution, uint64_t excess_ns) {
    bool has_call = execution->call.size > 0 && execution_call_part(execution) == reason->part;
    const char *timeout = execution->timed_out ? "timed out; " : "";

    if (reason->part < PART_COUNT)
        snprintf(reason->text, sizeof(reason->text), "%s%s more in %s%s%s%s", timeout,
                 SHOW_DURATION(reason->excess_ns), part_phrases[reason->part], has_call ? " (" : "",
                 has_call ? PRINTABLE(execution->call) : "", has_call ? ")" : "");
    else if (excess_ns > reason->usual_ns / 20)
        snprintf(reason->text, sizeof(reason->text), "%s%s more, queued or in nothing that is traced",
                 timeout, SHOW_DURATION(excess_ns));
    else
        snprintf(reason->text, sizeof(reason->text), "%sas usual", timeout);
}

void usual_explain(struct usual *table, const struct core *core, const struct execution *execution,
                   unsigned duration, struct reason *ret) {
    const uint64_t *medians = medians_of(find(table, core, execution));
    uint64_t excess_ns = saturating_sub(duration_of(execution, duration), medians[duration]);

    *ret = (struct reason){.usual_ns = medians[duration], .part = PART_COUNT};
    for (enum part part = 0; part < PART_COUNT && excess_ns > ret->usual_ns / 20; part++) {
        uint64_t part_ns = saturating_sub(execution->parts_ns[part], medians[part]);

        if (can_explain(part, duration) && part_ns > MAX(ret->excess_ns, excess_ns / 5)) {
            ret->part = part;
            ret->excess_ns = part_ns;
        }
    }
    put_in_words(ret, execution, excess_ns);
}
