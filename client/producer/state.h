/* SPDX-License-Identifier: Apache-2.0 */
/* What the workload's threads share with the link's: a producer, its lock, and its memory. */
#pragma once

#include "client/producer/thread.h"
#include "common/shm/handshake.h"
#include "common/shm/region.h"

#include <sys/un.h>

/* Before Linux 5.9, or where a sandbox forbids a second table, the workload may close our descriptors and
 * reuse their numbers. The inode tells whether a number is still ours. */
struct owned_fd {
    int number;
    dev_t device;
    ino_t inode;
};

struct link {
    struct sockaddr_un address;
    pthread_t thread;
    pid_t running_in; /* 0 if there is no thread; under producers_lock */

    struct bell bell;
    _Atomic bool stopping;
    _Atomic uint64_t asked;    /* how often link_ask() has been called */
    _Atomic uint64_t answered; /* how many of those `result` answers */
    _Atomic int result;        /* 0 while attached */
    _Atomic int failure;       /* the same, if that is a refusal or a lack of resources, and not an absence */

    /* The thread's own. */
    bool own_table;
    bool welcomed; /* on this socket */
    bool refused;  /* by the daemon, in the last attempt */
    struct owned_fd socket;
    struct owned_fd memory;
    bool has_warmed;
    uint32_t warm_slots[CORES_MAX];
    unsigned trims_left;
    uint64_t trim_heads[CORES_MAX + 2];
};

/* The values 0 and 1 are compiled into callers, through the public header. */
enum gate {
    GATE_OFF = 0,
    GATE_OPEN = 1,
    GATE_FORKED = 2, /* the region is the parent's, and only counts what this process misses */
};

struct nrtt_producer {
    /* All that emitting reads. The region does not change once the gate is open. */
    _Atomic uint32_t gate;
    struct region region;

    /* The link's. */
    struct hello hello;
    struct identity identity;
    struct placement placement;
    struct region refused_region; /* it stays mapped, for a writer that saw the gate open */

    /* Under producers_lock. */
    struct names names;
    int32_t worker_gids[CORES_MAX];
    uint64_t names_refused;
    uint32_t relay_state;
    uint64_t interrupted_ns;
    char relay_reason[RELAY_REASON_SIZE];
    struct link link;
    struct nrtt_producer *prev, *next;
};

/* One lock for all producers, which fork() takes too. Emitting never does, and nothing waits under it. Its
 * holder is sheltered, so a signal handler never finds it held by the thread that it has interrupted. */
struct shelter producers_lock(void);
void producers_unlock(const struct shelter *shelter);

#define LOCK_PRODUCERS_UNTIL_RETURN() \
    CLEANUP(producers_unlock) __attribute__((unused)) const struct shelter locked = producers_lock()

static inline bool producer_has_memory(const struct nrtt_producer *producer) {
    return producer->region.header != producer->refused_region.header;
}

int producer_map(struct nrtt_producer *producer, int fd);
void producer_unmap(struct nrtt_producer *producer);

/* Under producers_lock. Copies what is known of the relay to the header. */
void producer_publish_relay(const struct nrtt_producer *producer);

/* Fills in what was set before, and opens the gate, unless it is open. */
void producer_begin_capture(struct nrtt_producer *producer);

/* Closes the gate, after the daemon has refused memory that no daemon has had. */
void producer_drop_memory(struct nrtt_producer *producer);

/* Puts the slots out of reach of mlockall(), and of every writer, or brings them back. */
void producer_hide_rings(struct nrtt_producer *producer, bool hidden);

void producer_keep_sparse(struct nrtt_producer *producer);

/* Returns in how many milliseconds to call it again. */
int producer_warm(struct nrtt_producer *producer, int longest_ms);
