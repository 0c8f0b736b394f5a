/* SPDX-License-Identifier: Apache-2.0 */
/* Who gets a connection, and whose processes it may see.
 *
 * The kernel decides who can reach client.sock, and its clients see everything. Anyone can reach user.sock,
 * and its clients, root included, see only the processes of the uid that the kernel gives for them. */
#pragma once

#include "analysis/trace/filter.h"
#include "daemon/server/client.h"
#include "daemon/server/request.h"

/* On user.sock. They are apart from ClientsMax, so that no user can keep an operator out. A user may
 * watch a job on each of 128 cores, and still ask for their verdicts. */
#define USER_CLIENTS_MAX 256U
#define USER_CLIENTS_MAX_PER_USER 192U
#define USER_REPLY_BYTES_PER_USER (8 * MIB)

/* Each returns 0 if there is room for the peer on its socket. The second may close another client for it. */
int access_admit_client(struct daemon *daemon, uid_t uid, struct error *error);
int access_admit_user(struct daemon *daemon, uid_t uid, struct error *error);

/* For what is made all at once, and grows with a user's jobs. On user.sock, a user waits while too much of
 * theirs is unread, and after each such piece for as long as it took. */
bool access_has_turn(const struct client *client);
void access_end_turn(struct client *client, uint64_t began_ns);

struct user_filter access_of(const struct client *client);

/* The same, narrowed by the request's "uid". The request fails if that is more than the client may see. */
struct user_filter access_take_uid(const struct client *client, struct request *request);
