/* SPDX-License-Identifier: Apache-2.0 */
/* Follows each finding from one verdict to the next, and tells watchers when it opens, changes and closes.
 * docs/reference/socket.md has the messages. */
#pragma once

#include "analysis/judge/judge.h"
#include "analysis/trace/filter.h"
#include "daemon/monitor/state.h"

struct watcher {
    struct user_filter users;
    const char *job; /* NULL for all */
    /* Gets one message with its NUL, or an empty text if memory ran out. It must not add or remove a watcher.
     */
    void (*take)(struct watcher *watcher, struct text message);
    struct watcher *prev, *next;
};

void open_findings_release(struct open_findings *findings);

/* Takes each verdict, once it has been explained. */
void open_findings_update(struct monitor *monitor, const struct verdict *verdict, enum judge_scope scope);

/* Adds an "open" message for each of those that the watcher wants. */
void open_findings_list(const struct open_findings *findings, const struct watcher *watcher,
                        struct buffer *out);
