/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/forward.h"

#include "client/relay/watcher.h"
#include "client/relay/weave.h"
#include "common/trace/reader.h"

#include <errno.h>

struct forwarder {
    struct nrtt_producer *producer;
    const struct filter *filter;
    struct reader *reader;
    const struct name *last_name; /* of the reader's, that the producer has been given */
    struct weave weave;
    int32_t worker_gids[CORES_MAX];
    struct gaps gaps[CORES_MAX];
};

static void pass_on_names(struct forwarder *forwarder, const struct names *names) {
    const struct name *name = forwarder->last_name ? forwarder->last_name->hh.next : names->by_id;

    for (; name; name = name->hh.next) {
        producer_intern(forwarder->producer, (struct text){name->data, name->size});
        forwarder->last_name = name;
    }
}

static void pass_on_worker_gid(struct forwarder *forwarder, uint32_t core, int32_t gid) {
    if (forwarder->worker_gids[core] != gid)
        nrtt_set_worker_gid(forwarder->producer, core, gid);
    forwarder->worker_gids[core] = gid;
}

static void note_progress(const struct event *event) {
    enum role role = event_role(event);

    if (role == ROLE_SUBMISSION || role == ROLE_LOAD || role == ROLE_JOIN)
        watcher_note_progress(event->record.nc_idx, (uint32_t)event->record.thread_id);
    else if (role == ROLE_DEVICE || role == ROLE_WAIT)
        watcher_note_progress(event->record.nc_idx, 0);
}

/* The filter is applied here as well, for the captures that the relay did not configure. */
static int forward_event(void *context, const struct event *event, struct error *error) {
    struct forwarder *forwarder = context;
    uint32_t core = event->record.nc_idx;

    (void)error;
    if (core >= CORES_MAX) {
        producer_count_misses(forwarder->producer, MISS_BAD_CORE, 1);
        return 0;
    }
    if (!core_set_has(&forwarder->filter->cores, core))
        return 0;
    gaps_add(&forwarder->gaps[core], event->record.nc_local_id);
    note_progress(event);
    if (!filter_wants_type(forwarder->filter, event))
        return 0;

    if (event->names)
        pass_on_names(forwarder, event->names);
    pass_on_worker_gid(forwarder, core, event->worker_gid);
    weave_before(&forwarder->weave, event);
    /* It counts what it has no ring for. */
    producer_write_event(forwarder->producer, event);
    return 0;
}

struct forwarder *forwarder_new(struct nrtt_producer *producer, const struct filter *filter) {
    CLEANUP(freep) struct forwarder *forwarder = malloc(sizeof(*forwarder));

    if (!forwarder)
        return NULL;
    *forwarder = (struct forwarder){producer, filter, .reader = reader_new(forward_event, forwarder)};
    memset(forwarder->worker_gids, 0xff, sizeof(forwarder->worker_gids));
    if (!forwarder->reader)
        return NULL;
    weave_begin(&forwarder->weave, producer);
    return TAKE_PTR(forwarder);
}

void forwarder_free(struct forwarder *forwarder) {
    if (!forwarder)
        return;
    weave_end(&forwarder->weave);
    reader_free(forwarder->reader);
    free(forwarder);
}

static void count_lost(struct forwarder *forwarder, uint64_t count) {
    if (count > 0)
        producer_count_misses(forwarder->producer, MISS_UPSTREAM, count);
}

int forward_document(struct forwarder *forwarder, struct text document, const struct gap_rules *rules,
                     struct error *error) {
    struct error cause = {"out of memory"};

    reader_reset(forwarder->reader);
    int r = reader_feed(forwarder->reader, document, &cause);
    if (r >= 0)
        r = reader_finish(forwarder->reader, &cause);
    for (size_t core = 0; rules && core < CORES_MAX; core++)
        count_lost(forwarder, gaps_end_batch(&forwarder->gaps[core], rules));
    return r < 0 ? error_set(error, r, "cannot read libnrt's events: %s", cause.message) : 0;
}

void forward_marks(struct forwarder *forwarder, uint64_t until_ns) {
    weave_until(&forwarder->weave, until_ns);
}

void forward_end_capture(struct forwarder *forwarder) {
    for (size_t core = 0; core < CORES_MAX; core++)
        count_lost(forwarder, gaps_end_capture(&forwarder->gaps[core]));
}
