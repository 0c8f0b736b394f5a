/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/reply.h"

#include "common/base/parse.h"

#include <errno.h>
#include <stdio.h>

void reply_release(struct reply *reply) {
    yajl_tree_free(TAKE_PTR(reply->root));
    buffer_release(&reply->json);
}

int reply_receive(struct connection *connection, struct reply *reply, struct error *error) {
    yajl_tree_free(TAKE_PTR(reply->root));

    int r = connection_receive(connection, &reply->json, error);
    if (r < 0)
        return r;
    reply->root = yajl_tree_parse(reply->json.data, NULL, 0);
    return reply->root ? 0 : error_set(error, -EBADMSG, "the daemon's reply is not JSON");
}

int reply_ask(const struct buffer *request, struct reply *reply, struct error *error) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;
    int r = connection_open(&connection, error);

    if (r == 0)
        r = connection_send(&connection, request, error);
    return r < 0 ? r : reply_receive(&connection, reply, error);
}

int reply_ask_command(const char *command, struct reply *reply, struct error *error) {
    CLEANUP(buffer_release) struct buffer request = {0};

    buffer_printf(&request, "{\"command\":\"%s\"}", command);
    return reply_ask(&request, reply, error);
}

void reply_print(const struct reply *reply) {
    puts(reply->json.data);
}

yajl_val reply_member(yajl_val object, const char *key) {
    return yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);
}

uint64_t reply_u64(yajl_val object, const char *key) {
    yajl_val value = reply_member(object, key);
    uint64_t number = 0;

    if (YAJL_IS_NUMBER(value))
        parse_u64(text_of(value->u.number.r), &number);
    return number;
}

const char *reply_string(yajl_val object, const char *key) {
    yajl_val value = reply_member(object, key);

    return YAJL_IS_STRING(value) ? value->u.string : "";
}

yajl_val reply_item(yajl_val object, const char *key, size_t index) {
    yajl_val array = reply_member(object, key);

    return YAJL_IS_ARRAY(array) && index < array->u.array.len ? array->u.array.values[index] : NULL;
}
