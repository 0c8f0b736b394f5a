/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/loop/timer.h"

#include "daemon/loop/watch.h"
#include "daemon/store/lifecycle.h"

static void on_idle(uv_idle_t *idle) {
    struct timer *timer = CONTAINER_OF(idle, struct timer, idle);
    struct drain *drain, *next;

    uv_idle_stop(idle);
    DL_FOREACH_SAFE(timer->drains, drain, next)
        if (TAKE(drain->busy, false) && drain->run(drain))
            timer_resume(timer, drain);
}

static void on_tick(uv_timer_t *tick) {
    struct timer *timer = CONTAINER_OF(tick, struct timer, tick);
    struct drain *drain;

    if (store_refresh(timer->store, clock_ns(CLOCK_MONOTONIC)))
        timer_wake(timer);
    DL_FOREACH(timer->drains, drain) {
        drain->due = true;
        timer_resume(timer, drain);
    }
}

void timer_open(struct timer *timer, uv_loop_t *loop, struct store *store) {
    timer->store = store;
    timer->is_open = true;
    clock_watch_steps(&timer->clock);
    uv_timer_init(loop, &timer->tick);
    uv_idle_init(loop, &timer->idle);
}

void timer_close(struct timer *timer) {
    if (!TAKE(timer->is_open, false))
        return;
    uv_close((uv_handle_t *)&timer->tick, NULL);
    uv_close((uv_handle_t *)&timer->idle, NULL);
}

void timer_wake(struct timer *timer) {
    if (!uv_is_active((uv_handle_t *)&timer->tick))
        timer_restart(timer);
}

void timer_restart(struct timer *timer) {
    if (timer->is_open && timer->store->producers)
        uv_timer_start(&timer->tick, on_tick, timeout_ms(timer->store->config->drain_interval_ns), 0);
}

void timer_add(struct timer *timer, struct drain *drain) {
    DL_APPEND(timer->drains, drain);
}

void timer_remove(struct timer *timer, struct drain *drain) {
    DL_DELETE(timer->drains, drain);
}

void timer_resume(struct timer *timer, struct drain *drain) {
    drain->busy = true;
    if (timer->is_open)
        uv_idle_start(&timer->idle, on_idle);
    else
        while (drain->run(drain))
            continue;
}
