/* SPDX-License-Identifier: Apache-2.0 */
/* What the monitor's parts share. Each has its member of the monitor, and the header of its name. */
#pragma once

#include "analysis/model/job-key.h"
#include "daemon/history/recorder.h"
#include "daemon/loop/timer.h"
#include "daemon/monitor/watched.h"
#include "daemon/store/scan.h"

struct clock_step {
    int64_t known_ns; /* the sum of the steps that have been followed */
    int64_t size_ns;  /* of the last, while events from before it may still come; otherwise 0 */
    uint64_t seen_ns; /* monotonic */
};

/* The kernel tells a daemon without privileges only how many processes the OOM killer has killed. Zeroed,
 * nothing is known. */
struct oom_kills {
    uint64_t total;
    uint64_t read_ns; /* Unix time, as is the next; 0 while no process is watched */
    /* The latest rises, as long as they follow closely on each other. */
    struct interval time;
    uint64_t count;
};

/* The findings of the last verdict, so that each is reported once. Zeroed, it is empty. */
struct verdicts {
    struct known_finding *known;
    size_t count;
    size_t capacity;
};

/* Set `evidence`, and zero the rest. Times are monotonic. */
struct incidents {
    struct evidence *evidence;
    uint64_t stalls_checked_ns;
    uint64_t judged_ns;
    uint64_t stragglers_judged_ns;

    uint64_t death_seen_ns; /* the first that has not been judged yet */

    struct verdicts verdicts;
};

/* A zeroed one is empty. */
struct open_findings {
    struct tracked_finding *tracked;
    struct watcher *watchers;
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

/* NULL if it has had no event or fact, or there was no room for it. */
struct watched *monitor_find(const struct monitor *monitor, const struct producer *producer);

/* Asks for a pass. The figures hold every event so far once monitor_advance() has reached the result. */
uint64_t monitor_ask(struct monitor *monitor);
