/* SPDX-License-Identifier: Apache-2.0 */
/* One fetch at a time may move a cursor. The others queue, and take over from a holder that has stalled. */
#pragma once

#include "daemon/server/client.h"

void claim_queue(struct client *client, struct cursor *cursor);

/* 0 once the client holds its cursor, -EAGAIN until then, and -EBUSY after ProgressTimeout. */
int claim_poll(struct client *client, struct error *error);
