/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a job whose ranks wait only for each other, and gives the judge's verdict on it in a line of text.
 * Times are milliseconds. */
#pragma once

#include "analysis/judge/judge.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>

#define RANKS_MAX 40
#define STEPS_MAX 4000
#define EPOCH_NS (UINT64_C(1800000000) * NS_PER_SEC)

struct shape {
    int ranks;
    int steps;
    int places;   /* executions in a step */
    int per_host; /* ranks */
    double jitter;
    double skew;       /* from each host's clock to the next one's */
    int kept;          /* executions, if only periods have the rest */
    bool has_replicas; /* each team is a world of its own */
    bool is_old;       /* stored without details */
};

/* One execution of one rank. It is left out if it does not compute. */
struct work {
    int rank, step, place;
    int team;
    double x;      /* the case's own parameter */
    uint64_t seed; /* the same on all ranks */

    double host;
    const char *call;
    double load;
    double queued;
    enum part part;
    bool meets; /* others on the host first */
    bool marks_step;

    const char *name;
    uint64_t model;
    double compute;
    double lead;   /* its share of that */
    double hidden; /* of that, behind collectives */
    bool waits_unseen;

    int collectives;
    double transfer;
    double closing; /* the last collective, if it is not the whole wait */
};

static struct {
    struct process processes[RANKS_MAX];
    struct core cores[RANKS_MAX];
    double now[RANKS_MAX];
    double step_ends[STEPS_MAX];
    struct shape shape;
    uint64_t seed;
} made;

static inline double uniform(uint64_t *seed) {
    return (double)random_below(seed, 1000000) / 1e6;
}

/* About normal, with a deviation of 1. */
static inline double noise(void) {
    return 2 * (uniform(&made.seed) + uniform(&made.seed) + uniform(&made.seed) - 1.5);
}

static inline uint64_t ns_of(double ms) {
    return (uint64_t)llround(fmax(ms, 0) * 1e6);
}

static inline uint64_t time_of(int rank, double ms) {
    int host = rank / made.shape.per_host;

    return EPOCH_NS + ns_of(ms + made.shape.skew * host);
}

static inline void keep(const struct work *work, double start, double stop) {
    struct core *core = &made.cores[work->rank];
    double gap = start - made.now[work->rank];
    double compute = work->waits_unseen ? stop - start - work->transfer : work->compute - work->hidden;
    struct execution execution = {
        .model = {work->model, work->name ? text_of(work->name) : (struct text){0}},
        .submit_ns = time_of(work->rank, start) - ns_of(work->queued),
        .start_ns = time_of(work->rank, start),
        .stop_ns = time_of(work->rank, stop),
        .finish_ns = time_of(work->rank, stop),
        .gap_ns = ns_of(gap),
        .parts_ns = {[PART_COMPUTE] = ns_of(compute), [PART_COLLECTIVES] = ns_of(stop - start - compute)},
        .call = work->call ? text_of(work->call) : (struct text){0},
        .on_device = true,
        .has_gap = core->begun++ > 0,
        .has_details = !made.shape.is_old,
    };

    execution.parts_ns[work->part] = ns_of(gap);
    if (execution.has_details) {
        execution.details[DETAIL_COLLECTIVES] = (uint64_t)work->collectives;
        execution.details[DETAIL_LEAD] = ns_of(work->compute * (work->collectives > 0 ? work->lead : 1));
        execution.details[DETAIL_CLOSING] =
            work->closing > 0 ? ns_of(work->closing) : execution.parts_ns[PART_COLLECTIVES];
        execution.details[DETAIL_LOAD] = ns_of(work->load);
        execution.details[DETAIL_STEP_MARKS] = work->marks_step;
    }
    assert_int_equal(ARRAY_RESERVE(core->executions, core->execution_capacity, core->execution_count + 1), 0);
    core->executions[core->execution_count++] = execution;
    assert_int_equal(period_series_add_execution(&core->sums, &execution), 0);

    made.now[work->rank] = stop;
}

static inline void play(const struct work *works) {
    const int ranks = made.shape.ranks;
    double starts[RANKS_MAX], met = 0;

    for (int r = 0; r < ranks; r++)
        met = works[r].meets ? fmax(met, made.now[r]) : met;
    for (int r = 0; r < ranks; r++)
        starts[r] = (works[r].meets ? met : made.now[r]) + works[r].host;
    for (int r = 0; r < ranks; r++) {
        double last = starts[r] + works[r].compute;

        for (int other = 0; other < ranks && works[r].collectives > 0; other++)
            if (works[other].collectives > 0 && works[other].compute > 0 &&
                works[other].team == works[r].team)
                last = fmax(last, starts[other] + works[other].compute);
        if (works[r].compute > 0)
            keep(&works[r], starts[r], last + (works[r].collectives > 0 ? works[r].transfer : 0));
    }
}

/* A step is 10 ms on the host, 80 ms on the device and 10 ms in the collective with which it ends. */
static inline void play_place(int step, int place, void (*change)(struct work *), double x) {
    const struct shape *shape = &made.shape;
    struct work works[RANKS_MAX];
    uint64_t seed = random_next(&made.seed);

    for (int r = 0; r < shape->ranks; r++) {
        works[r] = (struct work){r,
                                 step,
                                 place,
                                 .x = x,
                                 .seed = seed,
                                 .host = 10.0 / shape->places,
                                 .part = PART_CODE,
                                 .model = (uint64_t)place + 1,
                                 .compute = 80.0 / shape->places,
                                 .lead = 1,
                                 .collectives = place + 1 == shape->places,
                                 .transfer = 10};
        change(&works[r]);
        works[r].compute *= 1 + shape->jitter * noise();
        works[r].host += 10.0 / shape->places * shape->jitter * noise();
        if (shape->has_replicas)
            made.cores[r].worker_gid = r % shape->per_host;
    }
    play(works);
}

static inline void make_job(struct shape shape, void (*change)(struct work *), double x) {
    shape.ranks = shape.ranks ? shape.ranks : 4;
    shape.steps = shape.steps ? shape.steps : 60;
    shape.places = shape.places ? shape.places : 1;
    shape.per_host = shape.per_host ? shape.per_host : shape.ranks;
    shape.jitter = shape.jitter > 0 ? shape.jitter : 0.002;
    memset(&made, 0, sizeof(made));
    made.shape = shape;
    for (int r = 0; r < shape.ranks; r++) {
        made.processes[r] = (struct process){.origin = ORIGIN_UNKNOWN, .number = (unsigned)r + 1};
        snprintf(made.processes[r].origin.host, sizeof(made.processes[r].origin.host), "%c",
                 'a' + r / shape.per_host % 26);
        core_init(&made.cores[r], &made.processes[r], 0);
        made.cores[r].worker_gid = r;
    }
    for (int step = 0; step < shape.steps; step++) {
        for (int place = 0; place < shape.places; place++)
            play_place(step, place, change, x);
        made.step_ends[step] = made.now[0];
    }
    for (int r = 0; r < shape.ranks; r++) {
        struct core *core = &made.cores[r];
        size_t gone = shape.kept ? saturating_sub(core->execution_count, (size_t)shape.kept) : 0;

        memmove(core->executions, core->executions + gone,
                (core->execution_count -= gone) * sizeof(*core->executions));
        core->periods = core->sums.items;
        core->period_count = core->sums.count;
        core->seen = (struct interval){time_of(r, 0), time_of(r, made.now[r])};
        made.processes[r].now_ns = made.processes[r].latest_ns = core->seen.stop_ns;
    }
}

static inline int step_at(const struct finding *finding, uint64_t time_ns) {
    int step = 0, rank = (int)(finding->subject - made.cores);

    while (step < made.shape.steps && time_of(rank, made.step_ends[step]) < time_ns + 20 * NS_PER_MS)
        step++;
    return step;
}

static inline void put_ranks(FILE *out, const struct core_list *list) {
    for (size_t i = 0; i < list->count; i++)
        fprintf(out, "%c%d", i == 0 ? ' ' : ',', (int)(list->items[i] - made.cores));
}

/* As "straggler 2 host from 30 to 45 +20% step 120", or "undecided noise". */
static inline void put_finding(FILE *out, const struct finding *finding) {
    static const char *const reasons[] = {
        [SLOW_NO_WAITS] = "no waits",       [SLOW_NO_PEERS] = "no peers",
        [SLOW_FEW_STEPS] = "few steps",     [SLOW_NOISE] = "noise",
        [SLOW_WORK_VARIES] = "work varies", [SLOW_MAY_BE_IDLE] = "may be idle",
        [SLOW_LATE_TOGETHER] = "together",  [SLOW_UNEXPLAINED] = "long steps",
    };

    fprintf(out, "%s", finding_kind_names[finding->kind]);
    if (finding->kind == FINDING_UNDECIDED) {
        fprintf(out, " %s", reasons[finding->slow.reason]);
        return;
    }
    put_ranks(out, finding->culprits.count > 0 ? &finding->culprits : &finding->bottleneck);
    fprintf(out, " %s", finding->cause ? cause_names[finding->cause] : side_names[finding->side]);
    for (size_t i = 0; i < finding->hosts.count; i++)
        fprintf(out, "%c%s", i == 0 ? ' ' : ',', finding->hosts.items[i]->process->origin.host);
    if (finding->slow.is_dated)
        fprintf(out, " from %d", step_at(finding, finding->since_ns));
    if (finding->until_ns)
        fprintf(out, " to %d", step_at(finding, finding->until_ns));
    fprintf(out, " %s%+.0f%% step %.0f", finding->slow.is_bound ? "up to " : "", 100 * finding->slowdown,
            (double)finding->slow.step_ns / 1e6);
}

/* Of the job that was made, which is gone afterwards. Free the result. */
static inline char *take_verdict(void) {
    CLEANUP(verdict_release) struct verdict verdict = {0};
    const struct core *cores[RANKS_MAX];
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (int r = 0; r < made.shape.ranks; r++)
        cores[r] = &made.cores[r];
    assert_int_equal(judge(cores, (size_t)made.shape.ranks, JUDGE_ALL, &verdict), 0);
    for (size_t i = 0; i < verdict.count; i++) {
        fprintf(out, "%s", i > 0 ? "; " : "");
        put_finding(out, &verdict.findings[i]);
    }
    fclose(out);
    for (int r = 0; r < made.shape.ranks; r++)
        core_release(&made.cores[r]);
    return text;
}
