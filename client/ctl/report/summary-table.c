/* SPDX-License-Identifier: Apache-2.0 */
/* The summary for people. What matters most comes last, where a terminal leaves it in sight. */
#include "analysis/explain/wording.h"
#include "client/ctl/report/summary.h"
#include "client/ctl/table.h"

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
    return summary->rows ? table_print(&table, stdout) : 0;
}

static void add_share(struct table *table, uint64_t part_ns, uint64_t whole_ns) {
    if (whole_ns == 0)
        table_cell(table, "-");
    else
        table_cell(table, "%.1f%%", 100.0 * (double)part_ns / (double)whole_ns);
}

static void add_core(struct table *table, const struct core *core) {
    const struct core_tally *tally = tally_of(core);

    table_place(table, core);
    table_cell(table, "%s", SHOW_COUNT(tally->executions));
    table_cell(table, "%s", SHOW_DURATION(tally->window_ns));
    add_share(table, tally->busy_ns, tally->window_ns);
    for (size_t cause = 0; cause < USE_COUNT; cause++)
        add_share(table, tally->idle_ns[cause], knows_causes(core) ? tally->window_ns : 0);
}

static int print_cores(const struct summary *summary) {
    CLEANUP(table_release)
    struct table table = {.headings = PLACE_HEADINGS "\t>EXECS\t>TRACED\t>BUSY\t"
                                                     ">COPIES\t>ALLOC\t>WAITS\t>SUBMIT\t>OTHER\t>UNTRACED"};
    const struct core *core;
    bool has_unsynced = false;

    SOURCE_FOREACH(core, summary->source)
        if (is_listed(core)) {
            add_core(&table, core);
            has_unsynced |= tally_of(core)->has_unsynced;
        }
    if (table.cells.size == 0)
        return 0;
    puts("\nEach core's time: the device was busy, or else the host was in...");

    int r = table_print(&table, stdout);
    if (has_unsynced)
        puts("Without timestamp_sync_point events, a core's idle time cannot be explained.");
    return r;
}

static void print_account(const struct summary *summary) {
    const struct source_totals *totals = source_totals(summary->source);

    printf("Events: %s over %s; %s lost, %s invalid. Unpaired: %s without a stop, %s without a start.\n",
           SHOW_COUNT(totals->events), SHOW_DURATION(summary->window.stop_ns - summary->window.start_ns),
           SHOW_COUNT(totals->lost), SHOW_COUNT(totals->invalid), SHOW_COUNT(summary->unpaired_starts),
           SHOW_COUNT(summary->unpaired_stops));
    if (totals->earlier > 0)
        printf("The input begins after %s earlier events, which were lost or were saved elsewhere.\n",
               SHOW_COUNT(totals->earlier));
    if (summary->late_spans > 0)
        printf("Spans too far out of order for the cores' shares to be exact: %s.\n",
               SHOW_COUNT(summary->late_spans));
    if (summary->unlisted_spans > 0)
        printf("Spans left out of the first table, which is full: %s. Narrow it with --pid or --types.\n",
               SHOW_COUNT(summary->unlisted_spans));
}

int summary_print_table(struct summary *summary) {
    int r = print_spans(summary);
    if (r == 0)
        r = print_cores(summary);
    if (r < 0)
        return r;
    putchar('\n');
    print_account(summary);
    if (summary->verdict.count > 0 || summary->window.stop_ns != 0 ||
        source_totals(summary->source)->events > 0) {
        putchar('\n');
        verdict_print(&summary->verdict, summary->source);
    }
    return 0;
}
