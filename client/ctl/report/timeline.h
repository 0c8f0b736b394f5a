/* SPDX-License-Identifier: Apache-2.0 */
/* A trace laid out for a viewer: processes, their tracks, and what each track shows.
 *
 * Viewers want an origin before the first event and tracks in order, and both are known only at the end.
 * So each track is a pile of slices, whose texts are the "name", "cat" and "args" that will be written. */
#pragma once

#include "analysis/judge/judge.h"
#include "client/ctl/report/items.h"
#include "client/ctl/report/sorter.h"
#include "common/trace/writer.h"

/* In the order in which a process lists them. */
enum track_kind {
    TRACK_THREAD,
    TRACK_PHYSICAL_CORE,
    TRACK_COLLECTIVES,
    TRACK_DEVICE, /* whatever else has a device time but no physical core */
    TRACK_COUNTERS,
};

enum slice_kind {
    SLICE_SPAN,
    SLICE_INSTANT,
    SLICE_COUNTER,
};

/* The label of a slice is one more than a type's code, if its text leaves out that type's name and all up to
 * the number of its core. That makes the sorter's file a quarter smaller. */
#define LABEL_NONE 0U
#define CATEGORY_OPENING ",\"cat\":\"nc"

/* A multiple of this many nanoseconds is, in microseconds, exactly a double. */
#define BINARY_STEP_NS 125U

struct shown_process {
    const struct process *process; /* the key */
    struct core_list cores;        /* those that have items */
    uint32_t index;                /* in the order of appearance */
    uint32_t number;               /* for the viewer: the pid, if there is one and no other process has it */
    UT_hash_handle hh;
};

struct track {
    /* It has no padding. */
    struct track_key {
        const struct shown_process *process;
        uint64_t id;       /* of the thread or the physical core */
        uint32_t nc_idx;   /* 0 for a thread, which may serve several */
        uint16_t kind;     /* enum track_kind */
        uint16_t unsynced; /* its times are the device's own */
    } key;
    struct pile *pile;
    uint64_t first_ns;
    bool is_uneven; /* not all its times are a multiple of BINARY_STEP_NS apart */
    UT_hash_handle hh;
};

struct timeline {
    struct items items;
    struct sorter sorter;
    struct shown_process *processes;
    struct track *tracks; /* at the end, in the order in which to show them */
    uint64_t origin_ns;   /* of the tracks on host time */

    /* While reading. */
    struct track *recent_tracks[16];
    struct writer writer;
};

/* Fills in a zeroed timeline. */
int timeline_read(struct timeline *timeline, char *const *operands, struct error *error);
void timeline_release(struct timeline *timeline);
