/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

/* Whether a seccomp filter would kill the job for attaching to the daemon. No signal handler may run
 * meanwhile. */
bool sandbox_would_kill(void);
