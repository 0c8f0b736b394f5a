/* SPDX-License-Identifier: Apache-2.0 */
#include "client/producer/link.h"

#include "client/producer/sandbox.h"
#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define RETRY_NS (200 * NS_PER_MS)
#define RETRY_AFTER_REFUSAL_NS (5 * NS_PER_SEC)
#define RETRY_AFTER_FAILURE_NS (60 * NS_PER_SEC)
#define SETTLED_TICK_MS 400
/* How long a welcome is waited for. Capture then begins without it. */
#define WELCOME_WAIT_MS 5
#define BUSY_DAEMON_WAIT_NS (500 * NS_PER_MS)
/* The longest that a caller waits for our own thread. */
#define ANSWER_WAIT_NS NS_PER_SEC

/* Takes over `fd`, and keeps it off the standard streams of a workload that has closed those. */
static int fd_own(const struct link *link, struct owned_fd *owned, int fd) {
    CLEANUP(closep) int original = fd;
    CLEANUP(closep)
    int kept = link->own_table || fd > STDERR_FILENO ? TAKE_FD(original) : fcntl(fd, F_DUPFD_CLOEXEC, 3);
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

static void hang_up(struct link *link) {
    fd_close(&link->socket);
    link->welcomed = false;
}

static bool is_shortage(int r) {
    return r == -EMFILE || r == -ENFILE || r == -ENOMEM || r == -ENOBUFS;
}

/* Whether the daemon has spoken or gone. */
static bool has_news(const struct link *link, int wait_ms) {
    struct pollfd socket = {.fd = fd_get(&link->socket), .events = POLLIN};

    return socket.fd < 0 || poll(&socket, 1, wait_ms) > 0;
}

static bool daemon_is_busy(const struct link *link) {
    char state = socket_peer_state(fd_get(&link->socket), &(pid_t){0});

    return state == 'R' || state == 'D';
}

/* nrtt_open() is the only place where a program hears of a refusal, so it waits longer for a daemon that is
 * seen to be at work. The relay can hear of one at any time. */
static bool wait_for_welcome(const struct nrtt_producer *producer) {
    const struct link *link = &producer->link;
    uint64_t deadline = deadline_in(producer->hello.source == SOURCE_RELAY ? 0 : BUSY_DAEMON_WAIT_NS);

    while (!has_news(link, WELCOME_WAIT_MS))
        if (link->stopping || clock_ns(CLOCK_MONOTONIC) >= deadline || !daemon_is_busy(link))
            return has_news(link, 0);
    return true;
}

static int take_memory(struct nrtt_producer *producer, int fd) {
    struct link *link = &producer->link;
    int r = fd_own(link, &link->memory, fd);

    if (r == 0)
        r = producer_map(producer, link->memory.number);
    if (r < 0)
        fd_close(&link->memory);
    return r;
}

/* With memory of its own making, a producer need not wait for the daemon, and finds out that it cannot map
 * its rings before the daemon has made room for them. Under `ulimit -f` the daemon has to make it. */
static int make_memory(struct nrtt_producer *producer) {
    int fd = region_create(&producer->hello.geometry);

    producer->hello.flags |= HELLO_NEW_MEMORY;
    if (fd < 0)
        return is_shortage(fd) ? fd : 0;
    return take_memory(producer, fd);
}

/* -ETIMEDOUT: a daemon is there, and has let its queue of connections fill up. */
static int send_hello(struct nrtt_producer *producer) {
    struct link *link = &producer->link;

    if (producer_has_memory(producer) && fd_get(&link->memory) < 0)
        return -EBADF;

    int fd = socket_connect(&link->address, SOCK_NONBLOCK);
    int r = fd == -EAGAIN ? 0 : fd < 0 ? fd : fd_own(link, &link->socket, fd);
    if (r == 0 && !producer_has_memory(producer))
        r = make_memory(producer);
    if (r < 0 || fd == -EAGAIN)
        return r < 0 ? r : -ETIMEDOUT;
    r = socket_send_fd(link->socket.number, &producer->hello, sizeof(producer->hello), link->memory.number);
    /* A daemon may refuse and hang up before it has heard us. Its reason is still there to read. */
    return r == -EPIPE ? 0 : r;
}

static int take_welcome(struct nrtt_producer *producer) {
    struct link *link = &producer->link;
    struct welcome welcome;
    CLEANUP(closep) int fd = -1;
    ssize_t size = socket_receive_fd(fd_get(&link->socket), &welcome, sizeof(welcome), &fd);

    if (size <= 0)
        return size < 0 ? (int)size : -ECONNRESET;
    if (size != sizeof(welcome) || welcome.magic != LAYOUT_MAGIC || welcome.error > 4095)
        return -EPROTO;
    link->refused = welcome.error != 0;
    if (link->refused)
        return -(int)welcome.error;

    int r = producer_has_memory(producer) ? 0 : fd < 0 ? -EPROTO : take_memory(producer, TAKE_FD(fd));
    link->welcomed = r == 0;
    if (link->welcomed)
        producer->hello.flags &= ~HELLO_NEW_MEMORY;
    return r;
}

static int attempt(struct nrtt_producer *producer) {
    struct link *link = &producer->link;

    link->refused = false;
    if (link->welcomed && !has_news(link, 0))
        return 0;
    if (link->welcomed)
        hang_up(link);

    int r = link->socket.number < 0 ? send_hello(producer) : 0;
    if (r < 0)
        return r;
    return wait_for_welcome(producer) ? take_welcome(producer) : -ETIMEDOUT;
}

/* The gate stays open when the daemon goes: the rings keep filling, and the next daemon is offered them. The
 * hello of a producer that does not live to be welcomed waits in the socket, with its memory. Returns how
 * long to leave the daemon alone. */
static uint64_t try_daemon(struct nrtt_producer *producer) {
    struct link *link = &producer->link;
    int r = attempt(producer);
    bool pending = r == -ETIMEDOUT && !link->refused;

    if (r == 0 || (pending && producer_has_memory(producer) && !producer->refused_region.header))
        producer_begin_capture(producer);
    if (r < 0 && !pending)
        hang_up(link);
    if (link->refused && producer->hello.flags & HELLO_NEW_MEMORY) {
        producer_drop_memory(producer);
        fd_close(&link->memory);
    }
    link->failure = link->refused || is_shortage(r) ? r : 0;
    link->result = r;
    if (link->failure)
        return link->refused ? RETRY_AFTER_REFUSAL_NS : RETRY_AFTER_FAILURE_NS;
    return r == 0 || pending ? 0 : RETRY_NS;
}

/* Each wake-up costs as much as a hundred events. The relay pays for its own too, and runs for weeks. */
static int tick_ms(const struct nrtt_producer *producer) {
    const struct link *link = &producer->link;
    bool is_settled = producer->hello.source == SOURCE_RELAY && link->welcomed && link->trims_left == 0;

    return is_settled ? SETTLED_TICK_MS : THREAD_TICK_NS / NS_PER_MS;
}

static void *keep_attached(void *argument) {
    struct nrtt_producer *producer = argument;
    struct link *link = &producer->link;

    thread_begin(THREAD_NAME_LINK);
    link->own_table = close_range(0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
    /* Whoever starts the thread asks for the first attempt. A second would be refused, and counted, twice. */
    for (uint64_t due = UINT64_MAX;;) {
        uint32_t read = bell_read(&link->bell);
        uint64_t asked = link->asked;

        if (link->stopping || job_check_ended())
            break;
        if (asked != link->answered || clock_ns(CLOCK_MONOTONIC) >= due)
            due = deadline_in(try_daemon(producer));
        if (atomic_exchange(&link->answered, asked) != asked)
            bell_ring(&link->bell);
        producer_keep_sparse(producer);
        bell_wait(&link->bell, read,
                  deadline_in((uint64_t)producer_warm(producer, tick_ms(producer)) * NS_PER_MS));
    }
    hang_up(link);
    fd_close(&link->memory);
    thread_end();
    return NULL;
}

/* The last thread of a process runs its exit handlers and flushes its streams. So this one, which shares the
 * workload's descriptors, always outlives the one that does not. */
static void *keep_descriptors(void *argument) {
    struct link *link = &((struct nrtt_producer *)argument)->link;
    pthread_t thread;

    thread_begin(THREAD_NAME);
    int r = sandbox_would_kill() ? -EPERM : thread_start(&thread, keep_attached, argument);
    if (r == 0)
        pthread_join(thread, NULL);
    else
        link->result = link->failure = r;
    link->answered = UINT64_MAX;
    bell_ring(&link->bell);
    thread_end();
    job_restore_signals();
    return NULL;
}

int link_start(struct nrtt_producer *producer) {
    struct link *link = &producer->link;
    int r = link->running_in ? 0 : thread_start(&link->thread, keep_descriptors, producer);

    if (r == 0 && !link->running_in)
        link->running_in = getpid();
    return r;
}

int link_ask(struct link *link) {
    uint64_t ticket = ++link->asked, deadline = deadline_in(ANSWER_WAIT_NS);

    bell_ring(&link->bell);
    for (uint32_t read = bell_read(&link->bell); link->answered < ticket; read = bell_read(&link->bell))
        if (!bell_wait(&link->bell, read, deadline))
            return -ETIMEDOUT;
    return link->result;
}

int link_obstacle(const struct link *link) {
    static const int passing[] = {ENOENT, ECONNREFUSED, ECONNRESET, ENOTCONN, ETIMEDOUT, EAGAIN, EINTR};
    int r = link->result;

    for (size_t i = 0; i < ELEMENTSOF(passing); i++)
        if (r == -passing[i])
            return 0;
    return r;
}

void link_stop(struct link *link) {
    link->stopping = true;
    bell_ring(&link->bell);
    /* An exit handler may be running on that thread itself, which cannot be joined and need not be. */
    if (link->running_in == getpid() && !pthread_equal(link->thread, pthread_self()))
        pthread_join(link->thread, NULL);
}

void link_init(struct link *link) {
    *link = (struct link){
        .address = link->address, .socket.number = -1, .memory.number = -1, .result = -ENOTCONN};
}

void link_forget(struct link *link) {
    if (!link->own_table) {
        fd_close(&link->socket);
        fd_close(&link->memory);
    }
    link_init(link);
}
