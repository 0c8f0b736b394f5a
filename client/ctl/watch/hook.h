/* SPDX-License-Identifier: Apache-2.0 */
/* Runs the command of --exec for each message, with the message on its stdin and nowhere else.
 *
 * A finding reaches it once it has been open for the grace period, or its job has ended. One that clears
 * sooner never does. The runs for one finding come in order, and do not wait for those of another. */
#pragma once

#include "client/ctl/watch/message.h"

/* Set the first two, and zero the rest. Times are monotonic. */
struct hook {
    const char *command; /* for sh; NULL for none */
    uint64_t grace_ns;
    struct run *runs; /* oldest first */
    size_t count;
    size_t running;
};

/* Leaves the commands that run to finish by themselves. */
void hook_release(struct hook *hook);

/* Takes an open, a change or a close. Fails only with -ENOMEM. */
int hook_add(struct hook *hook, const struct message *message, uint64_t now_ns);

/* Starts what is due, and says what has failed. No grace period ends unless `is_sure` that its finding is
 * still open. */
void hook_advance(struct hook *hook, uint64_t now_ns, bool (*is_sure)(void *context, const char *id),
                  void *context);
