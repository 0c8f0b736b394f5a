/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl tree */
#include "client/ctl/input.h"
#include "client/ctl/selection.h"
#include "client/ctl/tree/show.h"
#include "client/ctl/tree/source-costs.h"
#include "client/ctl/tree/source.h"

static const char *module;
static bool costs, samples;
static uint64_t rank = UINT64_MAX;

static int check_flags(struct error *error) {
    const struct filter *filter = selection();

    if (rank != UINT64_MAX && !samples)
        return error_set(error, -EUSAGE, "--rank chooses whose samples to show, so it needs --samples");
    if (samples && (costs || filter->has_types || show_weighs_memory()))
        return error_set(
            error, -EUSAGE,
            "samples have only stacks and times, so --costs, --types and --metric mem do not go with --samples");
    if (module && !costs)
        return error_set(error, -EUSAGE, "--wasm names the functions of cost events, so it needs --costs");
    if (costs && (filter->has_types || selection_has_window() ||
                  memcmp(&filter->cores, &CORE_SET_ALL, sizeof(filter->cores)) != 0))
        return error_set(
            error, -EUSAGE,
            "cost events have no core, type or time, so --nc, --types, --since and --until do not go with --costs");
    if (costs && selection_job())
        return error_set(error, -EUSAGE, "cost events name no job; choose a process with --pid");
    return show_check_flags(error);
}

static int run_tree(char **operands, struct error *error) {
    CLEANUP(output_release) struct output output = OUTPUT_INIT;
    CLEANUP(tree_release) struct tree tree = {0};
    int r = check_flags(error);

    if (r == 0)
        r = output_open(&output, error);
    if (r == 0)
        r = costs     ? read_costs(&tree, operands, module, error)
            : samples ? read_samples(&tree, operands, rank, error)
                      : read_spans(&tree, operands, error);
    if (r == 0)
        r = show_tree(&tree, costs ? UNIT_INSTRUCTIONS : UNIT_NANOSECONDS, &output, error);
    return r < 0 ? r : output_finish(&output, error);
}

static const struct flag flags[] = {
    {.group = show_flags},
    {"samples", 0, NULL, "read sampled Python stacks, not Neuron spans", flag_switch, &samples, NULL},
    {"rank", 0, "RANK", "with --samples, only this rank's", flag_u64, &rank, NULL},
    {"costs", 0, NULL, "read cost events, not Neuron spans", flag_switch, &costs, NULL},
    {"wasm", 0, "MODULE", "name the functions of cost events from this module", flag_string, &module, NULL},
    {.group = output_flags},
    {.group = selection_flags},
    {0},
};

static const struct verb tree_verb = {
    .name = "tree",
    INPUT_OPERANDS,
    .summary = "Fold spans, sampled stacks or cost events into a call tree or a flame graph",
    .details = INPUT_HELP
    "For spans, cpu is nanoseconds and mem is device bytes allocated. The root adds the host's time to the\n"
    "device's, though they overlap. For cost events, cpu is instructions and mem is bytes allocated.\n"
    "For samples, cpu is nanoseconds, waits included, and a folder may be a history.\n\n"
    "Examples:\n"
    "  nrt-tracectl tree\n"
    "  nrt-tracectl tree trace.json --flat\n"
    "  nrt-tracectl tree trace.json --format svg -o flame.svg\n"
    "  nrt-tracectl tree --samples --job 4711 --rank 2 --since 03:10 --until 03:25\n"
    "  nrt-tracectl tree --costs costs.jsonl --wasm app.wasm --metric mem\n"
    "  nrt-tracectl tree --costs --pid 4242\n",
    .flags = flags,
    .run = run_tree,
};
REGISTER(verbs, tree_verb);
