/* SPDX-License-Identifier: Apache-2.0 */
#include "common/span/cores.h"

#include <errno.h>

static void core_free(struct traced_core *core) {
    core_spans_release(&core->spans);
    free(core);
}

void traced_cores_release(struct traced_cores *cores) {
    HASH_RELEASE(cores->first, core_free);
    cores->current = NULL;
    pairing_release(&cores->pairing);
}

static bool is_bare(const struct event *event) {
    return event->producer == 0;
}

static struct traced_core *find(const struct traced_cores *cores, struct core_key key) {
    struct traced_core *core;

    HASH_FIND(hh, cores->first, &key, sizeof(key), core);
    return core;
}

/* Makes the new core the current one. */
static int create(struct traced_cores *cores, struct core_key key, const struct event *event) {
    if (HASH_COUNT(cores->first) >= TRACED_CORES_MAX)
        return -E2BIG;

    struct traced_core *core = calloc(1, sizeof(*core) + cores->user_size);
    if (!core)
        return -ENOMEM;
    *core = (struct traced_core){
        .spans = {.pairing = &cores->pairing, .user = core + 1},
        .key = key,
        .worker_gid = -1,
        .first_local_id = event->record.nc_local_id,
        .bare = is_bare(event),
    };
    HASH_ADD(hh, cores->first, key, sizeof(key), core);
    if (!HASH_ADDED(core)) {
        free(core);
        return -ENOMEM;
    }
    cores->current = core;
    return 0;
}

/* Ids that are merely out of order prove nothing: the file may have been sorted by time. */
static bool could_continue(const struct traced_core *core, const struct event *event) {
    uint64_t id = event->record.nc_local_id;

    if (event->worker_gid != core->worker_gid && event->worker_gid != -1 && core->worker_gid != -1)
        return false;
    return id != core->first_local_id || core->next_local_id <= id + 1;
}

static int select_bare(struct traced_cores *cores, const struct event *event) {
    struct core_key key = {.pid = event->pid, .nc_idx = event->record.nc_idx};
    struct traced_core *best = NULL, *last = NULL;

    for (struct traced_core *core = find(cores, key); core; last = core, core = core->namesake) {
        bool settled = best && best->next_local_id == event->record.nc_local_id;

        if (!settled && could_continue(core, event))
            best = core;
    }
    if (best) {
        cores->current = best;
        return 0;
    }

    /* A file may mix bare events with those that give a producer. */
    key.producer = last ? last->key.producer : 0;
    while (find(cores, key))
        key.producer++;
    int r = create(cores, key, event);
    if (r == 0 && last)
        last->namesake = cores->current;
    return r;
}

static int select_core(struct traced_cores *cores, const struct event *event) {
    struct core_key key = {event->producer, event->pid, event->record.nc_idx};
    struct traced_core *core = cores->current;

    if (is_bare(event)) {
        bool follows = core && core->bare && core->key.pid == key.pid && core->key.nc_idx == key.nc_idx &&
                       core->worker_gid == event->worker_gid &&
                       event->record.nc_local_id >= core->next_local_id;

        return follows ? 0 : select_bare(cores, event);
    }
    if (!core || memcmp(&core->key, &key, sizeof(key)) != 0)
        cores->current = find(cores, key);
    return cores->current ? 0 : create(cores, key, event);
}

int traced_cores_place(struct traced_cores *cores, const struct event *event, struct error *error) {
    int r = select_core(cores, event);

    if (r == -E2BIG)
        return error_set(error, r,
                         "the trace has more than %u cores over all its processes; choose some with "
                         "--pid, --nc or --since",
                         TRACED_CORES_MAX);
    if (r < 0)
        return error_set(error, r, "out of memory");

    struct traced_core *core = cores->current;
    if (!cores->filtered && event->record.nc_local_id > core->next_local_id)
        core_spans_gap(&core->spans);

    uint64_t next = event->record.nc_local_id + 1; /* 0 after the largest */
    core->out_of_order |= next <= core->next_local_id;
    core->next_local_id = next;
    if (event->worker_gid != -1)
        core->worker_gid = event->worker_gid;
    return 0;
}

int traced_cores_add(struct traced_cores *cores, const struct event *event, struct error *error) {
    int r = traced_cores_place(cores, event, error);

    if (r < 0)
        return r;
    r = core_spans_add(&cores->current->spans, event);
    return r < 0 ? error_set(error, r, "cannot pair the spans: %s", strerror(-r)) : 0;
}

void traced_cores_finish(struct traced_cores *cores) {
    for (struct traced_core *core = cores->first; core; core = core->hh.next)
        core_spans_finish(&core->spans);
}
