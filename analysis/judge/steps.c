/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/steps.h"

#include <math.h>

/* A step in the making. Floats would lose too much in a long sum. */
struct sums {
    struct step step;
    double ns[MEASURE_COUNT];
    double executions;
    double longest_ns; /* of computing, in one execution */
    double second_ns;
};

/* Returns the time on the host. */
static double add_parts(struct sums *sums, const uint64_t *parts_ns, const uint64_t *details) {
    double all = 0, wait = (double)parts_ns[PART_COLLECTIVES] + (double)parts_ns[PART_BARRIER];

    for (enum part part = 0; part < PART_COUNT; part++) {
        sums->ns[part] += (double)parts_ns[part];
        all += (double)parts_ns[part];
    }

    double host = all - wait - (double)parts_ns[PART_COMPUTE];
    sums->ns[MEASURE_STEP] += all;
    sums->ns[MEASURE_WAIT] += wait;
    sums->ns[MEASURE_OWN] += all - wait;
    sums->ns[MEASURE_HOST] += host;
    sums->ns[MEASURE_COLLECTIVES] += (double)details[DETAIL_COLLECTIVES];
    sums->ns[MEASURE_LEAD] += (double)details[DETAIL_LEAD];
    sums->ns[MEASURE_LOAD] += (double)details[DETAIL_LOAD];
    return host;
}

static int keep_step(struct rank_steps *rank, const struct sums *sums, double count) {
    if (ARRAY_RESERVE(rank->steps, rank->capacity, rank->count + 1) < 0)
        return -ENOMEM;

    struct step *step = &rank->steps[rank->count++];
    *step = sums->step;
    step->count = (float)count;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        step->ns[measure] = (float)(sums->ns[measure] / count);
    step->ns[MEASURE_WORK] =
        step->ns[MEASURE_COMPUTE] -
        (rank->length >= TELLING_LENGTH_MIN ? (float)((sums->longest_ns - sums->second_ns) / count) : 0);
    return 0;
}

static int find_pace(struct rank_steps *rank) {
    CLEANUP(freep) uint64_t *lengths = calloc(rank->count + 1, sizeof(*lengths));
    double sum = 0, count = 0;

    if (!lengths)
        return -ENOMEM;
    ARRAY_SHRINK(rank->steps, rank->capacity, rank->count);
    for (size_t i = 0; i < rank->count; i++) {
        lengths[i] = whole_ns(rank->steps[i].ns[MEASURE_STEP]);
        sum += (double)lengths[i] * rank->steps[i].count;
        count += rank->steps[i].count;
    }
    rank->pace_ns = count > 0 ? sum / count : 0;
    rank->usual_ns = count > 0 ? (double)select_nth(lengths, rank->count, rank->count / 2) : 0;
    return 0;
}

/* Of executions */

static void add_run(struct sums *sums, const struct run *run) {
    const struct execution *execution = run->execution;
    double host = add_parts(sums, execution->parts_ns, execution->details);

    if (sums->executions++ == 0) {
        sums->step.time.start_ns = saturating_sub(execution->start_ns, execution->gap_ns);
        sums->step.runs = run;
    }
    sums->step.time.stop_ns = execution->stop_ns;
    sums->ns[MEASURE_QUEUED] = fmin((double)(execution->start_ns - execution->submit_ns),
                                    sums->executions > 1 ? sums->ns[MEASURE_QUEUED] : INFINITY);
    sums->ns[MEASURE_FRESH] += run->is_fresh ? host : 0;
    sums->ns[MEASURE_USUAL_DEVICE] += run->usual_device_ns;
    sums->ns[MEASURE_USUAL_HOST] += run->usual_host_ns;
    if (run->collectives > 0)
        sums->ns[MEASURE_CLOSING] = (double)execution->details[DETAIL_CLOSING];
    sums->second_ns =
        fmax(sums->second_ns, fmin(sums->longest_ns, (double)execution->parts_ns[PART_COMPUTE]));
    sums->longest_ns = fmax(sums->longest_ns, (double)execution->parts_ns[PART_COMPUTE]);
}

struct text step_find_call(const struct step *step, enum part part) {
    const struct execution *most = NULL;

    for (size_t i = 0; i < step->run_count; i++)
        if (!most || step->runs[i].execution->parts_ns[part] > most->parts_ns[part])
            most = step->runs[i].execution;
    return most && execution_call_part(most) == part ? most->call : (struct text){0};
}

static bool ends_step(const struct pattern *pattern, size_t index) {
    return pattern->telling > 0 ? pattern_ends_at(pattern, index)
                                : index % pattern->length == pattern->example % pattern->length;
}

int steps_from_executions(struct rank_steps *rank) {
    const struct pattern *pattern = rank->pattern;
    const double length = rank->length = (double)pattern->length;
    struct sums sums = {0};
    bool is_whole = false;

    rank->count = 0;
    rank->has_details = true;
    if (ARRAY_RESERVE(rank->steps, rank->capacity, pattern->count / MAX(pattern->length, 1)) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < pattern->count; i++) {
        const struct execution *execution = pattern->runs[i].execution;

        rank->has_details &= execution->has_details;
        if (!execution->has_gap || execution->timed_out) {
            sums = (struct sums){0};
            is_whole = ends_step(pattern, i);
            continue;
        }
        add_run(&sums, &pattern->runs[i]);
        if (!ends_step(pattern, i) && sums.executions < 2 * length)
            continue;
        sums.step.is_odd = fabs(sums.executions - length) > STEP_LENGTH_PLAY * length;
        sums.step.run_count = (uint32_t)sums.executions % (1U << 30);
        is_whole |= sums.executions == length;
        if (is_whole && keep_step(rank, &sums, sums.step.is_odd ? fmax(sums.executions / length, 1) : 1) < 0)
            return -ENOMEM;
        sums = (struct sums){.step.follows = is_whole};
        is_whole = true;
    }
    return find_pace(rank);
}

/* Of periods */

double periods_step_length(const struct core *core) {
    double count = 0, rarest = 0, astray = 0;

    for (size_t i = 0; i < core->period_count; i++) {
        count += (double)core->periods[i].count;
        rarest += (double)core->periods[i].rarest;
    }
    for (size_t i = 0; i < core->period_count && rarest > 0; i++)
        astray += fabs((double)core->periods[i].rarest * count / rarest - (double)core->periods[i].count);
    return rarest > 0 && astray <= STEP_LENGTH_PLAY * count ? fmax(round(count / rarest), 1) : 1;
}

double periods_marked_length(const struct core *core) {
    double count = 0, marks = 0;

    for (size_t i = 0; i < core->period_count; i++) {
        marks += (double)core->periods[i].details[DETAIL_STEP_MARKS];
        count += marks > 0 ? (double)core->periods[i].count : 0;
    }
    return marks >= STEPS_MIN ? count / marks : 0;
}

int steps_from_periods(struct rank_steps *rank, uint64_t width_ns) {
    const struct core *core = rank->member->core;
    const struct period *end = core->periods + core->period_count;
    struct sums sums = {0};

    rank->count = 0;
    rank->has_details = true;
    if (ARRAY_RESERVE(rank->steps, rank->capacity, core->period_count) < 0)
        return -ENOMEM;
    for (const struct period *period = core->periods; period < end; period++) {
        uint64_t start_ns = period->time.start_ns - period->time.start_ns % width_ns;
        double host = add_parts(&sums, period->parts_ns, period->details);

        rank->has_details &= period->has_details;
        sums.ns[MEASURE_FRESH] += period->details[DETAIL_LOAD] > 0 ? host : 0;
        sums.executions += (double)period->count;
        if (period + 1 < end && period[1].time.start_ns - start_ns < width_ns)
            continue;
        sums.step.time = (struct interval){start_ns, saturating_add(start_ns, width_ns)};
        if (sums.executions > 0 && keep_step(rank, &sums, sums.executions / rank->length) < 0)
            return -ENOMEM;
        sums = (struct sums){0};
    }
    return find_pace(rank);
}
