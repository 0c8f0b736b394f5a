/* SPDX-License-Identifier: Apache-2.0 */
/* Counts the events that a saved trace lacks. Each core of a process numbers its events one by one, so
 * whatever is missing between its lowest and highest nc_local_id was lost or filtered out. */
#pragma once

#include "common/event/event.h"

/* A zeroed one is empty. */
struct gaps {
    struct numbering *cores;
    struct numbering *latest;
    uint64_t settled; /* what was missing from cores that have been forgotten */
};

void gaps_release(struct gaps *gaps);

/* 0 or -ENOMEM. */
int gaps_add(struct gaps *gaps, const struct event *event);

uint64_t gaps_count(const struct gaps *gaps);
