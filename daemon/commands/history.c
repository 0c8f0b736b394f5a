/* SPDX-License-Identifier: Apache-2.0 */
/* history: says where the history is, and what the monitor still holds, once both are up to date. */
#include "daemon/monitor/meter.h"
#include "daemon/server/command.h"

/* A disk that takes longer is not waited for. */
#define PATIENCE_NS (5 * NS_PER_SEC)

struct question {
    struct job job;
    uint64_t asked_ns;
    uint64_t pass;
    bool has_flushed;
    uint64_t delivery;
};

static void answer(const struct daemon *daemon, struct json *reply) {
    const struct monitor *monitor = &daemon->monitor;
    uint64_t oldest_ns = UINT64_MAX, whole_ns = monitor->whole_since_ns;
    struct meter *meter;

    for (const struct watched *process = monitor->processes; process; process = process->hh.next)
        METER_FOREACH(meter, process) {
            const struct core *core = &meter->core;
            uint64_t first_ns =
                core->execution_count > 0 ? core->executions[0].start_ns : core->seen.start_ns;

            oldest_ns = MIN(oldest_ns, first_ns);
            whole_ns = MAX(whole_ns, core->executions_forgotten > 0 ? first_ns : 0);
        }
    json_string(reply, "directory", daemon->config.history_directory);
    json_u64(reply, "oldest_ns", MIN(oldest_ns, whole_ns));
    json_u64(reply, "whole_since_ns", whole_ns);
}

static enum step question_step(struct job *job, struct client *client) {
    struct question *question = CONTAINER_OF(job, struct question, job);
    struct monitor *monitor = &client->daemon->monitor;

    if (!monitor_advance(monitor, question->pass))
        return STEP_MORE;
    if (!TAKE(question->has_flushed, true))
        question->delivery = recorder_flush(&monitor->recorder);
    if (monitor->recorder.delivered < question->delivery &&
        clock_ns(CLOCK_MONOTONIC) - question->asked_ns < PATIENCE_NS)
        return STEP_RETRY;

    struct json reply = reply_begin(client);
    answer(client->daemon, &reply);
    reply_end(&reply);
    return STEP_DONE;
}

static void question_free(struct job *job) {
    free(CONTAINER_OF(job, struct question, job));
}

static int run_history(struct client *client, struct request *request) {
    if (request_check(request) < 0)
        return request->failure;

    struct question *question = malloc(sizeof(*question));
    if (!question)
        return -ENOMEM;
    *question = (struct question){.job = {question_step, NULL, question_free},
                                  .asked_ns = clock_ns(CLOCK_MONOTONIC),
                                  .pass = monitor_ask(&client->daemon->monitor)};
    client_start(client, &question->job);
    return 0;
}

static const struct command history = {.name = "history", .run = run_history};
REGISTER(commands, history);
