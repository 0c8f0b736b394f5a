/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl executions */
#include "analysis/read/source-history.h"
#include "client/ctl/history/listing.h"
#include "client/ctl/input.h"
#include "client/ctl/selection.h"
#include "common/base/show.h"

#include <stdio.h>

/* Rows are sorted and printed this many at a time, which is more than a source keeps of a trace. */
#define ROWS_MAX 655360U
#define SLOWEST_MAX 100000

static struct choice format = {.list = "table, csv, json"};
static uint64_t slowest;
static unsigned by = DURATION_COUNT;

struct collector {
    struct sink sink;
    struct listing listing;
    struct listed *rows;
    size_t count;
    size_t capacity;
    uint64_t floor_ns; /* no execution below it is among the slowest */
    uint64_t hidden;   /* in roll-ups, beside their slowest */
};

static void collector_release(struct collector *collector) {
    listing_release(&collector->listing);
    free(collector->rows);
}

static int by_start(const void *left, const void *right) {
    const struct listed *a = left, *b = right;
    int order = COMPARE(a->execution.start_ns, b->execution.start_ns);

    if (order == 0)
        order = COMPARE(core_rank(a->core), core_rank(b->core));
    return order != 0 ? order : COMPARE(a->core->nc_idx, b->core->nc_idx);
}

static int by_duration(const void *left, const void *right) {
    const struct listed *a = left, *b = right;
    int order = COMPARE(duration_of(&b->execution, by), duration_of(&a->execution, by));

    return order != 0 ? order : by_start(left, right);
}

static void sort(struct collector *collector) {
    if (collector->count > 1)
        qsort(collector->rows, collector->count, sizeof(*collector->rows),
              by < DURATION_COUNT ? by_duration : by_start);
    if (slowest > 0 && collector->count > slowest) {
        collector->count = slowest;
        collector->floor_ns = duration_of(&collector->rows[slowest - 1].execution, by);
    }
}

static int keep(struct collector *collector, const struct core *core, const struct execution *execution) {
    if (slowest > 0 && duration_of(execution, by) < collector->floor_ns)
        return 0;
    if (collector->count == (slowest > 0 ? 2 * slowest + 1024 : ROWS_MAX)) {
        if (slowest == 0 && by < DURATION_COUNT)
            return -E2BIG;
        sort(collector);

        int r = slowest > 0
                    ? 0
                    : listing_print(&collector->listing, collector->rows, TAKE(collector->count, 0), false);
        if (r < 0)
            return r;
    }
    if (ARRAY_RESERVE(collector->rows, collector->capacity, collector->count + 1) < 0)
        return -ENOMEM;
    collector->rows[collector->count++] = (struct listed){core, *execution};
    return 0;
}

static int take_execution(struct sink *sink, const struct core *core, const struct execution *execution) {
    struct collector *collector = CONTAINER_OF(sink, struct collector, sink);
    int r = slowest > 0 ? usual_add(&collector->listing.usual, core, execution) : 0;

    if (!warm_up_take(core->user, execution))
        loads_add(&collector->listing.loads, execution);
    return r < 0 ? r : keep(collector, core, execution);
}

static int take_rollup(struct sink *sink, const struct core *core, const struct rollup *rollup) {
    struct collector *collector = CONTAINER_OF(sink, struct collector, sink);
    const struct execution longest = slowest_with_load(rollup);
    int r = slowest > 0 ? usual_add_rollup(&collector->listing.usual, core, rollup) : 0;

    if (!warm_up_take_rollup(core->user, &core->process->origin, rollup))
        loads_add_rollup(&collector->listing.loads, rollup);
    collector->hidden += rollup->count - !rollup->lacks_slowest;
    return r < 0 || rollup->lacks_slowest || !execution_is_in_window(core, &rollup->slowest)
               ? r
               : keep(collector, core, &longest);
}

static void hold_cores(struct sink *sink) {
    const struct collector *collector = CONTAINER_OF(sink, struct collector, sink);

    for (size_t i = 0; i < collector->count; i++)
        source_hold(collector->rows[i].core);
}

static int run_executions(char **operands, struct error *error) {
    CLEANUP(source_freep) struct trace_source *source = NULL;

    if (slowest > 0 && by == DURATION_COUNT)
        by = DURATION_LATENCY;

    /* A roll-up knows its slowest only by latency. */
    CLEANUP(collector_release)
    struct collector collector = {
        .sink = {take_execution, take_rollup, NULL, hold_cores,
                 .wants_all = slowest == 0 || by != DURATION_LATENCY},
        .listing = {.format = (enum listing_format)format.index, .by = by, .has_reasons = slowest > 0},
    };
    const struct input input = {.options.user_size = sizeof(struct warm_up), .sink = &collector.sink};
    int r = input_read(operands, &input, &source, error);

    if (r == -E2BIG && collector.count == ROWS_MAX)
        return error_set(error, r,
                         "--by sorts at most %s executions; add --slowest N, or choose a shorter window",
                         SHOW_COUNT(ROWS_MAX));
    if (r < 0)
        return r;
    if (collector.hidden > 0)
        notice("roll-ups keep only the slowest execution of each, so %s others could not be listed",
               SHOW_COUNT(collector.hidden));
    if (collector.count == 0 && source_totals(source)->events > 0)
        notice("no execution began in these events");
    sort(&collector);
    r = listing_print(&collector.listing, collector.rows, collector.count, true);
    if (r == 0 && slowest > 0 && format.index == LISTING_TABLE && collector.listing.loads.count > 0)
        printf("\nLoads after warm-up: %s.\n", LOADS_LABEL(&collector.listing.loads));
    return r;
}

static const char *flag_slowest(const char *value, void *target) {
    return flag_u64(value, target) || slowest == 0 || slowest > SLOWEST_MAX
               ? "a number from 1 to " STRINGIFY(SLOWEST_MAX)
               : NULL;
}

static const char *flag_duration_column(const char *value, void *target) {
    for (unsigned duration = 0; duration < DURATION_COUNT; duration++) {
        const char *key = duration_key(duration);

        if (streq(value, key) ||
            text_equal(text_of(value), (struct text){key, strlen(key) - strlen("_ns")})) {
            *(unsigned *)target = duration;
            return NULL;
        }
    }
    return "a column of durations, such as latency_ns, total_ns, device_ns, step_ns, wait_ns or copies_ns";
}

static const struct flag flags[] = {
    {"format", 0, "FORMAT", "table (the default), csv or json", flag_choice, &format, NULL},
    {"slowest", 0, "N", "only the N slowest, each with the reason", flag_slowest, &slowest, NULL},
    {"by", 0, "COLUMN", "longest first by this duration (latency_ns for --slowest)", flag_duration_column,
     &by, NULL},
    {.group = core_flags},
    {.group = job_flags},
    {.group = window_flags},
    {0},
};

static const struct verb executions = {
    .name = "executions",
    INPUT_OPERANDS,
    .summary = "List executions, or the slowest and why they were slow",
    .details = INPUT_HELP HISTORY_HELP
    "\nExamples:\n"
    "  nrt-tracectl executions --slowest 30 --since yesterday\n"
    "  nrt-tracectl executions --slowest 10 --by device_ns snapshots/\n"
    "  nrt-tracectl executions --since 03:10 --until 03:11 --format csv >executions.csv\n",
    .flags = flags,
    .run = run_executions,
};
REGISTER(verbs, executions);
