/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/server/link.h"

#include "common/base/io.h"
#include "daemon/base/log.h"
#include "daemon/store/ending.h"
#include "daemon/store/lifecycle.h"
#include "daemon/store/presence.h"
#include "daemon/store/quota.h"

#include <errno.h>
#include <poll.h>

/* Connections that have yet to say hello, which the library does at once. */
#define GREETING_MAX_PER_USER 256U
#define GREETING_MAX 2048U
#define GREETING_WAIT_NS (5 * NS_PER_SEC)

struct link {
    struct watch watch;
    struct daemon *daemon;
    struct ucred peer;
    struct producer *producer; /* NULL until it is admitted; a live one is never evicted */
    struct hello hello;
    size_t received;
    int offered;
    struct link *prev, *next;
};

static int send_welcome(int socket, int code, int memory) {
    const struct welcome welcome = {LAYOUT_MAGIC, LAYOUT_VERSION, (uint32_t)-code};

    return socket_send_fd(socket, &welcome, sizeof(welcome), memory);
}

static void drop_offered(struct link *link) {
    if (link->offered < 0)
        return;
    impatience_begin();
    closep(&link->offered);
    impatience_end();
}

static void link_close(struct link *link) {
    DL_DELETE(link->daemon->links, link);
    drop_offered(link);
    watch_close(&link->watch);
}

static void refuse(struct link *link, int code, const char *why) {
    LOG(LOG_WARNING, "producer-refused", &link->peer, "refused the producer with pid %d: %s", link->peer.pid,
        why);
    send_welcome(link->watch.fd, code, -1);
    link_close(link);
}

static void hang_up_at(struct link *link, uint64_t now_ns) {
    if (link->producer) {
        store_detach(&link->daemon->store, link->producer, now_ns);
        timer_wake(&link->daemon->timer);
    }
    link_close(link);
}

static void hang_up(struct link *link) {
    hang_up_at(link, clock_ns(CLOCK_MONOTONIC));
}

static int welcome_with_memory(const struct link *link) {
    CLEANUP(closep) int fd = presence_reopen(link->producer->fd);

    if (fd >= 0)
        presence_mark(fd);
    return send_welcome(link->watch.fd, 0, fd < 0 ? link->producer->fd : fd);
}

/* All get one time, because the order of this list is not the order in which they ended. */
void links_settle(struct daemon *daemon) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct link *link, *next;

    DL_FOREACH_SAFE(daemon->links, link, next)
        if (link->producer && poll(&(struct pollfd){.fd = link->watch.fd}, 1, 0) > 0)
            hang_up_at(link, now);
    store_retire_departed(&daemon->store, now);
}

static void admit(struct link *link) {
    struct error error;

    links_settle(link->daemon);
    int r =
        store_admit(&link->daemon->store, &link->peer, &link->hello, link->offered, &link->producer, &error);

    if (r < 0) {
        refuse(link, r, error.message);
        return;
    }
    r = link->offered < 0 ? welcome_with_memory(link) : send_welcome(link->watch.fd, 0, -1);
    drop_offered(link);
    watch_never_expire(&link->watch);
    timer_wake(&link->daemon->timer);
    if (r < 0)
        hang_up(link);
}

static void take_notice(struct link *link) {
    links_settle(link->daemon);
    if (ending_take_notice(&link->daemon->store, &link->peer, &link->hello))
        timer_wake(&link->daemon->timer);
    link_close(link);
}

static bool is_notice(const struct link *link) {
    return link->received == sizeof(link->hello) && link->hello.magic == LAYOUT_MAGIC &&
           link->hello.version == LAYOUT_VERSION && link->hello.flags & HELLO_NOTICE;
}

static void receive_hello(struct link *link) {
    quota_free_descriptors(&link->daemon->store, link->peer.uid);
    impatience_begin();
    ssize_t size = socket_receive_fd(link->watch.fd, (char *)&link->hello + link->received,
                                     sizeof(link->hello) - link->received, &link->offered);
    impatience_end();

    if (size == -EMFILE) {
        store_count(&link->daemon->store, COUNTER_OUT_OF_RESOURCES);
        refuse(link, -EMFILE, "the daemon has no descriptor left for its rings");
    } else if (size > 0) {
        link->received += (size_t)size;
        if (is_notice(link)) {
            take_notice(link);
            return;
        }
        /* A wrong first word is answered at once, so that a client at the wrong socket is not left waiting.
         */
        if (link->received == sizeof(link->hello) ||
            (link->received >= sizeof(link->hello.magic) && link->hello.magic != LAYOUT_MAGIC))
            admit(link);
    } else if (size != -EAGAIN)
        hang_up(link);
}

static void on_ready(struct watch *watch, int events) {
    struct link *link = CONTAINER_OF(watch, struct link, watch);

    if (link->producer || events & WATCH_HANGUP)
        hang_up(link);
    else
        receive_hello(link);
}

static void on_expired(struct watch *watch) {
    struct link *link = CONTAINER_OF(watch, struct link, watch);

    store_count(&link->daemon->store, COUNTER_PRODUCERS_REFUSED_HANDSHAKE);
    refuse(link, -ETIMEDOUT, "it did not say hello in time");
}

static void on_closed(struct watch *watch) {
    free(CONTAINER_OF(watch, struct link, watch));
}

static bool too_many_greeting(const struct daemon *daemon, uid_t uid) {
    size_t total = 0, own = 0;
    const struct link *link;

    DL_FOREACH(daemon->links, link) {
        total += !link->producer;
        own += !link->producer && link->peer.uid == uid;
    }
    return total >= GREETING_MAX || own >= GREETING_MAX_PER_USER;
}

static int link_accept(struct listener *listener, int fd, const struct ucred *peer, struct error *error) {
    static const struct watch_handlers handlers = {on_ready, on_expired, on_closed};
    struct daemon *daemon = CONTAINER_OF(listener, struct daemon, producer_socket);

    if (too_many_greeting(daemon, peer->uid)) {
        store_count(&daemon->store, COUNTER_PRODUCERS_REFUSED_HANDSHAKE);
        return error_set(error, -EUSERS, "too many connections to " PRODUCER_SOCKET " have yet to say hello");
    }

    CLEANUP(freep) struct link *link = calloc(1, sizeof(*link));
    if (!link || watch_open(&link->watch, &daemon->loop, fd, &handlers) < 0)
        return -ENOMEM;
    link->daemon = daemon;
    link->peer = *peer;
    link->offered = -1;
    DL_APPEND(daemon->links, link);
    watch_want(&link->watch, UV_READABLE);
    watch_expire_in(&link->watch, MIN(GREETING_WAIT_NS, daemon->config.progress_timeout_ns));
    receive_hello(TAKE_PTR(link));
    return 0;
}

static void link_refuse(int fd, int code, const struct error *error) {
    (void)error;
    send_welcome(fd, code, -1);
}

const struct listener_handlers link_handlers = {link_accept, link_refuse};

void links_close(struct daemon *daemon) {
    while (daemon->links)
        link_close(daemon->links);
}
