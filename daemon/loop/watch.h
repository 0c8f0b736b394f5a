/* SPDX-License-Identifier: Apache-2.0 */
/* A descriptor on the loop, with a deadline. It is part of its owner, whom `closed` may free. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>
#include <uv.h>

/* An interest in nothing but the other end's going away, which libuv reports as whatever was asked for. */
#define WATCH_HANGUP UV_PRIORITIZED

struct watch;

struct watch_handlers {
    /* After a failure of the socket, `events` is WATCH_HANGUP. */
    void (*ready)(struct watch *watch, int events);
    void (*expired)(struct watch *watch);
    void (*closed)(struct watch *watch); /* may be NULL */
};

struct watch {
    const struct watch_handlers *handlers; /* NULL unless it has been opened */
    int fd;                                /* -1 once it is closing */
    int events;
    unsigned handles;
    uv_poll_t poll;
    uv_timer_t timer;
};

/* Takes over `fd` if it succeeds, and makes it non-blocking. */
int watch_open(struct watch *watch, uv_loop_t *loop, int fd, const struct watch_handlers *handlers);

/* Does nothing to a watch that is zeroed or closing, and nor do the next three. */
void watch_close(struct watch *watch);
void watch_want(struct watch *watch, int events);
void watch_expire_in(struct watch *watch, uint64_t ns);
void watch_never_expire(struct watch *watch);

/* For uv_timer_start(), rounded up. */
uint64_t timeout_ms(uint64_t ns);

/* A peer can pass a descriptor whose close() blocks, such as a socket set to linger, and the kernel closes it
 * for us when we read or close the connection. Between these two calls a signal cuts such waits short. */
void impatience_begin(void);
void impatience_end(void);
