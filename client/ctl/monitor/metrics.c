/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl metrics */
#include "client/ctl/output.h"
#include "client/ctl/reply.h"
#include "client/ctl/selection.h"
#include "common/json/build.h"

static struct choice format = {"prometheus, json", 0};

static int run_metrics(char **operands, struct error *error) {
    CLEANUP(buffer_release) struct buffer request = {0};
    CLEANUP(reply_release) struct reply reply = {0};
    CLEANUP(output_release) struct output output = OUTPUT_INIT;
    struct json json = {.out = &request};
    bool as_json = format.index == 1;

    (void)operands;
    json_object(&json, NULL);
    json_string(&json, "command", "metrics");
    json_string(&json, "format", as_json ? "json" : "prometheus");
    selection_rings_to_json(&json);
    json_end_object(&json);

    int r = reply_ask(&request, &reply, error);
    if (r == 0)
        r = output_open(&output, error);
    if (r == 0)
        r = output_write(
            &output, as_json ? buffer_text(&reply.json) : text_of(reply_string(reply.root, "text")), error);
    if (r == 0 && as_json)
        r = output_write(&output, TEXT("\n"), error);
    return r < 0 ? r : output_finish(&output, error);
}

static const struct flag flags[] = {
    {"format", 0, "FORMAT", "prometheus (the default) or json", flag_choice, &format, NULL},
    {.group = job_flags},
    {.group = output_flags},
    {0},
};

static const struct verb metrics = {
    .name = "metrics",
    .summary = "Print the metrics of each process and core, and the daemon's health",
    .details = "The daemon's setting MetricsListen serves the same text over HTTP.\n\n"
               "Examples:\n"
               "  nrt-tracectl metrics | grep executions_total\n"
               "  nrt-tracectl metrics -o /var/lib/prometheus/node-exporter/nrt-trace.prom\n",
    .flags = flags,
    .run = run_metrics,
};
REGISTER(verbs, metrics);
