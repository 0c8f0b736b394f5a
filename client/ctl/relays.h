/* SPDX-License-Identifier: Apache-2.0 */
/* Where the relay is, and why a job that runs under it gives no events. */
#pragma once

#include "client/ctl/reply.h"

#include <limits.h>

#define RELAY_FILE "libnrt-trace-relay.so"

/* Fails unless LD_PRELOAD can name it. The second checks the file that it loads from beside itself. */
int relay_find(char ret_path[PATH_MAX], struct error *error);
int relay_find_hooks(const char *relay, struct error *error);

/* Why nothing is recorded of a producer in the reply to `status`, or "". */
const char *relay_reason(yajl_val producer);

/* Prints a notice for each reason in the reply to `status`. A `pid` of 0 means every process. */
void explain_relays_in(yajl_val status, uint32_t pid);

/* Asks the daemon first, and keeps silent if that fails. */
void explain_relays(uint32_t pid);
