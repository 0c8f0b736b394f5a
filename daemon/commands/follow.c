/* SPDX-License-Identifier: Apache-2.0 */
/* follow: a document for each tick that has events, until the client hangs up. */
#include "daemon/commands/reading.h"
#include "daemon/store/cursor.h"

struct follow {
    struct job job;
    struct drain drain;
    struct client *client;
    struct feed feed;
    bool report;
    bool in_pass;
};

static bool on_tick(struct drain *drain) {
    client_wake(CONTAINER_OF(drain, struct follow, drain)->client);
    return false;
}

static enum step follow_step(struct job *job, struct client *client) {
    struct follow *follow = CONTAINER_OF(job, struct follow, job);
    struct feed *feed = &follow->feed;

    if (!follow->in_pass && !TAKE(follow->drain.due, false))
        return STEP_SLEEP;

    int r = follow->in_pass ? 0 : feed_begin(feed, &client->daemon->store, client->own_cursor);
    if (r == 0)
        r = feed_fill(feed, &client->out, CHUNK_SIZE);
    if (r < 0)
        return STEP_FAILED;
    follow->in_pass = r > 0;
    if (follow->in_pass)
        return STEP_MORE;
    if (feed->sent > 0 ||
        (follow->report && scan_lost(&feed->scan) + scan_invalid(&feed->scan) + feed->unpaired > 0))
        reading_finish(feed, client, follow->report, false);
    scan_commit(&feed->scan);
    return STEP_MORE;
}

static void follow_free(struct job *job) {
    struct follow *follow = CONTAINER_OF(job, struct follow, job);

    timer_remove(&follow->client->daemon->timer, &follow->drain);
    feed_release(&follow->feed);
    free(follow);
}

static int run_follow(struct client *client, struct request *request) {
    CLEANUP(freep) struct follow *follow = calloc(1, sizeof(*follow));

    if (!follow)
        return -ENOMEM;
    reading_options(request, &follow->feed.options);
    request_bool(request, "report", &follow->report);
    if (request_check(request) < 0)
        return request->failure;

    client_end_unconfirmed(client, false);
    if (!client->own_cursor)
        client->own_cursor =
            cursor_new_private(&client->daemon->store, CURSOR_NAME_CONNECTION,
                               follow->feed.options.filter.since_ns ? CURSOR_FROM_OLDEST : CURSOR_FROM_NOW);
    follow->client = client;
    follow->drain = (struct drain){.run = on_tick, .due = true};
    follow->job = (struct job){follow_step, NULL, follow_free};
    timer_add(&client->daemon->timer, &follow->drain);
    client_start(client, &TAKE_PTR(follow)->job);
    return 0;
}

static const struct command follow = {.name = "follow", .run = run_follow};
REGISTER(commands, follow);
