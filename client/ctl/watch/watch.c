/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl watch. It keeps the open findings itself, so that after a loss or a restart of the daemon it
 * opens none twice, and leaves none open. */
#include "client/connection/connection.h"
#include "client/ctl/selection.h"
#include "client/ctl/watch/hook.h"
#include "common/base/clock.h"

#include <poll.h>
#include <stdio.h>
#include <utlist.h>

#define HOOK_POLL_MS 50
#define RETRY_MS 500
/* A new daemon may have to wait for the jobs' rings, and looks for stragglers every 10 s. */
#define RECOVERY_NS (15 * NS_PER_SEC)

struct known {
    struct message message; /* the latest */
    bool in_doubt;          /* it has not been heard of since a loss */
    struct known *prev, *next;
};

struct watch {
    struct connection connection;
    struct known *known;
    bool has_answered;      /* some daemon has taken the request */
    bool is_cut_off;        /* and none has since the connection ended */
    uint64_t doubts_end_ns; /* when those still in doubt count as closed, or 0 */
};

static struct hook hook = {.grace_ns = 10 * NS_PER_SEC};

static void forget(struct watch *watch, struct known *known) {
    DL_DELETE(watch->known, known);
    message_release(&known->message);
    free(known);
}

static void watch_release(struct watch *watch) {
    while (watch->known)
        forget(watch, watch->known);
    connection_close(&watch->connection);
    hook_release(&hook);
}

static struct known *find(const struct watch *watch, const char *id) {
    struct known *known;

    DL_FOREACH(watch->known, known)
        if (streq(known->message.id, id))
            break;
    return known;
}

static bool is_sure(void *watch, const char *id) {
    const struct known *known = find(watch, id);

    return known && !known->in_doubt;
}

/* Messages */

static int publish(const struct message *message) {
    CLEANUP(buffer_release) struct buffer line = {0};

    (format_is_json() ? message_put_json : message_put_text)(message, &line);
    if (line.failed)
        return -ENOMEM;
    if (fwrite(line.data, line.size, 1, stdout) != 1 || fflush(stdout) != 0)
        return -errno;
    return message->event == WATCH_LOST ? 0 : hook_add(&hook, message, clock_ns(CLOCK_MONOTONIC));
}

static int take_first(struct watch *watch, const struct message *message) {
    struct known *known = calloc(1, sizeof(*known));

    if (!known)
        return -ENOMEM;
    DL_APPEND(watch->known, known);
    return message_copy(&known->message, message) < 0 ? -ENOMEM : publish(message);
}

static int take_finding(struct watch *watch, struct message *message) {
    struct known *known = find(watch, message->id);

    if (!known)
        return take_first(watch, message);

    bool is_news = message->event == WATCH_CHANGE || messages_differ(message, &known->message);
    known->in_doubt = false;
    message->event = WATCH_CHANGE;
    return message_copy(&known->message, message) < 0 ? -ENOMEM : is_news ? publish(message) : 0;
}

static int take_close(struct watch *watch, const struct message *message) {
    struct known *known = find(watch, message->id);
    int r = publish(message);

    if (known)
        forget(watch, known);
    return r;
}

static int take_loss(struct watch *watch, const struct message *message) {
    struct known *known;

    DL_FOREACH(watch->known, known)
        known->in_doubt = true;
    watch->doubts_end_ns = 0;
    return publish(message);
}

static int take_end_of_list(struct watch *watch) {
    if (watch->is_cut_off)
        notice("the daemon answers again");
    watch->doubts_end_ns = clock_ns(CLOCK_MONOTONIC) + (TAKE(watch->is_cut_off, false) ? RECOVERY_NS : 0);
    watch->has_answered = true;
    return 0;
}

static int take(struct watch *watch, struct message *message) {
    switch (message->event) {
    case WATCH_OPEN:
    case WATCH_CHANGE:
        return take_finding(watch, message);
    case WATCH_CLOSE:
        return take_close(watch, message);
    case WATCH_LOST:
        return take_loss(watch, message);
    case WATCH_LISTED:
        return take_end_of_list(watch);
    default:
        return 0;
    }
}

static int close_those_in_doubt(struct watch *watch) {
    struct known *known, *next;
    int r = 0;

    watch->doubts_end_ns = 0;
    DL_FOREACH_SAFE(watch->known, known, next)
        if (known->in_doubt && r == 0) {
            known->message.event = WATCH_CLOSE;
            known->message.time_ns = clock_ns(CLOCK_REALTIME);
            r = take_close(watch, &known->message);
        }
    return r;
}

/* The connection */

static int ask(struct connection *connection, struct error *error) {
    CLEANUP(buffer_release) struct buffer request = {0};
    struct json json = {.out = &request};
    int r = connection_open_now(connection, error);

    json_object(&json, NULL);
    json_string(&json, "command", "watch");
    selection_rings_to_json(&json);
    json_end_object(&json);
    return r < 0 ? r : connection_send(connection, &request, error);
}

static int take_hang_up(struct watch *watch) {
    connection_close(&watch->connection);
    watch->connection = CONNECTION_INIT;
    if (TAKE(watch->is_cut_off, true))
        return 0;
    return take_loss(watch, &(struct message){.event = WATCH_LOST, .time_ns = clock_ns(CLOCK_REALTIME)});
}

static int receive(struct watch *watch, struct error *error) {
    CLEANUP(buffer_release) struct buffer reply = {0};
    CLEANUP(message_release) struct message message = {0};
    int r = connection_receive(&watch->connection, &reply, error);

    if (r < 0)
        return watch->has_answered ? take_hang_up(watch) : r;
    r = message_read(&message, buffer_text(&reply), error);
    return r < 0 ? r : take(watch, &message);
}

/* Whether a message has begun to come, within `wait_ms`. Without a connection, it only waits. */
static bool await(const struct watch *watch, int wait_ms) {
    return watch->connection.taken < watch->connection.in.size ||
           poll(&(struct pollfd){.fd = watch->connection.fd, .events = POLLIN}, 1, wait_ms) > 0;
}

/* Messages come first, since they may close what would otherwise be due. */
static int take_turn(struct watch *watch, struct error *error) {
    bool is_connected = watch->connection.fd >= 0;

    if (await(watch, 0))
        return receive(watch, error);
    if (watch->doubts_end_ns != 0 && clock_ns(CLOCK_MONOTONIC) >= watch->doubts_end_ns)
        return close_those_in_doubt(watch);
    hook_advance(&hook, clock_ns(CLOCK_MONOTONIC), is_sure, watch);
    await(watch, !is_connected ? RETRY_MS : hook.runs || watch->doubts_end_ns != 0 ? HOOK_POLL_MS : -1);
    if (!is_connected)
        ask(&watch->connection, &(struct error){""});
    return 0;
}

static int run_watch(char **operands, struct error *error) {
    CLEANUP(watch_release) struct watch watch = {.connection = CONNECTION_INIT};
    int r = ask(&watch.connection, error);

    (void)operands;
    if (r == 0)
        r = connection_await(&watch.connection, error);
    while (r == 0)
        r = take_turn(&watch, error);
    return r;
}

static const struct flag flags[] = {
    {.group = job_flags},
    {.group = uid_flags},
    {.group = format_flags},
    {"exec", 0, "COMMAND", "have sh run this for each, with the JSON on its stdin", flag_string,
     &hook.command, NULL},
    {"grace", 0, "TIME", "how long a finding must last for that (10s)", flag_duration, &hook.grace_ns, NULL},
    {0},
};

static const struct verb watch = {
    .name = "watch",
    .summary = "Print a line whenever a finding opens, changes or closes",
    .details =
        "It begins with those that are open, leaves out notes, and goes on through restarts of the daemon.\n"
        "It sees one host. In a job of several, the culprit's own host may have no finding.\n"
        "A finding that clears within the grace period never reaches COMMAND. One whose job ends does at once.\n\n"
        "Examples:\n"
        "  nrt-tracectl watch\n"
        "  nrt-tracectl watch --job 4711 --format json\n"
        "  nrt-tracectl watch --grace 1min --exec 'jq -r .message | logger -t training'\n",
    .flags = flags,
    .run = run_watch,
};
REGISTER(verbs, watch);
