/* SPDX-License-Identifier: Apache-2.0 */
/* The daemon's log: the journal, with fields, when stderr leads there, and stderr otherwise. */
#pragma once

#include "common/base/macro.h"

#include <sys/socket.h>
#include <syslog.h>

struct log_site {
    const char *event;
    uint64_t window_ns; /* when the present burst began */
    uint64_t count;     /* of messages since then, the suppressed ones included */
};

/* `name` becomes the field NRT_TRACE_EVENT. `peer`, a struct ucred or NULL, becomes NRT_TRACE_PID and
 * NRT_TRACE_UID. Each place that logs is limited by itself, so a flood of one message hides no other.
 * Users' text goes through PRINTABLE(). */
#define LOG(priority, name, peer, ...)                      \
    do {                                                    \
        static struct log_site site_ = {.event = (name)};   \
        log_write(&site_, (priority), (peer), __VA_ARGS__); \
    } while (0)

void log_open(void);
void log_write(struct log_site *site, int priority, const struct ucred *peer, const char *format, ...)
    PRINTF(4, 5);
