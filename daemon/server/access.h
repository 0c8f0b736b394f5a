/* SPDX-License-Identifier: Apache-2.0 */
/* Who gets a connection, and whose processes it may see.
 *
 * The kernel decides who can reach client.sock, and its clients see everything. Anyone can reach user.sock,
 * and its clients, root included, see only the processes of the uid that the kernel gives for them. */
#pragma once

#include "analysis/trace/filter.h"
#include "daemon/server/client.h"
#include "daemon/server/request.h"

/* On user.sock. They are apart from ClientsMax, so that no user can keep an operator out. */
#define USER_CLIENTS_MAX 256U
#define USER_CLIENTS_MAX_PER_USER 32U

/* Each returns 0 if there is room for the peer on its socket. The second may close another client for it. */
int access_admit_client(struct daemon *daemon, uid_t uid, struct error *error);
int access_admit_user(struct daemon *daemon, uid_t uid, struct error *error);

struct user_filter access_of(const struct client *client);

/* The same, narrowed by the request's "uid". The request fails if that is more than the client may see. */
struct user_filter access_take_uid(const struct client *client, struct request *request);
