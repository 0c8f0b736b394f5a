/* SPDX-License-Identifier: Apache-2.0 */
/* Decides who has libnrt's one capture: the relay, whenever the workload does not want it.
 *
 * The hooks only record what the workload does, from any thread. These functions bring libnrt, the rings and
 * what `status` shows into line with that. They are for one thread at a time, which relay.c chooses. */
#pragma once

#include "client/relay/libnrt.h"
#include "client/relay/settings.h"

#include <stdatomic.h>

/* What is to be done once. */
enum chore {
    CHORE_DRAIN = 1,          /* the relay's capture */
    CHORE_DRAIN_WORKLOAD = 2, /* the workload's, which is about to be discarded */
    CHORE_NEW_CAPTURE = 4,    /* the workload has started or stopped one */
    CHORE_END_SESSION = 8,
};

/* A fetch of the workload's. */
struct errand {
    __typeof__(nrt_sys_trace_fetch_events) *fetch;
    char **buffer;
    size_t *size;
    const void *options;
    int status;
    _Atomic bool done;
};

struct workload {
    const struct libnrt *_Atomic libnrt; /* from nrt_init() to nrt_close() */
    _Atomic bool exiting;                /* libnrt's destructors are about to run */
    _Atomic unsigned leaving;            /* threads in _exit() or exec() */
    _Atomic unsigned locking;            /* threads in mlockall() */
    _Atomic unsigned calls;              /* that the relay steps aside for */
    _Atomic bool traces;
    _Atomic bool filters_types;
    _Atomic bool inspects;

    _Atomic unsigned chores;
    struct errand *_Atomic errand;
};

extern struct workload workload;

/* It fetches only if arbiter_has_session() was true before, which is to say on the relay's own thread. */
void arbiter_settle(void);

/* Whether there is work for a thread. */
bool arbiter_has_session(void);

/* Whether anything that is sent reaches a daemon, now or later. */
bool arbiter_has_daemon(void);

/* NULL if the session relays nothing. */
const struct relay_settings *arbiter_settings(void);

/* How often to ask for CHORE_DRAIN. */
uint64_t arbiter_poll_ns(void);

/* Whether this was the session's first fetch, since the last call. */
bool arbiter_take_first_fetch(void);

void arbiter_set_cpu_time(uint64_t cpu_ns);

/* For want of a thread. */
void arbiter_give_up(int r);

/* In the child of a fork, whose parent's thread may have been in the middle of anything. */
void arbiter_forget_session(void);
