/* SPDX-License-Identifier: Apache-2.0 */
/* The readers' commands. Each lives under daemon/commands, and ends with REGISTER(commands, ...). */
#pragma once

#include "daemon/server/client.h"
#include "daemon/server/request.h"

#include <errno.h>

struct command {
    const char *name;
    /* Adds a whole reply to the client's output, starts a job, or fails with request->error filled in. */
    int (*run)(struct client *client, struct request *request);
    bool for_users; /* user.sock has it too, so it must tell nothing of those whom access_of() leaves out */
};

void command_run(struct client *client, struct text text);

/* The members of a short reply go between these two. reply_end() returns 0. */
struct json reply_begin(struct client *client);
int reply_end(struct json *reply);

/* A whole reply, whose "code" stands for the errno. */
void reply_error(struct buffer *out, int code, const struct error *error);
