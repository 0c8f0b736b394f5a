/* SPDX-License-Identifier: Apache-2.0 */
/* The thread that keeps a producer attached. It holds producers_lock except while it waits, so fork()
 * never copies a descriptor that the child's handler does not know about. */
#include "client/producer/producer.h"
#include "common/base/clock.h"
#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define RETRY_NS (200 * NS_PER_MS)
#define RETRY_AFTER_REFUSAL_NS (5 * NS_PER_SEC)
/* The longest that a caller waits for a daemon that is there but does not answer. */
#define ATTACH_WAIT_NS (500 * NS_PER_MS)
/* A socket that the workload closed under us can no longer be used to wake the thread. */
#define RECHECK_MS 2000

/* Takes over `fd`, and keeps it off the standard streams of a workload that has closed those. */
static int fd_own(struct owned_fd *owned, int fd) {
    CLEANUP(closep) int original = fd;
    CLEANUP(closep) int kept = fd > STDERR_FILENO ? TAKE_FD(original) : fcntl(fd, F_DUPFD_CLOEXEC, 3);
    struct stat file;

    if (kept < 0 || fstat(kept, &file) < 0)
        return -errno;
    *owned = (struct owned_fd){TAKE_FD(kept), file.st_dev, file.st_ino};
    return 0;
}

/* The descriptor, or -1 if it is no longer ours. */
static int fd_get(const struct owned_fd *owned) {
    struct stat file;

    if (owned->number < 0 || fstat(owned->number, &file) < 0)
        return -1;
    return file.st_dev == owned->device && file.st_ino == owned->inode ? owned->number : -1;
}

static void fd_close(struct owned_fd *owned) {
    int fd = fd_get(owned);

    closep(&fd);
    owned->number = -1;
}

static int wait_for_change(struct link *link, uint64_t deadline_ns) {
    struct timespec deadline = timespec_from_ns(deadline_ns);

    return -pthread_cond_clockwait(&link->changed, &producers_lock, CLOCK_MONOTONIC, &deadline);
}

/* Returns once the daemon has spoken or gone. */
static int wait_for_daemon(struct link *link) {
    for (int ready = 0; !link->stopping;) {
        struct pollfd socket = {.fd = fd_get(&link->socket), .events = POLLIN};

        if (socket.fd < 0)
            return -EBADF;
        if (ready > 0)
            return 0;
        pthread_mutex_unlock(&producers_lock);
        ready = poll(&socket, 1, producer_warm(CONTAINER_OF(link, struct nrtt_producer, link), RECHECK_MS));
        pthread_mutex_lock(&producers_lock);
    }
    return -ECANCELED;
}

static int send_hello(struct nrtt_producer *producer) {
    struct link *link = &producer->link;
    int memory = fd_get(&link->memory);

    if (producer->gate == GATE_OPEN && memory < 0)
        return -EBADF;

    int fd = socket_connect(&link->address, SOCK_NONBLOCK);
    int r = fd < 0 ? fd : fd_own(&link->socket, fd);
    if (r < 0)
        return r;
    r = socket_send_fd(link->socket.number, &producer->hello, sizeof(producer->hello), memory);
    /* A daemon may refuse and hang up before it has heard us. Its reason is still there to read. */
    return r == -EPIPE ? 0 : r;
}

static int take_welcome(struct nrtt_producer *producer) {
    struct link *link = &producer->link;
    struct welcome welcome;
    CLEANUP(closep) int fd = -1;
    ssize_t size = socket_receive_fd(link->socket.number, &welcome, sizeof(welcome), &fd);

    if (size <= 0)
        return size < 0 ? (int)size : -ECONNRESET;
    if (size != sizeof(welcome) || welcome.magic != LAYOUT_MAGIC || welcome.error > 4095)
        return -EPROTO;
    if (welcome.error) {
        link->refused = true;
        return -(int)welcome.error;
    }
    if (producer->gate == GATE_OPEN)
        return 0;

    int r = fd < 0 ? -EPROTO : fd_own(&link->memory, TAKE_FD(fd));
    if (r == 0)
        r = producer_begin_capture(producer, link->memory.number);
    if (r < 0)
        fd_close(&link->memory);
    return r;
}

static int attempt(struct nrtt_producer *producer) {
    int r = send_hello(producer);

    if (r == 0)
        r = wait_for_daemon(&producer->link);
    return r == 0 ? take_welcome(producer) : r;
}

/* The gate stays open when the daemon goes: the rings keep filling, and the next daemon is offered them. */
static void *keep_attached(void *argument) {
    struct nrtt_producer *producer = argument;
    struct link *link = &producer->link;

    pthread_setname_np(pthread_self(), "nrt-trace");
    pthread_mutex_lock(&producers_lock);
    while (!link->stopping) {
        link->refused = false;
        link->result = attempt(producer);
        link->hurry = false;
        link->attempts++;
        pthread_cond_broadcast(&link->changed);

        if (link->result == 0) {
            wait_for_daemon(link);
            link->result = -ECONNRESET;
        }
        fd_close(&link->socket);

        uint64_t retry_at = clock_ns(CLOCK_MONOTONIC) + (link->refused ? RETRY_AFTER_REFUSAL_NS : RETRY_NS);
        while (!link->stopping && !link->hurry && wait_for_change(link, retry_at) == 0)
            continue;
    }
    pthread_mutex_unlock(&producers_lock);
    return NULL;
}

int thread_start(pthread_t *ret, void *(*function)(void *), void *argument) {
    pthread_attr_t attributes;
    sigset_t all;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    int r = pthread_attr_setsigmask_np(&attributes, &all);
    if (r == 0)
        r = pthread_create(ret, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return -r;
}

int link_attach(struct nrtt_producer *producer) {
    struct link *link = &producer->link;
    uint64_t before = link->attempts, deadline = clock_ns(CLOCK_MONOTONIC) + ATTACH_WAIT_NS;
    int r = link->running ? 0 : thread_start(&link->thread, keep_attached, producer);

    link->running = r == 0;
    if (r < 0 || link->result == 0)
        return r;
    link->hurry = true;
    pthread_cond_broadcast(&link->changed);
    while (r == 0 && link->attempts == before)
        r = wait_for_change(link, deadline);
    return link->attempts == before ? r : link->result;
}

void link_stop(struct link *link) {
    if (link->running) {
        link->stopping = true;
        shutdown(fd_get(&link->socket), SHUT_RDWR);
        pthread_cond_broadcast(&link->changed);
        pthread_mutex_unlock(&producers_lock);
        pthread_join(link->thread, NULL);
        pthread_mutex_lock(&producers_lock);
    }
    fd_close(&link->memory);
    pthread_cond_destroy(&link->changed);
}

void link_init(struct link *link) {
    *link = (struct link){
        .address = link->address,
        .socket.number = -1,
        .memory.number = -1,
        .changed = PTHREAD_COND_INITIALIZER,
        .result = -ENOTCONN,
    };
}

void link_forget(struct link *link) {
    fd_close(&link->socket);
    fd_close(&link->memory);
    link_init(link);
}
