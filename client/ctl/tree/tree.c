/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl tree */
#include "client/ctl/output.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"
#include "client/ctl/tree/format.h"
#include "client/ctl/tree/source.h"

#include <fcntl.h>

static const char *format_name = "table", *module, *title;
static struct choice metric = {.list = "cpu, mem"};
static bool costs;

void notice_count(uint64_t count, const char *what, const char *consequence) {
    if (count > 0)
        notice("%s: %s (%s)", what, SHOW_COUNT(count), consequence);
}

static const char *flag_format(const char *value, void *target) {
    *(const char **)target = value;
    return tree_format_find(value) ? NULL : tree_format_names();
}

static int check_flags(struct error *error) {
    const struct filter *filter = selection();

    if (module && !costs)
        return error_set(error, -EUSAGE, "--wasm names the functions of cost events, so it needs --costs");
    if (costs &&
        (filter_is_partial(filter) || memcmp(&filter->cores, &CORE_SET_ALL, sizeof(filter->cores)) != 0))
        return error_set(
            error, -EUSAGE,
            "cost events have no core, type or time, so --nc, --types and --since do not go with --costs");
    return 0;
}

static int build(struct tree *tree, const char *path, const struct tree_format *format, struct error *error) {
    int r = costs ? read_costs(tree, path, module, error) : read_spans(tree, path, error);

    if (r == 0)
        r = tree_finish(tree, error);
    if (r == 0 && format->heaviest_first)
        r = tree_sort_by_weight(tree, (enum metric)metric.index, error);
    return r;
}

static int print(const struct tree *tree, const struct tree_format *format, const struct output *output,
                 struct error *error) {
    const struct view view = {
        .tree = tree,
        .metric = (enum metric)metric.index,
        .unit = metric.index == METRIC_MEM ? UNIT_BYTES
                : costs                    ? UNIT_INSTRUCTIONS
                                           : UNIT_NANOSECONDS,
        .title = title,
    };
    FILE *stream = fdopen(fcntl(output->fd, F_DUPFD_CLOEXEC, 3), "w");
    int r = stream ? format->print(&view, stream) : -errno;

    if (r == 0 && (fflush(stream) != 0 || ferror(stream)))
        r = errno > 0 ? -errno : -EIO;
    if (stream)
        fclose(stream);
    return r < 0 ? error_set(error, r, "cannot write %s: %s", PRINTABLE(text_of(output->name)), strerror(-r))
                 : 0;
}

static int run_tree(char **operands, struct error *error) {
    const struct tree_format *format = tree_format_find(format_name);
    CLEANUP(output_release) struct output output = OUTPUT_INIT;
    CLEANUP(tree_release) struct tree tree = {0};
    int r = check_flags(error);

    if (r == 0)
        r = output_open(&output, error);
    if (r == 0)
        r = build(&tree, operands[0], format, error);
    if (r == 0)
        r = print(&tree, format, &output, error);
    return r < 0 ? r : output_finish(&output, error);
}

static const struct flag flags[] = {
    {"format", 0, "FORMAT", "table (the default), json, folded or svg", flag_format, &format_name, NULL},
    {"metric", 0, "METRIC", "the weight: cpu (the default) or mem", flag_choice, &metric, NULL},
    {"costs", 0, NULL, "read cost events, not Neuron spans", flag_switch, &costs, NULL},
    {"wasm", 0, "MODULE", "name the functions of cost events from this module", flag_string, &module, NULL},
    {"title", 0, "TEXT", "the heading of a flame graph", flag_string, &title, NULL},
    {.group = output_flags},
    {.group = selection_flags},
    {0},
};

static const struct verb tree_verb = {
    .name = "tree",
    .operands = "[FILE]",
    .summary = "Fold spans or cost events into a call tree or a flame graph",
    .details =
        "FILE may be '-' for stdin. Without it, the events are all that the daemon holds, and none is\n"
        "consumed. For spans, cpu is nanoseconds and mem is device bytes allocated. For cost events,\n"
        "cpu is instructions and mem is bytes allocated.\n\n"
        "Examples:\n"
        "  nrt-tracectl tree\n"
        "  nrt-tracectl tree trace.json --format svg -o flame.svg\n"
        "  nrt-tracectl tree --costs costs.jsonl --wasm app.wasm --metric mem\n"
        "  nrt-tracectl tree --costs --pid 4242\n",
    .flags = flags,
    .operands_max = 1,
    .run = run_tree,
};
REGISTER(verbs, tree_verb);
