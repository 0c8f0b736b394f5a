/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/quota.h"

#include "daemon/store/evict.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

/* What admitting a producer holds at once, and a client besides. */
#define SPARE_DESCRIPTORS 8
/* For the heap, and for the readers of the newcomer's events. */
#define SPARE_BYTES (4 * MIB)

/* One limit, and the newcomer that it must hold as well. */
struct demand {
    struct limit limit;
    uint64_t (*weigh)(const struct producer *producer);
    uid_t uid;
    uint64_t weight;
    const struct producer *self; /* the newcomer, if it is in the list */
    bool among_marks;            /* only those that hold nothing but marks may go */
};

struct holding {
    uid_t uid;
    uint64_t weight;
    struct producer *first_to_go;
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

static bool goes_before(const struct producer *producer, const struct producer *other) {
    return !other || producer->worth < other->worth;
}

static int count_holdings(struct store *store, const struct demand *demand, struct holdings *holdings) {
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
        if ((demand->self && producer_same_import(producer, demand->self)) ||
            (demand->among_marks && !producer_has_only_marks(producer)))
            continue;
        if (producer_is_gone(producer) && goes_before(producer, user->first_to_go))
            user->first_to_go = producer;
    }
    return 0;
}

/* Whoever is over an equal share pays, the newcomer's user before any other. Failing that, it pays anyway. */
static struct producer *choose_victim(const struct holdings *holdings, uint64_t limit) {
    const struct holding *own = holdings->users;
    uint64_t share = limit / holdings->count;
    struct producer *victim = NULL;

    if (own->weight > share && own->first_to_go)
        return own->first_to_go;
    for (const struct holding *user = own + 1; user < own + holdings->count; user++)
        if (user->weight > share && user->first_to_go && goes_before(user->first_to_go, victim))
            victim = user->first_to_go;
    return victim ? victim : own->first_to_go;
}

/* Dooms producers until the demand is met. -EDQUOT and -ENOSPC tell the user's limit from the total. */
static int plan(struct store *store, const struct demand *demand) {
    CLEANUP(holdings_release) struct holdings holdings = {0};

    while (count_holdings(store, demand, &holdings) == 0) {
        bool over_own = holdings.users[0].weight > demand->limit.per_user;

        if (!over_own && holdings.total <= demand->limit.total)
            return 0;

        struct producer *victim =
            over_own ? holdings.users[0].first_to_go : choose_victim(&holdings, demand->limit.total);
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

int quota_make_room(struct store *store, uid_t uid, const struct hello *hello,
                    const struct producer *returning, struct error *error) {
    const struct config *config = store->config;
    struct producer *producer;

    /* A process can hang up and go on filling its memory. */
    DL_FOREACH(store->producers, producer)
        producer_measure(producer);

    int r =
        plan_count(store, &(struct demand){config->producers, weigh_one, uid, 1, .self = returning}, error);
    if (r == 0)
        r = plan_memory(store,
                        &(struct demand){config->memory, weigh_bytes, uid, geometry_bytes(&hello->geometry),
                                         .self = returning},
                        error);
    conclude(store, r == 0 && hello->source != SOURCE_IMPORT);
    if (r != -ENOMEM)
        return r;
    store_count(store, COUNTER_OUT_OF_RESOURCES);
    return error_set(error, r, "the daemon is out of memory");
}

void quota_trim_exited(struct store *store, const struct producer *newest) {
    const struct config *config = store->config;
    struct limit limit = {config->exited_memory_max, UINT64_MAX};
    uid_t uid = newest->ledger->uid;

    if (newest->ledger->hello.source == SOURCE_IMPORT) {
        plan(store, &(struct demand){config->producers, weigh_one, uid, 1, .self = newest});
        plan(store, &(struct demand){config->memory, weigh_bytes, uid, newest->bytes, .self = newest});
    }
    /* A crashed rank's workers end just after it, so marks make room only among marks. */
    plan(store, &(struct demand){limit, weigh_exited_bytes, uid, newest->bytes, newest,
                                 .among_marks = producer_has_only_marks(newest)});
    conclude(store, true);
}

/* As if the limit on producers had been reached. If shares protect everyone, anyone will do. */
static bool evict_one(struct store *store, uid_t uid) {
    CLEANUP(holdings_release) struct holdings holdings = {0};

    if (count_holdings(store, &(struct demand){.weigh = weigh_one, .uid = uid, .weight = 1}, &holdings) < 0)
        return false;

    struct producer *victim = choose_victim(&holdings, holdings.total - 1);
    if (!victim)
        victim = choose_victim(&holdings, 0);
    if (victim)
        store_evict(store, victim);
    return victim;
}

static bool has_spare_descriptors(void) {
    int fds[SPARE_DESCRIPTORS], count = 0;

    while (count < SPARE_DESCRIPTORS && (fds[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(fds[i]);
    return count == SPARE_DESCRIPTORS;
}

bool quota_free_descriptors(struct store *store, uid_t uid) {
    bool evicted = false;

    while (!has_spare_descriptors() && evict_one(store, uid))
        evicted = true;
    return evicted;
}

static bool has_address_space(uint64_t bytes) {
    void *probe = mmap(NULL, MAX(bytes, 1), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return probe != MAP_FAILED && munmap(probe, MAX(bytes, 1)) == 0;
}

bool quota_free_address_space(struct store *store, uid_t uid, uint64_t bytes) {
    const struct producer *producer;
    uint64_t freeable = 0;
    bool evicted = false;

    DL_FOREACH(store->producers, producer)
        if (producer_is_gone(producer))
            freeable += geometry_bytes(&producer->region.geometry) + ledger_size(&producer->region.geometry);
    /* Nobody is evicted for what could never fit. */
    if (bytes > freeable && !has_address_space(bytes - freeable))
        return false;
    while (!has_address_space(bytes + SPARE_BYTES) && evict_one(store, uid))
        evicted = true;
    return evicted;
}
