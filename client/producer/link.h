/* SPDX-License-Identifier: Apache-2.0 */
/* The thread that finds the daemon, and finds it again.
 *
 * It has a table of descriptors of its own. So the workload cannot close its socket or its memory, a child
 * does not inherit them, and the workload's own descriptors get the numbers that they would get anyway. */
#pragma once

#include "client/producer/thread.h"
#include "common/shm/layout.h"

#include <sys/un.h>

struct nrtt_producer;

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

void link_init(struct link *link);

/* Under producers_lock. Does nothing if the thread is running. */
int link_start(struct nrtt_producer *producer);

/* Has the thread try now, and returns 0 or the reason why there is no daemon: -ETIMEDOUT if it has yet to
 * answer. */
int link_ask(struct link *link);

/* Why the last attempt could not reach a daemon, if that is no absence and will hardly pass by itself, or 0.
 */
int link_obstacle(const struct link *link);

void link_stop(struct link *link);

/* In the child of a fork. */
void link_forget(struct link *link);
