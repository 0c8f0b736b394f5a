/* SPDX-License-Identifier: Apache-2.0 */
/* The daemon's short replies, parsed. A key that is missing reads as 0, "" or an empty array, so that
 * this program works with a daemon of another release. */
#pragma once

#include "client/connection/connection.h"

#include <yajl/yajl_tree.h>

struct reply {
    struct buffer json; /* as it came */
    yajl_val root;
};

void reply_release(struct reply *reply);

/* Reads the next reply, in place of the one that `reply` holds. */
int reply_receive(struct connection *connection, struct reply *reply, struct error *error);

/* Sends one request on a connection of its own. */
int reply_ask(const struct buffer *request, struct reply *reply, struct error *error);

/* The same for {"command":COMMAND}. */
int reply_ask_command(const char *command, struct reply *reply, struct error *error);

/* Prints the JSON and a newline to stdout. */
void reply_print(const struct reply *reply);

/* `object` may be NULL. */
yajl_val reply_member(yajl_val object, const char *key);
uint64_t reply_u64(yajl_val object, const char *key);
const char *reply_string(yajl_val object, const char *key);

/* NULL past the end of the array under `key`. */
yajl_val reply_item(yajl_val object, const char *key, size_t index);

#define REPLY_FOREACH(item, object, key) \
    for (size_t item##_index = 0; ((item) = reply_item(object, key, item##_index)); item##_index++)
