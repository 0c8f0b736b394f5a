/* SPDX-License-Identifier: Apache-2.0 */
/* A producer's life: its options, what it is told before there is a daemon, fork and exit. */
#include "client/producer/producer.h"

#include "client/producer/link.h"
#include "common/base/clock.h"
#include "common/base/io.h"

#include <errno.h>
#include <utlist.h>

static struct nrtt_producer *producers;
static _Atomic pid_t process; /* that they belong to: vfork() and clone() run no handlers */
static struct shelter forking;

static void before_fork(void) {
    forking = producers_lock();
}

static void after_fork(void) {
    const struct shelter shelter = forking;

    producers_unlock(&shelter);
}

/* The child must neither write under its parent's pid nor hold its parent's connection open. */
static void after_fork_in_child(void) {
    struct nrtt_producer *producer;

    process = getpid();
    DL_FOREACH(producers, producer) {
        if (producer->gate == GATE_OPEN)
            producer->gate = GATE_FORKED;
        link_forget(&producer->link);
    }
    after_fork();
}

/* As a destructor, it comes after the workload's exit handlers, any of which may yet crash. */
__attribute__((destructor)) static void at_exit(void) {
    struct nrtt_producer *producer;

    if (process != getpid())
        return;

    LOCK_PRODUCERS_UNTIL_RETURN();
    DL_FOREACH(producers, producer)
        if (producer->gate == GATE_OPEN && producer->hello.source == SOURCE_LIBRARY)
            producer->region.header->closed = CLOSED_BY_EXIT;
}

static void watch_process(void) {
    process = getpid();
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    at_quick_exit(at_exit);
}

static struct placement placement_of(const struct origin *origin, uint32_t core_count) {
    struct placement placement = {.visible = origin->visible_cores};
    uint32_t first = (uint32_t)origin->first_core;

    if (origin->first_core >= 0 && core_set_at(&placement.visible, 0) < 0)
        for (uint32_t core = first; core < MIN(first + core_count, CORES_MAX); core++)
            core_set_add(&placement.visible, core);
    return placement;
}

static void stand_for(struct nrtt_producer *producer, const struct origin *origin) {
    struct identity *identity = &producer->identity;

    SET_STRING(producer->hello.name, origin->name);
    SET_STRING(producer->hello.tag, origin->tag);
    producer->hello.first_core = origin->first_core;
    producer->placement = placement_of(origin, producer->hello.geometry.core_count);
    producer->interrupted_ns = origin->interrupted_ns;
    *identity = (struct identity){
        .rank = origin->rank,
        .world_size = origin->world_size,
        .restart = origin->restart,
        .pid = origin->pid,
        .state = origin->state,
        .ended_ns = origin->ended_ns,
        .dropped = origin->dropped,
    };
    SET_STRING(identity->job_id, origin->job_id);
    SET_STRING(identity->pod, origin->pod);
    SET_STRING(identity->namespace, origin->namespace);
    SET_STRING(identity->host, origin->host);
    SET_STRING(identity->boot, origin->boot);
}

static void enlist(struct nrtt_producer *producer) {
    LOCK_PRODUCERS_UNTIL_RETURN();
    DL_APPEND(producers, producer);
}

/* In a forked child, the memory is the parent's, even where the gate had yet to open. */
static int start(struct nrtt_producer *producer) {
    LOCK_PRODUCERS_UNTIL_RETURN();
    if (!producer->link.running_in) {
        producer->gate = GATE_OFF;
        producer_unmap(producer);
    }
    return link_start(producer);
}

/* Returns a refusal, or a failure of our own. That there is no daemon is neither. */
static int attach_first(struct nrtt_producer *producer) {
    int r = start(producer);

    if (r < 0)
        return r;
    link_ask(&producer->link);
    return producer->link.failure;
}

static int open_with(struct nrtt_producer **ret, const struct geometry *geometry, enum source source,
                     const struct origin *origin, uint32_t flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct sockaddr_un address;

    if (!ret || !geometry_valid(geometry))
        return -EINVAL;
    int r = socket_address(runtime_dir(), PRODUCER_SOCKET, &address);
    if (r < 0)
        return r;

    struct nrtt_producer *producer = calloc(1, sizeof(*producer));
    if (!producer)
        return -ENOMEM;
    producer->hello =
        (struct hello){LAYOUT_MAGIC, LAYOUT_VERSION, source, .geometry = *geometry, .flags = flags};
    if (origin)
        stand_for(producer, origin);
    else
        environment_describe(&producer->hello, &producer->identity, &producer->placement);
    if (flags & HELLO_MARKS) {
        producer->identity.rank = -1;
        producer->identity.world_size = 0;
    }
    memset(producer->worker_gids, 0xff, sizeof(producer->worker_gids));
    producer->link.address = address;
    link_init(&producer->link);

    job_note_signals();
    SHELTER_UNTIL_RETURN();
    pthread_once(&once, watch_process);
    enlist(producer);
    r = attach_first(producer);
    if (r < 0)
        nrtt_close(producer);
    else
        *ret = producer;
    return r;
}

int producer_open_as(struct nrtt_producer **ret, const struct geometry *geometry, enum source source,
                     const struct origin *origin) {
    return open_with(ret, geometry, source, origin, 0);
}

int producer_open_for_marks(struct nrtt_producer **ret, const struct geometry *geometry, bool provisional) {
    return open_with(ret, geometry, SOURCE_LIBRARY, NULL,
                     HELLO_MARKS | (provisional ? HELLO_PROVISIONAL : 0));
}

int producer_open(struct nrtt_producer **ret, const struct geometry *geometry, enum source source,
                  const char *name) {
    struct origin origin = ORIGIN_UNKNOWN;

    SET_STRING(origin.name, name ? name : "");
    return producer_open_as(ret, geometry, source, name ? &origin : NULL);
}

/* Takes the options of a caller built against an older or a newer header. */
static int copy_options(struct nrtt_options *copy, const struct nrtt_options *options) {
    if (!options)
        return 0;
    if (options->size > 4096 || (options->size > 0 && options->size < sizeof(options->size)))
        return -EINVAL;
    for (size_t i = sizeof(*options); i < options->size; i++)
        if (((const char *)options)[i] != 0)
            return -E2BIG;
    /* With no size, the options are taken to be the two that every caller has. */
    memcpy(copy, options,
           options->size ? MIN(options->size, sizeof(*copy)) : offsetof(struct nrtt_options, cost_events));
    return 0;
}

static uint32_t slots_for(uint64_t requested, uint32_t fallback) {
    if (requested == 0)
        return fallback;
    return requested < RING_SIZE_MIN ? 0 : ring_size_for(requested);
}

EXPORT int nrtt_open(struct nrtt_producer **ret, const struct nrtt_options *options) {
    struct nrtt_options given = {0};
    int r = copy_options(&given, options);

    if (r < 0)
        return r;

    struct geometry geometry = {
        .core_count = given.core_count ? given.core_count : MAX(environment_core_count(), 1),
        .core_slots = slots_for(given.events_per_core, RING_SIZE_DEFAULT),
    };
    geometry.cost_slots = slots_for(given.cost_events, geometry.core_slots);
    return producer_open(ret, &geometry, SOURCE_LIBRARY, NULL);
}

static void forget(struct nrtt_producer *producer) {
    LOCK_PRODUCERS_UNTIL_RETURN();
    DL_DELETE(producers, producer);
}

void producer_abandon(struct nrtt_producer *producer) {
    if (!producer)
        return;

    SHELTER_UNTIL_RETURN();
    link_stop(&producer->link);
    forget(producer);
    producer_unmap(producer);
    region_unmap(&producer->refused_region);
    names_release(&producer->names);
    free(producer);
}

static void set_closed(struct nrtt_producer *producer, enum closed closed) {
    LOCK_PRODUCERS_UNTIL_RETURN();
    if (producer->gate == GATE_OPEN)
        producer->region.header->closed = closed;
}

EXPORT void nrtt_close(struct nrtt_producer *producer) {
    if (producer)
        set_closed(producer, CLOSED_BY_CALL);
    producer_abandon(producer);
}

void producer_withdraw(struct nrtt_producer *producer) {
    set_closed(producer, CLOSED_BY_CALL);
    link_stop(&producer->link);
    forget(producer);
}

void producer_set_exiting(struct nrtt_producer *producer, bool exiting) {
    set_closed(producer, exiting ? CLOSED_BY_EXIT : CLOSED_NOT);
}

EXPORT int nrtt_attach(struct nrtt_producer *producer) {
    int r = producer ? start(producer) : -EINVAL;

    return r < 0 ? r : link_ask(&producer->link);
}

uint64_t producer_intern(struct nrtt_producer *producer, struct text name) {
    uint64_t id = 0;

    LOCK_PRODUCERS_UNTIL_RETURN();
    int r = names_add(&producer->names, name, &id);
    producer->names_refused += r < 0;
    if (producer->gate == GATE_OPEN) {
        if (r > 0)
            region_publish_name(&producer->region, name);
        producer->region.header->misses[MISS_NAME] = producer->names_refused;
    }
    return id;
}

EXPORT uint64_t nrtt_intern(struct nrtt_producer *producer, const char *name) {
    return producer && name ? producer_intern(producer, text_of(name)) : 0;
}

EXPORT int nrtt_set_worker_gid(struct nrtt_producer *producer, uint32_t nc_idx, int32_t gid) {
    if (!producer)
        return 0;
    if (nc_idx >= producer->hello.geometry.core_count)
        return -ERANGE;

    LOCK_PRODUCERS_UNTIL_RETURN();
    producer->worker_gids[nc_idx] = gid;
    if (producer->gate == GATE_OPEN)
        producer->region.header->worker_gids[nc_idx] = gid;
    return 0;
}

static uint64_t interruption_after(const struct nrtt_producer *producer, enum relay_state state) {
    if (state == RELAY_CAPTURING)
        return producer->interrupted_ns == UINT64_MAX ? clock_ns(CLOCK_REALTIME) : producer->interrupted_ns;
    return state == RELAY_COPYING || producer->relay_state == RELAY_CAPTURING ? UINT64_MAX
                                                                              : producer->interrupted_ns;
}

void producer_set_relay_state(struct nrtt_producer *producer, enum relay_state state, const char *reason) {
    LOCK_PRODUCERS_UNTIL_RETURN();
    producer->interrupted_ns = interruption_after(producer, state);
    producer->relay_state = state;
    SET_STRING(producer->relay_reason, reason);
    if (producer->gate == GATE_OPEN)
        producer_publish_relay(producer);
}

void producer_set_relay_cpu(struct nrtt_producer *producer, uint64_t cpu_ns) {
    if (producer->gate == GATE_OPEN)
        producer->region.header->relay_cpu_ns = cpu_ns;
}
