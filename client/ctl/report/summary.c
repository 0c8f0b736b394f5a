/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl summary */
#include "client/ctl/report/summary.h"

#include "client/ctl/reply.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"
#include "common/base/clock.h"

/* An import has no process to judge, and a detached producer may be writing somewhere else. */
static enum fate fate_of(yajl_val producer) {
    const char *state = reply_string(producer, "state");

    if (streq(reply_string(producer, "source"), "import"))
        return FATE_UNKNOWN;
    if (YAJL_IS_TRUE(reply_member(producer, "closed")))
        return FATE_ENDED;
    return streq(state, "live") ? FATE_RUNNING : streq(state, "exited") ? FATE_DIED : FATE_UNKNOWN;
}

/* Returns whether any of its events were read. */
static bool note_fate(struct summary *summary, yajl_val producer) {
    uint64_t id = reply_u64(producer, "id");
    bool seen = false;

    for (struct traced_core *core = summary->cores.first; core; core = core->hh.next)
        if (core->key.producer == id) {
            tally_of(core)->fate = fate_of(producer);
            seen = true;
        }
    return seen;
}

static void note_fates(struct summary *summary, yajl_val status) {
    const struct filter *filter = selection();
    uint64_t silent = 0;
    yajl_val producer;

    REPLY_FOREACH(producer, status, "producers")
        silent += !note_fate(summary, producer) && fate_of(producer) == FATE_RUNNING &&
                  (!filter->pid || filter->pid == reply_u64(producer, "pid"));
    if (silent > 0 && filter->since_ns)
        notice(
            "running processes with no event in that time, which may be hung: %s; see 'nrt-tracectl stalls'",
            SHOW_COUNT(silent));
}

/* The status comes first: a process that ends after its events were read has not died with spans open. */
static int tally_daemon(struct summary *summary, struct error *error) {
    CLEANUP(reply_release) struct reply status = {0};

    summary->asked_ns = clock_ns(CLOCK_REALTIME);
    int r = reply_ask_command("status", &status, error);
    if (r >= 0)
        r = summary_tally(summary, NULL, error);
    if (r >= 0)
        note_fates(summary, status.root);
    return r;
}

static int run_summary(char **operands, struct error *error) {
    CLEANUP(summary_release) struct summary summary = {0};
    int r = operands[0] ? summary_tally(&summary, operands[0], error) : tally_daemon(&summary, error);

    if (r >= 0)
        r = summary_conclude(&summary);
    if (r < 0)
        return r;
    return format_is_json() ? summary_print_json(&summary) : summary_print_table(&summary);
}

static const struct flag flags[] = {{.group = format_flags}, {.group = selection_flags}, {0}};

static const struct verb summary = {
    .name = "summary",
    .operands = "[FILE]",
    .summary = "Show where the time went, and name a rank that is slow, hung or dead",
    .details = "Reads FILE (- for stdin), or else all that the daemon holds, without consuming it.\n"
               "Percentiles are exact up to 8,192 spans in a row, and within 0.4% beyond that.\n\n"
               "Examples:\n"
               "  nrt-tracectl summary\n"
               "  nrt-tracectl summary --pid 4100 --since 30s\n"
               "  nrt-tracectl summary --format json trace.json | jq .findings\n",
    .flags = flags,
    .operands_max = 1,
    .run = run_summary,
};
REGISTER(verbs, summary);
