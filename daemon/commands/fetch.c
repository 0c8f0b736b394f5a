/* SPDX-License-Identifier: Apache-2.0 */
/* fetch, and the commit that may follow it. */
#include "daemon/commands/reading.h"
#include "daemon/server/claim.h"
#include "daemon/store/cursor.h"

struct fetch {
    struct job job;
    struct feed feed;
    struct cursor *cursor; /* NULL for a peek */
    bool moves;            /* the cursor */
    bool confirm;
    bool report;
    bool begun;
};

static struct fetch *fetch_of(struct job *job) {
    return CONTAINER_OF(job, struct fetch, job);
}

static enum step fetch_step(struct job *job, struct client *client) {
    struct fetch *fetch = fetch_of(job);
    struct error error;
    int r = 0;

    if (!fetch->begun) {
        r = fetch->moves ? claim_poll(client, &error) : 0;
        if (r == -EAGAIN)
            return STEP_RETRY;
        if (r == 0)
            r = feed_begin(&fetch->feed, &client->daemon->store, fetch->cursor);
        if (r < 0) {
            reply_error(&client->out, r, &error);
            return STEP_DONE;
        }
        fetch->begun = true;
    }

    r = feed_fill(&fetch->feed, &client->out, CHUNK_SIZE);
    if (r != 0)
        return r < 0 ? STEP_FAILED : STEP_MORE;
    reading_finish(&fetch->feed, client, fetch->report, fetch->confirm);
    return fetch->confirm ? STEP_CONFIRM : fetch->moves ? STEP_DELIVER : STEP_DONE;
}

static void fetch_commit(struct job *job) {
    if (fetch_of(job)->moves)
        scan_commit(&fetch_of(job)->feed.scan);
}

static void fetch_free(struct job *job) {
    feed_release(&fetch_of(job)->feed);
    free(fetch_of(job));
}

static int take_keys(struct client *client, struct request *request, struct fetch *fetch) {
    struct feed_options *options = &fetch->feed.options;
    struct store *store = &client->daemon->store;
    struct text name;
    bool named = request_text(request, "cursor", &name), peek = false;

    reading_options(request, options);
    request_u64(request, "max_events_per_nc", UINT64_MAX, &options->max_per_core);
    request_bool(request, "peek", &peek);
    request_bool(request, "confirm", &fetch->confirm);
    request_bool(request, "report", &fetch->report);

    if (peek && named)
        request_fail(request, -EINVAL, "'peek' reads by no cursor, so it does not go with 'cursor'");

    int r = request_check(request);
    if (r < 0 || peek)
        return r;
    fetch->cursor = client->own_cursor ? client->own_cursor : &store->cursors[CURSOR_DEFAULT];
    if (named)
        r = cursor_by_name(store, name, client->peer.uid, true, &fetch->cursor, &request->error);
    /* The default cursor is everyone's, and the others would miss whatever this fetch passes over. */
    fetch->moves = fetch->cursor->slot != CURSOR_DEFAULT ||
                   !(filter_is_partial(&options->filter) || options->whole_spans);
    return r;
}

static int run_fetch(struct client *client, struct request *request) {
    CLEANUP(freep) struct fetch *fetch = calloc(1, sizeof(*fetch));
    int r = fetch ? take_keys(client, request, fetch) : -ENOMEM;

    if (r < 0)
        return r;
    client_end_unconfirmed(client, false);
    if (fetch->moves)
        claim_queue(client, fetch->cursor);
    fetch->job = (struct job){fetch_step, fetch_commit, fetch_free};
    client_start(client, &TAKE_PTR(fetch)->job);
    return 0;
}

static const struct command fetch = {.name = "fetch", .run = run_fetch};
REGISTER(commands, fetch);

static int run_commit(struct client *client, struct request *request) {
    if (request_check(request) < 0)
        return request->failure;
    if (TAKE(client->taken_over, false))
        return request_fail(request, -ESTALE,
                            "the commit came too late: another reader has since been given these events");
    if (!client->unconfirmed)
        return request_fail(request, -ESTALE,
                            "a commit follows a fetch with \"confirm\":true on the same connection");
    client_end_unconfirmed(client, true);

    struct json reply = reply_begin(client);
    return reply_end(&reply);
}

static const struct command commit = {.name = "commit", .run = run_commit};
REGISTER(commands, commit);
