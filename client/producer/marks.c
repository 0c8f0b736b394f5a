/* SPDX-License-Identifier: Apache-2.0 */
#include "client/producer/marks.h"

#include "client/producer/mark-names.h"

#include <nrt-trace/marks.h>
#include <sys/mman.h>

/* 2 MiB, since a job may have hundreds of workers. */
#define OWN_SLOTS 16384U
/* 8 MiB: 1.3 million a second, at the relay's usual pace. */
#define QUEUE_SLOTS 65536U
/* More than the threads that may be in the middle of a mark when its sink is replaced. */
#define ID_MARGIN 65536U

/* A thread may still be writing to a sink that has been replaced, so none is ever freed. */
struct sink {
    struct nrtt_producer *producer; /* NULL for the relay's queue */
    struct ring queue;              /* without this too, it records nothing */
    uint64_t first_id;              /* ids go on rising from one sink to the next */
};

static _Atomic uint64_t queue_head;
static struct sink nowhere, queue = {.queue = {.head = &queue_head, .size = QUEUE_SLOTS}};

static struct {
    struct sink *_Atomic sink; /* NULL until the next mark */
    _Atomic uint64_t step;
    uint64_t born_id; /* lower ones are a parent's */

    pthread_mutex_t lock; /* for the rest, and to replace the sink */
    uint64_t next_id;
    bool expects_relay;
    bool taken_over;
} marks = {.step = MARK_NO_STEP, .born_id = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .next_id = 1};

static ALWAYS_INLINE const struct ring *ring_of(const struct sink *sink) {
    if (sink->producer)
        return sink->producer->gate == GATE_OPEN ? sink->producer->region.cores : NULL;
    return sink->queue.slots ? &sink->queue : NULL;
}

/* Sinks */

static struct sink *leave_sink(void) {
    struct sink *sink = atomic_exchange(&marks.sink, NULL);
    const struct ring *cores = sink && sink->producer ? sink->producer->region.cores : NULL;

    if (sink)
        marks.next_id =
            MAX(marks.next_id, sink->first_id + (cores ? ring_head(cores) : queue_head) + ID_MARGIN);
    return sink;
}

/* The child of a process that uses libnrt is taken for its worker. */
static void in_child(void) {
    pthread_mutex_init(&marks.lock, NULL);
    marks.expects_relay &= !marks.taken_over;
    marks.taken_over = false;
    leave_sink();
    marks.born_id = marks.next_id;
}

static void watch_fork(void) {
    pthread_atfork(NULL, NULL, in_child);
}

static struct shelter lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct shelter shelter = shelter_enter();

    pthread_once(&once, watch_fork);
    pthread_mutex_lock(&marks.lock);
    return shelter;
}

static void unlock(const struct shelter *shelter) {
    pthread_mutex_unlock(&marks.lock);
    shelter_leave(shelter);
}

#define LOCK_UNTIL_RETURN() CLEANUP(unlock) __attribute__((unused)) const struct shelter locked = lock()

static struct sink *new_own_sink(void) {
    static const struct geometry geometry = {1, OWN_SLOTS, RING_SIZE_MIN, 0};
    CLEANUP(freep) struct sink *sink = calloc(1, sizeof(*sink));

    if (!sink || producer_open_for_marks(&sink->producer, &geometry, marks.expects_relay) < 0)
        return &nowhere;
    sink->first_id = marks.next_id;
    return TAKE_PTR(sink);
}

/* A job that makes no marks has no queue. */
static struct sink *open_queue(void) {
    struct slot *slots = queue.queue.slots;

    if (!slots)
        slots = map_unlocked(-1, QUEUE_SLOTS * sizeof(*slots), PROT_READ | PROT_WRITE);
    if (slots == MAP_FAILED)
        return &nowhere;
    queue.queue.slots = slots;
    queue.first_id = marks.next_id;
    return &queue;
}

static NOINLINE struct sink *open_sink(void) {
    LOCK_UNTIL_RETURN();
    if (!marks.sink)
        marks.sink = marks.taken_over ? open_queue() : new_own_sink();
    return marks.sink;
}

void marks_expect_relay(void) {
    marks.expects_relay = true;
}

struct taken_marks marks_take_over(void) {
    LOCK_UNTIL_RETURN();
    const struct sink *before = leave_sink();
    struct taken_marks taken = {.later = {&queue.queue, queue_head}, .stamp = marks.next_id++};

    marks.taken_over = true;
    if (before && before->producer) {
        taken.earlier.ring = ring_of(before);
        producer_withdraw(before->producer);
    }
    return taken;
}

void marks_give_back(void) {
    LOCK_UNTIL_RETURN();
    marks.taken_over = false;
    leave_sink();
}

/* Recording */

/* Returns what a stop takes, or 0. The clock is libnrt's own, since nrtt_emit()'s may be microseconds off,
 * and a call would then seem to begin before the mark around it. */
static uint64_t record(enum nrtt_phase phase, const char *name, uint64_t span, uint64_t expected_ns) {
    const struct sink *sink = marks.sink;
    const struct ring *ring = ring_of(LIKELY(sink) ? sink : (sink = open_sink()));

    if (!ring)
        return 0;

    uint32_t number = name ? mark_name_number(name) : span % MARK_NAME_SLOTS;
    struct event event;

    event.record = (struct nrtt_event){
        .event_type = EVENT_TYPE_FOREIGN,
        .thread_id = thread_id(),
        .timestamp_ns = clock_ns(CLOCK_REALTIME),
        .phase = phase,
        .data.words = {[MARK_NAME_ID] =
                           sink->producer ? mark_name_id(number, sink->producer, sink->first_id) : 0,
                       [MARK_STEP] = marks.step,
                       [MARK_NAME_NUMBER] = number,
                       [MARK_EXPECTED_NS] = expected_ns},
    };

    uint64_t ticket = ring_reserve(ring, 1);
    event.record.id = sink->first_id + ticket;
    event.record.tracking_id = name ? event.record.id : span >> MARK_NAME_BITS;
    ring_write(ring, ticket, event.words, TAG_MARK);
    return event.record.id << MARK_NAME_BITS | number;
}

EXPORT uint64_t nrtt_mark_start(const char *name) {
    return name ? record(NRTT_PHASE_START, name, 0, 0) : 0;
}

EXPORT uint64_t nrtt_mark_start_pause(const char *name, uint64_t expected_ns) {
    return name ? record(NRTT_PHASE_START, name, 0, expected_ns) : 0;
}

EXPORT void nrtt_mark_stop(uint64_t span) {
    if (span >> MARK_NAME_BITS >= marks.born_id)
        record(NRTT_PHASE_STOP, NULL, span, 0);
}

EXPORT void nrtt_mark(const char *name) {
    if (name)
        record(NRTT_PHASE_INSTANT, name, 0, 0);
}

EXPORT void nrtt_mark_step(uint64_t number) {
    marks.step = number;
    nrtt_mark("step");
}
