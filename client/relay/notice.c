/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/notice.h"

#include "client/producer/environment.h"
#include "client/producer/sandbox.h"
#include "client/producer/thread.h"
#include "common/base/io.h"

#include <errno.h>
#include <sys/socket.h>

static struct sockaddr_un address;

/* Early too, because a signal handler cannot read the environment. */
__attribute__((constructor)) void notice_find_daemon(void) {
    socket_address(runtime_dir(), PRODUCER_SOCKET, &address);
}

/* The message waits in the socket, even for a daemon that is stopped. */
void notice_send(enum notice_kind kind, pid_t target, int value) {
    SHELTER_UNTIL_RETURN();
    const struct hello hello = {
        LAYOUT_MAGIC,
        LAYOUT_VERSION,
        .flags = HELLO_NOTICE,
        .lineage = environment_lineage(),
        .notice = {clock_ns(CLOCK_REALTIME), kind, target, (uint32_t)value, 0},
    };
    CLEANUP(closep) int fd = sandbox_would_kill() ? -EPERM : socket_connect(&address, SOCK_NONBLOCK);

    if (fd >= 0)
        socket_send_fd(fd, &hello, sizeof(hello), -1);
}
