/* SPDX-License-Identifier: Apache-2.0 */
/* Asks the judge about this host's cores, and logs, counts and saves the evidence of what is new. */
#pragma once

#include "daemon/monitor/verdicts.h"
#include "daemon/spool/evidence.h"

struct monitor;
struct watched;

/* Set `evidence`, and zero the rest. Times are monotonic. */
struct incidents {
    struct evidence *evidence;
    uint64_t stalls_checked_ns;
    uint64_t judged_ns;
    uint64_t stragglers_judged_ns;

    uint64_t death_seen_ns; /* the first that has not been judged yet */

    struct verdicts verdicts;
};

void incidents_release(struct incidents *incidents);

/* At the end of a pass: for each process that had not ended before it, and then once. */
void incidents_note(struct monitor *monitor, struct watched *process);
void incidents_report(struct monitor *monitor);
