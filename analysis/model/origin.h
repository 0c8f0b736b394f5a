/* SPDX-License-Identifier: Apache-2.0 */
/* Whose events these are. An origin travels with the events of one process, from the daemon through every
 * file to the judge, so that nothing downstream has to guess. */
#pragma once

#include "common/base/error.h"
#include "common/json/build.h"
#include "common/shm/handshake.h"

enum process_state {
    PROCESS_UNKNOWN, /* the input does not say */
    PROCESS_LIVE,
    PROCESS_CLOSED, /* it closed its producer, or left by exit() or _exit() */
    PROCESS_DIED,   /* it ended in any other way */
};

/* A plain value. Its strings end in NUL, are empty where unknown, and may hold any other bytes. */
struct origin {
    char host[256];
    char boot[40];
    uint64_t producer; /* the daemon's id for it, which is unique within a boot; 0 if unknown */
    uint32_t pid;      /* 0 if unknown */
    uint32_t uid;
    char name[32]; /* of the program */
    char tag[128]; /* NEURON_PROCESS_TAG */

    char job_id[128];
    int32_t rank;        /* from the environment, or -1; a core's worker_gid comes before it */
    uint32_t world_size; /* 0 if unknown */
    uint32_t restart;    /* how often the launcher has restarted the job */
    char pod[256];
    char namespace[64];
    int32_t first_core;            /* the host's number for nc_idx 0, or -1 */
    struct core_set visible_cores; /* one for each nc_idx; empty if they follow each other */

    enum process_state state;
    /* Unix times at which it was first seen, and submitted its first execution. 0 unless a daemon saw both.
     */
    uint64_t began_ns;
    uint64_t ready_ns;
    uint64_t ended_ns; /* Unix time at which it was seen to end, or 0 */

    /* Unix time up to which stops may have gone unrecorded, as when a profiler took the capture. UINT64_MAX
     * while that lasts. A span that began before it and is still open proves nothing. */
    uint64_t interrupted_ns;
    uint64_t dropped; /* events that never reached its rings */
};

#define ORIGIN_UNKNOWN ((struct origin){.rank = -1, .first_core = -1})

extern const char *const process_state_names[PROCESS_DIED + 1];

/* Adds its members to an open object. */
void origin_put(struct json *json, const struct origin *origin);
/* Takes one compact object. Fails with -EBADMSG. */
int origin_read(struct text object, struct origin *ret, struct error *error);
