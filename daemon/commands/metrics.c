/* SPDX-License-Identifier: Apache-2.0 */
/* metrics and stalls. Both answer once the monitor has read every event that came before the request. */
#include "daemon/monitor/figures.h"
#include "daemon/server/command.h"
#include "daemon/store/describe.h"

/* The oldest of each core. A leak of starts would otherwise make for a reply of any size. */
#define STALLS_PER_CORE_MAX 64

struct question {
    struct job job;
    uint64_t pass;
    void (*answer)(struct monitor *monitor, struct json *reply);
};

static enum step question_step(struct job *job, struct client *client) {
    struct question *question = CONTAINER_OF(job, struct question, job);
    struct monitor *monitor = &client->daemon->monitor;

    if (monitor->passes < question->pass)
        monitor_step(monitor);
    if (monitor->passes < question->pass)
        return STEP_MORE;

    struct json reply = reply_begin(client);
    question->answer(monitor, &reply);
    reply_end(&reply);
    return STEP_DONE;
}

static void question_free(struct job *job) {
    free(CONTAINER_OF(job, struct question, job));
}

static int ask(struct client *client, struct request *request,
               void (*answer)(struct monitor *, struct json *)) {
    if (request_check(request) < 0)
        return request->failure;

    struct question *question = malloc(sizeof(*question));
    if (!question)
        return -ENOMEM;
    *question = (struct question){
        {question_step, NULL, question_free}, monitor_ask(&client->daemon->monitor), answer};
    client_start(client, &question->job);
    return 0;
}

static void answer_for_prometheus(struct monitor *monitor, struct json *reply) {
    CLEANUP(buffer_release) struct buffer page = {0};

    figures_to_prometheus(monitor, &page);
    json_text(reply, "text", buffer_text(&page));
    reply->out->failed |= page.failed;
}

static int run_metrics(struct client *client, struct request *request) {
    bool prometheus = false;

    request_either(request, "format", "json", "prometheus", &prometheus);
    return ask(client, request, prometheus ? answer_for_prometheus : figures_to_json);
}

static const struct command metrics = {"metrics", run_metrics};
REGISTER(commands, metrics);

struct lister {
    struct json *json;
    uint64_t now_ns;
    uint64_t count;
};

static void add_span(void *context, const struct span *span) {
    struct lister *lister = context;
    struct json *json = lister->json;
    uint64_t op_id;

    if (lister->count++ >= STALLS_PER_CORE_MAX)
        return;
    json_object(json, NULL);
    json_text(json, "event_type", event_type_name(span->start));
    json_u64(json, "tracking_id", span->start->record.tracking_id);
    json_u64(json, "thread_id", span->start->record.thread_id);
    json_u64(json, "start_ns", span->start_ns);
    json_u64(json, "age_ns", span->unsynced ? 0 : saturating_sub(lister->now_ns, span->start_ns));
    json_bool(json, "doubtful", span->doubtful);
    if (span->exec_id != EXEC_ID_NONE)
        json_u64(json, "exec_id", span->exec_id);
    if (event_number(span->start, KEY_OP_ID, &op_id))
        json_u64(json, "op_id", op_id);
    if (event_string(span->start, KEY_ALGORITHM).data)
        json_text(json, "algorithm", event_string(span->start, KEY_ALGORITHM));
    if (span->model.name.data)
        json_text(json, "model_name", span->model.name);
    json_end_object(json);
}

static void add_open_spans(struct json *json, const struct process *process, struct meter *meter) {
    struct lister lister = {.json = json, .now_ns = process_now(process)};

    json_object(json, NULL);
    json_u64(json, "nc_idx", meter->nc_idx);
    json_u64(json, "neuroncore", process_neuroncore(process, meter));
    json_array(json, "spans");
    core_spans_each_open(&meter->spans, add_span, &lister);
    json_end_array(json);
    json_u64(json, "open", lister.count);
    json_end_object(json);
}

static void answer_with_stalls(struct monitor *monitor, struct json *reply) {
    struct meter *meter;

    json_array(reply, "processes");
    for (const struct process *process = monitor->processes; process; process = process->hh.next) {
        json_object(reply, NULL);
        describe_identity(process->producer, reply);
        json_array(reply, "cores");
        METER_FOREACH(meter, process)
            add_open_spans(reply, process, meter);
        json_end_array(reply);
        json_end_object(reply);
    }
    json_end_array(reply);
}

static int run_stalls(struct client *client, struct request *request) {
    return ask(client, request, answer_with_stalls);
}

static const struct command stalls = {"stalls", run_stalls};
REGISTER(commands, stalls);
