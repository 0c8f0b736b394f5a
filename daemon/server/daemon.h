/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-traced: one loop, one store, and the parts that serve it. */
#pragma once

#include "daemon/loop/listener.h"
#include "daemon/loop/timer.h"
#include "daemon/monitor/evidence.h"
#include "daemon/monitor/monitor.h"

struct daemon {
    uv_loop_t loop;
    uint64_t started_ns;
    struct config_source config_source;
    struct config config;
    struct store store;
    struct timer timer;

    struct listener producer_socket;
    struct listener client_socket;
    struct listener user_socket;
    struct link *links;
    struct client *clients;

    struct spool spool;
    struct evidence evidence;
    struct monitor monitor;
    struct http *http; /* NULL while nothing listens */
};
