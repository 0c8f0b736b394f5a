/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/verdict.h"

#include "analysis/explain/explain.h"
#include "analysis/explain/wording.h"
#include "analysis/read/source-history.h"
#include "client/ctl/table.h"

#include <inttypes.h>

int verdict_of(const struct trace_source *source, struct verdict *verdict, struct error *error) {
    size_t count;
    const struct core *const *cores = (const struct core *const *)source_cores(source, &count);

    return judge(cores, count, JUDGE_ALL, verdict) < 0 || explain(verdict) < 0 ||
                   source_complete_verdict(source, verdict) < 0
               ? error_set(error, -ENOMEM, "out of memory")
               : 0;
}

/* For people */

const char *finding_heading(char *out, const struct finding *finding) {
    static const char *const headings[FINDING_KIND_COUNT] = {
        [FINDING_HANG] = "Hang",
        [FINDING_CRASH] = "Crash",
        [FINDING_STRAGGLER] = "Straggler",
        [FINDING_SLOWDOWN] = "Slowdown",
        [FINDING_NUMERICAL_ERROR] = "Numerical errors",
        [FINDING_OUT_OF_MEMORY] = "Out of memory",
        [FINDING_UNFINISHED] = "Unfinished",
        [FINDING_PAUSE] = "Pause",
        [FINDING_UNEVEN] = "Uneven",
        [FINDING_HARDWARE_ERROR] = "Hardware errors",
        [FINDING_IMBALANCE] = "Imbalance",
        [FINDING_UNDECIDED] = "Undecided",
        [FINDING_SILENT] = "Silence",
        [FINDING_MEMORY_GROWTH] = "Memory growth",
    };
    const struct origin *origin = &finding->subject->process->origin;
    char *end = stpcpy(out, headings[finding->kind]);

    if (origin->job_id[0])
        end += sprintf(end, " in job %s", PRINTABLE(text_of(origin->job_id)));
    if (origin->restart > 0)
        end += sprintf(end, ", restart %" PRIu32, origin->restart);
    if (finding->since_ns != 0)
        end += sprintf(end, ", %s %s",
                       finding->until_ns != 0           ? "from"
                       : finding->kind == FINDING_CRASH ? "at"
                                                        : "since",
                       SHOW_TIME(finding->since_ns));
    if (finding->since_ns != 0 && finding->until_ns != 0)
        sprintf(end, " until %s", SHOW_TIME(finding->until_ns));
    return out;
}

/* Only a terminal gets wrapped lines, so that a script can search for a phrase. */
static void print_paragraph(const char *label, const char *text) {
    int width = isatty(STDOUT_FILENO) ? 100 : INT32_MAX, column = printf("  %s", label);

    for (int size; *text; text += size + (text[size] == ' ')) {
        size = (int)strcspn(text, " ");
        if (column > 2 && size > width - column)
            column = printf("\n  ") - 1;
        column += printf("%s%.*s", column > 2 ? " " : "", size, text);
    }
    putchar('\n');
}

static void print_finding(const struct finding *finding) {
    printf(use_colour(stdout) && finding_is_fault(finding) ? "\033[1m%s\033[0m\n" : "%s\n",
           FINDING_HEADING(finding));
    print_paragraph("", finding->message.data);
    if (finding->advice.size > 0)
        print_paragraph("Next:", finding->advice.data);
}

static const char *all_clear_words(const struct verdict *verdict) {
    static const char *const words[2][2] = {
        {"Found no timeout or numerical error", "Found no timeout, straggler or numerical error"},
        {"Found no crash, hang or numerical error", "Found no crash, hang, straggler or numerical error"},
    };

    return words[verdict->stateless == 0][verdict->compared > 0];
}

void put_all_clear(struct buffer *out, const struct verdict *verdict) {
    if (verdict->ranks == 0) {
        buffer_printf(out, "Nothing was judged: no core has run an execution or has a rank.\n");
        return;
    }
    buffer_printf(out, "%s in %s rank%s of %s job%s.\n",
                  verdict->count > 0 ? "\nNo fault is certain" : all_clear_words(verdict),
                  SHOW_COUNT(verdict->ranks), PLURAL(verdict->ranks), SHOW_COUNT(verdict->jobs),
                  PLURAL(verdict->jobs));
    if (verdict->unseen > 0)
        buffer_printf(out, "Not in the input: %s more rank%s.\n", SHOW_COUNT(verdict->unseen),
                      PLURAL(verdict->unseen));
    if (verdict->stateless > 0)
        buffer_printf(
            out,
            "A crash or a hang might not show: a plain trace does not say whether its processes live. A snapshot does.\n");
    if (verdict->ranks > 1 && verdict->compared == 0)
        buffer_printf(
            out,
            "No straggler could have shown: that takes two ranks that do the same work, and enough of their steps.\n");
}

static void print_all_clear(const struct verdict *verdict) {
    CLEANUP(buffer_release) struct buffer out = {0};

    put_all_clear(&out, verdict);
    if (out.size > 0)
        fwrite(out.data, 1, out.size, stdout);
}

void verdict_print(const struct verdict *verdict, const struct trace_source *source) {
    const struct snapshot_header *evidence = &source_totals(source)->evidence;
    bool any_fault = false;

    if (evidence->trigger[0]) {
        printf("The daemon of %s saved this evidence at %s:\n", PRINTABLE(text_of(evidence->host)),
               SHOW_TIME(evidence->taken_ns));
        print_paragraph("", text_printable((char[sizeof(evidence->message)]){0}, sizeof(evidence->message),
                                           text_of(evidence->message)));
        putchar('\n');
    }
    for (size_t i = 0; i < verdict->count; i++) {
        if (i > 0)
            putchar('\n');
        print_finding(&verdict->findings[i]);
        any_fault |= finding_is_fault(&verdict->findings[i]);
    }
    if (!any_fault && (verdict->ranks > 0 || verdict->count == 0))
        print_all_clear(verdict);
    if (source_totals(source)->executions_forgotten > 0)
        printf(
            "The earliest %s executions were judged by their sums alone. To see each, choose a time with --since and --until.\n",
            SHOW_COUNT(source_totals(source)->executions_forgotten));
}

/* For scripts */

int print_json(const struct buffer *out) {
    if (out->failed)
        return -ENOMEM;
    fwrite(out->data, 1, out->size, stdout);
    putchar('\n');
    return 0;
}
