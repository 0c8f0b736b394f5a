/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/pattern.h"

#include "analysis/judge/thresholds.h"
#include "common/base/hash.h"

#include <math.h>

/* The search for a step looks at this many of the latest executions, so a step may have half as many. */
#define SAMPLE_MAX 4096U
#define FIRST_RUNS 9U
#define RECURRENCE_MAX 8U
#define PROFILE_STEPS_MAX 16U

/* Runs */

struct model_runs {
    uint64_t key;
    struct model model;
    uint32_t number;
    size_t count;

    uint64_t device_ns[FIRST_RUNS];
    uint64_t host_ns[FIRST_RUNS];
    UT_hash_handle hh;
};

static void free_models(struct model_runs **models) {
    struct model_runs *each = *models;

    HASH_CLEAR(hh, *models);
    while (each)
        free(TAKE(each, each->hh.next));
}

static struct model_runs *find_model(struct model_runs *models, const struct execution *execution) {
    uint64_t key = model_key(execution->model);
    struct model_runs *found;

    HASH_FIND(hh, models, &key, sizeof(key), found);
    return found;
}

static int count_model(struct model_runs **models, const struct execution *execution) {
    struct model_runs *runs = find_model(*models, execution);

    if (!runs) {
        if (!(runs = calloc(1, sizeof(*runs))))
            return -ENOMEM;
        runs->key = model_key(execution->model);
        runs->model = execution->model;
        runs->number = HASH_COUNT(*models) + 1;
        HASH_ADD(hh, *models, key, sizeof(runs->key), runs);
        if (!runs->hh.tbl) {
            free(runs);
            return -ENOMEM;
        }
    }
    if (runs->count < FIRST_RUNS) {
        runs->device_ns[runs->count] =
            saturating_add(execution->parts_ns[PART_COMPUTE], execution_wait(execution));
        runs->host_ns[runs->count] = execution_step(execution) - runs->device_ns[runs->count];
    }
    runs->count++;

    return 0;
}

int compare_models(struct model a, struct model b) {
    if (a.name.size != b.name.size)
        return COMPARE(a.name.size, b.name.size);
    return a.name.size > 0 ? memcmp(a.name.data, b.name.data, a.name.size) : COMPARE(a.id, b.id);
}

/* Ranks that share their names must choose the same one. */
static bool is_commoner(const struct model_runs *a, const struct model_runs *b) {
    return 4 * distance(a->count, b->count) > MAX(a->count, b->count)
               ? a->count > b->count
               : compare_models(a->model, b->model) < 0;
}

/* Leaves the medians first. */
static void settle_models(struct model_runs *models, struct pattern *pattern) {
    const struct model_runs *commonest = NULL;

    for (struct model_runs *each = models; each; each = each->hh.next) {
        size_t count = MIN(each->count, FIRST_RUNS);

        each->device_ns[0] = select_nth(each->device_ns, count, count / 2);
        each->host_ns[0] = select_nth(each->host_ns, count, count / 2);
        commonest = !commonest || each->count > commonest->count ? each : commonest;
    }
    pattern->commonest = commonest ? commonest->number : 0;
    for (struct model_runs *each = models; each && commonest; each = each->hh.next)
        commonest = is_commoner(each, commonest) ? each : commonest;
    pattern->usual = commonest ? commonest->model : (struct model){0};
}

static struct run run_of(const struct execution *execution, const struct model_runs *model) {
    uint64_t collectives = execution->has_details ? execution->details[DETAIL_COLLECTIVES]
                                                  : execution->parts_ns[PART_COLLECTIVES] > 0;
    struct run run = {
        .execution = execution,
        .collectives = (uint32_t)MIN(collectives, UINT32_MAX),
        .usual_device_ns = (float)execution->parts_ns[PART_COMPUTE] + (float)execution_wait(execution),
        .is_fresh = execution->details[DETAIL_LOAD] > 0 || model->count == 1,
    };

    if (model->count > 1) {
        run.model = run.kind = model->number;
        run.usual_device_ns = (float)model->device_ns[0];
        run.usual_host_ns = (float)model->host_ns[0];
    }
    return run;
}

static int list_runs(const struct core *core, struct pattern *pattern) {
    const struct execution *each, *end = core->executions ? core->executions + core->execution_count : NULL;
    CLEANUP(free_models) struct model_runs *models = NULL;

    for (each = core->executions; each < end; each++)
        if (count_model(&models, each) < 0)
            return -ENOMEM;
    settle_models(models, pattern);
    pattern->runs = calloc(core->execution_count + 1, sizeof(*pattern->runs));
    if (!pattern->runs)
        return -ENOMEM;
    for (each = core->executions; each < end; each++)
        if (execution_is_in_window(core, each))
            pattern->runs[pattern->count++] = run_of(each, find_model(models, each));
    return 0;
}

/* The length of a step */

static bool is_same(const struct run *a, const struct run *b) {
    return a->kind == b->kind && a->collectives == b->collectives;
}

static const struct run *sample_of(const struct pattern *pattern, size_t *ret_count) {
    *ret_count = MIN(pattern->count, SAMPLE_MAX);
    return pattern->runs + pattern->count - *ret_count;
}

/* The share of the runs that are unlike the one `lag` later. The count ends once it is past `enough`. */
static double share_unlike(const struct run *runs, size_t count, size_t lag, double enough) {
    size_t unlike = 0, most = (size_t)(enough * (double)(count - lag));

    for (size_t i = 0; i + lag < count && unlike <= most; i++)
        unlike += !is_same(&runs[i], &runs[i + lag]);
    return (double)unlike / (double)(count - lag);
}

/* A step holds a collective, if there are any. This is a little under the mean distance between them. */
static size_t shortest_step(const struct run *runs, size_t count) {
    size_t meetings = 0;

    for (size_t i = 0; i < count; i++)
        meetings += runs[i].collectives > 0;
    return meetings > 0 ? MAX(count * 3 / 4 / meetings, 1) : 1;
}

/* The lag at which the runs repeat, but for a share of `play`, at least `rounds` times; or 0. A longer lag
 * must do much better than a shorter one, which must be left with more than interludes. */
static size_t length_by_runs(const struct pattern *pattern, double play, size_t rounds) {
    size_t count, length = 0;
    const struct run *runs = sample_of(pattern, &count);

    for (size_t lag = shortest_step(runs, count);
         rounds * lag <= count && (length == 0 || 2 * play * (double)length > INTERLUDE_SHARE); lag++) {
        double unlike = share_unlike(runs, count, lag, play);

        if (unlike <= play) {
            length = lag;
            play = unlike / 2;
        }
    }
    return length;
}

/* A step may run any of several graphs, as for sequences of several lengths, and then the one that it always
 * runs. */
static bool rule_one_model_recurs(struct pattern *pattern, size_t *ret_length) {
    for (size_t i = 0; i < pattern->count; i++)
        pattern->runs[i].kind = pattern->runs[i].model == pattern->commonest;
    *ret_length = length_by_runs(pattern, INTERLUDE_SHARE, STEPS_MIN);
    for (size_t i = 0; i < pattern->count && *ret_length < 2; i++)
        pattern->runs[i].kind = pattern->runs[i].model;
    return *ret_length >= 2;
}

/* The host may be steps ahead of the device, so marks say how long a step is, and not where it ends. */
static size_t length_by_marks(const struct pattern *pattern) {
    size_t first = SIZE_MAX, last = 0;
    double marks = 0;

    for (size_t i = pattern->count / 8; i < pattern->count; i++)
        if (pattern->runs[i].execution->details[DETAIL_STEP_MARKS] > 0) {
            marks += first < i ? (double)pattern->runs[i].execution->details[DETAIL_STEP_MARKS] : 0;
            first = MIN(first, i);
            last = i;
        }
    return marks >= 2 ? (size_t)fmax(round((double)(last - first) / marks), 1) : 0;
}

static double compute_of(const struct run *run) {
    return (double)run->execution->parts_ns[PART_COMPUTE];
}

/* The mean share by which a run's computing differs from that of the one `lag` later. */
static double time_unlike(const struct run *runs, size_t count, size_t lag, double enough) {
    double sum = 0, pairs = (double)(count - lag);

    for (size_t i = 0; i + lag < count && sum <= enough * pairs; i++) {
        double a = compute_of(&runs[i]), b = compute_of(&runs[i + lag]);

        sum += fabs(a - b) / MAX(MAX(a, b), 1);
    }
    return sum / pairs;
}

size_t pattern_length_by_time(const struct pattern *pattern) {
    size_t count, length = pattern->length;
    const struct run *runs = sample_of(pattern, &count);

    if (pattern->is_marked || length >= count || share_unlike(runs, count, length, 1) > INTERLUDE_SHARE)
        return length;

    double unlike = time_unlike(runs, count, length, 1);
    for (size_t lag = 2 * pattern->length; 4 * lag <= count && unlike > GRAPHS_UNLIKE_MIN;
         lag += pattern->length) {
        double now = time_unlike(runs, count, lag, unlike / GRAPHS_TIMES_ALIKE);

        if (now <= unlike / GRAPHS_TIMES_ALIKE) {
            length = lag;
            unlike = now;
        }
    }
    /* Chance may have favoured a multiple of the step. */
    for (size_t lag = 2 * pattern->length; 2 * lag <= length; lag += pattern->length)
        if (length % lag == 0 && time_unlike(runs, count, lag, 1) < 1.5 * unlike)
            return lag;
    return length;
}

/* Where a step ends */

/* The last run of a stretch of one step's length that is most like the stretch before it. */
static size_t find_typical(const struct pattern *pattern) {
    size_t length = pattern->length, best = pattern->count;
    double least = 1;

    for (size_t end = pattern->count; end >= 2 * length && least > 0; end -= length) {
        double unlike = share_unlike(pattern->runs + end - 2 * length, 2 * length, length, least);

        best = unlike < least ? end : best;
        least = fmin(least, unlike);
    }
    return best - 1;
}

static size_t count_kind(const struct pattern *pattern, size_t last, size_t index) {
    size_t count = 0;

    for (size_t back = 0; back < pattern->length; back++)
        count += pattern->runs[last - back].kind == pattern->runs[index].kind;
    return count;
}

/* Peers must choose the same place in the step that ends at `last`, whatever their names and their luck.
 * Going back from it, its collectives are the most, and its model is the rarest, as with the optimizer. */
static bool is_better_end(const struct pattern *pattern, size_t last, size_t candidate, size_t best) {
    for (size_t back = 0; back < pattern->length && back <= candidate; back++)
        if (pattern->runs[candidate - back].collectives != pattern->runs[best - back].collectives)
            return pattern->runs[candidate - back].collectives > pattern->runs[best - back].collectives;

    int order = COMPARE(count_kind(pattern, last, candidate), count_kind(pattern, last, best));
    return order != 0 ? order < 0 : compute_of(&pattern->runs[candidate]) > compute_of(&pattern->runs[best]);
}

static size_t count_same_back(const struct pattern *pattern, size_t a, size_t b, size_t most) {
    size_t back = 0;

    while (back < most && back <= MIN(a, b) && is_same(&pattern->runs[a - back], &pattern->runs[b - back]))
        back++;
    return back;
}

void pattern_set_length(struct pattern *pattern, size_t length) {
    pattern->length = MAX(MIN(length, pattern->count / 2), 1);
    pattern->telling = 0;
    if (pattern->count == 0)
        return;

    size_t last = find_typical(pattern), longest = 0;
    pattern->example = last;
    for (size_t back = 1; back < pattern->length; back++)
        if (is_better_end(pattern, last, last - back, pattern->example))
            pattern->example = last - back;
    for (size_t back = 0; back < pattern->length && longest < pattern->length; back++)
        if (last - back != pattern->example)
            longest = MAX(longest, count_same_back(pattern, last - back, pattern->example, pattern->length));
    if (pattern->length > 1 && longest < pattern->length)
        pattern->telling = longest + 1;
}

bool pattern_ends_at(const struct pattern *pattern, size_t index) {
    return count_same_back(pattern, index, pattern->example, pattern->telling) == pattern->telling;
}

int pattern_find(const struct core *core, struct pattern *ret) {
    struct pattern pattern = {0};

    if (list_runs(core, &pattern) < 0)
        return -ENOMEM;

    size_t marked = length_by_marks(&pattern), length = length_by_runs(&pattern, INTERLUDE_SHARE, 2);
    if (length == 0 && !rule_one_model_recurs(&pattern, &length))
        length = length_by_runs(&pattern, PATTERN_UNLIKE_MAX, STEPS_MIN);
    pattern.is_marked = marked > 0;
    pattern.repeats = length > 0 || marked > 1;
    pattern_set_length(&pattern, marked > 0 ? marked : length);
    *ret = pattern;
    return 0;
}

void pattern_release(struct pattern *pattern) {
    free(TAKE_PTR(pattern->runs));
}

/* Comparing ranks */

static uint32_t collectives_at(const struct pattern *pattern, size_t back) {
    return pattern->repeats ? pattern->runs[pattern->example - back].collectives : 0;
}

/* The order of its models, without their names: how far back in the step the same one ran, if that is near.
 */
static size_t recurrence_at(const struct pattern *pattern, size_t back) {
    const struct run *run = &pattern->runs[pattern->example - back];

    for (size_t apart = 1; apart <= RECURRENCE_MAX && back + apart < pattern->length; apart++)
        if (run->kind == (run - apart)->kind)
            return apart;
    return 0;
}

int pattern_compare(const struct pattern *a, const struct pattern *b) {
    int order = COMPARE(a->length, b->length);

    for (size_t back = 0; order == 0 && back < a->length; back++) {
        order = COMPARE(collectives_at(a, back), collectives_at(b, back));
        order = order != 0 ? order : COMPARE(recurrence_at(a, back), recurrence_at(b, back));
    }
    return order;
}

bool pattern_has_one_more(const struct pattern *a, const struct pattern *b) {
    size_t same = 0, longer = a->length - b->length;

    if (longer > 1)
        return false;
    while (same < b->length && collectives_at(a, same) == collectives_at(b, same))
        same++;
    if (!longer && (same == b->length || collectives_at(a, same) != collectives_at(b, same) + 1))
        return false;
    for (size_t back = same + 1; back < a->length; back++)
        if (collectives_at(a, back) != collectives_at(b, back - longer))
            return false;
    return true;
}

/* The share of a step's computing that each of its executions has, over the latest steps. */
static void find_profile(const struct pattern *pattern, double *shares) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a step has at least one execution. */
    size_t count = MIN((pattern->example + 1) / pattern->length, PROFILE_STEPS_MAX) * pattern->length;
    double sum = 0;

    for (size_t back = 0; back < count; back++) {
        shares[back % pattern->length] += compute_of(&pattern->runs[pattern->example - back]);
        sum += compute_of(&pattern->runs[pattern->example - back]);
    }
    for (size_t i = 0; i < pattern->length; i++)
        shares[i] /= fmax(sum, 1);
}

double pattern_time_unlike(const struct pattern *a, const struct pattern *b) {
    const size_t length = a->length;
    CLEANUP(freep) double *shares = calloc(2 * length, sizeof(*shares));
    double least = 1;

    if (!shares || b->length != length || a->count == 0 || b->count == 0)
        return 0;
    find_profile(a, shares);
    find_profile(b, shares + length);
    for (size_t turn = 0; turn < length; turn++) {
        double sum = 0;

        for (size_t i = 0; i < length && sum < least; i++)
            sum += fabs(shares[i] - shares[length + (i + turn) % length]) / 2;
        least = fmin(least, sum);
    }
    return least;
}
