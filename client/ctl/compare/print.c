/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/compare/print.h"

#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/table.h"

#include <math.h>

/* A tail that grew by less is not worth a sentence. */
#define TAIL_GROWTH_MIN 0.1
/* Of the models that only one run has, and of the checks of each outcome. JSON has all. */
#define LISTED_MAX 20U

static const struct {
    const char *key;
    const char *phrase;
} pairings[] = {
    [PAIRED_BY_NAME] = {"name", "by its name"},
    [PAIRED_BY_PATH] = {"path", "by what their paths share"},
    [PAIRED_BY_ORDER] = {"order", "by its place in order of time on the device"},
    [PAIRED_BY_ELIMINATION] = {"only", "as the only model of each run"},
    [PAIRED_BY_REQUEST] = {"request", "by --pair"},
};

/* A time, and those of its parts that either run has, with the largest change first. */
struct breakdown {
    double ns[RUN_COUNT];
    struct part_change {
        unsigned part;
        double ns[RUN_COUNT];
        const char *call; /* in the second run, or NULL */
    } parts[TAIL_PARTS];
    size_t count;
};

static double change_of(const double ns[RUN_COUNT]) {
    return (double)whole_ns(ns[AFTER]) - (double)whole_ns(ns[BEFORE]);
}

static int by_change(const void *left, const void *right) {
    const struct part_change *a = left, *b = right;
    int order = COMPARE(fabs(change_of(b->ns)), fabs(change_of(a->ns)));

    return order != 0 ? order : COMPARE(a->part, b->part);
}

static void add_part(struct breakdown *breakdown, struct part_change change) {
    if (change.ns[BEFORE] > 0 || change.ns[AFTER] > 0)
        breakdown->parts[breakdown->count++] = change;
    breakdown->ns[BEFORE] += change.ns[BEFORE];
    breakdown->ns[AFTER] += change.ns[AFTER];
    qsort(breakdown->parts, breakdown->count, sizeof(change), by_change);
}

static struct breakdown step_of(const struct model_pair *pair) {
    struct breakdown step = {0};

    for (enum part part = 0; part < PART_COUNT; part++)
        add_part(&step, (struct part_change){part,
                                             {model_stats_mean(&pair->runs[BEFORE], part),
                                              model_stats_mean(&pair->runs[AFTER], part)},
                                             NULL});
    return step;
}

static struct breakdown tail_of(const struct model_pair *pair) {
    const struct tail before = model_stats_tail(&pair->runs[BEFORE]),
                      after = model_stats_tail(&pair->runs[AFTER]);
    struct breakdown tail = {0};

    for (unsigned part = 0; part < TAIL_PARTS; part++)
        add_part(&tail, (struct part_change){
                            part, {before.parts_ns[part], after.parts_ns[part]}, after.calls[part]});
    return tail;
}

/* The part that grew the most, or NULL if the tail did not grow. */
static const struct part_change *grown_part(const struct model_pair *pair, const struct breakdown *tail) {
    if (pair->paired_by == PAIRED_BY_NOTHING || change_of(tail->ns) <= TAIL_GROWTH_MIN * tail->ns[BEFORE])
        return NULL;
    for (size_t i = 0; i < tail->count; i++)
        if (change_of(tail->parts[i].ns) > 0)
            return &tail->parts[i];
    return NULL;
}

static uint64_t percentile(const struct model_pair *pair, enum run run, unsigned percent) {
    return model_stats_percentile(&pair->runs[run], percent);
}

/* For people */

static void add_row(struct table *table, const char *indent, const char *what, const double ns[RUN_COUNT]) {
    table_cell(table, "%s%s", indent, what);
    table_cell(table, "%s", SHOW_DURATION(whole_ns(ns[BEFORE])));
    table_cell(table, "%s", SHOW_DURATION(whole_ns(ns[AFTER])));
    table_cell(table, "%c%s", change_of(ns) < 0 ? '-' : '+', SHOW_DURATION(whole_ns(fabs(change_of(ns)))));
    table_cell(table, ns[BEFORE] >= 1 ? "%+.0f%%" : "-", 100 * change_of(ns) / fmax(ns[BEFORE], 1));
}

static void add_percentile(struct table *table, const char *what, const struct model_pair *pair,
                           unsigned percent) {
    add_row(table, "", what,
            (double[]){(double)percentile(pair, BEFORE, percent), (double)percentile(pair, AFTER, percent)});
}

static void add_breakdown(struct table *table, const char *what, const struct breakdown *breakdown) {
    add_row(table, "", what, breakdown->ns);
    for (size_t i = 0; i < breakdown->count; i++)
        add_row(table, "  in ", tail_part_phrase(breakdown->parts[i].part), breakdown->parts[i].ns);
}

static void add_memory(struct table *table, const struct model_pair *pair) {
    uint64_t before = pair->runs[BEFORE].sum.memory_bytes, after = pair->runs[AFTER].sum.memory_bytes;

    if (before == 0 || after == 0)
        return;
    table_cell(table, "device memory, at most");
    table_cell(table, "%s", SHOW_BYTES(before));
    table_cell(table, "%s", SHOW_BYTES(after));
    table_cell(table, "%c%s", after < before ? '-' : '+', SHOW_BYTES(distance(before, after)));
    table_cell(table, "%+.0f%%", 100 * ((double)after / (double)before - 1));
}

static void print_names(const struct model_pair *pair, enum run run) {
    size_t more = pair->name_counts[run] - 1;

    fputs(pair->names[run], stdout);
    if (more > 0)
        printf(" (and %s more name%s)", SHOW_COUNT(more), PLURAL(more));
}

static void print_heading(const struct model_pair *pair) {
    uint64_t count = pair->runs[BEFORE].sum.count;

    fputs("Model ", stdout);
    print_names(pair, AFTER);
    printf(": %s execution%s before, %s after\n", SHOW_COUNT(count), PLURAL(count),
           SHOW_COUNT(pair->runs[AFTER].sum.count));
    if (pair->paired_by == PAIRED_BY_NAME)
        return;
    fputs("Paired with ", stdout);
    print_names(pair, BEFORE);
    printf(", %s.\n", pairings[pair->paired_by].phrase);
}

static void print_growth(const struct breakdown *tail, const struct part_change *grown) {
    printf("The slowest 1%% took %s in place of %s, with %s more in %s",
           SHOW_DURATION(whole_ns(tail->ns[AFTER])), SHOW_DURATION(whole_ns(tail->ns[BEFORE])),
           SHOW_DURATION(whole_ns(change_of(grown->ns))), tail_part_phrase(grown->part));
    if (grown->call)
        printf(" (%s)", grown->call);
    puts(".");
}

static int print_pair(const struct model_pair *pair) {
    CLEANUP(table_release)
    struct table table = {.headings = "FOR EACH EXECUTION\t>BEFORE\t>AFTER\t>CHANGE\t>BY"};
    const struct breakdown step = step_of(pair), tail = tail_of(pair);
    const struct part_change *grown = grown_part(pair, &tail);

    print_heading(pair);
    if (grown)
        print_growth(&tail, grown);
    add_percentile(&table, "median latency", pair, 50);
    add_percentile(&table, "99th percentile", pair, 99);
    add_breakdown(&table, "latency of the slowest 1%", &tail);
    add_breakdown(&table, "step", &step);
    add_memory(&table, pair);

    int r = table_print(&table, stdout);
    putchar('\n');
    return r;
}

static void print_rest(size_t count) {
    if (count > LISTED_MAX)
        printf("... and %s more, which --format json lists\n", SHOW_COUNT(count - LISTED_MAX));
}

static int print_unpaired(const struct comparison *comparison) {
    CLEANUP(table_release)
    struct table table = {.headings = "ONLY\t>EXECUTIONS\t>MEDIAN\t>99TH\t>STEP\t>LATE LOADS\tMODEL"};
    size_t count = 0;

    for (const struct model_pair *pair = comparison->pairs; pair < comparison->pairs + comparison->pair_count;
         pair++) {
        enum run run = pair->names[AFTER] ? AFTER : BEFORE;
        const struct model_stats *stats = &pair->runs[run];

        if (pair->paired_by != PAIRED_BY_NOTHING || ++count > LISTED_MAX)
            continue;
        table_cell(&table, "%s", run == AFTER ? "after" : "before");
        table_cell(&table, "%s", SHOW_COUNT(stats->sum.count));
        table_cell(&table, "%s", SHOW_DURATION(percentile(pair, run, 50)));
        table_cell(&table, "%s", SHOW_DURATION(percentile(pair, run, 99)));
        table_cell(&table, "%s", SHOW_DURATION(whole_ns(model_stats_mean(stats, PART_COUNT))));
        table_cell(&table, "%s", stats->loads.count > 0 ? SHOW_DURATION(stats->loads.ns) : "-");
        table_cell(&table, "%s", pair_name(pair));
    }
    if (count == 0)
        return 0;

    int r = table_print(&table, stdout);
    print_rest(count);
    putchar('\n');
    return r;
}

static void print_checks(const struct checks *checks, enum outcome outcome, const char *label) {
    size_t count = 0;

    for (const struct check *check = checks->items; check < checks->items + checks->count; check++)
        if (check->outcome == outcome && ++count <= LISTED_MAX)
            printf("%s: %s\n", label, check->message);
    print_rest(count);
}

int comparison_print(const struct comparison *comparison, const struct checks *checks) {
    int r = 0;

    for (size_t i = 0; i < comparison->pair_count && r == 0; i++)
        r = comparison->pairs[i].paired_by != PAIRED_BY_NOTHING ? print_pair(&comparison->pairs[i]) : 0;
    if (r < 0 || (r = print_unpaired(comparison)) < 0)
        return r;
    printf("Loads after warm-up. Before: %s. After: %s.\n", LOADS_LABEL(&comparison->runs[BEFORE].loads),
           LOADS_LABEL(&comparison->runs[AFTER].loads));
    if (!checks)
        return 0;
    putchar('\n');
    print_checks(checks, OUTCOME_UNDECIDED, "Not checked");
    print_checks(checks, OUTCOME_REGRESSION, "Regression");
    if (checks->outcome == OUTCOME_PASS) {
        fputs("Within the limits: ", stdout);
        limits_print();
        puts(".");
    }
    return 0;
}

/* For scripts */

static void put_model_run(struct json *json, const struct model_pair *pair, enum run run) {
    const struct model_stats *stats = &pair->runs[run];
    bool has_run = stats->sum.count > 0;

    json_object(json, run == BEFORE ? "before" : "after");
    json_string(json, "model", pair->names[run]);
    json_u64(json, "names", pair->name_counts[run]);
    json_u64(json, "executions", stats->sum.count);
    put_optional(json, "step_ns", has_run, whole_ns(model_stats_mean(stats, PART_COUNT)));
    put_optional(json, "p50_ns", has_run, percentile(pair, run, 50));
    put_optional(json, "p99_ns", has_run, percentile(pair, run, 99));
    put_optional(json, "tail_ns", has_run, whole_ns(model_stats_tail(stats).latency_ns));
    put_optional(json, "memory_bytes", stats->sum.memory_bytes != 0, stats->sum.memory_bytes);
    loads_put(json, &stats->loads);
    json_end_object(json);
}

static void put_parts(struct json *json, const char *key, const struct breakdown *breakdown) {
    json_array(json, key);
    for (const struct part_change *each = breakdown->parts; each < breakdown->parts + breakdown->count;
         each++) {
        json_object(json, NULL);
        json_string(json, "part", tail_part_key(each->part));
        json_u64(json, "before_ns", whole_ns(each->ns[BEFORE]));
        json_u64(json, "after_ns", whole_ns(each->ns[AFTER]));
        json_i64(json, "change_ns", (int64_t)change_of(each->ns));
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_pair(struct json *json, const struct model_pair *pair) {
    const struct breakdown step = step_of(pair), tail = tail_of(pair);
    const struct part_change *grown = grown_part(pair, &tail);

    json_object(json, NULL);
    json_string(json, "model", pair_name(pair));
    json_string(json, "paired_by", pairings[pair->paired_by].key);
    put_model_run(json, pair, BEFORE);
    put_model_run(json, pair, AFTER);
    json_i64(json, "change_ns", (int64_t)change_of(step.ns));
    put_parts(json, "parts", &step);
    put_parts(json, "tail_parts", &tail);
    json_string(json, "grown_part", grown ? tail_part_key(grown->part) : NULL);
    json_end_object(json);
}

static void put_run(struct json *json, const char *key, const struct run_stats *run) {
    json_object(json, key);
    json_u64(json, "executions", run->executions);
    json_u64(json, "timeouts", run->timeouts);
    loads_put(json, &run->loads);
    json_end_object(json);
}

static void put_checks(struct json *json, const char *key, const struct checks *checks,
                       enum outcome outcome) {
    json_array(json, key);
    for (size_t i = 0; checks && i < checks->count; i++) {
        if (checks->items[i].outcome != outcome)
            continue;
        json_object(json, NULL);
        json_string(json, "model", checks->items[i].model);
        json_string(json, "figure", checks->items[i].figure);
        json_string(json, "message", checks->items[i].message);
        json_end_object(json);
    }
    json_end_array(json);
}

int comparison_print_json(const struct comparison *comparison, const struct checks *checks) {
    static const char *const outcomes[] = {
        [OUTCOME_PASS] = "pass", [OUTCOME_UNDECIDED] = "undecided", [OUTCOME_REGRESSION] = "regression"};
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};

    json_object(&json, NULL);
    json_array(&json, "models");
    for (size_t i = 0; i < comparison->pair_count; i++)
        put_pair(&json, &comparison->pairs[i]);
    json_end_array(&json);
    put_run(&json, "before", &comparison->runs[BEFORE]);
    put_run(&json, "after", &comparison->runs[AFTER]);
    json_string(&json, "verdict", checks ? outcomes[checks->outcome] : NULL);
    put_checks(&json, "regressions", checks, OUTCOME_REGRESSION);
    put_checks(&json, "unchecked", checks, OUTCOME_UNDECIDED);
    json_end_object(&json);
    return print_json(&out);
}
