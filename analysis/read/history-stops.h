/* SPDX-License-Identifier: Apache-2.0 */
/* Private to history's reader: has its hangs and crashes judged again. Each daemon saw only its own host, so
 * its verdict merely says when to look. The snapshots that all hosts stored at that time go to a source of
 * their own. */
#pragma once

#include "analysis/read/history-files.h"

/* Set `reading`, and zero the rest. */
struct stored_stops {
    struct reading *reading;
    struct stored_stop *items;
    size_t count;
    size_t capacity;

    struct incident *incidents; /* by job and time */
    size_t incident_count;
    const char *host; /* of the present file */
};

void stored_stops_release(struct stored_stops *stops);

/* Takes over a stored verdict, whose cores are pinned. Fails only with -ENOMEM. */
int stored_stops_add(struct stored_stops *stops, struct finding *finding, uint64_t noticed_ns);

/* Once all rows have been read. Gives the source each verdict: as it was stored, unless other hosts add to
 * it. */
int stored_stops_judge(struct stored_stops *stops);
