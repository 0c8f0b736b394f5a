/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/quota.h"

#include <errno.h>
#include <inttypes.h>

/* One limit, and the newcomer that it must hold as well. */
struct demand {
    struct limit limit;
    uint64_t (*weigh)(const struct producer *producer);
    uid_t uid;
    uint64_t weight;
    const struct producer *self; /* the newcomer, if it is in the list */
};

struct holding {
    uid_t uid;
    uint64_t weight;
    struct producer *oldest_exited;
};

/* The newcomer's user comes first. */
struct holdings {
    struct holding *users;
    size_t count;
    size_t capacity;
    uint64_t total;
};

static uint64_t weigh_one(const struct producer *producer) {
    (void)producer;
    return 1;
}

static uint64_t weigh_bytes(const struct producer *producer) {
    return producer->bytes;
}

static uint64_t weigh_exited_bytes(const struct producer *producer) {
    return producer_is_gone(producer) ? producer->bytes : 0;
}

static void holdings_release(struct holdings *holdings) {
    free(holdings->users);
}

static struct holding *hold(struct holdings *holdings, uid_t uid, uint64_t weight) {
    size_t i = 0;

    while (i < holdings->count && holdings->users[i].uid != uid)
        i++;
    if (i == holdings->count) {
        if (ARRAY_RESERVE(holdings->users, holdings->capacity, i + 1) < 0)
            return NULL;
        holdings->users[holdings->count++] = (struct holding){.uid = uid};
    }
    holdings->users[i].weight += weight;
    holdings->total += weight;
    return &holdings->users[i];
}

static bool exited_before(const struct producer *producer, const struct producer *other) {
    return !other || producer->ledger->since_ns < other->ledger->since_ns;
}

static int survey(struct store *store, const struct demand *demand, struct holdings *holdings) {
    struct producer *producer;

    holdings->count = holdings->total = 0;
    if (!hold(holdings, demand->uid, demand->weight))
        return -ENOMEM;
    DL_FOREACH(store->producers, producer) {
        if (producer->doomed || producer == demand->self || demand->weigh(producer) == 0)
            continue;

        struct holding *user = hold(holdings, producer->ledger->uid, demand->weigh(producer));
        if (!user)
            return -ENOMEM;
        if (demand->self && producer_same_import(producer, demand->self))
            continue;
        if (producer_is_gone(producer) && exited_before(producer, user->oldest_exited))
            user->oldest_exited = producer;
    }
    return 0;
}

/* Whoever is over an equal share pays, the newcomer's user before any other. Failing that, it pays anyway. */
static struct producer *choose_victim(const struct holdings *holdings, uint64_t limit) {
    const struct holding *own = holdings->users;
    uint64_t share = limit / holdings->count;
    struct producer *victim = NULL;

    if (own->weight > share && own->oldest_exited)
        return own->oldest_exited;
    for (const struct holding *user = own + 1; user < own + holdings->count; user++)
        if (user->weight > share && user->oldest_exited && exited_before(user->oldest_exited, victim))
            victim = user->oldest_exited;
    return victim ? victim : own->oldest_exited;
}

/* Dooms producers until the demand is met. -EDQUOT and -ENOSPC tell the user's limit from the total. */
static int plan(struct store *store, const struct demand *demand) {
    CLEANUP(holdings_release) struct holdings holdings = {0};

    while (survey(store, demand, &holdings) == 0) {
        bool over_own = holdings.users[0].weight > demand->limit.per_user;

        if (!over_own && holdings.total <= demand->limit.total)
            return 0;

        struct producer *victim =
            over_own ? holdings.users[0].oldest_exited : choose_victim(&holdings, demand->limit.total);
        if (!victim)
            return over_own ? -EDQUOT : -ENOSPC;
        victim->doomed = true;
    }
    return -ENOMEM;
}

static void conclude(struct store *store, bool evict) {
    struct producer *producer, *next;

    DL_FOREACH_SAFE(store->producers, producer, next)
        if (TAKE(producer->doomed, false) && evict)
            store_evict(store, producer);
}

static int plan_count(struct store *store, const struct demand *demand, struct error *error) {
    int r = plan(store, demand);

    if (r != -EDQUOT && r != -ENOSPC)
        return r;
    store_count(store, COUNTER_PRODUCERS_REFUSED_COUNT);
    return error_set(error, -EUSERS, "there are too many producers for %s=%" PRIu64,
                     r == -EDQUOT ? "ProducersMaxPerUser" : "ProducersMax",
                     r == -EDQUOT ? demand->limit.per_user : demand->limit.total);
}

static int plan_memory(struct store *store, const struct demand *demand, struct error *error) {
    int r = plan(store, demand);

    if (r != -EDQUOT && r != -ENOSPC)
        return r;
    store_count(store, COUNTER_PRODUCERS_REFUSED_MEMORY);
    return error_set(error, r, "its %" PRIu64 " MiB of rings do not fit in what is left of %s=%" PRIu64 "M",
                     howmany(demand->weight, MIB), r == -EDQUOT ? "MemoryMaxPerUser" : "MemoryMax",
                     (r == -EDQUOT ? demand->limit.per_user : demand->limit.total) / MIB);
}

int quota_make_room(struct store *store, uid_t uid, const struct geometry *geometry,
                    const struct producer *returning, struct error *error) {
    const struct config *config = store->config;
    struct producer *producer;

    /* A process can hang up and go on filling its memory. */
    DL_FOREACH(store->producers, producer)
        producer_measure(producer);

    int r = plan_count(store, &(struct demand){config->producers, weigh_one, uid, 1, returning}, error);
    if (r == 0)
        r = plan_memory(
            store, &(struct demand){config->memory, weigh_bytes, uid, geometry_bytes(geometry), returning},
            error);
    conclude(store, r == 0);
    if (r != -ENOMEM)
        return r;
    store_count(store, COUNTER_OUT_OF_RESOURCES);
    return error_set(error, r, "the daemon is out of memory");
}

void quota_trim_exited(struct store *store, const struct producer *newest) {
    struct limit limit = {store->config->exited_memory_max, UINT64_MAX};

    plan(store, &(struct demand){limit, weigh_exited_bytes, newest->ledger->uid, newest->bytes, newest});
    conclude(store, true);
}
