/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl doctor */
#include "client/ctl/doctor/observe.h"
#include "client/ctl/input.h"
#include "client/ctl/output.h"
#include "client/ctl/selection.h"
#include "common/base/show.h"

#include <assert.h>
#include <gnu/libc-version.h>
#include <inttypes.h>
#include <sys/utsname.h>

#define CHECKS_MAX 64

static bool wants_report;

static const struct {
    const char *key, *word;
} outcomes[OUTCOME_COUNT] = {
    [OUTCOME_NOT_CHECKED] = {"not_checked", "not checked"},
    [OUTCOME_OK] = {"ok", "ok"},
    [OUTCOME_LIMITED] = {"limited", "limited"},
    [OUTCOME_FAILED] = {"failed", "FAILED"},
    [OUTCOME_NOT_SEEN] = {"not_seen", "not seen"},
    [OUTCOME_CONFIRMED] = {"confirmed", "confirmed"},
    [OUTCOME_CONTRADICTED] = {"contradicted", "CONTRADICTED"},
};

static const struct {
    const char *key, *phrase;
} makers[MAKER_COUNT] = {
    [MAKER_LIBNRT] = {"relay", "came from libnrt, through the relay"},
    [MAKER_UNKNOWN] = {"unknown", "are in files that do not say who made them, and are taken for libnrt's"},
    [MAKER_NO_RELAY] = {"other", "came through no relay of 1.2.0 or later, and confirm nothing"},
    [MAKER_SIMULATOR] = {"simulated", "are simulated, and confirm nothing"},
};

struct examination {
    struct subject subject;
    struct reply status;
    struct trace_source *source;
    size_t count;
    struct {
        const struct check *check;
        struct result result;
    } done[CHECKS_MAX];
    unsigned outcomes[OUTCOME_COUNT];
    uint64_t events[MAKER_COUNT];
};

static void examination_release(struct examination *examination) {
    for (size_t i = 0; i < examination->count; i++) {
        buffer_release(&examination->done[i].result.detail);
        buffer_release(&examination->done[i].result.private_detail);
    }
    source_free(examination->source);
    reply_release(&examination->status);
}

/* Examining */

static void ask_daemon(struct examination *examination) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;
    CLEANUP(buffer_release) struct buffer request = {0};
    struct error *error = &examination->subject.no_status;

    buffer_append(&request, TEXT("{\"command\":\"status\"}"));
    if (connection_ask(&connection, &request, error) == 0 &&
        reply_receive(&connection, &examination->status, error) == 0)
        examination->subject.status = examination->status.root;
}

static int read_events(struct examination *examination, char *const *operands, struct error *error) {
    const struct core *core;
    int r = observe(operands, &examination->source, error);

    if (r < 0)
        return r;
    if (source_totals(examination->source)->processes == 0)
        return error_set(error, -ENODATA, "there is nothing to check");
    examination->subject.source = examination->source;
    SOURCE_FOREACH(core, examination->source)
        examination->events[maker_of(core)] +=
            observations_of(core)->type_names.held + observations_of(core)->type_names.broken;
    return 0;
}

/* Files may be of any host, so this one is not checked with them. */
static int examine(struct examination *examination, char *const *operands, struct error *error) {
    int r = 0;

    if (!operands[0])
        ask_daemon(examination);
    if (operands[0] || (examination->subject.status && (selection_job() || selection()->pid)))
        r = read_events(examination, operands, error);
    for (const struct check *check = checks; check->name && r == 0; check++) {
        if (check->assumption ? !examination->source : operands[0] != NULL)
            continue;

        struct result *result = &examination->done[examination->count].result;
        assert(examination->count < CHECKS_MAX);
        examination->done[examination->count++].check = check;
        check->run(&examination->subject, result);
        examination->outcomes[result->outcome]++;
        if (result->detail.failed || result->private_detail.failed)
            r = error_set(error, -ENOMEM, "out of memory");
    }
    return r;
}

/* For people */

static void put_line(struct buffer *out, const char *label, const char *text) {
    if (text)
        buffer_printf(out, "%33s%s: %s\n", "", label, text);
}

static void put_detail(struct buffer *out, const struct result *result) {
    buffer_append(out, buffer_text(&result->detail));
    if (result->private_detail.size > 0)
        buffer_printf(out, " (%.*s)", TEXT_ARG(buffer_text(&result->private_detail)));
}

static void put_result(struct buffer *out, const struct check *check, const struct result *result) {
    buffer_printf(out, "  %-14s%-17s", outcomes[result->outcome].word, check->name);
    put_detail(out, result);
    buffer_append_char(out, '\n');
    put_line(out, "Next", result->next);
    if (result->outcome == OUTCOME_CONTRADICTED) {
        put_line(out, "Assumed", check->assumption);
        put_line(out, "Affects", check->affects);
    }
}

/* A job's id is repeated only if a shell would leave it alone. */
static void suggest_job(struct buffer *out, yajl_val status) {
    yajl_val producer, last = NULL;

    REPLY_FOREACH(producer, status, "producers")
        last = streq(reply_string(producer, "source"), "relay") ? producer : last;

    const char *job = reply_string(last, "job_id");
    if (!last)
        buffer_printf(out, "Start a job with 'nrt-tracectl run -- COMMAND', and run this again.\n");
    else if (job[0] &&
             !job[strspn(job, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-")])
        buffer_printf(out, "For the latest job, run 'nrt-tracectl doctor --job %s'.\n", job);
    else
        buffer_printf(out, "For the latest job, run 'nrt-tracectl doctor --pid %" PRIu64 "'.\n",
                      reply_u64(last, "pid"));
}

static void put_conclusion(struct buffer *out, const struct examination *examination) {
    const char *separator = "\n";

    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (examination->outcomes[outcome] > 0)
            buffer_printf(out, "%s%u %s", TAKE(separator, ", "), examination->outcomes[outcome],
                          outcomes[outcome].word);
    buffer_printf(out, ".\n");
    for (enum maker maker = 0; maker < MAKER_COUNT; maker++)
        if (examination->events[maker] > 0)
            buffer_printf(out, "%s events %s.\n", SHOW_COUNT(examination->events[maker]),
                          makers[maker].phrase);
    if (examination->outcomes[OUTCOME_CONTRADICTED] > 0)
        buffer_printf(out, "Please report this. With --report, this command writes what to attach.\n");
    if (!examination->source)
        buffer_printf(out, "libnrt has not been checked.%c", examination->subject.status ? ' ' : '\n');
    if (!examination->source && examination->subject.status)
        suggest_job(out, examination->subject.status);
}

static void put_text(struct buffer *out, const struct examination *examination) {
    for (size_t i = 0; i < examination->count; i++) {
        const struct check *check = examination->done[i].check;

        if (i == 0 || !check->assumption != !examination->done[i - 1].check->assumption)
            buffer_printf(out, "%s%s:\n", i > 0 ? "\n" : "",
                          check->assumption ? "What is assumed of libnrt" : "The installation");
        put_result(out, check, &examination->done[i].result);
    }
    put_conclusion(out, examination);
}

/* For programs and bug reports */

/* Whoever built a kernel may have put any text after its version. */
static void put_versions(struct json *json) {
    struct utsname system = {0};

    uname(&system);
    json_string(json, "version", PACKAGE_VERSION);
    json_text(json, "kernel", (struct text){system.release, strspn(system.release, "0123456789.")});
    json_string(json, "machine", system.machine);
    json_string(json, "glibc", gnu_get_libc_version());
}

static void put_events(struct json *json, const struct examination *examination) {
    const struct core *core;

    json_object(json, "events");
    for (enum maker maker = 0; maker < MAKER_COUNT; maker++)
        json_u64(json, makers[maker].key, examination->events[maker]);
    json_end_object(json);
    json_object(json, "types");
    for (uint32_t type = 0; type < EVENT_TYPE_COUNT; type++) {
        uint64_t count = 0;

        SOURCE_FOREACH(core, examination->source)
            count += observations_of(core)->types[type].events;
        if (count > 0) {
            json_key(json, event_types[type].name);
            json_u64(json, NULL, count);
        }
    }
    json_end_object(json);
}

static void put_check(struct json *json, const struct check *check, const struct result *result) {
    CLEANUP(buffer_release) struct buffer detail = {0};

    put_detail(&detail, result);
    json->out->failed |= detail.failed;
    json_object(json, NULL);
    json_string(json, "name", check->name);
    json_string(json, "outcome", outcomes[result->outcome].key);
    json_text(json, "detail", buffer_text(wants_report ? &result->detail : &detail));
    if (!wants_report) {
        json_string(json, "next", result->next);
        json_string(json, "assumption", check->assumption);
        json_string(json, "affects", check->affects);
    }
    json_end_object(json);
}

static void put_json(struct buffer *out, const struct examination *examination) {
    struct json json = {.out = out};

    json_object(&json, NULL);
    put_versions(&json);
    put_events(&json, examination);
    json_array(&json, "checks");
    for (size_t i = 0; i < examination->count; i++)
        put_check(&json, examination->done[i].check, &examination->done[i].result);
    json_end_array(&json);
    json_end_object(&json);
    buffer_append_char(out, '\n');
}

static int run_doctor(char **operands, struct error *error) {
    CLEANUP(examination_release) struct examination examination = {0};
    CLEANUP(output_release) struct output output = OUTPUT_INIT;
    CLEANUP(buffer_release) struct buffer text = {0};
    int r = examine(&examination, operands, error);

    if (r < 0)
        return r;
    (wants_report || format_is_json() ? put_json : put_text)(&text, &examination);
    if (text.failed)
        return error_set(error, -ENOMEM, "out of memory");
    if ((r = output_open(&output, error)) < 0 || (r = output_write(&output, buffer_text(&text), error)) < 0 ||
        (r = output_finish(&output, error)) < 0)
        return r;
    return examination.outcomes[OUTCOME_FAILED] + examination.outcomes[OUTCOME_CONTRADICTED] > 0
               ? EXIT_FINDING
               : 0;
}

static const struct flag flags[] = {
    {.group = job_flags},
    {.group = pid_flags},
    {.group = format_flags},
    {"report", 0, NULL, "JSON for a bug report, with no host, path, job id or other text of yours",
     flag_switch, &wants_report, NULL},
    {.group = output_flags},
    {0},
};

static const struct verb doctor = {
    .name = "doctor",
    INPUT_OPERANDS,
    .summary = "Check the installation, and that libnrt behaves as assumed",
    .details =
        "With --job or --pid it also checks libnrt, by the events that the daemon holds. With a PATH it\n"
        "checks only those events. It exits with 3 if a check fails or an assumption is contradicted.\n\n"
        "Examples:\n"
        "  nrt-tracectl doctor\n"
        "  nrt-tracectl doctor --job 4242 --report -o report.json\n",
    .flags = flags,
    .run = run_doctor,
};
REGISTER(verbs, doctor);
