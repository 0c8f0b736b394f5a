/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/weave.h"

#include "client/producer/mark-names.h"

/* A slot that stays unfinished while this many follow it has been dropped by its writer. */
#define UNFINISHED_MAX 1024U
/* For each of libnrt's events, this many marks may go on for ever. A quarter of the ring then has 256 events.
 */
#define MARKS_PER_EVENT(slots) MAX((slots) / 1024U, 16U)

__attribute__((constructor)) static void announce(void) {
    marks_expect_relay();
}

void weave_begin(struct weave *weave, struct nrtt_producer *producer) {
    *weave = (struct weave){producer, marks_take_over(), .core = 0};
}

void weave_end(struct weave *weave) {
    marks_give_back();
    weave_until(weave, UINT64_MAX);
}

/* While libnrt is silent, as in a hang, marks would overwrite all that it did last. So they get half of the
 * ring, and the stops of those that it has get another quarter. */
static bool has_room(const struct weave *weave, const struct nrtt_event *mark) {
    uint32_t slots = weave->producer->hello.geometry.core_slots;
    bool is_awaited = mark->phase == NRTT_PHASE_STOP && mark->tracking_id <= weave->last_start_id;

    return weave->surplus < (is_awaited ? slots / 4 * 3 : slots / 2);
}

static void pass_on(struct weave *weave, struct event *mark) {
    uint64_t *data = mark->record.data.words;

    pauses_take_mark(&weave->pauses, &mark->record);
    if (!has_room(weave, &mark->record)) {
        producer_count_misses(weave->producer, MISS_UPSTREAM, 1);
        return;
    }
    weave->surplus += weave->has_events;
    if (mark->record.phase == NRTT_PHASE_START)
        weave->last_start_id = mark->record.id;
    data[MARK_NAME_ID] = mark_name_id((uint32_t)data[MARK_NAME_NUMBER], weave->producer, weave->marks.stamp);
    mark->record.nc_idx = mark->record.tracking_id <= weave->moved_id ? 0 : weave->core;
    weave->last_id = mark->record.id;
    producer_write_mark(weave->producer, mark);
}

/* Returns whether the queue is then empty. */
static bool drain(struct weave *weave, struct mark_queue *queue, uint64_t time_ns) {
    uint64_t head = ring_head(queue->ring), tag;
    struct event mark;

    while (queue->next < head) {
        enum slot_state state = ring_read(queue->ring, queue->next, mark.words, &tag);

        if (state == SLOT_COMPLETE ? mark.record.timestamp_ns > time_ns
                                   : state == SLOT_UNFINISHED && head - queue->next < UNFINISHED_MAX)
            return false;

        uint64_t next = MAX(queue->next + 1, state == SLOT_COMPLETE ? 0 : ring_oldest(queue->ring, head));
        if (state == SLOT_COMPLETE)
            pass_on(weave, &mark);
        else
            producer_count_misses(weave->producer, MISS_UPSTREAM, next - queue->next);
        queue->next = next;
    }
    return true;
}

void weave_until(struct weave *weave, uint64_t time_ns) {
    struct mark_queue *earlier = &weave->marks.earlier;

    if (earlier->ring && !drain(weave, earlier, time_ns))
        return;
    *earlier = (struct mark_queue){0};
    drain(weave, &weave->marks.later, time_ns);
    if (weave->pauses.count > 0 && time_ns != UINT64_MAX)
        pauses_repeat(&weave->pauses, time_ns);
}

void weave_before_slowly(struct weave *weave, const struct event *event) {
    uint32_t core = event->record.nc_idx;

    if (!weave->has_executed && (event_role(event) == ROLE_SUBMISSION || event_role(event) == ROLE_DEVICE)) {
        weave->has_executed = true;
        weave->core = core;
        weave->moved_id = weave->last_id;
    }
    if (core == weave->core && !event_is_hardware(event))
        weave_until(weave, event->record.timestamp_ns);
    if (core == weave->core) {
        weave->has_events = true;
        weave->surplus =
            saturating_sub(weave->surplus, MARKS_PER_EVENT(weave->producer->hello.geometry.core_slots));
    }
}
