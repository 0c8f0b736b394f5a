/* SPDX-License-Identifier: Apache-2.0 */
/* The drain that keeps the metrics and looks out for trouble, on a cursor of its own. */
#pragma once

#include "daemon/monitor/meter.h"
#include "daemon/spool/evidence.h"

struct process {
    uint64_t id;
    struct producer *producer; /* a reference, which may outlast its eviction */
    struct pairing pairing;
    uint32_t meter_count;
    bool drops_upstream; /* so a gap in nc_local_id is a sign of loss */
    uint64_t ended_ns;   /* Unix time; 0 until it has gone and its last events have been read */
    UT_hash_handle hh;
    struct meter *meters[]; /* by core; NULL until it has had an event */
};

struct monitor {
    struct timer *timer;
    struct evidence *evidence;
    struct drain drain;
    struct cursor *cursor;
    struct scan scan;
    struct process *processes; /* oldest first */

    bool in_pass;
    bool asked;         /* for a pass, by a client */
    bool ticked;        /* this pass is the timer's */
    uint64_t passes;    /* that have ended */
    uint64_t opened_ns; /* monotonic, as are the next two */
    uint64_t pass_began_ns;
    uint64_t stalls_checked_ns;
};

#define METER_FOREACH(meter, process)                                                   \
    for (uint32_t core_ = 0; core_ < producer_core_count((process)->producer); core_++) \
        if (((meter) = (process)->meters[core_]))

void monitor_open(struct monitor *monitor, struct timer *timer, struct evidence *evidence);
void monitor_close(struct monitor *monitor);

/* Asks for a pass. The figures hold every event so far once `passes` has reached the result. */
uint64_t monitor_ask(struct monitor *monitor);

/* Does some of the work that is due. Returns whether there is more. */
bool monitor_step(struct monitor *monitor);

/* Forgets the processes that ended more than MetricsLinger ago. */
void monitor_expire(struct monitor *monitor);

/* The host's number for a core, if the process has said where its own begin. */
uint32_t process_neuroncore(const struct process *process, const struct meter *meter);

/* The Unix time against which the ages of its open spans are taken. It stops when the process does. */
uint64_t process_now(const struct process *process);

/* 0 if there is none, or the process has ended. */
uint64_t process_oldest_open_age(const struct process *process, struct meter *meter);
