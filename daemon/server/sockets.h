/* SPDX-License-Identifier: Apache-2.0 */
/* The listening sockets: taken from systemd, or else made in the runtime folder. */
#pragma once

#include "common/base/io.h"
#include "daemon/store/restore.h"

struct socket_folders {
    const char *runtime;
    const char *producer; /* NULL for the runtime folder. One of its own can be shared without client.sock. */
};

struct sockets {
    /* The caller may take these three. */
    int producer;
    int client;
    int user; /* -1 if systemd holds the others and not this one */

    int lock;
    size_t made_count;
    struct sockaddr_un made[3];
};

#define SOCKETS_INIT ((struct sockets){.producer = -1, .client = -1, .user = -1, .lock = -1})

/* Fails with -EADDRINUSE if another daemon has the folder. Replaces sockets that nobody listens on. */
int sockets_open(struct sockets *sockets, const struct socket_folders *folders, struct inherited *inherited,
                 size_t count, struct error *error);

/* Removes those that it made. */
void sockets_release(struct sockets *sockets);
