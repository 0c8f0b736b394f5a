/* SPDX-License-Identifier: Apache-2.0 */
/* The one exchange on producer.sock, frozen like the layout.
 *
 * The producer sends a hello, with its memfd if it has made one or has one from an earlier daemon. The
 * daemon answers with a welcome, and a memfd if none was offered. Both then keep silent. The end of the
 * connection tells the producer that the daemon has gone, and the daemon to look whether the producer has. */
#pragma once

#include "common/shm/layout.h"

enum source {
    SOURCE_LIBRARY,
    SOURCE_RELAY,
    SOURCE_IMPORT,
    SOURCE_COUNT,
};

/* No daemon has had the memory that is offered. */
#define HELLO_NEW_MEMORY 1U
/* It has nothing but marks. If it is closed by a call, its process's relay has taken them all over. */
#define HELLO_MARKS 2U
/* That may yet happen. */
#define HELLO_PROVISIONAL 4U

/* No producer follows, and there is no answer: all that counts is `lineage` and `notice`. */
#define HELLO_NOTICE 8U

/* The sender, by the ids of its own pid namespace. It is zero before 1.2.0, and for a producer that stands
 * for another process. */
struct lineage {
    uint64_t pid_namespace; /* its inode, or 0 */
    int32_t pid;
    int32_t parent;
    int32_t group;
    uint32_t reserved;
};

enum notice_kind {
    NOTICE_END = 1, /* of the sender or its child, with a status as wait() gives it */
    NOTICE_KILL,    /* with the signal that it is about to send */
};

struct notice {
    uint64_t time_ns;
    uint32_t kind;
    int32_t target; /* as kill() takes it */
    uint32_t value;
    uint32_t reserved;
};

struct hello {
    uint64_t magic;
    uint32_t version;
    uint32_t source;
    struct geometry geometry;
    int32_t first_core; /* the host's number for nc_idx 0, or -1 */
    uint32_t flags;
    struct lineage lineage;
    struct notice notice;
    uint32_t reserved[2];
    char name[32]; /* of the program */
    char tag[128]; /* NEURON_PROCESS_TAG */
};

struct welcome {
    uint64_t magic;
    uint32_t version;
    uint32_t error; /* 0 or an errno */
};

static_assert(sizeof(struct hello) == 256, "handshake 1 is frozen");
static_assert(offsetof(struct hello, name) == 96, "handshake 1 is frozen");
static_assert(sizeof(struct welcome) == 16, "handshake 1 is frozen");
