/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/pace.h"

#include <math.h>

#define STEPS_MIN 3U

/* One runner's steps of one model. */
struct series {
    uint64_t model;
    struct runner *runner;
    struct sample *samples;
    size_t count;
    double mean[MEASURE_COUNT];
    double deviation[MEASURE_COUNT];
};

static bool is_sample(const struct core *core, const struct execution *execution) {
    return execution->has_gap && !execution->timed_out && execution->start_ns >= core->window.start_ns;
}

static int by_model_and_time(const void *left, const void *right) {
    const struct execution *a = ((const struct sample *)left)->execution,
                           *b = ((const struct sample *)right)->execution;
    int order = COMPARE(model_key(a->model), model_key(b->model));

    return order != 0 ? order : COMPARE(a, b);
}

static int by_pace(const void *left, const void *right) {
    const struct runner *a = left, *b = right;
    int order = COMPARE(a->pace, b->pace);

    return order != 0 ? order : COMPARE(a->member, b->member);
}

static int by_model(const void *left, const void *right) {
    const struct series *a = left, *b = right;
    int order = COMPARE(a->model, b->model);

    return order != 0 ? order : COMPARE(a->runner, b->runner);
}

/* The tenth at either end counts as its nearest neighbour, so that a checkpoint does not move the mean. A
 * median would, by leaps, where a rank has two kinds of step. */
static double winsorized_mean(uint64_t *values, size_t count, double *ret_deviation) {
    size_t cut = count < 5 ? 0 : (count + 9) / 10;
    uint64_t low = select_nth(values, count, cut), high = select_nth(values, count, count - 1 - cut);
    double sum = 0, squares = 0, n = (double)count;

    for (size_t i = 0; i < count; i++) {
        double value = (double)(MIN(MAX(values[i], low), high) - low);

        sum += value;
        squares += value * value;
    }
    *ret_deviation = sqrt(fmax(squares - sum * sum / n, 0) / fmax(n - 1, 1)) * n / (n - 2 * (double)cut);
    return (double)low + sum / n;
}

static void enter(struct race *race, const struct member *member, struct sample *samples) {
    const struct core *core = member->core;
    struct runner runner = {.member = member, .samples = samples};
    bool mixed = false;
    double deviation;

    for (const struct execution *each = core->executions;
         each && each < core->executions + core->execution_count; each++)
        if (is_sample(core, each)) {
            race->scratch[runner.count] = execution_step(each);
            samples[runner.count++] = (struct sample){each, NULL};
            mixed |= model_key(each->model) != model_key(samples[0].execution->model);
        }
    if (runner.count < STEPS_MIN)
        return;
    if (mixed)
        qsort(samples, runner.count, sizeof(*samples), by_model_and_time);
    runner.pace = winsorized_mean(race->scratch, runner.count, &deviation);
    race->runners[race->count++] = runner;
}

static size_t series_length(const struct runner *runner, size_t first) {
    uint64_t model = model_key(runner->samples[first].execution->model);
    size_t end = first + 1;

    while (end < runner->count && model_key(runner->samples[end].execution->model) == model)
        end++;
    return end - first;
}

int race_init(struct race *race, const struct job *job) {
    size_t total = 0, most = job->count, series = 0;
    const struct member *member;

    JOB_FOREACH(member, job) {
        total += member->core->execution_count;
        most = MAX(most, member->core->execution_count);
    }
    race->runners = calloc(job->count + 1, sizeof(*race->runners));
    race->samples = calloc(total + 1, sizeof(*race->samples));
    race->scratch = calloc(most + 1, sizeof(*race->scratch));
    if (!race->runners || !race->samples || !race->scratch)
        return -ENOMEM;

    total = 0;
    JOB_FOREACH(member, job) {
        enter(race, member, race->samples + total);
        total += member->core->execution_count;
    }
    for (const struct runner *runner = race->runners; runner < race->runners + race->count; runner++)
        for (size_t i = 0; i < runner->count; i += series_length(runner, i))
            series++;
    race->series = calloc(series + 1, sizeof(*race->series));
    race->baselines = calloc(series + 1, sizeof(*race->baselines));
    qsort(race->runners, race->count, sizeof(*race->runners), by_pace);
    return race->series && race->baselines ? 0 : -ENOMEM;
}

void race_release(struct race *race) {
    free(race->runners);
    free(race->samples);
    free(race->series);
    free(race->baselines);
    free(race->scratch);
}

static size_t make_series(struct race *race, struct runner *runner, struct series *series) {
    size_t count = 0;
    double most = -1;

    for (size_t first = 0; first < runner->count; first += series[count++].count) {
        struct series *each = &series[count];

        *each = (struct series){.model = model_key(runner->samples[first].execution->model),
                                .runner = runner,
                                .samples = runner->samples + first,
                                .count = series_length(runner, first)};
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
            for (size_t i = 0; i < each->count; i++)
                race->scratch[i] = sample_value(&each->samples[i], measure);
            each->mean[measure] = winsorized_mean(race->scratch, each->count, &each->deviation[measure]);
        }

        double time = (double)each->count * (each->mean[MEASURE_OWN] + each->mean[MEASURE_WAIT]);
        runner->main_model = time > most ? each->model : runner->main_model;
        most = fmax(most, time);
    }
    return count;
}

static double nth_of(struct race *race, const double *first, size_t count, size_t index) {
    for (size_t i = 0; i < count; i++)
        race->scratch[i] = (uint64_t)fmin(
            *(const double *)(const void *)((const char *)first + i * sizeof(struct series)), 1e18);
    return (double)select_nth(race->scratch, count, index);
}

/* Of two middle ranks, the healthier is the measure, so that up to half may be slow. */
static struct baseline find_baseline(struct race *race, const struct series *series, size_t count) {
    struct baseline baseline = {.ranks = count};

    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        size_t middle = (count - (measure == MEASURE_OWN)) / 2;

        baseline.mean[measure] = nth_of(race, &series->mean[measure], count, middle);
        baseline.deviation[measure] = nth_of(race, &series->deviation[measure], count, middle);
    }
    return baseline;
}

/* Adds up sums and variances, which finish() turns into means and errors. */
static void compare_series(const struct series *series, const struct baseline *baseline) {
    struct runner *runner = series->runner;
    double n = (double)series->count;

    for (size_t i = 0; i < series->count; i++)
        series->samples[i].baseline = baseline;
    runner->compared += series->count;
    runner->usual_step += n * (baseline->mean[MEASURE_OWN] + baseline->mean[MEASURE_WAIT]);
    runner->wait += n * series->mean[MEASURE_WAIT];
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        double difference = series->mean[measure] - baseline->mean[measure];
        /* A step or two show no spread, and may be anything. */
        double own = series->count < STEPS_MIN ? difference : series->deviation[measure];

        runner->excess[measure] += n * (measure == MEASURE_OWN ? difference : -difference);
        runner->error[measure] += n * (pow(own, 2) + pow(baseline->deviation[measure], 2));
    }
}

static void finish(struct runner *runner) {
    double n = fmax((double)runner->compared, 1);

    runner->usual_step /= n;
    runner->wait /= n;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        runner->excess[measure] /= n;
        runner->error[measure] = sqrt(runner->error[measure]) / n;
    }
}

void race_compare(struct race *race, struct runner *runners, size_t count) {
    struct series *series = race->series;
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += make_series(race, &runners[i], series + total);
    qsort(series, total, sizeof(*series), by_model);
    for (size_t first = 0, end = 0; first < total; first = end) {
        while (end < total && series[end].model == series[first].model)
            end++;
        race->baselines[first] = find_baseline(race, series + first, end - first);
        for (size_t i = first; i < end && end - first > 1; i++)
            compare_series(&series[i], &race->baselines[first]);
    }
    for (size_t i = 0; i < count; i++)
        finish(&runners[i]);
}
