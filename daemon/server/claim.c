/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/server/claim.h"

#include "daemon/base/log.h"

#include <errno.h>

#define TAKE_OVER_NS (3 * NS_PER_SEC)

void claim_queue(struct client *client, struct cursor *cursor) {
    client->claim = (struct claim){.cursor = cursor, .since_ns = clock_ns(CLOCK_MONOTONIC)};
    DL_APPEND(cursor->claims, &client->claim);
}

int claim_poll(struct client *client, struct error *error) {
    struct cursor *cursor = client->claim.cursor;
    struct client *holder = cursor_holder(cursor);
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    if (holder != client && now - holder->progress_ns >= TAKE_OVER_NS) {
        store_count(cursor->store, COUNTER_CURSORS_TAKEN_OVER);
        LOG(LOG_NOTICE, "cursor-taken-over", &holder->peer,
            "pid %d has stalled, so the cursor '%s' passes on", holder->peer.pid, cursor->record->name);
        client_take_over(holder);
        holder = cursor_holder(cursor);
    }
    if (holder == client)
        return 0;
    if (now - client->claim.since_ns < MAX(client->daemon->config.progress_timeout_ns, 2 * TAKE_OVER_NS))
        return -EAGAIN;
    return error_set(error, -EBUSY,
                     "pid %d is still fetching from the cursor '%s'; try again, or use another cursor",
                     holder->peer.pid, cursor->record->name);
}
