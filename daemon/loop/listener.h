/* SPDX-License-Identifier: Apache-2.0 */
/* A listening socket that keeps working when descriptors run out. */
#pragma once

#include "daemon/loop/watch.h"
#include "daemon/store/store.h"

struct listener;

struct listener_handlers {
    /* Takes over `fd` by returning 0. */
    int (*accept)(struct listener *listener, int fd, const struct ucred *peer, struct error *error);
    /* Tells the peer why it is about to be hung up on. */
    void (*refuse)(int fd, int code, const struct error *error);
};

struct listener {
    struct watch watch;
    const struct listener_handlers *handlers;
    struct store *store;
    int spare; /* a descriptor to give up, so as to refuse a peer and not leave it waiting */
};

/* Takes over `fd` if it succeeds. */
int listener_open(struct listener *listener, uv_loop_t *loop, int fd, struct store *store,
                  const struct listener_handlers *handlers);
void listener_close(struct listener *listener);
