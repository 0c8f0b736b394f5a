/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl snapshot */
#include "client/ctl/selection.h"
#include "client/ctl/trace/ask.h"

static bool brief;

static int ask(struct connection *connection, struct error *error) {
    CLEANUP(buffer_release) struct buffer request = {0};
    struct json json = {.out = &request};

    json_object(&json, NULL);
    json_string(&json, "command", "snapshot");
    json_bool(&json, "brief", brief);
    selection_rings_to_json(&json);
    json_end_object(&json);
    return connection_ask(connection, &request, error);
}

static int run_snapshot(char **operands, struct error *error) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;
    CLEANUP(output_release) struct output output = OUTPUT_INIT;
    int r = ask(&connection, error);

    (void)operands;
    if (r == 0)
        r = output_open(&output, error);
    if (r == 0)
        r = reading_copy_document(&connection, &output, error);
    return r < 0 ? r : output_finish(&output, error);
}

static const struct flag flags[] = {
    {"brief", 0, NULL, "leave out the events: enough for diagnose, and at most 1 MiB", flag_switch, &brief,
     NULL},
    {.group = output_flags},
    {.group = job_flags},
    {.group = uid_flags},
    {0},
};

static const struct verb snapshot = {
    .name = "snapshot",
    .summary = "Save what the daemon knows of this host, in one file",
    .details =
        "A snapshot has each process's origin and state, its recent executions, its open spans and its events.\n"
        "A report on it says what the live report said at that moment. It consumes nothing.\n\n"
        "Examples:\n"
        "  nrt-tracectl snapshot -o host.json\n"
        "  nrt-tracectl snapshot --brief --job 4711 -o \"$HOSTNAME.json\"\n",
    .flags = flags,
    .run = run_snapshot,
};
REGISTER(verbs, snapshot);
