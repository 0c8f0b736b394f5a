/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/store.h"

#include "common/base/buffer.h"

#define EXECUTIONS_BEFORE_WINDOW 128U
/* Two inputs may place an execution this many others apart, if it was queued. */
#define NEIGHBOURS 64U
#define COVERED_MAX 64U

void core_store_release(struct core_store *store) {
    period_series_release(&store->stated);
    free(TAKE_PTR(store->covered));
    store->covered_count = store->covered_capacity = 0;
}

void core_store_clear(struct core_store *store) {
    struct core *core = store->core;

    core_store_release(store);
    period_series_release(&core->sums);
    free(TAKE_PTR(core->executions));
    core->periods = NULL;
    store->settled = core->execution_count = core->execution_capacity = core->period_count = 0;
}

/* Covered time */

static bool is_covered(const struct core_store *store, uint64_t time_ns) {
    size_t at = store->covered_count;

    while (at > 0 && store->covered[at - 1].stop_ns > time_ns)
        at--;
    return at < store->covered_count && store->covered[at].start_ns <= time_ns;
}

static void join_nearest(struct core_store *store) {
    struct interval *end = store->covered + store->covered_count, *best = store->covered + 1;

    for (struct interval *each = best; each < end; each++)
        if (each->start_ns - each[-1].stop_ns < best->start_ns - best[-1].stop_ns)
            best = each;
    best[-1].stop_ns = best->stop_ns;
    memmove(best, best + 1, (size_t)(end - best - 1) * sizeof(*best));
    store->covered_count--;
}

static int cover(struct core_store *store, struct interval time) {
    size_t end = store->covered_count, first;

    if (ARRAY_RESERVE(store->covered, store->covered_capacity, store->covered_count + 1) < 0)
        return -ENOMEM;
    while (end > 0 && store->covered[end - 1].start_ns > time.stop_ns)
        end--;
    for (first = end; first > 0 && store->covered[first - 1].stop_ns >= time.start_ns; first--)
        interval_widen(&time, store->covered[first - 1]);
    memmove(store->covered + first + 1, store->covered + end, (store->covered_count - end) * sizeof(time));
    store->covered[first] = time;
    store->covered_count = store->covered_count + 1 - (end - first);
    if (store->covered_count > COVERED_MAX)
        join_nearest(store);
    return 0;
}

/* From just before the end of the one before, if that is known, so that rounding leaves no hole. */
static struct interval time_covered_by(const struct execution *execution) {
    uint64_t before_ns = execution->has_gap ? saturating_add(execution->gap_ns, 2 * NS_PER_US) : 0;

    return (struct interval){saturating_sub(execution->start_ns, before_ns),
                             MAX(execution->stop_ns, saturating_add(execution->start_ns, 1))};
}

/* The same execution in two inputs */

static bool holds_middle_of(const struct execution *a, const struct execution *b) {
    return a->start_ns <= execution_middle(b) && execution_middle(b) <= a->stop_ns;
}

/* Events are told apart before they get here. */
static bool is_same(const struct execution *a, const struct execution *b) {
    if (a->source == FROM_EVENTS && b->source == FROM_EVENTS)
        return false;
    if (a->exec_id != EXEC_ID_NONE && b->exec_id != EXEC_ID_NONE)
        return exec_id_equal(a->exec_id, b->exec_id) && a->start_ns <= b->stop_ns &&
               b->start_ns <= a->stop_ns;
    return a->start_ns == b->start_ns ||
           (a->source != b->source && (holds_middle_of(a, b) || holds_middle_of(b, a)));
}

/* A daemon of 1.1.0 stored no details, and the events may give them. */
static struct execution better_of(const struct execution *a, const struct execution *b) {
    bool is_a = a->source != b->source ? a->source > b->source : a->has_gap >= b->has_gap;
    const struct execution *other = is_a ? b : a;
    struct execution best = is_a ? *a : *b;

    if (!best.has_details && other->has_details && execution_step(other) == execution_step(&best)) {
        memcpy(best.details, other->details, sizeof(best.details));
        best.has_details = true;
    }
    return best;
}

static int by_start(const void *left, const void *right) {
    const struct execution *a = left, *b = right;
    int order = COMPARE(a->start_ns, b->start_ns);

    return order != 0 ? order : COMPARE(a->exec_id, b->exec_id);
}

static void sort(struct execution *executions, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (executions[i].start_ns < executions[i - 1].start_ns) {
            qsort(executions, count, sizeof(*executions), by_start);
            return;
        }
}

static struct execution *find_same(struct execution *executions, size_t end,
                                   const struct execution *execution) {
    for (size_t i = end; i > saturating_sub(end, NEIGHBOURS); i--)
        if (is_same(&executions[i - 1], execution))
            return &executions[i - 1];
    return NULL;
}

static void drop_repeats(struct core *core) {
    uint64_t reach_ns = 0;
    size_t kept = 0;

    sort(core->executions, core->execution_count);
    for (size_t i = 0; i < core->execution_count; i++) {
        const struct execution *each = &core->executions[i];
        struct execution *same = each->start_ns <= reach_ns ? find_same(core->executions, kept, each) : NULL;

        reach_ns = MAX(reach_ns, each->stop_ns);
        if (same)
            *same = better_of(same, each);
        else
            core->executions[kept++] = *each;
    }
    core->execution_count = kept;
    sort(core->executions, kept);
}

size_t core_store_count_before(const struct core_store *store, uint64_t time_ns) {
    size_t low = 0, high = store->settled;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (store->core->executions[middle].start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool core_store_has(const struct core_store *store, const struct execution *execution) {
    size_t end = core_store_count_before(store, saturating_add(execution->stop_ns, 1));

    return find_same(store->core->executions, end, execution);
}

/* Limits */

static int add_to_periods(struct core_store *store, const struct execution *execution) {
    struct core *core = store->core;
    int r = execution_is_in_window(core, execution) ? period_series_add_execution(&core->sums, execution) : 0;

    period_series_limit(&core->sums, store->limits->periods);
    return r;
}

static int forget_oldest(struct core_store *store, size_t count) {
    struct core *core = store->core;
    int r = 0;

    for (const struct execution *each = core->executions; each < core->executions + count && r == 0; each++)
        if (each->start_ns >= core->window.start_ns) {
            core->executions_forgotten++;
            r = add_to_periods(store, each);
            r = r < 0 ? r : cover(store, time_covered_by(each));
        }
    store->settled = core->execution_count -= count;
    memmove(core->executions, core->executions + count, core->execution_count * sizeof(*core->executions));
    return r;
}

/* Settling is put off until this many are there, so that it takes constant time for each. */
static size_t room_of(const struct core_store *store) {
    return store->limits->executions + store->limits->executions / 8 + 1;
}

int core_store_settle(struct core_store *store) {
    struct core *core = store->core;

    if (store->settled < core->execution_count)
        drop_repeats(core);
    store->settled = core->execution_count;

    size_t early = core_store_count_before(store, core->window.start_ns);
    size_t excess = MAX(saturating_sub(early, EXECUTIONS_BEFORE_WINDOW),
                        saturating_sub(core->execution_count, store->limits->executions));
    int r = excess > 0 ? forget_oldest(store, excess) : 0;
    ARRAY_SHRINK(core->executions, core->execution_capacity, room_of(store));
    period_series_limit(&core->sums, store->limits->periods);
    period_series_limit(&store->stated, store->limits->periods);
    return r;
}

/* Adding */

static bool is_full(const struct core_store *store) {
    const struct core *core = store->core;
    size_t count = core->execution_count;

    return count >= room_of(store) || (count >= 2 * MAX(store->settled, EXECUTIONS_BEFORE_WINDOW) &&
                                       core->executions[count - 1].start_ns < core->window.start_ns);
}

int core_store_add(struct core_store *store, const struct execution *execution) {
    struct core *core = store->core;
    int r = is_full(store) ? core_store_settle(store) : 0;

    if (r < 0 || execution->start_ns >= core->window.stop_ns ||
        is_covered(store, execution_middle(execution)))
        return r;
    if (ARRAY_RESERVE(core->executions, core->execution_capacity, core->execution_count + 1) < 0)
        return -ENOMEM;
    core->executions[core->execution_count++] = *execution;
    store->has_own |= execution->source != FROM_HISTORY;
    return 0;
}

int core_store_offer(struct core_store *store, const struct execution *execution) {
    if (!store->has_own || store->core->execution_count < store->limits->executions)
        return core_store_add(store, execution);
    return is_covered(store, execution_middle(execution)) ? 0 : add_to_periods(store, execution);
}

/* Where forgotten executions cover some of its time, it counts in proportion to the rest. */
int core_store_add_rollup(struct core_store *store, const struct rollup *rollup) {
    uint64_t length_ns = rollup->time.stop_ns - rollup->time.start_ns, rest_ns = length_ns;
    struct period period = {.time = rollup->time, .has_details = rollup->has_details};

    for (size_t i = 0; i < store->covered_count; i++)
        rest_ns -= interval_overlap(store->covered[i], rollup->time);
    if (!(period.count = share_of(rollup->count, rest_ns, length_ns)))
        return 0;
    for (enum part part = 0; part < PART_COUNT; part++)
        period.parts_ns[part] = share_of(rollup->parts_ns[part], period.count, rollup->count);
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        period.details[detail] = share_of(rollup->details[detail], period.count, rollup->count);

    int r = period_series_add(&store->core->sums, &period);
    period_series_limit(&store->core->sums, store->limits->periods);
    return r;
}

int core_store_add_periods(struct core_store *store, struct period_series *periods) {
    struct interval window = store->core->window;
    size_t kept = 0;

    for (size_t i = 0; i < periods->count; i++)
        if (periods->items[i].time.start_ns >= window.start_ns &&
            periods->items[i].time.stop_ns <= window.stop_ns)
            periods->items[kept++] = periods->items[i];
    periods->count = kept;

    int r = kept > 0 ? period_series_overlay(&store->stated, periods) : 0;
    period_series_limit(&store->stated, store->limits->periods);
    return r;
}

void core_store_shrink(struct core_store *store) {
    struct core *core = store->core;

    ARRAY_SHRINK(core->executions, core->execution_capacity, core->execution_count);
    ARRAY_SHRINK(core->sums.items, core->sums.capacity, core->sums.count);
    ARRAY_SHRINK(store->stated.items, store->stated.capacity, store->stated.count);
}

int core_store_finish(struct core_store *store) {
    struct core *core = store->core;
    int r = core_store_settle(store);

    for (size_t i = 0; i < core->execution_count && r == 0; i++)
        r = add_to_periods(store, &core->executions[i]);
    if (r == 0)
        r = period_series_overlay(&core->sums, &store->stated);
    period_series_limit(&core->sums, store->limits->periods);
    core_store_shrink(store);
    core->periods = core->sums.items;
    core->period_count = core->sums.count;
    core_store_release(store);
    return r;
}
