/* SPDX-License-Identifier: Apache-2.0 */
/* The summary for people. What matters most comes last, where a terminal leaves it in sight. */
#include "client/ctl/report/slowest.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"

#include <inttypes.h>

#define FINDINGS_SHOWN 10U

static int print_spans(struct summary *summary) {
    CLEANUP(table_release) struct table table = {.headings = "SPAN\tMODEL\t>COUNT\t>TOTAL\t>P50\t>P99\t>MAX"};

    for (struct span_row *row = summary->rows; row; row = row->hh.next) {
        table_text(&table, row->type);
        table_text(&table, row->model.name.data ? row->model.name : text_of(MODEL_LABEL(row->model)));
        table_cell(&table, "%s", SHOW_COUNT(row->durations.count));
        table_cell(&table, "%s", SHOW_DURATION(row->durations.total));
        table_cell(&table, "%s", SHOW_DURATION(quantiles_percentile(&row->durations, 50)));
        table_cell(&table, "%s", SHOW_DURATION(quantiles_percentile(&row->durations, 99)));
        table_cell(&table, "%s", SHOW_DURATION(row->durations.max));
    }
    return table_print(&table, stdout);
}

static void add_share(struct table *table, uint64_t part_ns, uint64_t whole_ns) {
    if (whole_ns == 0)
        table_cell(table, "-");
    else
        table_cell(table, "%.1f%%", 100.0 * (double)part_ns / (double)whole_ns);
}

static void add_core(struct table *table, const struct traced_core *core) {
    const struct core_tally *tally = tally_of(core);

    table_cell(table, "%s", PROCESS_LABEL(core));
    table_cell(table, "%" PRIu32, core->key.nc_idx);
    table_cell(table, core->worker_gid >= 0 ? "%" PRId32 : "-", core->worker_gid);
    table_cell(table, "%s", SHOW_COUNT(tally->executions));
    table_cell(table, "%s", SHOW_DURATION(tally->window_ns));
    add_share(table, tally->busy_ns, tally->window_ns);
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        add_share(table, tally->idle_ns[cause], tally_knows_causes(tally) ? tally->window_ns : 0);
}

static int print_cores(const struct summary *summary) {
    CLEANUP(table_release)
    struct table table = {.headings = "PROCESS\t>NC\t>RANK\t>EXECS\t>TRACED\t>BUSY\t"
                                      ">COPIES\t>ALLOC\t>WAITS\t>SUBMIT\t>OTHER\t>UNTRACED"};
    bool causes_known = true;

    for (const struct traced_core *core = summary->cores.first; core; core = core->hh.next) {
        add_core(&table, core);
        causes_known &= tally_knows_causes(tally_of(core));
    }
    puts("\nEach core's time: the device was busy, or else the host was in...");

    int r = table_print(&table, stdout);
    if (!causes_known)
        puts("Without timestamp_sync_point events, a core's idle time cannot be explained.");
    return r;
}

static void print_slowest(const struct slowest *slowest) {
    if (!slowest->core)
        return;
    printf("Slowest rank: %s, core %" PRIu32 ", at %s an execution against %s%s.\n",
           PROCESS_LABEL(slowest->core), slowest->core->key.nc_idx, SHOW_DURATION(slowest->mean_ns),
           SHOW_DURATION(slowest->others_ns), slowest->same_model ? "" : " on other models");
}

static void print_account(const struct summary *summary) {
    printf("Events: %s over %s; %s lost, %s invalid. Unpaired: %s without a stop, %s without a start.\n",
           SHOW_COUNT(summary->input.events),
           SHOW_DURATION(summary->window.stop_ns - summary->window.start_ns), SHOW_COUNT(summary->input.lost),
           SHOW_COUNT(summary->input.invalid), SHOW_COUNT(summary->unpaired_starts),
           SHOW_COUNT(summary->unpaired_stops));
    if (summary->late_spans > 0)
        printf("Spans too far out of order for the cores' shares to be exact: %s.\n",
               SHOW_COUNT(summary->late_spans));
    if (summary->unlisted_spans > 0)
        printf("Spans left out of the first table, which is full: %s. Narrow it with --pid or --types.\n",
               SHOW_COUNT(summary->unlisted_spans));
}

static void print_findings(const struct summary *summary) {
    puts(summary->finding_count > 0 ? "\nFindings:"
                                    : "\nFound no crash, hang, straggler or numerical error.");
    for (size_t i = 0; i < MIN(summary->finding_count, FINDINGS_SHOWN); i++)
        printf("  %s\n", summary->findings[i].message);
    if (summary->finding_count > FINDINGS_SHOWN)
        printf("  ... and %zu more, which --format json lists.\n", summary->finding_count - FINDINGS_SHOWN);
    if (selection()->since_ns)
        puts("With --since, a span that opened earlier is not judged, even if it hangs.");
}

int summary_print_table(struct summary *summary) {
    if (summary->input.events == 0) {
        print_account(summary);
        return 0;
    }

    int r = print_spans(summary);
    if (r == 0)
        r = print_cores(summary);
    if (r < 0)
        return r;
    putchar('\n');
    print_account(summary);
    print_slowest(&summary->slowest);
    print_findings(summary);
    return 0;
}
