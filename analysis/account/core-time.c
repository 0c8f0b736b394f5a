/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/account/core-time.h"

#include "analysis/judge/activity.h"

#include <math.h>

/* With a sign of its cause, a lapse counts from this length on; without, from this and so many steps. */
#define LAPSE_NS_MIN (50 * NS_PER_MS)
#define PLAIN_LAPSE_NS_MIN (1 * NS_PER_SEC)
#define PLAIN_LAPSE_STEPS_MIN 2
/* Every step reads its loss, but a checkpoint copies for this long, or for this share of its time. */
#define SAVE_COPIES_NS (100 * NS_PER_MS)
#define SAVE_COPIES_SHARE (1.0 / 16)
/* A long wait that comes again within this time is part of the step, as in a pipeline. */
#define RECURS_WITHIN_NS (2 * NS_PER_MINUTE)
/* Of the gaps between random requests, 18% are within a tenth of one of the last four. Of those of a loop
 * whose time spreads by 30%, 57% are. */
#define GAPS_ALIKE_SHARE 0.1
#define REGULAR_SHARE_MIN 0.33
#define GAPS_MIN 16U
#define GAPS_MEMORY 64U

/* Habits */

static uint64_t wait_in(const uint64_t *parts_ns) {
    return saturating_add(parts_ns[PART_COLLECTIVES], parts_ns[PART_BARRIER]);
}

static uint64_t host_in(const uint64_t *parts_ns) {
    uint64_t sum = 0;

    for (enum part part = PART_COPIES; part < PART_COUNT; part++)
        sum = saturating_add(sum, parts_ns[part]);
    return sum;
}

static uint64_t all_in(const uint64_t *parts_ns) {
    return saturating_add(saturating_add(host_in(parts_ns), wait_in(parts_ns)), parts_ns[PART_COMPUTE]);
}

static struct model_habit *habit_of(struct habit *habit, struct model model) {
    for (size_t i = 0; i < MIN(habit->model_count, HABIT_MODELS); i++)
        if (habit->models[i].key == model_key(model))
            return &habit->models[i];

    struct model_habit *fresh = &habit->models[habit->model_count++ % HABIT_MODELS];
    *fresh = (struct model_habit){.key = model_key(model)};
    return fresh;
}

/* A mean of the latest values, of which none counts for more than `most`. */
static void follow(float *usual, double value, double most, uint64_t count) {
    *usual += (float)((fmin(value, most) - *usual) * fmin((double)count / 8, 1));
}

static void learn(struct habit *habit, struct model_habit *model, const uint64_t *parts_ns, uint64_t count) {
    double most = 3.0 * habit->step_ns + (double)parts_ns[PART_COMPUTE] / (double)count;

    follow(&model->host_ns, (double)host_in(parts_ns) / (double)count, most, count);
    follow(&model->wait_ns, (double)wait_in(parts_ns) / (double)count, most, count);
    follow(&habit->step_ns, (double)all_in(parts_ns) / (double)count, most + NS_PER_MS,
           habit->step_ns > 0 ? count : 8);
}

static void learn_gap(struct habit *habit, const struct execution *execution) {
    const float gap_ns = (float)execution->parts_ns[PART_CODE];
    bool is_alike = false;

    if (10 * gap_ns < (float)execution_step(execution))
        return;
    for (size_t i = 0; i < HABIT_GAPS; i++)
        is_alike |= fabsf(habit->gaps_ns[i] - gap_ns) <= GAPS_ALIKE_SHARE * gap_ns;
    habit->gaps_ns[habit->gap_count++ % HABIT_GAPS] = gap_ns;
    habit->regular += ((float)is_alike - habit->regular) / (float)MIN(habit->gap_count, GAPS_MEMORY);
}

static bool serves(const struct habit *habit) {
    return !habit->has_marks && habit->gap_count >= GAPS_MIN && habit->regular < REGULAR_SHARE_MIN;
}

/* Lapses */

static bool is_plain_lapse(const struct habit *habit, uint64_t ns) {
    return (double)ns >= fmax(PLAIN_LAPSE_NS_MIN, PLAIN_LAPSE_STEPS_MIN * habit->step_ns);
}

static bool has_word(struct text name, const char *word) {
    for (size_t size = strlen(word); name.size >= size; name = text_skip(name, 1))
        if (strncasecmp(name.data, word, size) == 0)
            return true;
    return false;
}

static bool rule_saves(const struct execution *execution, uint64_t ns) {
    const struct text call = execution->call;
    const uint64_t copies_ns = execution->parts_ns[PART_COPIES];

    if (execution_call_part(execution) == PART_MARKS && 2 * execution->parts_ns[PART_MARKS] >= ns &&
        (has_word(call, "checkpoint") || has_word(call, "ckpt") || has_word(call, "save")))
        return true;
    return call_reads_device(call) &&
           (copies_ns >= SAVE_COPIES_NS || (double)copies_ns >= SAVE_COPIES_SHARE * (double)ns);
}

/* What a core did with so much more time on the host than is usual. */
static enum use use_of_lull(const struct habit *habit, const struct execution *execution, uint64_t ns) {
    if (ns < LAPSE_NS_MIN)
        return USE_PRODUCTIVE;
    if (execution->details[DETAIL_LOAD] > 0 || text_starts_with(execution->call, TEXT("nrt_load")))
        return USE_COMPILE;
    if ((double)ns >= habit->step_ns && rule_saves(execution, ns))
        return USE_CHECKPOINT;
    return is_plain_lapse(habit, ns) ? USE_IDLE : USE_PRODUCTIVE;
}

static bool wait_recurs(struct habit *habit, uint64_t ns, uint64_t at_ns) {
    bool recurs = distance(at_ns, habit->long_wait_at_ns) < RECURS_WITHIN_NS && ns < 2 * habit->long_wait_ns;

    habit->long_wait_ns = ns;
    habit->long_wait_at_ns = at_ns;
    return recurs;
}

static struct interval ending_at(uint64_t stop_ns, uint64_t length_ns) {
    return (struct interval){saturating_sub(stop_ns, length_ns), stop_ns};
}

/* Takes so much out of the parts on the host, the job's own code first. */
static void take_from_host(uint64_t *parts_ns, uint64_t ns) {
    for (enum part part = PART_CODE; part >= PART_COPIES; part--) {
        uint64_t taken_ns = MIN(parts_ns[part], ns);

        parts_ns[part] -= taken_ns;
        ns -= taken_ns;
    }
}

static void take_from_wait(uint64_t *parts_ns, uint64_t ns) {
    parts_ns[PART_COLLECTIVES] = saturating_sub(wait_in(parts_ns), ns);
    parts_ns[PART_BARRIER] = 0;
}

/* Each takes what it finds out of `parts_ns`, which hold the execution's. */
static void find_lull(struct habit *habit, const struct execution *execution, uint64_t *parts_ns,
                      struct core_time *time) {
    uint64_t usual_ns = whole_ns(habit_of(habit, execution->model)->host_ns);
    uint64_t ns = MIN(saturating_sub(host_in(execution->parts_ns), usual_ns),
                      saturating_sub(execution->start_ns, time->time.start_ns));
    enum use use = use_of_lull(habit, execution, ns);

    if (use == USE_PRODUCTIVE)
        return;
    time->lapses[0] = (struct lapse){ending_at(execution->start_ns, ns), use};
    take_from_host(parts_ns, ns);
}

static void find_wait(struct habit *habit, const struct execution *execution, uint64_t *parts_ns,
                      struct core_time *time) {
    uint64_t ns =
        saturating_sub(execution_wait(execution), whole_ns(habit_of(habit, execution->model)->wait_ns));

    if (ns < LAPSE_NS_MIN || (double)ns < habit->step_ns)
        return;

    /* Wherever in the execution it waited, the rank that it waited for began this much later. */
    struct interval wait = ending_at(MIN(saturating_add(execution->start_ns, ns), execution->stop_ns), ns);
    if (is_plain_lapse(habit, ns) && !wait_recurs(habit, ns, execution->stop_ns))
        time->lapses[1] = (struct lapse){wait, USE_UNKNOWN};
    else
        time->wait = wait;
    take_from_wait(parts_ns, ns);
}

static struct core_time find_lapses(struct habit *habit, const struct execution *execution,
                                    uint64_t *parts_ns) {
    uint64_t start_ns =
        execution->has_gap ? saturating_sub(execution->start_ns, execution->gap_ns) : execution->submit_ns;
    struct core_time time = {.time = {start_ns, execution->finish_ns}};

    if (habit->step_ns == 0)
        habit->step_ns = (float)execution->parts_ns[PART_COMPUTE];
    find_lull(habit, execution, parts_ns, &time);
    learn_gap(habit, execution);
    if (!execution->timed_out) {
        find_wait(habit, execution, parts_ns, &time);
        return time;
    }
    time.lapses[1] = (struct lapse){{execution->submit_ns, execution->finish_ns}, USE_HANG};
    take_from_wait(parts_ns, execution_wait(execution));
    take_from_host(parts_ns, execution->parts_ns[PART_RUNTIME]);
    return time;
}

static void count_work(const struct habit *habit, const uint64_t *parts_ns, struct core_time *time) {
    time->idle_ns = serves(habit) ? parts_ns[PART_CODE] : 0;
    time->work_ns = all_in(parts_ns) - time->idle_ns;
}

struct core_time core_time_of_execution(struct habit *habit, const struct execution *execution) {
    uint64_t parts_ns[PART_COUNT];

    memcpy(parts_ns, execution->parts_ns, sizeof(parts_ns));
    habit->has_marks |= execution->details[DETAIL_STEP_MARKS] > 0;

    struct core_time time = find_lapses(habit, execution, parts_ns);
    count_work(habit, parts_ns, &time);
    if (!execution->timed_out)
        learn(habit, habit_of(habit, execution->model), execution->parts_ns, 1);
    return time;
}

/* Roll-ups */

/* The slowest is that by latency, which leaves the job's own code out. So a lull may show only in the sums,
 * and is then placed before the roll-up's work. */
static void find_hidden_lull(struct habit *habit, const struct rollup *rollup, uint64_t *parts_ns,
                             struct core_time *time) {
    const struct lapse *seen = &time->lapses[0];
    double usual_ns =
        fmax(habit_of(habit, rollup->slowest.model)->host_ns,
             (double)saturating_sub(host_in(rollup->slowest.parts_ns), interval_length(seen->time)));
    uint64_t ns = saturating_sub(host_in(parts_ns), whole_ns(1.1 * usual_ns * (double)rollup->count));

    if (!is_plain_lapse(habit, ns) || serves(habit) || time->lapses[1].time.stop_ns != 0)
        return;
    ns = saturating_sub(host_in(parts_ns), whole_ns(usual_ns * (double)rollup->count));
    take_from_host(parts_ns, ns);

    uint64_t stop_ns = MAX(saturating_sub(rollup->time.stop_ns, all_in(parts_ns)), rollup->time.start_ns);
    if (seen->time.stop_ns != 0)
        time->lapses[1] = (struct lapse){ending_at(saturating_add(seen->time.stop_ns, ns), ns), seen->use};
    else
        time->lapses[1] =
            (struct lapse){ending_at(stop_ns, ns), rollup->details[DETAIL_LOAD] > 0 ? USE_COMPILE : USE_IDLE};
}

struct core_time core_time_of_rollup(struct habit *habit, const struct rollup *rollup) {
    struct core_time time = {0};
    uint64_t parts_ns[PART_COUNT];

    memcpy(parts_ns, rollup->parts_ns, sizeof(parts_ns));
    habit->has_marks |= rollup->details[DETAIL_STEP_MARKS] > 0;
    if (!rollup->lacks_slowest) {
        time = find_lapses(habit, &rollup->slowest, parts_ns);
        find_hidden_lull(habit, rollup, parts_ns, &time);
    }
    interval_widen(&time.time, rollup->time);
    count_work(habit, parts_ns, &time);
    learn(habit, habit_of(habit, rollup->slowest.model), parts_ns, rollup->count);
    return time;
}

/* Totals */

void use_totals_advance(struct use_totals *totals, enum use use, uint64_t until_ns) {
    if (totals->until_ns != 0)
        totals->ns[use] += saturating_sub(until_ns, totals->until_ns);
    totals->until_ns = MAX(totals->until_ns, until_ns);
}

void use_totals_add(struct use_totals *totals, const struct core_time *time, double slowdown) {
    uint64_t *productive_ns = &totals->ns[USE_PRODUCTIVE], before_ns = *productive_ns;

    use_totals_advance(totals, USE_UNKNOWN, time->time.start_ns);
    for (size_t i = 0; i < ELEMENTSOF(time->lapses); i++) {
        use_totals_advance(totals, USE_PRODUCTIVE, time->lapses[i].time.start_ns);
        use_totals_advance(totals, time->lapses[i].use, time->lapses[i].time.stop_ns);
    }
    use_totals_advance(totals, USE_PRODUCTIVE, time->time.stop_ns);

    uint64_t idle_ns = MIN(time->idle_ns, *productive_ns - before_ns);
    uint64_t rest_ns = *productive_ns - before_ns - idle_ns;
    uint64_t slow_ns = MIN(whole_ns((double)rest_ns * slowdown / (1 + slowdown)), rest_ns);
    totals->ns[USE_IDLE] += idle_ns;
    totals->ns[USE_SLOW] += slow_ns;
    *productive_ns -= idle_ns + slow_ns;
}
