/* SPDX-License-Identifier: Apache-2.0 */
/* What a service manager expects: signals, readiness, the watchdog, and the descriptors that it passes. */
#pragma once

#include "daemon/loop/watch.h"
#include "daemon/store/restore.h"

/* Set the first three members, and zero the rest. */
struct service {
    int (*reload)(void *context, struct error *error);
    void (*stop)(void *context);
    void *context;

    bool is_open;
    uv_signal_t signals[3];
    uv_timer_t watchdog;
};

struct inheritance {
    struct inherited *items;
    size_t count;
    char **names;
};

int inheritance_take(struct inheritance *inheritance);

/* Closes the descriptors that nobody has taken. */
void inheritance_release(struct inheritance *inheritance);

/* Handles signals from here on. It closes itself, and stops the daemon, on SIGTERM or SIGINT. */
int service_open(struct service *service, uv_loop_t *loop);
void service_ready(void);
void service_stop(struct service *service);
