/* SPDX-License-Identifier: Apache-2.0 */
/* One message of the daemon's command `watch`. docs/reference/socket.md has the keys. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

enum watch_event {
    WATCH_OTHER, /* of a later release */
    WATCH_OPEN,
    WATCH_CHANGE,
    WATCH_CLOSE,
    WATCH_LOST,
    WATCH_LISTED,
};

enum outcome {
    OUTCOME_UNKNOWN,
    OUTCOME_CLEARED,
    OUTCOME_ENDED,
};

struct message {
    enum watch_event event;
    enum outcome outcome; /* of a close */
    uint64_t time_ns;
    uint64_t count; /* of those that were lost; 0 if unknown */
    char id[32];
    struct buffer json; /* as it came; the members above may have been changed since */
};

void message_release(struct message *message);

/* Both replace what `message` holds. */
int message_read(struct message *message, struct text json, struct error *error);
int message_copy(struct message *message, const struct message *from);

/* Whether two messages about one finding name other culprits, or another cause. */
bool messages_differ(const struct message *a, const struct message *b);

/* Each adds one line. */
void message_put_json(const struct message *message, struct buffer *out);
void message_put_text(const struct message *message, struct buffer *out);
