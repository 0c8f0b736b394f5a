/* SPDX-License-Identifier: Apache-2.0 */
/* Tells the daemon how a process has ended, from one that has no memory to say it in: its parent, or itself
 * after nrt_close(). */
#pragma once

#include "common/shm/handshake.h"

/* Takes the daemon's folder from the environment again. */
void notice_find_daemon(void);

/* It never waits, keeps errno, and is safe in a signal handler and after vfork(). */
void notice_send(enum notice_kind kind, pid_t target, int value);
