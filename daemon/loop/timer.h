/* SPDX-License-Identifier: Apache-2.0 */
/* The drain timer. It ticks only while some producer may still write, and once more after that. */
#pragma once

#include "daemon/base/clock-watch.h"
#include "daemon/store/store.h"

#include <uv.h>

/* A reader that the timer drives. Set `run` and zero the rest. */
struct drain {
    /* Does a millisecond or so of work. Returns true to be called again once others have had a turn. */
    bool (*run)(struct drain *drain);
    bool due; /* each tick sets it, and the drain clears it when it begins a pass */
    bool busy;
    struct drain *prev, *next;
};

struct timer {
    struct store *store;
    struct clock_watch clock;
    bool is_open;
    struct drain *drains;
    uv_timer_t tick;
    uv_idle_t idle;
};

void timer_open(struct timer *timer, uv_loop_t *loop, struct store *store);
void timer_close(struct timer *timer);

/* Says that a producer has come or gone. */
void timer_wake(struct timer *timer);

/* Says that DrainInterval may have changed. */
void timer_restart(struct timer *timer);

/* While it runs, a drain may remove itself and no other. */
void timer_add(struct timer *timer, struct drain *drain);
void timer_remove(struct timer *timer, struct drain *drain);

/* Runs a drain soon, without a tick. Once the timer is closed, runs it now, for as long as it asks. */
void timer_resume(struct timer *timer, struct drain *drain);
