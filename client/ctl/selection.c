/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/selection.h"

#include "client/ctl/relays.h"
#include "common/base/clock.h"
#include "common/base/show.h"
#include "common/base/timestamp.h"

static struct filter filter = {.cores = {{UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}}};
static const char *core_list, *type_list, *job;
static uint64_t until_ns;

static const char *flag_pid(const char *value, void *target) {
    uint64_t pid;

    if (parse_u64(text_of(value), &pid) < 0 || pid == 0 || pid > INT32_MAX)
        return "a process id";
    *(uint32_t *)target = (uint32_t)pid;
    return NULL;
}

static const char *flag_cores(const char *value, void *target) {
    core_list = streq(value, "-1") ? "0-255" : value;
    return parse_cores(text_of(core_list), target) < 0 ? "cores from 0 to 255, as in 0,2,4-7" : NULL;
}

static const char *flag_types(const char *value, void *target) {
    struct error error;

    type_list = value;
    filter.has_types = true;
    if (type_filter_parse(text_of(value), target, &error) < 0)
        return "a list such as hardware,^cc_running, with at most 32 names from newer runtimes";
    for (size_t i = 0; i < filter.types.named_count; i++)
        if (!newer_type_find(text_of(filter.types.named[i].name)))
            notice("'%s' is not a type that this release knows; it matches only events of that very name",
                   PRINTABLE(text_of(filter.types.named[i].name)));
    return NULL;
}

const char *flag_time(const char *value, void *target) {
    uint64_t time_ns;

    if (parse_timestamp(value, clock_ns(CLOCK_REALTIME), &time_ns) < 0)
        return "a time such as 30s, 5h20min, 03:12, yesterday, '2026-12-25 03:12' or @1798168320";
    *(uint64_t *)target = MAX(time_ns, 1);
    return NULL;
}

const struct flag pid_flags[] = {
    {"pid", 0, "PID", "only this process", flag_pid, &filter.pid, NULL},
    {0},
};

const struct flag core_flags[] = {
    {.group = pid_flags},
    {"nc", 0, "LIST", "only these cores, as each process counts them: 0,2,4-7", flag_cores, &filter.cores,
     NULL},
    {0},
};

static const struct flag event_flags[] = {
    {.group = core_flags},
    {"types", 0, "LIST", "only these event types: hardware,^cc_running", flag_types, &filter.types, NULL},
    {0},
};

static const struct flag since_flags[] = {
    {"since", 0, "TIME", "only from this time on: 30s (ago), 03:12, yesterday", flag_time, &filter.since_ns,
     NULL},
    {0},
};

const struct flag window_flags[] = {
    {.group = since_flags},
    {"until", 0, "TIME", "only before this time", flag_time, &until_ns, NULL},
    {0},
};

const struct flag job_flags[] = {
    {"job", 0, "ID", "only this job, and its steps ID.STEP", flag_string, &job, NULL},
    {0},
};

static const char *flag_uid(const char *value, void *target) {
    uint64_t uid;

    if (parse_u64(text_of(value), &uid) < 0 || uid > UINT32_MAX)
        return "a user's number";
    *(struct user_filter *)target = ONE_USER((uint32_t)uid);
    return NULL;
}

const struct flag uid_flags[] = {
    {"uid", 0, "UID", "only the processes of this user", flag_uid, &filter.users, NULL},
    {0},
};

const struct flag fetch_selection_flags[] = {{.group = event_flags}, {.group = since_flags}, {0}};
const struct flag selection_flags[] = {
    {.group = job_flags}, {.group = event_flags}, {.group = window_flags}, {0}};

const char *selection_job(void) {
    return job;
}

bool selection_has_window(void) {
    return filter.since_ns != 0 || until_ns != 0;
}

struct interval selection_window(void) {
    return (struct interval){filter.since_ns, until_ns != 0 ? until_ns : UINT64_MAX};
}

void selection_replace(struct interval window, const char *job_id) {
    job = job_id;
    filter.since_ns = window.start_ns;
    until_ns = window.stop_ns != UINT64_MAX ? window.stop_ns : 0;
}

int selection_apply(struct source_options *options, struct error *error) {
    if (until_ns != 0 && until_ns <= filter.since_ns)
        return error_set(error, -EUSAGE, "--until (%s) is not after --since (%s)", SHOW_TIME(until_ns),
                         SHOW_TIME(filter.since_ns));
    options->filter = &filter;
    options->until_ns = until_ns;
    options->job = job;
    return 0;
}

const struct filter *selection(void) {
    return &filter;
}

void selection_rings_to_json(struct json *request) {
    if (filter.pid)
        json_u64(request, "pid", filter.pid);
    if (filter.users.is_one)
        json_u64(request, "uid", filter.users.uid);
    if (core_list)
        json_string(request, "cores", core_list);
    if (job)
        json_string(request, "job_id", job);
}

void selection_to_json(struct json *request) {
    selection_rings_to_json(request);
    if (type_list)
        json_string(request, "types", type_list);
    if (filter.since_ns)
        json_u64(request, "since_ns", filter.since_ns);
}

void selection_explain_empty(uint64_t producers) {
    if (producers > 0)
        explain_relays(filter.pid);
    if (producers == 0 && job)
        notice("no process belongs to the job %s", PRINTABLE(text_of(job)));
    else if (producers == 0 && filter.pid)
        notice("no producer has pid %u. 'nrt-tracectl status' lists them, by their pids on the host",
               filter.pid);
    else if (producers == 0 && connection_is_confined())
        notice(
            "no process of yours has connected to this daemon. Only root and the group nrt-trace see other users'");
    else if (producers == 0)
        notice("no producer has connected to this daemon. Start a job with 'nrt-tracectl run -- COMMAND', "
               "or try 'nrt-tracectl simulate'");
    else if (core_list || until_ns != 0 || filter_is_partial(&filter))
        notice("no event matches the filters");
}
