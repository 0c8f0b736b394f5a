/* SPDX-License-Identifier: Apache-2.0 */
/* The daemon's log: the journal, with fields, when stderr leads there, and stderr otherwise. */
#pragma once

#include "analysis/model/origin.h"

#include <sys/socket.h>
#include <syslog.h>

struct log_site {
    const char *event;
    uint64_t window_ns; /* when the present burst began */
    uint64_t count;     /* of messages since then, the suppressed ones included */
};

struct log_producer {
    struct ucred peer;
    const struct origin *origin;
};

/* `name` becomes the field NRT_TRACE_EVENT. `peer` is NULL; or a struct ucred, which becomes NRT_TRACE_PID
 * and NRT_TRACE_UID; or a struct log_producer, which adds fields for what is known of its origin. Each place
 * that logs is limited by itself, so a flood of one message hides no other. Users' text goes through
 * PRINTABLE(). */
#define LOG(priority, name, peer, ...)                                                              \
    do {                                                                                            \
        static struct log_site site_ = {.event = (name)};                                           \
        log_write(&site_, (priority), (const struct ucred *)(peer), LOG_ORIGIN(peer), __VA_ARGS__); \
    } while (0)
#define LOG_ORIGIN(peer) \
    _Generic((peer), struct log_producer * : (peer), default : &(struct log_producer){0})->origin

void log_open(void);
void log_write(struct log_site *site, int priority, const struct ucred *peer, const struct origin *origin,
               const char *format, ...) PRINTF(5, 6);
