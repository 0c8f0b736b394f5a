/* SPDX-License-Identifier: Apache-2.0 */
/* The drain that follows every core, on a cursor of its own. It keeps the metrics, the recent executions and
 * the open spans, and puts them before the judge. */
#pragma once

#include "analysis/model/job-key.h"
#include "daemon/history/stops.h"
#include "daemon/loop/timer.h"
#include "daemon/monitor/clock-step.h"
#include "daemon/monitor/exits.h"
#include "daemon/monitor/incident.h"
#include "daemon/monitor/meter.h"
#include "daemon/monitor/open-findings.h"
#include "daemon/store/scan.h"

/* A process is watched for as long as the store holds it, so that a brief snapshot can tell of a job that has
 * ended. The metrics show it only for MetricsLinger. */
struct watched {
    uint64_t id;
    struct producer *producer; /* a reference, which may outlast its eviction */
    struct process process;    /* as of the last pass */
    struct tracker tracker;    /* its context is the monitor */
    uint64_t watched_ns;       /* monotonic: when its first event was read */
    uint64_t relay_cpu_ns;
    uint64_t usage_recorded_ns; /* Unix time up to which the history has its usage */
    struct stops stops;
    struct fact_reader fact_reader;
    struct known_exit exit;
    uint32_t meter_count;
    bool ended;     /* it has gone, and its last events have been read */
    bool concluded; /* in this pass */
    bool shown;
    UT_hash_handle hh;
    struct meter *meters[]; /* by core; NULL until it has had an event */
};

struct monitor {
    struct timer *timer;
    struct drain drain;
    struct cursor *cursor;
    struct scan scan;
    struct watched *processes; /* oldest first */
    struct incidents incidents;
    struct open_findings open_findings;
    struct recorder recorder;
    struct clock_step clock_step;
    uint64_t whole_since_ns; /* Unix time from which it has every process that ran */
    uint64_t usage_minute;   /* in which the history was last given everyone's usage */
    struct latency *latencies;
    struct oom_kills oom_kills;
    struct driver *driver; /* NULL until it is first read */

    bool in_pass;
    bool asked;         /* for a pass, by a client */
    bool ticked;        /* this pass is the timer's */
    uint64_t passes;    /* that have ended */
    uint64_t opened_ns; /* monotonic, as is the next */
    uint64_t pass_began_ns;
    /* Unix time at which the present pass began, and the last that has ended. All before that has been read.
     */
    uint64_t pass_time_ns;
    uint64_t now_ns;
};

#define SHOWN_FOREACH(each, monitor, job)                                               \
    for (const struct watched *each = (monitor)->processes; each; each = each->hh.next) \
        if (each->shown && each->meter_count > 0 && job_id_matches(each->process.origin.job_id, job))

#define METER_FOREACH(meter, process)                                                   \
    for (uint32_t core_ = 0; core_ < producer_core_count((process)->producer); core_++) \
        if (((meter) = (process)->meters[core_]))

void monitor_open(struct monitor *monitor, struct timer *timer, struct evidence *evidence);
/* It reads no more, but can give snapshots until it is released. */
void monitor_close(struct monitor *monitor);
void monitor_release(struct monitor *monitor);

/* Asks for a pass. The figures hold every event so far once monitor_advance() has reached the result. */
uint64_t monitor_ask(struct monitor *monitor);

/* Does some of the work towards that pass, and returns whether it has ended. */
bool monitor_advance(struct monitor *monitor, uint64_t pass);

/* Hides the processes that ended more than MetricsLinger ago, and forgets those that the store has too. */
void monitor_expire(struct monitor *monitor);

/* NULL if it has had no event or fact, or there was no room for it. */
struct watched *monitor_find(const struct monitor *monitor, const struct producer *producer);

static inline bool watched_is_import(const struct watched *process) {
    return process->producer->ledger->hello.source == SOURCE_IMPORT;
}
