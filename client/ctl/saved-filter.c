/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/saved-filter.h"

#include "common/span/cores.h"

#include <errno.h>

/* Past this many cores the table starts afresh, so that memory does not grow with the file. */
#define SAVED_CORES_MAX 16384U

struct saved_core {
    struct core_key key;
    struct filter_clock clock;
    /* Of the clock's last event. */
    uint64_t last_id;
    int32_t worker_gid;

    uint64_t lowest;
    uint64_t highest;
    uint64_t count;
    UT_hash_handle hh;
};

void saved_filter_release(struct saved_filter *saved) {
    HASH_RELEASE(saved->cores, free);
    saved->latest = NULL;
}

uint64_t saved_filter_missing(const struct saved_filter *saved) {
    uint64_t missing = saved->settled;

    for (const struct saved_core *core = saved->cores; core; core = core->hh.next)
        if (core->count > 0)
            missing = saturating_add(missing, saturating_sub(core->highest - core->lowest, core->count - 1));
    return missing;
}

static struct saved_core *find_or_add(struct saved_filter *saved, const struct core_key *key) {
    struct saved_core *core;

    HASH_FIND(hh, saved->cores, key, sizeof(*key), core);
    if (core)
        return core;
    if (HASH_COUNT(saved->cores) == SAVED_CORES_MAX) {
        saved->settled = saved_filter_missing(saved);
        saved_filter_release(saved);
    }

    CLEANUP(freep) struct saved_core *added = malloc(sizeof(*added));
    if (!added)
        return NULL;
    *added = (struct saved_core){.key = *key, .lowest = UINT64_MAX};
    HASH_ADD(hh, saved->cores, key, sizeof(*key), added);
    return HASH_ADDED(added) ? TAKE_PTR(added) : NULL;
}

/* A file may have cores that no list can name, and they are wanted when there is no list. */
static bool wants_core(const struct core_set *cores, uint32_t nc_idx) {
    return core_set_has(cores, nc_idx) || memcmp(cores, &CORE_SET_ALL, sizeof(*cores)) == 0;
}

static void count(struct saved_core *core, uint64_t id) {
    core->lowest = MIN(core->lowest, id);
    core->highest = MAX(core->highest, id);
    core->count++;
}

/* Where a file names no producers, several share a key, and each has a device clock of its own. */
static bool is_too_old(const struct filter *filter, struct saved_core *core, const struct event *event) {
    if (event->record.nc_local_id < core->last_id || event->worker_gid != core->worker_gid)
        core->clock = (struct filter_clock){0};
    core->last_id = event->record.nc_local_id;
    core->worker_gid = event->worker_gid;
    return filter_is_too_old(filter, &core->clock, event);
}

int saved_filter_take(struct saved_filter *saved, const struct event *event) {
    const struct core_key key = {event->producer, event->pid, event->record.nc_idx};
    const struct filter *filter = saved->filter;

    if ((filter->pid && filter->pid != key.pid) || !wants_core(&filter->cores, key.nc_idx))
        return 0;
    if (!saved->latest || memcmp(&saved->latest->key, &key, sizeof(key)) != 0)
        saved->latest = find_or_add(saved, &key);

    struct saved_core *core = saved->latest;
    if (!core)
        return -ENOMEM;

    bool too_old = filter->since_ns && is_too_old(filter, core, event);
    /* Gaps count from the first event that is recent enough. */
    if (event->record.nc_local_id != 0 && (!too_old || core->count > 0))
        count(core, event->record.nc_local_id);
    return !too_old && filter_wants_type(filter, event);
}
