/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/server/serve.h"

#include "daemon/base/log.h"
#include "daemon/server/access.h"
#include "daemon/server/command.h"

#include <errno.h>

#define STEPS_PER_TURN 4
#define READ_SIZE (4 * KIB)
#define RETRY_NS (5 * NS_PER_MS)

/* What a client needs before it can go on. */
enum wait {
    WAIT_NONE,
    WAIT_INPUT,
    WAIT_OUTPUT,
    WAIT_DELIVERY,
    WAIT_RETRY,
    WAIT_WAKE,
    WAIT_CLOSE,
};

static enum wait flush(struct client *client) {
    ssize_t size = send(client->watch.fd, client->out.data + client->sent, client->out.size - client->sent,
                        MSG_NOSIGNAL | MSG_DONTWAIT);

    if (size < 0)
        return errno == EAGAIN ? WAIT_OUTPUT : WAIT_CLOSE;
    client->progress_ns = clock_ns(CLOCK_MONOTONIC);
    client->sent += (size_t)size;
    if (client_has_output(client))
        return WAIT_OUTPUT;
    /* An idle connection does not keep the room of its largest reply. */
    if (client->out.size > 4 * CHUNK_SIZE)
        buffer_release(&client->out);
    client->out.size = client->sent = 0;
    return WAIT_NONE;
}

static enum wait run_job(struct client *client) {
    if (client->last_step == STEP_DELIVER)
        return client_settle(client) ? WAIT_NONE : WAIT_DELIVERY;

    client->last_step = client->job->step(client->job, client);
    if (client->last_step != STEP_RETRY)
        client->progress_ns = clock_ns(CLOCK_MONOTONIC);
    if (client->last_step == STEP_FAILED)
        client->out.failed = true;
    else if (client->last_step == STEP_DONE)
        client_end_job(client, TAKE_PTR(client->job), false);
    else if (client->last_step == STEP_CONFIRM)
        client->unconfirmed = TAKE_PTR(client->job);
    if (client_has_output(client) || client->out.failed)
        return WAIT_NONE;
    return client->last_step == STEP_SLEEP   ? WAIT_WAKE
           : client->last_step == STEP_RETRY ? WAIT_RETRY
                                             : WAIT_NONE;
}

static enum wait receive(struct client *client) {
    char *end = buffer_reserve(&client->in, READ_SIZE);
    ssize_t size = end ? recv(client->watch.fd, end, READ_SIZE, MSG_DONTWAIT) : -1;

    if (size < 0)
        return end && errno == EAGAIN ? WAIT_INPUT : WAIT_CLOSE;
    /* The clock runs from a request's first byte, so that a trickle cannot hold a connection for ever. */
    if (client->in.size == 0 && !client->discarding)
        client->progress_ns = clock_ns(CLOCK_MONOTONIC);
    buffer_commit(&client->in, end + size);
    client->at_end = size == 0;
    return WAIT_NONE;
}

static size_t request_size(struct text text) {
    const char *end = text.size > 0 ? memchr(text.data, '\0', text.size) : NULL;
    size_t size = end ? (size_t)(end - text.data) : text.size;

    end = size > 0 ? memchr(text.data, '\n', size) : NULL;
    return end ? (size_t)(end - text.data) : size;
}

static bool is_blank(struct text text) {
    while (text.size > 0 && strchr(" \t\r", text.data[0]))
        text = text_skip(text, 1);
    return text.size == 0;
}

static enum wait next_request(struct client *client) {
    struct text request = {client->in.data, request_size(buffer_text(&client->in))};
    bool ended = request.size < client->in.size;

    if (client->in.size == 0)
        return client->at_end ? WAIT_CLOSE : receive(client);
    if (!ended && !client->at_end && !client->discarding && request.size <= REQUEST_SIZE_MAX)
        return receive(client);
    if (!client->discarding && (request.size > REQUEST_SIZE_MAX || !is_blank(request))) {
        client->progress_ns = clock_ns(CLOCK_MONOTONIC);
        command_run(client, request);
    }
    client->discarding = !ended;
    buffer_consume(&client->in, request.size + ended);
    return WAIT_NONE;
}

static enum wait advance(struct client *client) {
    enum wait wait = client_has_output(client) ? WAIT_NONE
                     : client->job             ? run_job(client)
                                               : next_request(client);

    if (client->out.failed || client->in.failed) {
        store_count(&client->daemon->store, COUNTER_OUT_OF_RESOURCES);
        LOG(LOG_WARNING, "out-of-resources", &client->peer, "out of memory; hung up on pid %d",
            client->peer.pid);
        return WAIT_CLOSE;
    }
    return client_has_output(client) ? flush(client) : wait;
}

static uint64_t stalled_ns(const struct client *client) {
    return clock_ns(CLOCK_MONOTONIC) - client->progress_ns;
}

/* Whether we wait for the client, and not the other way round. An idle connection may stay for ever. */
static bool owes_progress(const struct client *client) {
    return client_has_output(client) || client_is_delivering(client) ||
           (!client->job && (client->in.size > 0 || client->discarding));
}

static void arm(struct client *client, enum wait wait) {
    uint64_t left = saturating_sub(client->daemon->config.progress_timeout_ns, stalled_ns(client));
    int events = wait == WAIT_NONE || wait == WAIT_OUTPUT ? UV_WRITABLE
                 : wait == WAIT_INPUT                     ? UV_READABLE
                                                          : WATCH_HANGUP;

    if (wait == WAIT_DELIVERY) {
        /* Nothing signals that a socket has been read dry, but a next request makes it likely. */
        if (!client->at_end && client->in.size == 0 && client->watch.events != UV_READABLE)
            events = UV_READABLE;
        watch_expire_in(&client->watch, MIN(left, stalled_ns(client) / 2));
    } else if (wait == WAIT_RETRY)
        watch_expire_in(&client->watch, RETRY_NS);
    else if (events == UV_WRITABLE || owes_progress(client))
        watch_expire_in(&client->watch, left);
    else
        watch_never_expire(&client->watch);
    watch_want(&client->watch, events);
}

static enum wait take_turn(struct client *client) {
    enum wait wait = WAIT_NONE;

    for (int i = 0; i < STEPS_PER_TURN && wait == WAIT_NONE; i++)
        wait = advance(client);
    return wait;
}

static void on_ready(struct watch *watch, int events) {
    struct client *client = CONTAINER_OF(watch, struct client, watch);
    enum wait wait = events & WATCH_HANGUP ? WAIT_CLOSE : take_turn(client);

    if (wait == WAIT_CLOSE)
        client_close(client);
    else
        arm(client, wait);
}

static void time_out(struct client *client) {
    static const struct error slow = {
        "the request was not complete within ProgressTimeout; end it with NUL or a newline"};

    store_count(&client->daemon->store, COUNTER_CLIENTS_TIMED_OUT);
    LOG(LOG_NOTICE, "client-timed-out", &client->peer,
        "hung up on pid %d, which made no progress within ProgressTimeout", client->peer.pid);
    if (!client->job && !client_has_output(client))
        client_handlers.refuse(client->watch.fd, -ETIMEDOUT, &slow);
    client_close(client);
}

static void on_expired(struct watch *watch) {
    struct client *client = CONTAINER_OF(watch, struct client, watch);
    enum wait wait = take_turn(client);

    if (wait == WAIT_CLOSE)
        client_close(client);
    else if (owes_progress(client) && stalled_ns(client) >= client->daemon->config.progress_timeout_ns)
        time_out(client);
    else
        arm(client, wait);
}

static void on_closed(struct watch *watch) {
    struct client *client = CONTAINER_OF(watch, struct client, watch);

    buffer_release(&client->in);
    buffer_release(&client->out);
    free(client);
}

static int client_open(struct daemon *daemon, int fd, const struct ucred *peer, bool confined) {
    static const struct watch_handlers handlers = {on_ready, on_expired, on_closed};
    CLEANUP(freep) struct client *client = calloc(1, sizeof(*client));

    if (!client || watch_open(&client->watch, &daemon->loop, fd, &handlers) < 0)
        return -ENOMEM;
    /* Room for more than one chunk lets us format the next while the client reads the last. */
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){2 * CHUNK_SIZE}, sizeof(int));
    client->daemon = daemon;
    client->peer = *peer;
    client->confined = confined;
    DL_APPEND(daemon->clients, client);
    arm(TAKE_PTR(client), WAIT_INPUT);
    return 0;
}

static int client_accept(struct listener *listener, int fd, const struct ucred *peer, struct error *error) {
    struct daemon *daemon = CONTAINER_OF(listener, struct daemon, client_socket);
    int r = access_admit_client(daemon, peer->uid, error);

    return r < 0 ? r : client_open(daemon, fd, peer, false);
}

static int user_accept(struct listener *listener, int fd, const struct ucred *peer, struct error *error) {
    struct daemon *daemon = CONTAINER_OF(listener, struct daemon, user_socket);
    int r = access_admit_user(daemon, peer->uid, error);

    return r < 0 ? r : client_open(daemon, fd, peer, true);
}

static void client_refuse(int fd, int code, const struct error *error) {
    CLEANUP(buffer_release) struct buffer reply = {0};

    reply_error(&reply, code, error);
    send(fd, reply.data, reply.size, MSG_NOSIGNAL | MSG_DONTWAIT);
}

const struct listener_handlers client_handlers = {client_accept, client_refuse};
const struct listener_handlers user_handlers = {user_accept, client_refuse};
