/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl diagnose */
#include "client/ctl/diagnose/page.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/input.h"
#include "client/ctl/selection.h"

static struct choice format = {.list = "table, json, html"};
static bool exit_code;

static void put_findings(struct json *json, const char *key, const struct verdict *verdict, bool faults) {
    json_array(json, key);
    for (const struct finding *finding = verdict->findings; finding < verdict->findings + verdict->count;
         finding++) {
        const char *job_id = finding->subject->process->origin.job_id;

        if (finding_is_fault(finding) != faults)
            continue;
        json_object(json, NULL);
        json_string(json, "job_id", job_id[0] ? job_id : NULL);
        finding_put(json, finding);
        json_end_object(json);
    }
    json_end_array(json);
}

static int print_for_scripts(const struct verdict *verdict) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};

    json_object(&json, NULL);
    json_u64(&json, "jobs", verdict->jobs);
    json_u64(&json, "ranks", verdict->ranks);
    put_findings(&json, "findings", verdict, true);
    put_findings(&json, "notes", verdict, false);
    json_end_object(&json);
    return print_json(&out);
}

static int print_verdict(const struct verdict *verdict, const struct trace_source *source) {
    if (format.index == 1)
        return print_for_scripts(verdict);
    if (format.index == 2)
        return page_print(verdict, source);
    verdict_print(verdict, source);
    return 0;
}

/* Success would be an all-clear, so it takes a rank that was judged. */
static int exit_code_of(const struct verdict *verdict, struct error *error) {
    for (size_t i = 0; i < verdict->count; i++)
        if (finding_is_fault(&verdict->findings[i]))
            return EXIT_FINDING;
    return verdict->ranks > 0 ? 0 : error_set(error, -ENODATA, "there was no rank to judge");
}

static int run_diagnose(char **operands, struct error *error) {
    CLEANUP(source_freep) struct trace_source *source = NULL;
    CLEANUP(verdict_release) struct verdict verdict = {0};
    int r = input_read(operands, &(struct input){.wants_usage = USAGE_ENOUGH}, &source, error);

    if (r < 0 || (r = verdict_of(source, &verdict, error)) < 0 || (r = print_verdict(&verdict, source)) < 0)
        return r;
    return exit_code ? exit_code_of(&verdict, error) : 0;
}

static const struct flag flags[] = {
    {"format", 0, "FORMAT", "table (the default), json or html", flag_choice, &format, NULL},
    {"exit-code", 0, NULL, "exit with 3 for a finding, and with 1 if there was no rank to judge", flag_switch,
     &exit_code, NULL},
    {.group = job_flags},
    {.group = window_flags},
    {0},
};

static const struct verb diagnose = {
    .name = "diagnose",
    INPUT_OPERANDS,
    .summary = "Name the rank that hung, crashed or slowed a job",
    .details = INPUT_HELP HISTORY_HELP
    "Give it a snapshot, spool files or libnrt's documents from each host of the job. There is one verdict for\n"
    "each job, which names no culprit if the evidence cannot tell one from those that wait.\n\n"
    "Examples:\n"
    "  nrt-tracectl diagnose\n"
    "  nrt-tracectl diagnose snapshots/\n"
    "  nrt-tracectl diagnose --format html snapshots/ > verdict.html\n"
    "  nrt-tracectl diagnose --format json a.json b.json | jq '.findings[].culprits'\n",
    .flags = flags,
    .run = run_diagnose,
};
REGISTER(verbs, diagnose);
