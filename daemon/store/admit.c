/* SPDX-License-Identifier: Apache-2.0 */
/* From a hello, which any local user may send, to a producer in the store. */
#include "daemon/base/log.h"
#include "daemon/store/cursor.h"
#include "daemon/store/lifecycle.h"
#include "daemon/store/presence.h"
#include "daemon/store/quota.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static int refuse(struct store *store, int r, const char *why, struct error *error) {
    store_count(store, COUNTER_PRODUCERS_REFUSED_HANDSHAKE);
    return error_set(error, r, "%s", why);
}

/* Every later relay and importer either makes new memory, or has said who it is in the memory that it has. */
static bool is_obsolete(const struct hello *hello, int offered) {
    uint32_t identified = 0;

    if (hello->source == SOURCE_LIBRARY || hello->flags & HELLO_NEW_MEMORY)
        return false;
    return fcntl(offered, F_GET_SEALS) < 0 ||
           pread(offered, &identified, sizeof(identified), offsetof(struct region_header, identified)) < 0 ||
           !identified;
}

static int check_hello(struct store *store, const struct hello *hello, int offered, struct error *error) {
    if (hello->magic != LAYOUT_MAGIC)
        return refuse(store, -EPROTO, "it does not speak the producers' protocol; requests go to client.sock",
                      error);
    if (hello->version != LAYOUT_VERSION)
        return refuse(store, -EPROTONOSUPPORT, "its library is newer than this daemon; upgrade the daemon",
                      error);
    if (hello->source >= SOURCE_COUNT || !geometry_valid(&hello->geometry))
        return refuse(store, -EINVAL, "it asks for rings of an impossible shape", error);
    if (is_obsolete(hello, offered))
        return refuse(store, -EPROTONOSUPPORT,
                      "it is the relay or importer of nrt-trace 1.0.0; start it again with this release's",
                      error);
    return 0;
}

static struct producer *find_by_memory(struct store *store, int fd) {
    struct producer *producer;
    struct stat file;

    /* Only memory has seals. Asking any other file for its inode could block. */
    if (fd < 0 || fcntl(fd, F_GET_SEALS) < 0 || fstat(fd, &file) < 0)
        return NULL;
    DL_FOREACH(store->producers, producer) {
        struct stat held;

        if (producer->id == file.st_ino && fstat(producer->fd, &held) == 0 && held.st_dev == file.st_dev)
            return producer;
    }
    return NULL;
}

static int revive(struct store *store, struct producer *producer, const struct ucred *peer,
                  struct error *error) {
    /* A process that has changed its user goes on counting against the first. */
    if (producer->ledger->uid != peer->uid &&
        (peer->pid == 0 || producer->ledger->pid != (uint32_t)peer->pid))
        return refuse(store, -EPERM, "it offers the memory of another user's producer", error);
    if (producer_state(producer) == PRODUCER_LIVE)
        return refuse(store, -EBUSY, "it offers the memory of a producer that is still connected", error);

    int r = producer_is_gone(producer)
                ? quota_make_room(store, producer->ledger->uid, &producer->ledger->hello, producer, error)
                : 0;
    if (r == 0)
        producer_set_state(producer, PRODUCER_LIVE, clock_ns(CLOCK_MONOTONIC));
    return r;
}

/* A job may have many workers for each rank, and they must leave room for the ranks. */
static int check_marks_share(struct store *store, uid_t uid, struct error *error) {
    const struct limit *limit = &store->config->producers;
    const struct producer *producer;
    uint64_t total = 0, own = 0;

    DL_FOREACH(store->producers, producer)
        if (producer_has_only_marks(producer) && !producer_is_gone(producer)) {
            total++;
            own += producer->ledger->uid == uid;
        }
    if (total < limit->total / 2 && own < limit->per_user / 2)
        return 0;
    store_count(store, COUNTER_PRODUCERS_REFUSED_COUNT);
    return error_set(error, -EUSERS,
                     "processes that have only marks may take half of ProducersMax and ProducersMaxPerUser");
}

static void fill_ledger(struct ledger *ledger, const struct ucred *peer, const struct hello *hello) {
    ledger->since_ns = clock_ns(CLOCK_MONOTONIC);
    ledger->pid = (uint32_t)peer->pid;
    ledger->uid = peer->uid;
    ledger->hello = *hello;
    ledger->hello.name[sizeof(hello->name) - 1] = '\0';
    ledger->hello.tag[sizeof(hello->tag) - 1] = '\0';
    if (hello->first_core < 0 || hello->first_core >= (int32_t)CORES_MAX)
        ledger->hello.first_core = -1;
}

/* The limits come last, so that nobody is evicted for a producer that then turns out to be no good. */
static int create(struct store *store, const struct ucred *peer, const struct hello *hello, int offered,
                  struct producer **ret, struct error *error) {
    CLEANUP(producer_unrefp) struct producer *producer = NULL;
    CLEANUP(closep) int own = offered < 0 ? region_create(&hello->geometry) : presence_reopen(offered);
    CLEANUP(closep) int ledger = state_create("nrt-trace-ledger", ledger_size(&hello->geometry));
    int rings = own < 0 && offered >= 0 ? offered : own;
    int r = rings < 0    ? rings
            : ledger < 0 ? ledger
                         : producer_new(&producer, rings, ledger, &hello->geometry);

    if (r == -ENOMEM &&
        quota_free_address_space(store, peer->uid,
                                 geometry_bytes(&hello->geometry) + ledger_size(&hello->geometry)))
        r = producer_new(&producer, rings, ledger, &hello->geometry);
    if (r == -EBADF)
        return refuse(store, r, "it offers a descriptor that is not a producer's sealed memory", error);
    if (r < 0 || !producer) {
        store_count(store, COUNTER_OUT_OF_RESOURCES);
        return error_set(error, r, "the daemon cannot make its rings: %s", strerror(-r));
    }
    r = hello->flags & HELLO_MARKS ? check_marks_share(store, peer->uid, error) : 0;
    if (r == 0)
        r = quota_make_room(store, peer->uid, hello, NULL, error);
    if (r < 0)
        return r;

    fill_ledger(producer->ledger, peer, hello);
    producer->ledger->arrival = ++store->table->arrivals;
    store_insert(store, producer, producer->ledger->since_ns);
    if (offered >= 0 && !(hello->flags & HELLO_NEW_MEMORY))
        cursors_adopt(store, producer);
    state_keep(STATE_NAME_RINGS, producer->id, rings);
    state_keep(STATE_NAME_LEDGER, producer->id, ledger);
    *ret = TAKE_PTR(producer);
    return 0;
}

/* A producer does not wait for a slow daemon, so it may have written events before it is refused. */
static void count_refused_events(struct store *store, const struct hello *hello, int offered) {
    uint64_t count = offered >= 0 ? region_count_events(offered, &hello->geometry) : 0;
    uint64_t *total = &store->table->retired_misses[MISS_REFUSED];

    if (count <= clock_ns(CLOCK_MONOTONIC))
        *total = saturating_add(*total, count);
}

int store_admit(struct store *store, const struct ucred *peer, const struct hello *hello, int offered,
                struct producer **ret, struct error *error) {
    int r = check_hello(store, hello, offered, error);

    if (r < 0)
        return r;

    struct producer *producer = find_by_memory(store, offered);
    bool is_new = !producer && (offered < 0 || hello->flags & HELLO_NEW_MEMORY);
    r = producer ? revive(store, producer, peer, error)
                 : create(store, peer, hello, offered, &producer, error);
    if (r < 0 && is_new)
        count_refused_events(store, hello, offered);
    if (r < 0 || !producer)
        return r;
    if (offered >= 0)
        presence_mark(offered);
    LOG(LOG_INFO, "producer-attached", PRODUCER_PEER(producer), PRODUCER_FORMAT " %s", PRODUCER_ARG(producer),
        is_new ? "has attached" : "is back, with its rings");
    *ret = producer;
    return 0;
}
