/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/core.h"

#include "common/base/buffer.h"

#define SHIFTED_EXECUTIONS 16U
#define LATEST_EXECUTIONS 512U
#define LATEST_PERIODS 128U

void core_init(struct core *core, struct process *process, uint32_t nc_idx) {
    *core = (struct core){
        .process = process, .window = {0, UINT64_MAX}, .nc_idx = nc_idx, .worker_gid = -1, .joined_rank = -1};
}

void core_release(struct core *core) {
    period_series_release(&core->sums);
    free(core->executions);
    free(core->open);
}

static void forget_executions(struct core *core, size_t count) {
    core->executions_forgotten += count;
    core->execution_count -= count;
    memmove(core->executions, core->executions + count, core->execution_count * sizeof(*core->executions));
}

/* Periods that lie ahead are from before the clock stepped back. */
static void make_room_for_period(struct core *core, uint64_t now_ns) {
    struct period_series *sums = &core->sums;

    while (sums->count > 0 &&
           sums->items[sums->count - 1].time.start_ns > saturating_add(now_ns, NS_PER_HOUR / 6))
        sums->count--;
    if (sums->count >= LATEST_EXECUTIONS ||
        (sums->count >= LATEST_PERIODS && sums->items[0].time.stop_ns <= core->executions[0].start_ns))
        memmove(sums->items, sums->items + 1, --sums->count * sizeof(*sums->items));
}

int core_keep_latest(struct core *core, const struct execution *execution) {
    if (core->execution_count == LATEST_EXECUTIONS)
        forget_executions(core, LATEST_EXECUTIONS / 4);
    if (ARRAY_RESERVE(core->executions, core->execution_capacity, core->execution_count + 1) < 0)
        return -ENOMEM;
    core->executions[core->execution_count++] = *execution;
    if (!execution->unsynced)
        make_room_for_period(core, execution->start_ns);

    int r = period_series_add_execution(&core->sums, execution);
    core->periods = core->sums.items;
    core->period_count = core->sums.count;
    return r;
}

/* The events and the history go on holding the executions at their old times, so only enough are kept to tell
 * what is usual. Periods begin at multiples of their length, and move by one. */
void core_shift(struct core *core, int64_t step_ns) {
    if (core->execution_count > SHIFTED_EXECUTIONS)
        forget_executions(core, core->execution_count - SHIFTED_EXECUTIONS);
    for (size_t i = 0; i < core->execution_count; i++)
        execution_shift(&core->executions[i], step_ns);
    for (size_t i = 0; i < core->sums.count; i++) {
        int64_t rounded_ns = step_ns - step_ns % (int64_t)core->sums.length_ns;

        time_shift(&core->sums.items[i].time.start_ns, rounded_ns);
        time_shift(&core->sums.items[i].time.stop_ns, rounded_ns);
    }
    time_shift(&core->seen.start_ns, step_ns);
    time_shift(&core->seen.stop_ns, step_ns);
    time_shift(&core->last_call_ns, step_ns);
}

/* A server may have a mark open for each of its requests, and they must not hide the call that hangs. So a
 * mark goes if there is any, and of either kind the oldest and the newest stay. */
static size_t least_needed(const struct core *core) {
    for (size_t i = OPEN_OLDEST_MAX + 1; i-- > 0;)
        if (core->open[i].role == ROLE_MARK)
            return i;
    for (size_t i = OPEN_OLDEST_MAX + 1; i < core->open_count; i++)
        if (core->open[i].role == ROLE_MARK)
            return i;
    return OPEN_OLDEST_MAX;
}

static void unlist_one(struct core *core) {
    size_t index = least_needed(core);

    memmove(core->open + index, core->open + index + 1, (--core->open_count - index) * sizeof(*core->open));
}

int core_keep_open(struct core *core, const struct open_span *span) {
    size_t index = core->open_count;

    if (ARRAY_RESERVE(core->open, core->open_capacity, index + 1) < 0)
        return -ENOMEM;
    core->open[index] = *span;
    core->open_total++;
    if (++core->open_count > OPEN_OLDEST_MAX + OPEN_NEWEST_MAX)
        unlist_one(core);
    return 0;
}

int32_t core_rank(const struct core *core) {
    if (core->worker_gid >= 0)
        return core->worker_gid;
    return core->process->origin.rank >= 0 ? core->process->origin.rank : core->joined_rank;
}

const struct driver_fact *core_driver(const struct core *core) {
    static const struct driver_fact none;
    const struct fact *fact = fact_list_last(&core->process->facts, FACT_DRIVER, (int32_t)core->nc_idx);

    return fact ? &fact->driver : &none;
}
