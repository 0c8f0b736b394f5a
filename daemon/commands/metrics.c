/* SPDX-License-Identifier: Apache-2.0 */
/* metrics and stalls. Both answer once the monitor has read every event that came before the request. */
#include "analysis/read/snapshot.h"
#include "daemon/monitor/figures.h"
#include "daemon/monitor/meter.h"
#include "daemon/server/command.h"
#include "daemon/store/describe.h"

typedef void answer_function(struct monitor *monitor, const char *job, struct json *reply);

struct question {
    struct job job;
    uint64_t pass;
    answer_function *answer;
    const char *wanted; /* `job_id`, or NULL for all jobs */
    char job_id[WANTED_JOB_SIZE];
};

static enum step question_step(struct job *job, struct client *client) {
    struct question *question = CONTAINER_OF(job, struct question, job);
    struct monitor *monitor = &client->daemon->monitor;

    if (!monitor_advance(monitor, question->pass))
        return STEP_MORE;

    struct json reply = reply_begin(client);
    question->answer(monitor, question->wanted, &reply);
    reply_end(&reply);
    return STEP_DONE;
}

static void question_free(struct job *job) {
    free(CONTAINER_OF(job, struct question, job));
}

static int ask(struct client *client, struct request *request, answer_function *answer) {
    CLEANUP(freep) struct question *question = malloc(sizeof(*question));

    if (!question)
        return -ENOMEM;
    *question = (struct question){.job = {question_step, NULL, question_free}, .answer = answer};
    question->wanted = request_string(request, "job_id", question->job_id, sizeof(question->job_id));
    if (request_check(request) < 0)
        return request->failure;
    question->pass = monitor_ask(&client->daemon->monitor);
    client_start(client, &TAKE_PTR(question)->job);
    return 0;
}

static void answer_for_prometheus(struct monitor *monitor, const char *job, struct json *reply) {
    CLEANUP(buffer_release) struct buffer page = {0};

    figures_to_prometheus(monitor, job, &page);
    json_text(reply, "text", buffer_text(&page));
    reply->out->failed |= page.failed;
}

static int run_metrics(struct client *client, struct request *request) {
    bool prometheus = false;

    request_either(request, "format", "json", "prometheus", &prometheus);
    return ask(client, request, prometheus ? answer_for_prometheus : figures_to_json);
}

static const struct command metrics = {.name = "metrics", .run = run_metrics};
REGISTER(commands, metrics);

static void add_open_spans(struct json *json, struct core *core) {
    core_list_open(core);
    json_object(json, NULL);
    json_u64(json, "nc_idx", core->nc_idx);
    json_u64(json, "neuroncore", core_neuroncore(core));
    json_i64(json, "rank", core_rank(core));
    json_array(json, "spans");
    for (size_t i = 0, listed = 0; i < core->open_count && listed < OPEN_OLDEST_MAX; i++) {
        if (core->open[i].role == ROLE_MARK)
            continue;
        listed++;
        json_object(json, NULL);
        snapshot_put_span(json, core, &core->open[i]);
        json_end_object(json);
    }
    json_end_array(json);
    json_u64(json, "open", core->open_total);
    json_end_object(json);
}

static void answer_with_stalls(struct monitor *monitor, const char *job, struct json *reply) {
    struct meter *meter;

    json_array(reply, "processes");
    SHOWN_FOREACH(process, monitor, job) {
        json_object(reply, NULL);
        describe_identity(process->producer, reply);
        json_array(reply, "cores");
        METER_FOREACH(meter, process)
            add_open_spans(reply, &meter->core);
        json_end_array(reply);
        json_end_object(reply);
    }
    json_end_array(reply);
}

static int run_stalls(struct client *client, struct request *request) {
    return ask(client, request, answer_with_stalls);
}

static const struct command stalls = {.name = "stalls", .run = run_stalls};
REGISTER(commands, stalls);
