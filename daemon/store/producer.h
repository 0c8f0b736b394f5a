/* SPDX-License-Identifier: Apache-2.0 */
/* One producer, as the daemon holds it: its rings, which it may have filled with anything, and the daemon's
 * own ledger of them. */
#pragma once

#include "analysis/model/origin.h"
#include "common/base/clock.h"
#include "common/shm/region.h"
#include "daemon/store/state.h"

#include <sys/socket.h>

/* How long a reader waits for a slot that has been reserved and not written: once or twice this. */
#define UNFINISHED_WAIT_NS NS_PER_SEC

struct ring_notes {
    uint64_t settled;  /* tickets before this have had their time to be written */
    uint64_t settling; /* the head at `settling_ns`, and the next value of `settled` */
    uint64_t checked;  /* tickets before this have been counted if their phase was wrong */
};

struct producer {
    uint64_t id; /* the inode of its memfd, and so the same under every daemon until the host reboots */
    int fd;
    int pidfd;            /* see ending.h; often -1 */
    struct region region; /* unmapped on eviction */
    struct ledger *ledger;
    struct names names;
    uint64_t bytes; /* what it counts for against the limits */
    uint64_t worth; /* once it has exited */
    bool marked;    /* its memory has been seen to carry the lock of presence.h */
    bool withdrawn; /* its marks have moved to another producer, so nobody has lost them */
    bool watched;   /* the monitor has taken it up, though it may have forgotten it since */
    bool followed;  /* by a later producer of the same process */
    bool doomed;    /* for quota.c, while it plans */
    uint64_t settling_ns;
    uint64_t events_at_hang_up;
    uint64_t ended_ns; /* Unix time, or 0 */

    /* What it has said of itself. producer_origin() has the whole. */
    bool identified;
    struct origin origin;
    struct placement placement;
    char step[32];   /* of its Slurm job */
    char label[320]; /* ", rank 3, job 17", for messages */

    unsigned references;
    struct producer *prev, *next;
    struct ring_notes notes[];
};

size_t ledger_size(const struct geometry *geometry);

/* Maps both files, and keeps a copy of the first descriptor. -EBADF if either is not what it should be. */
int producer_new(struct producer **ret, int rings_fd, int ledger_fd, const struct geometry *geometry);

static inline struct producer *producer_ref(struct producer *producer) {
    producer->references++;
    return producer;
}

void producer_unref(struct producer *producer);
DEFINE_CLEANUP(struct producer *, producer_unref)

/* Lets go of the rings at once, whoever still has a reference. */
void producer_drop_rings(struct producer *producer);

static inline enum producer_state producer_state(const struct producer *producer) {
    return producer->ledger->state;
}

static inline bool producer_is_gone(const struct producer *producer) {
    return producer_state(producer) >= PRODUCER_EXITED;
}

static inline bool producer_has_only_marks(const struct producer *producer) {
    return producer->ledger->hello.flags & HELLO_MARKS;
}

/* Its events are served, but nothing vouches for its capture or its end. A relay says who it is before it
 * writes, so only rings that 1.0.0 stored stay so. */
static inline bool producer_is_nameless_relay(const struct producer *producer) {
    return producer->ledger->hello.source == SOURCE_RELAY && !producer->identified;
}

/* The processes of one saved trace are producers of one `nrt-tracectl import`. */
static inline bool producer_same_import(const struct producer *first, const struct producer *second) {
    const struct ledger *a = first->ledger, *b = second->ledger;

    return a->hello.source == SOURCE_IMPORT && b->hello.source == SOURCE_IMPORT && a->pid == b->pid &&
           a->uid == b->uid;
}

static inline uint32_t producer_core_count(const struct producer *producer) {
    return producer->ledger->hello.geometry.core_count;
}

static inline uint64_t producer_head(const struct producer *producer, uint32_t core) {
    return producer->ledger->heads[core];
}

static inline uint64_t producer_oldest(const struct producer *producer, uint32_t core) {
    return saturating_sub(producer_head(producer, core), producer->ledger->hello.geometry.core_slots);
}

/* The pid to show and to filter by, which for an imported or simulated process is its own. The limits and
 * permissions go by the ledger's. */
static inline uint32_t producer_pid(const struct producer *producer) {
    return producer->origin.pid ? producer->origin.pid : producer->ledger->pid;
}

/* -1 if the core has none, or the producer has been evicted. */
static inline int32_t producer_worker_gid(const struct producer *producer, uint32_t core) {
    const struct region_header *header = producer->region.header;

    return header ? atomic_load_explicit(&header->worker_gids[core], memory_order_relaxed) : -1;
}

/* For LOG(). */
#define PRODUCER_PEER(producer)                                                                      \
    (&(struct log_producer){{.pid = (pid_t)(producer)->ledger->pid, .uid = (producer)->ledger->uid}, \
                            &(producer)->origin})
#define PRODUCER_FORMAT "%s (pid %u%s)"
#define PRODUCER_ARG(producer) \
    PRINTABLE(text_of((producer)->ledger->hello.name)), producer_pid(producer), (producer)->label

void producer_set_state(struct producer *producer, enum producer_state state, uint64_t now_ns);

/* Brings `bytes` up to date: all that a live producer could fill, or what an exited one has filled,
 * and the daemon's copy of its names. */
void producer_measure(struct producer *producer);

/* Takes in the heads and the new names. -EBADMSG, once, when it finds what no library could have written;
 * the heads then stay where they were for good. */
int producer_refresh(struct producer *producer, uint64_t now_ns);

/* What the producer says of itself, made safe to show and to add up. */
uint64_t producer_misses(const struct producer *producer, enum miss kind);
enum relay_state producer_relay_state(const struct producer *producer);
uint64_t producer_relay_cpu_ns(const struct producer *producer);
bool producer_has_closed(const struct producer *producer); /* or is exiting in good order */
void producer_relay_reason(const struct producer *producer, char ret[RELAY_REASON_SIZE]);

/* The copy of a built-in cursor's position that stays with the rings, for a daemon without an fd store. */
struct position producer_load_bookmark(const struct producer *producer, uint32_t core, uint32_t bookmark);
void producer_save_bookmark(struct producer *producer, uint32_t core, uint32_t bookmark,
                            const struct position *position);

static inline uint64_t position_next(const struct position *position) {
    return position->origin + position->read + position->lost + position->invalid;
}
