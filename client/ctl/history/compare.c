/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl compare */
#include "analysis/explain/wording.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/input.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"

#include <math.h>

enum run {
    BEFORE,
    AFTER,
    RUN_COUNT
};

static struct interval baseline;
static const char *baseline_job;

/* A model goes by its name, since two runs may give it different ids. */
struct compared {
    char name[LABEL_MAX];
    struct rollup runs[RUN_COUNT];
    UT_hash_handle hh;
};

struct comparison {
    struct sink sink;
    enum run run;
    struct compared *models;
    struct compared *last;
    uint64_t last_key;
};

struct part_change {
    enum part part;
    double change_ns;
};

static void compared_free(struct compared *model) {
    rollup_release(&model->runs[BEFORE]);
    rollup_release(&model->runs[AFTER]);
    free(model);
}

static void comparison_release(struct comparison *comparison) {
    HASH_RELEASE(comparison->models, compared_free);
}

/* Reading */

static struct compared *find_model(struct comparison *comparison, const char *name) {
    struct compared *model;

    HASH_FIND_STR(comparison->models, name, model);
    if (!model && (model = calloc(1, sizeof(*model)))) {
        snprintf(model->name, sizeof(model->name), "%s", name);
        HASH_ADD_STR(comparison->models, name, model);
        if (!HASH_ADDED(model))
            free(TAKE_PTR(model));
    }
    return model;
}

static struct rollup *rollup_for(struct sink *sink, struct model model) {
    struct comparison *comparison = CONTAINER_OF(sink, struct comparison, sink);

    if (TAKE(comparison->last_key, model_key(model)) != model_key(model) || !comparison->last)
        comparison->last = find_model(comparison, MODEL_LABEL(model));
    return comparison->last ? &comparison->last->runs[comparison->run] : NULL;
}

static int take_execution(struct sink *sink, const struct core *core, const struct execution *execution) {
    struct rollup *sum = rollup_for(sink, execution->model);

    (void)core;
    return sum ? rollup_add(sum, execution) : -ENOMEM;
}

static int take_rollup(struct sink *sink, const struct core *core, const struct rollup *rollup) {
    struct rollup *sum = rollup_for(sink, rollup->slowest.model);

    (void)core;
    return sum ? rollup_merge(sum, rollup) : -ENOMEM;
}

static int read_run(struct comparison *comparison, enum run run, char *path, struct error *error) {
    CLEANUP(source_freep) struct trace_source *source = NULL;
    int r;

    comparison->run = run;
    comparison->last = NULL;
    r = input_read((char *[]){path, NULL}, &(struct input){.sink = &comparison->sink}, &source, error);
    return r == 0 && !comparison->last ? error_set(error, -ENODATA, "the %s has no executions to compare",
                                                   run == BEFORE ? "baseline" : "second run")
                                       : r;
}

/* Figures */

/* Of a part, or with PART_COUNT of the whole step. */
static double mean(const struct rollup *rollup, enum part part) {
    double sum = 0;

    for (enum part each = 0; each < PART_COUNT; each++)
        sum += part == each || part == PART_COUNT ? (double)rollup->parts_ns[each] : 0;
    return fmin(sum / fmax((double)rollup->count, 1), 1e18);
}

static double change_of(const struct compared *model, enum part part) {
    return mean(&model->runs[AFTER], part) - mean(&model->runs[BEFORE], part);
}

/* The time that the change makes over a whole run. */
static double weight_of(const struct compared *model) {
    return fabs(change_of(model, PART_COUNT)) *
           (double)model->runs[model->runs[AFTER].count > 0 ? AFTER : BEFORE].count;
}

static int by_weight(const struct compared *a, const struct compared *b) {
    return COMPARE(weight_of(b), weight_of(a));
}

static int by_change(const void *left, const void *right) {
    const struct part_change *a = left, *b = right;
    int order = COMPARE(fabs(b->change_ns), fabs(a->change_ns));

    return order != 0 ? order : COMPARE(a->part, b->part);
}

static size_t list_parts(const struct compared *model, struct part_change *parts) {
    size_t count = 0;

    for (enum part part = 0; part < PART_COUNT; part++)
        if (model->runs[BEFORE].parts_ns[part] > 0 || model->runs[AFTER].parts_ns[part] > 0)
            parts[count++] = (struct part_change){part, change_of(model, part)};
    qsort(parts, count, sizeof(*parts), by_change);
    return count;
}

/* Output */

static void add_row(struct table *table, const struct compared *model, const char *what, double before,
                    double after) {
    bool has_before = model->runs[BEFORE].count > 0, has_after = model->runs[AFTER].count > 0;

    table_cell(table, "%s", what);
    table_cell(table, "%s", has_before ? SHOW_DURATION((uint64_t)before) : "-");
    table_cell(table, "%s", has_after ? SHOW_DURATION((uint64_t)after) : "-");
    table_cell(table, has_before && has_after ? "%c%s" : "-", after < before ? '-' : '+',
               SHOW_DURATION((uint64_t)fabs(after - before)));
    table_cell(table, has_after && before > 0 ? "%+.0f%%" : "-", 100 * (after / fmax(before, 1) - 1));
}

static double percentile(const struct rollup *rollup, unsigned percent) {
    return fmin((double)rollup_percentile(rollup, percent), 1e18);
}

static int print_model(const struct compared *model) {
    CLEANUP(table_release)
    struct table table = {.headings = "FOR EACH EXECUTION\t>BEFORE\t>AFTER\t>CHANGE\t>BY"};
    const struct rollup *before = &model->runs[BEFORE], *after = &model->runs[AFTER];
    struct part_change parts[PART_COUNT];

    printf("%sModel %s: %s execution%s before, %s after\n", model->hh.prev ? "\n" : "", model->name,
           SHOW_COUNT(before->count), PLURAL(before->count), SHOW_COUNT(after->count));
    add_row(&table, model, "step", mean(before, PART_COUNT), mean(after, PART_COUNT));
    for (size_t i = 0, count = list_parts(model, parts); i < count; i++) {
        char what[64];

        snprintf(what, sizeof(what), "  in %s", part_phrases[parts[i].part]);
        add_row(&table, model, what, mean(before, parts[i].part), mean(after, parts[i].part));
    }
    add_row(&table, model, "median latency", percentile(before, 50), percentile(after, 50));
    add_row(&table, model, "99th percentile", percentile(before, 99), percentile(after, 99));
    return table_print(&table, stdout);
}

static void put_run(struct json *json, const char *key, const struct rollup *run) {
    json_object(json, key);
    json_u64(json, "executions", run->count);
    put_optional(json, "step_ns", run->count > 0, (uint64_t)mean(run, PART_COUNT));
    put_optional(json, "p50_ns", run->count > 0, rollup_percentile(run, 50));
    put_optional(json, "p99_ns", run->count > 0, rollup_percentile(run, 99));
    json_end_object(json);
}

static void put_compared(struct json *json, const struct compared *model) {
    struct part_change parts[PART_COUNT];

    json_object(json, NULL);
    json_string(json, "model", model->name);
    put_run(json, "before", &model->runs[BEFORE]);
    put_run(json, "after", &model->runs[AFTER]);
    json_i64(json, "change_ns", (int64_t)change_of(model, PART_COUNT));
    json_array(json, "parts");
    for (size_t i = 0, count = list_parts(model, parts); i < count; i++) {
        json_object(json, NULL);
        json_string(json, "part", part_keys[parts[i].part]);
        json_u64(json, "before_ns", (uint64_t)mean(&model->runs[BEFORE], parts[i].part));
        json_u64(json, "after_ns", (uint64_t)mean(&model->runs[AFTER], parts[i].part));
        json_i64(json, "change_ns", (int64_t)parts[i].change_ns);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static int print_for_scripts(const struct compared *models) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};

    json_object(&json, NULL);
    json_array(&json, "models");
    for (const struct compared *model = models; model; model = model->hh.next)
        put_compared(&json, model);
    json_end_array(&json);
    json_end_object(&json);
    return print_json(&out);
}

/* The baseline is chosen like the other run, but for what its own flags say. */
static int read_both(struct comparison *comparison, char *before, char *after, struct error *error) {
    struct interval window = selection_window();
    const char *job = selection_job();
    bool has_window = baseline.start_ns != 0 || baseline.stop_ns != 0;

    if (before == after && !has_window && !baseline_job)
        return error_set(
            error, -EUSAGE,
            "give two paths, or choose the baseline with --baseline-since, --baseline-until or --baseline-job");
    selection_replace(has_window ? baseline : window, baseline_job ? baseline_job : job);

    int r = read_run(comparison, BEFORE, before, error);
    selection_replace(window, job);
    return r < 0 ? r : read_run(comparison, AFTER, after, error);
}

static int run_compare(char **operands, struct error *error) {
    CLEANUP(comparison_release)
    struct comparison comparison = {.sink = {take_execution, take_rollup, NULL, .wants_history = true}};
    int r =
        read_both(&comparison, operands[0], operands[0] && operands[1] ? operands[1] : operands[0], error);

    if (r < 0)
        return r;
    HASH_SORT(comparison.models, by_weight);
    if (format_is_json())
        return print_for_scripts(comparison.models);
    for (const struct compared *model = comparison.models; model && r == 0; model = model->hh.next)
        r = print_model(model);
    return r;
}

static const struct flag flags[] = {
    {.group = format_flags},
    {.group = job_flags},
    {.group = window_flags},
    {"baseline-job", 0, "ID", "the job to compare with", flag_string, &baseline_job, NULL},
    {"baseline-since", 0, "TIME", "the start of the window to compare with", flag_time, &baseline.start_ns,
     NULL},
    {"baseline-until", 0, "TIME", "its end", flag_time, &baseline.stop_ns, NULL},
    {0},
};

static const struct verb compare = {
    .name = "compare",
    .operands = "[[BEFORE] AFTER]",
    .operands_max = 2,
    .summary = "Set two runs or windows side by side, largest change first",
    .details =
        "Each path is a history, a snapshot, a trace or a folder of them. With one path both runs come from it,\n"
        "and with none from the daemon's history.\n\n"
        "Examples:\n"
        "  nrt-tracectl compare monday.json tuesday.json\n"
        "  nrt-tracectl compare --baseline-job 4711 --job 4712\n"
        "  nrt-tracectl compare --baseline-since 02:00 --baseline-until 03:00 --since 03:10 --until 03:20\n",
    .flags = flags,
    .run = run_compare,
};
REGISTER(verbs, compare);
