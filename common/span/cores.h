/* SPDX-License-Identifier: Apache-2.0 */
/* Pairs a stream in which processes and cores are mixed, such as a file, by giving each core of each
 * process a `struct core_spans` of its own.
 *
 * A bare event names no producer: at most a pid, which several processes may share. There, a core is taken
 * for another process's when it has another worker_gid, or when its first nc_local_id comes round again. Such
 * processes are numbered in key.producer, from 0. */
#pragma once

#include "common/base/error.h"
#include "common/span/span.h"

#define TRACED_CORES_MAX 16384U

/* It has no padding, so it can be hashed. */
struct core_key {
    uint64_t producer;
    uint32_t pid;
    uint32_t nc_idx;
};

struct traced_core {
    struct core_spans spans;
    struct core_key key;
    int32_t worker_gid; /* the last that was not -1 */
    uint64_t first_local_id;
    uint64_t next_local_id;
    bool bare;                    /* its events name no producer */
    bool out_of_order;            /* its ids have not always risen */
    struct traced_core *namesake; /* the next bare core with the same pid and nc_idx */
    UT_hash_handle hh;            /* hh.next runs in the order of first appearance */
};

/* Set pairing.handlers, pairing.context and the next two members, and zero the rest. */
struct traced_cores {
    struct pairing pairing;
    size_t user_size; /* each core's `spans.user` points to this many bytes, zeroed at first */
    bool filtered;    /* some types were left out, so a gap in nc_local_id is no sign of loss */

    struct traced_core *first;
    struct traced_core *current;
};

void traced_cores_release(struct traced_cores *cores);
int traced_cores_add(struct traced_cores *cores, const struct event *event, struct error *error);

/* Only makes the event's core the `current` one, for a caller that pairs nothing. */
int traced_cores_place(struct traced_cores *cores, const struct event *event, struct error *error);

/* Calls core_spans_finish() on each. */
void traced_cores_finish(struct traced_cores *cores);

/* For the handlers. */
static inline struct traced_core *traced_core_of(struct core_spans *spans) {
    return CONTAINER_OF(spans, struct traced_core, spans);
}
