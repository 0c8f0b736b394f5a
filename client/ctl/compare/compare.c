/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl compare */
#include "analysis/explain/wording.h"
#include "analysis/model/job-key.h"
#include "client/ctl/compare/pairs.h"
#include "client/ctl/compare/print.h"
#include "client/ctl/input.h"
#include "client/ctl/selection.h"

#include <limits.h>
#include <math.h>

static struct interval baseline;
static const char *baseline_job;

struct collector {
    struct sink sink;
    struct run_stats *run;
    struct named_model *last;
    uint64_t last_key;
};

static void named_model_free(struct named_model *model) {
    model_stats_release(&model->stats);
    free(model);
}

static void comparison_release(struct comparison *comparison) {
    for (enum run run = 0; run < RUN_COUNT; run++) {
        HASH_RELEASE(comparison->runs[run].models, named_model_free);
        for (size_t i = 0; i < comparison->pair_count; i++)
            model_stats_release(&comparison->pairs[i].runs[run]);
    }
    free(comparison->pairs);
}

/* Reading */

static struct named_model *find_model(struct run_stats *run, const char *name, const struct core *core) {
    struct named_model *model;

    HASH_FIND_STR(run->models, name, model);
    if (!model && (model = calloc(1, sizeof(*model) + strlen(name) + 1))) {
        stpcpy(model->name, name);
        model->process = (uintptr_t)core->process;
        HASH_ADD_STR(run->models, name, model);
        if (!HASH_ADDED(model))
            free(TAKE_PTR(model));
    }
    return model;
}

static struct model_stats *stats_for(struct sink *sink, const struct core *core, struct model model) {
    struct collector *collector = CONTAINER_OF(sink, struct collector, sink);

    if (TAKE(collector->last_key, model_key(model)) != model_key(model) || !collector->last) {
        /* A label would lose the end of a long path, which is what tells it from another. */
        char name[PATH_MAX];

        collector->last = find_model(
            collector->run,
            model.name.data ? text_printable(name, sizeof(name), model.name) : MODEL_LABEL(model), core);
    }
    if (!collector->last)
        return NULL;
    if (collector->last->process != (uintptr_t)core->process)
        collector->last->process = 0;
    return &collector->last->stats;
}

/* A run that has just begun is not slower than one that had warmed up before its window. */
static int take_execution(struct sink *sink, const struct core *core, const struct execution *execution) {
    struct model_stats *stats = stats_for(sink, core, execution->model);

    if (!stats)
        return -ENOMEM;
    if (warm_up_take(core->user, execution)) {
        const struct execution warm = without_load(execution);

        return model_stats_add(stats, &warm);
    }
    loads_add(&stats->loads, execution);
    return model_stats_add(stats, execution);
}

static int take_rollup(struct sink *sink, const struct core *core, const struct rollup *rollup) {
    struct model_stats *stats = stats_for(sink, core, rollup->slowest.model);

    if (!stats)
        return -ENOMEM;
    if (!warm_up_take_rollup(core->user, &core->process->origin, rollup))
        loads_add_rollup(&stats->loads, rollup);
    return model_stats_add_rollup(stats, rollup);
}

static int read_run(struct run_stats *run, const char *which, char *path, struct error *error) {
    CLEANUP(source_freep) struct trace_source *source = NULL;
    struct collector collector = {{take_execution, take_rollup, .wants_history = true}, .run = run};
    const struct input input = {.options.user_size = sizeof(struct warm_up), .sink = &collector.sink};
    int r = input_read((char *[]){path, NULL}, &input, &source, error);

    const struct core *core;
    SOURCE_FOREACH(core, source)
        run->is_warming_up |= warm_up_is_unfinished(core->user);
    for (const struct named_model *model = run->models; model; model = model->hh.next) {
        if (model_is_ignored(model->name))
            continue;
        run->executions = saturating_add(run->executions, model->stats.sum.count);
        run->timeouts = saturating_add(run->timeouts, model->stats.sum.timeouts);
        loads_merge(&run->loads, &model->stats.loads);
    }
    return r == 0 && !run->models ? error_set(error, -ENODATA, "the %s has no executions to compare", which)
                                  : r;
}

static bool may_share_a_job(const char *a, const char *b) {
    return !a || !b || job_id_matches(a, b) || job_id_matches(b, a);
}

/* The baseline is chosen like the other run, but for what its own flags say. */
static int read_both(struct comparison *comparison, char *before, char *after, struct error *error) {
    bool has_window = baseline.start_ns != 0 || baseline.stop_ns != 0;
    struct interval window = selection_window(), before_window = window;
    const char *job = selection_job(), *before_job = baseline_job ? baseline_job : job;

    if (has_window)
        before_window =
            (struct interval){baseline.start_ns, baseline.stop_ns != 0 ? baseline.stop_ns : UINT64_MAX};
    if (before == after && !has_window && !baseline_job)
        return error_set(
            error, -EUSAGE,
            "give two paths, or choose the baseline with --baseline-since, --baseline-until or --baseline-job");
    if (before == after && limits_are_wanted() && may_share_a_job(before_job, job) &&
        interval_overlap(before_window, window) > 0)
        return error_set(
            error, -EUSAGE,
            "the two runs overlap, which would hide a regression; set them apart with --job, or with --baseline-until and --since");
    selection_replace(before_window, before_job);

    int r = read_run(&comparison->runs[BEFORE], "baseline", before, error);
    selection_replace(window, job);
    return r < 0 ? r : read_run(&comparison->runs[AFTER], "second run", after, error);
}

/* The verb */

/* The time that the change makes over a whole run. */
static double weight_of(const struct model_pair *pair) {
    return fabs(model_stats_mean(&pair->runs[AFTER], PART_COUNT) -
                model_stats_mean(&pair->runs[BEFORE], PART_COUNT)) *
           (double)pair->runs[pair->names[AFTER] ? AFTER : BEFORE].sum.count;
}

static int by_weight(const void *left, const void *right) {
    int order = COMPARE(weight_of(right), weight_of(left));

    return order != 0 ? order : strcmp(pair_name(left), pair_name(right));
}

static int run_compare(char **operands, struct error *error) {
    CLEANUP(comparison_release) struct comparison comparison = {0};
    CLEANUP(checks_release) struct checks checks = {0};
    int r =
        read_both(&comparison, operands[0], operands[0] && operands[1] ? operands[1] : operands[0], error);

    if (r < 0 || (r = pair_models(&comparison)) < 0)
        return r;
    qsort(comparison.pairs, comparison.pair_count, sizeof(*comparison.pairs), by_weight);
    if (limits_are_wanted() && (r = limits_check(&comparison, &checks)) < 0)
        return r;
    r = (format_is_json() ? comparison_print_json : comparison_print)(&comparison,
                                                                      limits_are_wanted() ? &checks : NULL);
    if (r == 0 && checks.outcome == OUTCOME_UNDECIDED)
        return error_set(error, -ENODATA, "no regression was found, but not every limit could be checked");
    return r == 0 && checks.outcome == OUTCOME_REGRESSION ? EXIT_FINDING : r;
}

static const struct flag flags[] = {
    {.group = format_flags},
    {.group = job_flags},
    {.group = window_flags},
    {"baseline-job", 0, "ID", "the job to compare with", flag_string, &baseline_job, NULL},
    {"baseline-since", 0, "TIME", "the start of the window to compare with", flag_time, &baseline.start_ns,
     NULL},
    {"baseline-until", 0, "TIME", "its end", flag_time, &baseline.stop_ns, NULL},
    {.group = pair_flags},
    {.group = limit_flags},
    {0},
};

static const struct verb compare = {
    .name = "compare",
    .operands = "[[BEFORE] AFTER]",
    .operands_max = 2,
    .summary = "Set two runs or windows side by side, largest change first",
    .details =
        "Each path is a history, a snapshot, a trace or a folder of them. With one path both runs come from it,\n"
        "and with none from the daemon's history. A limit is on p50, p99, mean, step or loads.\n\n"
        "Examples:\n"
        "  nrt-tracectl compare monday.json tuesday.json\n"
        "  nrt-tracectl compare --baseline-job 4711 --job 4712 --limit p50=10%,p99=80ms\n"
        "  nrt-tracectl compare --baseline-since 02:00 --baseline-until 03:00 --since 03:10 --until 03:20\n",
    .flags = flags,
    .run = run_compare,
};
REGISTER(verbs, compare);
