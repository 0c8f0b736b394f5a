/* SPDX-License-Identifier: Apache-2.0 */
/* open_cursor and remove_cursor. */
#include "daemon/server/command.h"
#include "daemon/store/cursor.h"

static int run_open_cursor(struct client *client, struct request *request) {
    bool oldest = false;

    request_either(request, "from", "now", "oldest", &oldest);
    if (request_check(request) < 0)
        return request->failure;
    client_end_unconfirmed(client, false);
    cursor_remove(client->own_cursor);
    client->own_cursor = cursor_new_private(&client->daemon->store, CURSOR_NAME_CONNECTION,
                                            oldest ? CURSOR_FROM_OLDEST : CURSOR_FROM_NOW);

    struct json reply = reply_begin(client);
    return reply_end(&reply);
}

static const struct command open_cursor = {.name = "open_cursor", .run = run_open_cursor};
REGISTER(commands, open_cursor);

static int run_remove_cursor(struct client *client, struct request *request) {
    struct cursor *cursor;
    struct text name = {0};

    if (!request_text(request, "cursor", &name))
        request_fail(request, -EINVAL, "say which cursor, as in \"cursor\":\"NAME\"");

    int r = request_check(request);
    if (r == 0)
        r = cursor_by_name(&client->daemon->store, name, client->peer.uid, false, &cursor, &request->error);
    if (r != 0)
        return r;
    if (cursor->slot == CURSOR_DEFAULT)
        return request_fail(request, -EPERM, "the default cursor cannot be removed");
    if (client->claim.cursor == cursor)
        client_end_unconfirmed(client, false);
    if (cursor->claims)
        return request_fail(request, -EBUSY, "a fetch is using the cursor '%s'; try again when it has ended",
                            cursor->record->name);
    cursor_remove(cursor);

    struct json reply = reply_begin(client);
    return reply_end(&reply);
}

static const struct command remove_cursor = {.name = "remove_cursor", .run = run_remove_cursor};
REGISTER(commands, remove_cursor);
