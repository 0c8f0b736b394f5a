/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/server/client.h"

#include "daemon/store/cursor.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

static void claim_release(struct client *client) {
    struct cursor *cursor = TAKE_PTR(client->claim.cursor);

    if (!cursor)
        return;

    bool held = cursor_holder(cursor) == client;
    DL_DELETE(cursor->claims, &client->claim);
    if (held && cursor->claims) {
        cursor_holder(cursor)->progress_ns = clock_ns(CLOCK_MONOTONIC);
        client_wake(cursor_holder(cursor));
    }
}

void client_end_job(struct client *client, struct job *job, bool commit) {
    if (!job)
        return;
    if (commit)
        job->commit(job);
    job->free(job);
    if (!client->unconfirmed)
        claim_release(client);
}

void client_end_unconfirmed(struct client *client, bool commit) {
    client->taken_over = false;
    client_end_job(client, TAKE_PTR(client->unconfirmed), commit);
}

/* A peer that closes with something unread leaves an error on our end, before its queue is emptied. */
static bool has_left_unread(const struct client *client) {
    struct pollfd socket = {.fd = client->watch.fd};

    return poll(&socket, 1, 0) > 0 && socket.revents & POLLERR;
}

bool client_settle(struct client *client) {
    int queued;

    if (!client_is_delivering(client) || ioctl(client->watch.fd, SIOCOUTQ, &queued) < 0 || queued > 0 ||
        has_left_unread(client))
        return false;
    client_end_job(client, TAKE_PTR(client->job), true);
    return true;
}

void clients_settle(struct daemon *daemon) {
    struct client *client;

    DL_FOREACH(daemon->clients, client)
        if (client_settle(client))
            client_wake(client);
}

void client_close(struct client *client) {
    bool delivered = client_is_delivering(client) && !has_left_unread(client);

    client_end_job(client, TAKE_PTR(client->job), delivered);
    client_end_unconfirmed(client, false);
    cursor_remove(TAKE_PTR(client->own_cursor));
    DL_DELETE(client->daemon->clients, client);
    watch_close(&client->watch);
}

void clients_close(struct daemon *daemon) {
    while (daemon->clients)
        client_close(daemon->clients);
}

void client_take_over(struct client *client) {
    if (client->unconfirmed) {
        client_end_unconfirmed(client, false);
        client->taken_over = true;
    } else if (client_is_delivering(client) && !has_left_unread(client)) {
        client_end_job(client, TAKE_PTR(client->job), true);
        client_wake(client);
    } else
        client_close(client);
}

void client_start(struct client *client, struct job *job) {
    client->job = job;
    client->last_step = STEP_MORE;
}

void client_wake(struct client *client) {
    watch_want(&client->watch, UV_WRITABLE);
}
