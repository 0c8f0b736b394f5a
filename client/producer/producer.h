/* SPDX-License-Identifier: Apache-2.0 */
/* The inside of the producer library, and the calls that only import and the relay use. They link the
 * library statically, so none of this is exported. */
#pragma once

#include "analysis/model/origin.h"
#include "client/producer/environment.h"
#include "client/producer/link.h"

/* As nrtt_open(), with the geometry given in full. With an `origin`, the producer stands for that process and
 * not for this one, but for `producer` and `uid`, which are the daemon's to say. An import keeps its state as
 * given. Any other source is live while it is open and has the daemon's host unless it names one; with
 * PROCESS_DIED, its end counts as a death. */
int producer_open_as(struct nrtt_producer **ret, const struct geometry *geometry, enum source source,
                     const struct origin *origin);

/* The same for a process of which only the name is known, or for this one if `name` is NULL. */
int producer_open(struct nrtt_producer **ret, const struct geometry *geometry, enum source source,
                  const char *name);

/* For this process's marks. It claims no rank, since a rank's workers have the same environment. */
int producer_open_for_marks(struct nrtt_producer **ret, const struct geometry *geometry, bool provisional);

/* Has the daemon discard such a producer. It is not freed, and may still be written to. */
void producer_withdraw(struct nrtt_producer *producer);

/* For each record that is written, while the gate is open: keeps what must outlive the ring. */
static ALWAYS_INLINE void producer_note_record(struct nrtt_producer *producer,
                                               const struct nrtt_event *record) {
    if (UNLIKELY(record->event_type == NRTT_NRT_LOAD_COLLECTIVES && record->phase == NRTT_PHASE_START))
        region_note_world_size(&producer->region, record->data.nrt_load_collectives.g_device_count);
}

/* The same for an event, which may be verbatim. */
static ALWAYS_INLINE void producer_note_event(struct nrtt_producer *producer, const struct event *event) {
    uint64_t count;

    if (LIKELY(!event->is_verbatim))
        producer_note_record(producer, &event->record);
    else if (event->record.event_type == NRTT_NRT_LOAD_COLLECTIVES &&
             event_number(event, KEY_G_DEVICE_COUNT, &count))
        region_note_world_size(&producer->region, count);
}

/* Records an event from a trace so that it is served as it came, but for its worker_gid, which is the
 * caller's to set. Its model's name must be interned already. -ERANGE: there is no ring for its core;
 * -EMSGSIZE: it is verbatim and there is no annex; -ENOTCONN: capture is off. */
int producer_write_event(struct nrtt_producer *producer, const struct event *event);

/* The same for the record of a mark. */
void producer_write_mark(struct nrtt_producer *producer, const struct event *mark);

/* As nrtt_intern(), for a text that need not end in NUL. */
uint64_t producer_intern(struct nrtt_producer *producer, struct text name);

void producer_count_misses(struct nrtt_producer *producer, enum miss kind, uint64_t count);

/* As nrtt_close(), for an import that has failed. The daemon discards what it was given. */
void producer_abandon(struct nrtt_producer *producer);

/* What `status` shows of the relay. The reason says why it records nothing, and may be empty. */
void producer_set_relay_state(struct nrtt_producer *producer, enum relay_state state, const char *reason);
void producer_set_relay_cpu(struct nrtt_producer *producer, uint64_t cpu_ns);

/* Says that the process is ending in good order, or after a failed exec that it is not. exit() does so by
 * itself for all but the relay, which must first pass on its last events. */
void producer_set_exiting(struct nrtt_producer *producer, bool exiting);
