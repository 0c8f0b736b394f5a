/* SPDX-License-Identifier: Apache-2.0 */
/* status, and cursors, which is a part of it. */
#include "analysis/model/job-key.h"
#include "common/trace/writer.h"
#include "daemon/server/access.h"
#include "daemon/server/command.h"
#include "daemon/store/describe.h"
#include "daemon/store/lifecycle.h"

static void put_folder(struct json *json, const char *key, int failure) {
    json_object(json, key);
    json_string(json, "error", failure < 0 ? strerror(-failure) : NULL);
    json_end_object(json);
}

/* What depends on everybody's jobs, and what is the operator's business. */
static void put_host(struct daemon *daemon, struct json *reply) {
    const struct client *client;
    uint64_t clients = 0;

    DL_COUNT(daemon->clients, client, clients);
    json_u64(reply, "memory_bytes", store_bytes(&daemon->store));
    json_u64(reply, "clients", clients);
    json_object(reply, "settings");
    config_to_json(&daemon->config, reply);
    json_end_object(reply);
    put_folder(reply, "history", daemon->monitor.recorder.failure);
    put_folder(reply, "spool", daemon->spool.failure);
    describe_cursors(&daemon->store, reply);
    describe_counters(&daemon->store, reply);
}

static int run_status(struct client *client, struct request *request) {
    struct daemon *daemon = client->daemon;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    const char *job = request_string(request, "job_id", (char[WANTED_JOB_SIZE]){0}, WANTED_JOB_SIZE);

    if (request_check(request) < 0)
        return request->failure;
    store_refresh(&daemon->store, now);

    struct json reply = reply_begin(client);
    json_string(&reply, "version", PACKAGE_VERSION);
    json_u64(&reply, "layout_version", LAYOUT_VERSION);
    json_u64(&reply, "data_version", DATA_VERSION);
    json_i64(&reply, "pid", getpid());
    json_u64(&reply, "uptime_ns", now - daemon->started_ns);
    describe_producers(&daemon->store, access_of(client), job, &reply);
    if (client->confined)
        json_u64(&reply, "uid", client->peer.uid);
    else
        put_host(daemon, &reply);
    return reply_end(&reply);
}

static const struct command status = {.name = "status", .run = run_status, .for_users = true};
REGISTER(commands, status);

static int run_cursors(struct client *client, struct request *request) {
    if (request_check(request) < 0)
        return request->failure;
    store_refresh(&client->daemon->store, clock_ns(CLOCK_MONOTONIC));

    struct json reply = reply_begin(client);
    describe_cursors(&client->daemon->store, &reply);
    return reply_end(&reply);
}

static const struct command cursors = {.name = "cursors", .run = run_cursors};
REGISTER(commands, cursors);
