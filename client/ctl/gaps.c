/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/gaps.h"

#include <errno.h>

/* Past this many cores the table starts afresh, so that memory does not grow with the file. */
#define NUMBERINGS_MAX 16384U

struct core_key {
    uint64_t producer;
    uint32_t pid;
    uint32_t nc_idx;
};

struct numbering {
    struct core_key key;
    uint64_t lowest;
    uint64_t highest;
    uint64_t count;
    UT_hash_handle hh;
};

void gaps_release(struct gaps *gaps) {
    HASH_RELEASE(gaps->cores, free);
    gaps->latest = NULL;
}

uint64_t gaps_count(const struct gaps *gaps) {
    uint64_t missing = gaps->settled;

    for (const struct numbering *core = gaps->cores; core; core = core->hh.next)
        missing = saturating_add(missing, saturating_sub(core->highest - core->lowest, core->count - 1));
    return missing;
}

static struct numbering *find_or_add(struct gaps *gaps, const struct core_key *key) {
    struct numbering *core;

    HASH_FIND(hh, gaps->cores, key, sizeof(*key), core);
    if (core)
        return core;
    if (HASH_COUNT(gaps->cores) == NUMBERINGS_MAX) {
        gaps->settled = gaps_count(gaps);
        gaps_release(gaps);
    }

    CLEANUP(freep) struct numbering *added = malloc(sizeof(*added));
    if (!added)
        return NULL;
    *added = (struct numbering){.key = *key, .lowest = UINT64_MAX};
    HASH_ADD(hh, gaps->cores, key, sizeof(*key), added);
    return HASH_ADDED(added) ? TAKE_PTR(added) : NULL;
}

int gaps_add(struct gaps *gaps, const struct event *event) {
    const struct core_key key = {event->producer, event->pid, event->record.nc_idx};
    uint64_t id = event->record.nc_local_id;

    if (id == 0)
        return 0;
    if (!gaps->latest || memcmp(&gaps->latest->key, &key, sizeof(key)) != 0)
        gaps->latest = find_or_add(gaps, &key);

    struct numbering *core = gaps->latest;
    if (!core)
        return -ENOMEM;
    core->lowest = MIN(core->lowest, id);
    core->highest = MAX(core->highest, id);
    core->count++;
    return 0;
}
