/* SPDX-License-Identifier: Apache-2.0 */
/* snapshot, and records, which is the same for nrt-tracectl's own reports: see analysis/read/records.h. */
#include "daemon/monitor/snapshot.h"

#include "analysis/read/records.h"
#include "daemon/commands/reading.h"
#include "daemon/commands/records.h"
#include "daemon/server/access.h"
#include "daemon/store/origin.h"

#include <stdio.h>

struct taking {
    struct job job;
    struct snapshot snapshot;
    char job_id[WANTED_JOB_SIZE];
    bool as_records;
    uint64_t pass;
    bool begun;
    struct feed feed;
    struct framer framer;
};

static struct taking *taking_of(struct job *job) {
    return CONTAINER_OF(job, struct taking, job);
}

static void end_document(struct taking *taking, struct buffer *out) {
    snapshot_end(&taking->feed, out, false);
    buffer_append_char(out, '\0');
}

static enum step begin(struct taking *taking, struct client *client) {
    if (!monitor_advance(&client->daemon->monitor, taking->pass))
        return STEP_MORE;
    if (!access_has_turn(client))
        return STEP_RETRY;

    uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    int r = snapshot_begin(&taking->snapshot, &client->daemon->monitor, &taking->feed, &client->out);

    access_end_turn(client, began_ns);
    if (r < 0) {
        buffer_clear(&client->out);
        reply_error(&client->out, r, &(struct error){"out of memory"});
        return STEP_DONE;
    }
    if (taking->as_records)
        end_document(taking, &client->out);
    taking->begun = true;
    return STEP_MORE;
}

static enum step snapshot_step(struct job *job, struct client *client) {
    struct taking *taking = taking_of(job);

    if (!taking->begun)
        return begin(taking, client);
    if (taking->as_records)
        return framer_fill(&taking->framer, &taking->feed.scan, &client->out, CHUNK_SIZE) ? STEP_MORE
                                                                                          : STEP_DONE;

    int r = feed_fill(&taking->feed, &client->out, CHUNK_SIZE);
    if (r != 0)
        return r < 0 ? STEP_FAILED : STEP_MORE;
    end_document(taking, &client->out);
    return STEP_DONE;
}

static void snapshot_free(struct job *job) {
    feed_release(&taking_of(job)->feed);
    free(taking_of(job));
}

static int start(struct client *client, struct request *request, bool as_records) {
    CLEANUP(freep) struct taking *taking = calloc(1, sizeof(*taking));

    if (!taking)
        return -ENOMEM;
    taking->snapshot = (struct snapshot){.header = snapshot_header_of(&client->daemon->store),
                                         .filter = FILTER_ALL,
                                         .whole_records = as_records};
    reading_filter(request, &taking->snapshot.filter);
    request_bool(request, "brief", &taking->snapshot.header.brief);
    if (as_records)
        request_bool(request, "without_usage", &taking->snapshot.without_usage);
    taking->snapshot.filter.users = access_take_uid(client, request);
    taking->snapshot.job = request_string(request, "job_id", taking->job_id, sizeof(taking->job_id));
    if (request_check(request) < 0)
        return request->failure;
    taking->as_records = as_records;
    taking->pass = monitor_ask(&client->daemon->monitor);
    taking->job = (struct job){snapshot_step, NULL, snapshot_free};
    client_start(client, &TAKE_PTR(taking)->job);
    return 0;
}

static int run_snapshot(struct client *client, struct request *request) {
    return start(client, request, false);
}

static const struct command snapshot = {.name = "snapshot", .run = run_snapshot, .for_users = true};
REGISTER(commands, snapshot);

static int run_records(struct client *client, struct request *request) {
    uint64_t version = 0;

    request_u64(request, "version", UINT64_MAX, &version);
    if (version != RECORDS_VERSION)
        return request_fail(request, -EINVAL,
                            "this daemon and nrt-tracectl are of different releases; restart the daemon");
    return start(client, request, true);
}

static const struct command records = {.name = "records", .run = run_records, .for_users = true};
REGISTER(commands, records);
