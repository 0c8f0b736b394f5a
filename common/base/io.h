/* SPDX-License-Identifier: Apache-2.0 */
/* Where the daemon's sockets are, and the system calls that need a loop or a control message. */
#pragma once

#include "common/base/text.h"

#include <sys/types.h>
#include <sys/un.h>

#define CLIENT_SOCKET "client.sock"
#define PRODUCER_SOCKET "producer.sock"
#define USER_SOCKET "user.sock"

/* $NRT_TRACE_DIR, or the default. */
const char *runtime_dir(void);

/* -ENAMETOOLONG if the path does not fit. */
int socket_address(const char *dir, const char *name, struct sockaddr_un *ret);

/* Returns a connected stream socket that closes on exec. `flags` is 0 or SOCK_NONBLOCK. */
int socket_connect(const struct sockaddr_un *address, int flags);

/* Sends a short message whole, with `fd` unless that is negative. Never waits or raises SIGPIPE. */
int socket_send_fd(int socket, const void *data, size_t size, int fd);

/* Never waits. A descriptor that came along replaces `*fd`, whose old value is closed. -EMFILE means
 * that one was sent and could not be taken. */
ssize_t socket_receive_fd(int socket, void *data, size_t size, int *fd);

/* The letter that ps shows for the process that listens at the other end, or 0 if that cannot be known. Under
 * socket activation the process is systemd. */
char socket_peer_state(int socket, pid_t *ret_pid);

int write_all(int fd, struct text text);
