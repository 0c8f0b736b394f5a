/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/tree/show.h"

#include "client/ctl/table.h"

#include <fcntl.h>
#include <math.h>

#define NO_LIMIT UINT64_MAX
#define TOP_DEFAULT 30
/* A longer table comes with a word on how to shorten it. */
#define READABLE_ROWS 1000

static const char *format_name = "table", *title;
static struct choice metric = {.list = "cpu, mem"};
static uint64_t depth = NO_LIMIT, top = NO_LIMIT;
static double min_percent = -1, table_percent;
static bool flat, calls;

static const char *flag_format(const char *value, void *target) {
    *(const char **)target = value;
    return tree_format_find(value) ? NULL : tree_format_names();
}

static const char *flag_percent(const char *value, void *target) {
    char *end;
    double percent = strtod(value, &end);

    *(double *)target = percent;
    return end > value && streq(end + (*end == '%'), "") && percent >= 0 && percent <= 100
               ? NULL
               : "a percentage from 0 to 100, such as 0.5";
}

const struct flag show_flags[] = {
    {"format", 0, "FORMAT", "table (the default), json, folded or svg", flag_format, &format_name, NULL},
    {"metric", 0, "METRIC", "the weight: cpu (the default) or mem", flag_choice, &metric, NULL},
    {"flat", 0, NULL, "list the most costly functions, whoever called them", flag_switch, &flat, NULL},
    {"top", 0, "N", "the same, with N functions in place of 30", flag_u64, &top, NULL},
    {"depth", 0, "N", "show N levels below the root", flag_u64, &depth, NULL},
    {"min-percent", 0, "PERCENT", "leave out what has less of the weight", flag_percent, &min_percent, NULL},
    {"calls", 0, NULL, "add call counts to the JSON tree; tables have them", flag_switch, &calls, NULL},
    {"title", 0, "TEXT", "the heading of a flame graph", flag_string, &title, NULL},
    {0},
};

static bool wants_list(void) {
    return flat || top != NO_LIMIT;
}

int show_check_flags(struct error *error) {
    if (wants_list() && !tree_format_find(format_name)->print_list)
        return error_set(error, -EUSAGE, "a flat list is a table or JSON, so it does not go with --format %s",
                         format_name);
    if (wants_list() && depth != NO_LIMIT)
        return error_set(error, -EUSAGE, "a flat list has no levels, so it does not go with --depth");
    return 0;
}

bool show_weighs_memory(void) {
    return metric.index == METRIC_MEM;
}

void show_cut_table_at(double percent) {
    table_percent = percent;
}

static bool cuts_by_default(void) {
    return table_percent > 0 && min_percent < 0 && depth == NO_LIMIT && !wants_list() &&
           streq(format_name, "table");
}

static uint64_t least_weight(const struct view *view) {
    double percent = cuts_by_default() ? table_percent : MAX(min_percent, 0);

    return (uint64_t)ceill((long double)view_weight(view, view->tree->root) * percent / 100 - 1e-6L);
}

static int print_list(const struct view *view, const struct tree_format *format, FILE *stream) {
    CLEANUP(flat_list_release) struct flat_list list = {0};
    int r = flat_list_build(&list, view->tree, view->metric);

    if (r < 0)
        return r;
    flat_list_cut(&list, view->metric, top == NO_LIMIT ? TOP_DEFAULT : top, least_weight(view));
    return format->print_list(view, &list, stream);
}

static int print(const struct view *view, const struct tree_format *format, const struct output *output,
                 struct error *error) {
    FILE *stream = output_stream(output);
    int r = !stream ? -errno : wants_list() ? print_list(view, format, stream) : format->print(view, stream);

    if (r == 0 && (fflush(stream) != 0 || ferror(stream)))
        r = errno > 0 ? -errno : -EIO;
    if (stream)
        fclose(stream);
    return r < 0 ? error_set(error, r, "cannot write %s: %s", PRINTABLE(text_of(output->name)), strerror(-r))
                 : 0;
}

int show_tree(struct tree *tree, enum weight_unit cpu_unit, const struct output *output,
              struct error *error) {
    const struct tree_format *format = tree_format_find(format_name);
    const struct view view = {
        .tree = tree,
        .metric = (enum metric)metric.index,
        .unit = metric.index == METRIC_MEM ? UNIT_BYTES : cpu_unit,
        .title = title,
        .with_calls = calls,
    };
    int r = tree_finish(tree, error);

    if (r < 0)
        return r;

    size_t rows = wants_list() ? 0 : tree_prune(tree, depth, view.metric, least_weight(&view));
    if (format->heaviest_first)
        r = tree_sort_by_weight(tree, view.metric, error);
    if (r == 0)
        r = print(&view, format, output, error);
    if (r == 0 && cuts_by_default() && rows < tree->node_count)
        notice("paths with less than %g%% are left out; --min-percent 0 shows all", table_percent);
    else if (r == 0 && rows > READABLE_ROWS && streq(format_name, "table"))
        notice("%s rows; --flat, --min-percent 1 or --depth N give fewer", SHOW_COUNT(rows));
    return r;
}
