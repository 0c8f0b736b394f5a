/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/server/access.h"

#include "common/base/io.h"

#include <errno.h>
#include <inttypes.h>

/* The kernel gives it for every user whom our namespace does not map, and NFS for every root. */
#define UID_NOBODY 65534

static uint64_t count_clients(const struct daemon *daemon, bool confined, struct user_filter users) {
    const struct client *client;
    uint64_t count = 0;

    DL_FOREACH(daemon->clients, client)
        count += client->confined == confined && user_filter_wants(users, client->peer.uid);
    return count;
}

int access_admit_client(struct daemon *daemon, uid_t uid, struct error *error) {
    const struct limit *limit = &daemon->config.clients;
    bool is_full = count_clients(daemon, false, ALL_USERS) >= limit->total;

    if (!is_full && count_clients(daemon, false, ONE_USER(uid)) < limit->per_user)
        return 0;
    store_count(&daemon->store, COUNTER_CLIENTS_REFUSED);
    return error_set(error, -EDQUOT,
                     "there are too many clients for %s=%" PRIu64 "; close one, or raise that",
                     is_full ? "ClientsMax" : "ClientsMaxPerUser", is_full ? limit->total : limit->per_user);
}

/* The oldest connection of the user who has the most. */
static struct client *find_greediest(const struct daemon *daemon) {
    struct client *client, *greediest = NULL;
    uint64_t most = 0;

    DL_FOREACH(daemon->clients, client) {
        uint64_t count = client->confined ? count_clients(daemon, true, ONE_USER(client->peer.uid)) : 0;

        greediest = count > most ? client : greediest;
        most = MAX(most, count);
    }
    return greediest;
}

/* A full socket refuses nobody, since one person may have thousands of uids for containers. */
int access_admit_user(struct daemon *daemon, uid_t uid, struct error *error) {
    if (uid == UID_NOBODY)
        return error_set(
            error, -EPERM,
            "uid %d stands for many users, so it has no jobs of its own. Run as another user, or "
            "join the group with 'sudo usermod -aG nrt-trace $USER'",
            UID_NOBODY);
    if (count_clients(daemon, true, ONE_USER(uid)) >= USER_CLIENTS_MAX_PER_USER) {
        store_count(&daemon->store, COUNTER_CLIENTS_REFUSED);
        return error_set(error, -EDQUOT, "a user may have %u connections to " USER_SOCKET "; close one",
                         USER_CLIENTS_MAX_PER_USER);
    }
    if (count_clients(daemon, true, ALL_USERS) >= USER_CLIENTS_MAX) {
        store_count(&daemon->store, COUNTER_CLIENTS_REFUSED);
        client_close(find_greediest(daemon));
    }
    return 0;
}

bool access_has_turn(const struct client *client) {
    const struct client *other;
    uint64_t bytes = 0, rests_until_ns = 0;

    DL_FOREACH(client->daemon->clients, other)
        if (client->confined && other->confined && other->peer.uid == client->peer.uid) {
            bytes += other->out.size;
            rests_until_ns = MAX(rests_until_ns, other->rests_until_ns);
        }
    return bytes < USER_REPLY_BYTES_PER_USER && rests_until_ns <= clock_ns(CLOCK_MONOTONIC);
}

void access_end_turn(struct client *client, uint64_t began_ns) {
    client->rests_until_ns = 2 * clock_ns(CLOCK_MONOTONIC) - began_ns;
}

struct user_filter access_of(const struct client *client) {
    return client->confined ? ONE_USER(client->peer.uid) : ALL_USERS;
}

struct user_filter access_take_uid(const struct client *client, struct request *request) {
    uint64_t uid;

    if (!request_u64(request, "uid", UINT32_MAX, &uid))
        return access_of(client);
    if (user_filter_wants(access_of(client), (uint32_t)uid))
        return ONE_USER((uint32_t)uid);
    request_fail(request, -EPERM,
                 "only root and the group nrt-trace may ask for another uid than their own, %u",
                 client->peer.uid);
    return access_of(client);
}
