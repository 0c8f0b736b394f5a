/* SPDX-License-Identifier: Apache-2.0 */
/* watch: the open findings, and then a message for each that opens, changes or closes. */
#include "daemon/monitor/open-findings.h"
#include "daemon/server/access.h"
#include "daemon/server/command.h"

#include <inttypes.h>
#include <stdio.h>

/* Each watcher has a queue of its own, so only the findings that it may see can fill it. */
#define QUEUE_SIZE_MAX (256 * KIB)

struct watching {
    struct job job;
    struct watcher watcher;
    struct client *client;
    char job_id[WANTED_JOB_SIZE];
    uint64_t pass;
    bool has_begun;
    struct buffer queue;
    uint64_t lost; /* after all that is in the queue */
};

static struct open_findings *findings_of(const struct watching *watching) {
    return &watching->client->daemon->monitor.open_findings;
}

static void take(struct watcher *watcher, struct text message) {
    struct watching *watching = CONTAINER_OF(watcher, struct watching, watcher);

    if (!watching->has_begun)
        return;
    if (watching->lost > 0 || watching->queue.size >= QUEUE_SIZE_MAX || message.size == 0)
        watching->lost++;
    else
        buffer_append(&watching->queue, message);
    client_wake(watching->client);
}

static void put_present(struct watching *watching, struct buffer *out) {
    open_findings_list(findings_of(watching), &watching->watcher, out);
    buffer_printf(out, "{\"event\":\"listed\"}%c", '\0');
}

static enum step begin(struct watching *watching, struct client *client) {
    watching->has_begun = monitor_advance(&client->daemon->monitor, watching->pass);
    if (watching->has_begun)
        put_present(watching, &client->out);
    return STEP_MORE;
}

static enum step watch_step(struct job *job, struct client *client) {
    struct watching *watching = CONTAINER_OF(job, struct watching, job);

    if (!watching->has_begun)
        return begin(watching, client);
    if (watching->queue.failed)
        return STEP_FAILED;
    buffer_append(&client->out, buffer_text(&watching->queue));
    buffer_release(&watching->queue);
    if (watching->lost > 0) {
        buffer_printf(&client->out, "{\"event\":\"lost\",\"time_ns\":%" PRIu64 ",\"count\":%" PRIu64 "}%c",
                      clock_ns(CLOCK_REALTIME), TAKE(watching->lost, 0), '\0');
        put_present(watching, &client->out);
    }
    return STEP_SLEEP;
}

static void watch_free(struct job *job) {
    struct watching *watching = CONTAINER_OF(job, struct watching, job);

    DL_DELETE(findings_of(watching)->watchers, &watching->watcher);
    buffer_release(&watching->queue);
    free(watching);
}

static int run_watch(struct client *client, struct request *request) {
    CLEANUP(freep) struct watching *watching = calloc(1, sizeof(*watching));

    if (!watching)
        return -ENOMEM;
    watching->watcher = (struct watcher){.users = access_take_uid(client, request), .take = take};
    watching->watcher.job = request_string(request, "job_id", watching->job_id, sizeof(watching->job_id));
    if (request_check(request) < 0)
        return request->failure;

    client_end_unconfirmed(client, false);
    watching->client = client;
    watching->pass = monitor_ask(&client->daemon->monitor);
    watching->job = (struct job){watch_step, NULL, watch_free};
    DL_APPEND(findings_of(watching)->watchers, &watching->watcher);
    client_start(client, &TAKE_PTR(watching)->job);
    return 0;
}

static const struct command watch = {.name = "watch", .run = run_watch, .for_users = true};
REGISTER(commands, watch);
