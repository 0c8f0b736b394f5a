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

static int select_core(struct traced_cores *cores, const struct core_key *key) {
    struct traced_core *core;

    HASH_FIND(hh, cores->first, key, sizeof(*key), core);
    if (!core) {
        if (HASH_COUNT(cores->first) >= TRACED_CORES_MAX)
            return -E2BIG;
        core = calloc(1, sizeof(*core) + cores->user_size);
        if (!core)
            return -ENOMEM;
        *core = (struct traced_core){
            .spans = {.pairing = &cores->pairing, .user = core + 1}, .key = *key, .worker_gid = -1};
        HASH_ADD(hh, cores->first, key, sizeof(*key), core);
        if (!HASH_ADDED(core)) {
            free(core);
            return -ENOMEM;
        }
    }
    cores->current = core;
    return 0;
}

static int add_to_current(struct traced_cores *cores, const struct event *event) {
    struct traced_core *core = cores->current;

    if (!cores->filtered && event->record.nc_local_id > core->next_local_id)
        core_spans_gap(&core->spans);
    core->next_local_id = event->record.nc_local_id + 1;
    if (event->worker_gid != -1)
        core->worker_gid = event->worker_gid;
    return core_spans_add(&core->spans, event);
}

int traced_cores_add(struct traced_cores *cores, const struct event *event, struct error *error) {
    struct core_key key = {event->producer, event->pid, event->record.nc_idx};
    int r = 0;

    if (!cores->current || memcmp(&cores->current->key, &key, sizeof(key)) != 0)
        r = select_core(cores, &key);
    if (r == -E2BIG)
        return error_set(error, r,
                         "the trace has more than %u cores over all its processes; choose some with "
                         "--pid, --nc or --since",
                         TRACED_CORES_MAX);
    if (r == 0)
        r = add_to_current(cores, event);
    return r < 0 ? error_set(error, r, "cannot pair the spans: %s", strerror(-r)) : 0;
}

void traced_cores_finish(struct traced_cores *cores) {
    for (struct traced_core *core = cores->first; core; core = core->hh.next)
        core_spans_finish(&core->spans);
}
