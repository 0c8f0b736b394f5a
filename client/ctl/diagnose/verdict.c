/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/verdict.h"

#include "analysis/explain/wording.h"
#include "analysis/read/source-history.h"
#include "client/ctl/table.h"

#include <inttypes.h>

int verdict_of(const struct trace_source *source, struct verdict *verdict, struct error *error) {
    size_t count;
    const struct core *const *cores = (const struct core *const *)source_cores(source, &count);

    return judge(cores, count, JUDGE_ALL, verdict) < 0 || source_complete_verdict(source, verdict) < 0
               ? error_set(error, -ENOMEM, "out of memory")
               : 0;
}

/* For people */

const char *finding_heading(char *out, const struct finding *finding) {
    static const char *const headings[FINDING_KIND_COUNT] = {
        "Hang",  "Crash",  "Straggler",       "Slowdown",  "Numerical errors", "Unfinished",
        "Pause", "Uneven", "Hardware errors", "Imbalance", "Undecided"};
    const struct origin *origin = &finding->subject->process->origin;
    char *end = stpcpy(out, headings[finding->kind]);

    if (origin->job_id[0])
        end += sprintf(end, " in job %s", PRINTABLE(text_of(origin->job_id)));
    if (origin->restart > 0)
        end += sprintf(end, ", restart %" PRIu32, origin->restart);
    if (finding->since_ns != 0)
        sprintf(end, ", %s %s", finding->kind == FINDING_CRASH ? "at" : "since",
                SHOW_TIME(finding->since_ns));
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

static void print_all_clear(const struct verdict *verdict) {
    if (verdict->ranks == 0) {
        puts("Nothing was judged: no core has run an execution or has a rank.");
        return;
    }
    if (verdict->count > 0)
        printf("\nNo fault is certain");
    else
        printf("Found no crash, hang, straggler or numerical error");
    printf(" in %s rank%s of %s job%s.\n", SHOW_COUNT(verdict->ranks), PLURAL(verdict->ranks),
           SHOW_COUNT(verdict->jobs), PLURAL(verdict->jobs));
    if (verdict->ranks > 1 && verdict->compared == 0)
        puts(
            "No straggler could have shown: that takes two ranks with four executions of one model, and their collectives.");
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
            "Only the latest executions were judged, and %s earlier ones were not. Choose a time with --since and --until.\n",
            SHOW_COUNT(source_totals(source)->executions_forgotten));
}

/* For scripts */

void put_optional(struct json *json, const char *key, bool known, uint64_t value) {
    if (known)
        json_u64(json, key, value);
    else
        json_raw(json, key, TEXT("null"));
}

static void put_unless_empty(struct json *json, const char *key, const char *value) {
    json_string(json, key, value[0] ? value : NULL);
}

void put_place(struct json *json, const struct core *core) {
    const struct origin *origin = &core->process->origin;

    put_unless_empty(json, "host", origin->host);
    put_optional(json, "rank", core_rank(core) >= 0, (uint64_t)core_rank(core));
    json_u64(json, "neuroncore", core_neuroncore(core));
    put_unless_empty(json, "job_id", origin->job_id);
    put_unless_empty(json, "pod", origin->pod);
    put_unless_empty(json, "namespace", origin->namespace);
    put_optional(json, "pid", origin->pid != 0, origin->pid);
    json_u64(json, "producer", origin->producer != 0 ? origin->producer : core->process->number);
    json_u64(json, "nc_idx", core->nc_idx);
    json_i64(json, "worker_gid", core->worker_gid);
}

static void put_ranks(struct json *json, const char *key, const struct core_list *list) {
    json_array(json, key);
    for (size_t i = 0; i < list->count; i++)
        if (core_rank(list->items[i]) >= 0 &&
            (i == 0 || core_rank(list->items[i]) != core_rank(list->items[i - 1])))
            json_i64(json, NULL, core_rank(list->items[i]));
    json_end_array(json);
}

void put_finding(struct json *json, const struct finding *finding) {
    json_string(json, "kind", finding_kind_names[finding->kind]);
    json_string(json, "message", finding->message.data);
    put_unless_empty(json, "advice", finding->advice.data);
    json_string(json, "side", side_names[finding->side]);
    json_u64(json, "restart", finding->subject->process->origin.restart);
    put_optional(json, "since_ns", finding->since_ns != 0, finding->since_ns);
    json_u64(json, "duration_ns", finding->duration_ns);
    json_double(json, "slowdown", finding->slowdown);
    put_ranks(json, "culprits", &finding->culprits);
    put_ranks(json, "waiting", &finding->waiting);
    json_array(json, "unseen");
    for (size_t i = 0; i < finding->unseen_count; i++)
        json_i64(json, NULL, finding->unseen[i]);
    json_end_array(json);
    json_array(json, "places");
    for (size_t i = 0; i < finding->culprits.count; i++) {
        json_object(json, NULL);
        put_place(json, finding->culprits.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
}

int print_json(const struct buffer *out) {
    if (out->failed)
        return -ENOMEM;
    fwrite(out->data, 1, out->size, stdout);
    putchar('\n');
    return 0;
}
