/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/loop/watch.h"

#include "common/base/clock.h"

#include <signal.h>
#include <sys/time.h>

#define PATIENCE_US 2000

static void on_poll(uv_poll_t *poll, int status, int events) {
    struct watch *watch = poll->data;

    /* libuv has stopped polling by itself. */
    if (status < 0)
        watch->events = 0;
    watch->handlers->ready(watch, status < 0 ? WATCH_HANGUP : events);
}

static void on_timer(uv_timer_t *timer) {
    struct watch *watch = timer->data;

    watch->handlers->expired(watch);
}

static void on_close(uv_handle_t *handle) {
    struct watch *watch = handle->data;

    if (--watch->handles == 0 && watch->handlers->closed)
        watch->handlers->closed(watch);
}

int watch_open(struct watch *watch, uv_loop_t *loop, int fd, const struct watch_handlers *handlers) {
    int r = uv_poll_init(loop, &watch->poll, fd);

    if (r < 0)
        return r;
    uv_timer_init(loop, &watch->timer);
    watch->poll.data = watch->timer.data = watch;
    watch->handlers = handlers;
    watch->fd = fd;
    watch->events = 0;
    watch->handles = 2;
    return 0;
}

static bool is_open(const struct watch *watch) {
    return watch->handlers && watch->fd >= 0;
}

void watch_close(struct watch *watch) {
    if (!is_open(watch))
        return;
    uv_close((uv_handle_t *)&watch->poll, on_close);
    uv_close((uv_handle_t *)&watch->timer, on_close);
    impatience_begin();
    closep(&watch->fd);
    impatience_end();
}

void watch_want(struct watch *watch, int events) {
    if (!is_open(watch) || events == watch->events)
        return;
    watch->events = events;
    uv_poll_start(&watch->poll, events, on_poll);
}

void watch_expire_in(struct watch *watch, uint64_t ns) {
    if (is_open(watch))
        uv_timer_start(&watch->timer, on_timer, timeout_ms(ns), 0);
}

void watch_never_expire(struct watch *watch) {
    if (is_open(watch))
        uv_timer_stop(&watch->timer);
}

/* Never 0: libuv would run such a timer again without polling in between. */
uint64_t timeout_ms(uint64_t ns) {
    return MAX(ns / NS_PER_MS + (ns % NS_PER_MS > 0), 1);
}

static void only_interrupt(int signal) {
    (void)signal;
}

void impatience_begin(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = only_interrupt, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, PATIENCE_US}, {0, PATIENCE_US}}, NULL);
}

void impatience_end(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}
