/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/trace/span.h"

#include "common/shm/layout.h"

#include <errno.h>
#include <utlist.h>

#define WAITING_MAX 8192U
#define WAITING_ASSURED 64U /* even when other cores have used up the pairing's memory */

/* More than the runtime lets a core have in flight. */
#define NAMED_EXECUTIONS 128U

/* The model of a recent execution, for its spans that name none. */
struct named_execution {
    uint64_t exec_id;
    struct model model;
};

/* A kept event, and the span that it begins. */
struct held {
    struct span_key key;
    struct span span;
    uint64_t gaps;            /* the core's count when it was opened */
    struct held *prev, *next; /* among the older of its kind; `next` also among the waiting or the spare */
    struct event event;
    char *texts; /* of a verbatim event */

    /* Only on the device. */
    bool needs_sync;
    uint64_t start_device_ns;
    uint64_t stop_device_ns;
    struct held *stop;

    UT_hash_handle hh;
};

bool span_has_details[EVENT_TYPE_COUNT][PHASE_COUNT];

struct span span_blank;

__attribute__((constructor)) static void prepare(void) {
    static const enum key keys[] = {KEY_MODEL_ID, KEY_EXEC_ID, KEY_NC_TIMESTAMP_NS, KEY_DEVICE_CORE_IDX};

    span_blank = (struct span){.exec_id = EXEC_ID_NONE, .device_core = DEVICE_CORE_NONE};
    for (size_t type = 0; type < EVENT_TYPE_COUNT; type++)
        for (size_t phase = 0; phase < PHASE_COUNT; phase++)
            for (size_t i = 0; i < ELEMENTSOF(keys); i++)
                if (payload_find(&event_types[type].payloads[phase], keys[i]))
                    span_has_details[type][phase] = true;
}

static ALWAYS_INLINE struct span_key key_of(const struct event *event) {
    uint64_t type = UNLIKELY(event->is_verbatim) ? event_span_key(event).type : event->record.event_type;

    return (struct span_key){type, event->record.tracking_id};
}

/* Keeping events */

static ALWAYS_INLINE enum span_kind kind_of(const struct held *held) {
    return event_is_mark(&held->event) ? SPANS_OF_MARKS : SPANS_OF_LIBNRT;
}

static bool is_full(const struct pairing *pairing, enum span_kind kind) {
    return pairing->bytes[kind] > (pairing->bytes_max > 0 ? pairing->bytes_max : PAIRING_BYTES_DEFAULT);
}

static struct text moved(struct text part, struct text json, const char *copy) {
    return part.data ? (struct text){copy + (part.data - json.data), part.size} : part;
}

static NOINLINE int keep_texts(struct pairing *pairing, struct held *held, const struct verbatim *from) {
    struct text json = from->json;
    char *copy = malloc(2 * json.size);

    if (!copy)
        return -ENOMEM;
    held->texts = memcpy(copy, json.data, json.size);
    held->event.verbatim = (struct verbatim){moved(json, json, copy),
                                             moved(from->type, json, copy),
                                             moved(from->data, json, copy),
                                             moved(from->timestamp, json, copy),
                                             copy + json.size,
                                             from->lacks};
    pairing->bytes[kind_of(held)] += 2 * json.size;
    return 0;
}

static ALWAYS_INLINE void drop_one(struct pairing *pairing, struct held *held) {
    if (UNLIKELY(held->texts)) {
        pairing->bytes[kind_of(held)] -= 2 * held->event.verbatim.json.size;
        free(TAKE_PTR(held->texts));
    }
    pairing->bytes[kind_of(held)] -= sizeof(*held);
    held->next = pairing->spare;
    pairing->spare = held;
}

static ALWAYS_INLINE void drop(struct pairing *pairing, struct held *held) {
    if (UNLIKELY(held->stop))
        drop_one(pairing, TAKE_PTR(held->stop));
    drop_one(pairing, held);
}

static ALWAYS_INLINE struct held *keep(struct pairing *pairing, const struct event *event) {
    struct held *held = pairing->spare;

    if (LIKELY(held))
        pairing->spare = held->next;
    else if (!(held = calloc(1, sizeof(*held))))
        return NULL;
    memcpy(&held->event, event, offsetof(struct event, names));
    pairing->bytes[kind_of(held)] += sizeof(*held);
    if (UNLIKELY(event->is_verbatim) && keep_texts(pairing, held, &event->verbatim) < 0) {
        drop(pairing, held);
        return NULL;
    }
    return held;
}

void pairing_release(struct pairing *pairing) {
    while (pairing->spare)
        free(TAKE(pairing->spare, pairing->spare->next));
    names_release(&pairing->names);
    names_release(&pairing->mark_names);
}

struct text pairing_keep(struct pairing *pairing, struct text text) {
    return names_keep(&pairing->names, text);
}

struct text pairing_keep_mark(struct pairing *pairing, struct text name) {
    return names_keep(&pairing->mark_names, name);
}

/* Describing spans */

static void share_model(struct core_spans *core, struct span *span) {
    struct named_execution *named = &core->named[span->exec_id % NAMED_EXECUTIONS];

    if (model_is_known(span->model))
        *named = (struct named_execution){span->exec_id, span->model};
    else if (exec_id_equal(named->exec_id, span->exec_id))
        span->model = named->model;
}

static bool has_time(const struct event *event) {
    return !event->is_verbatim || event->verbatim.timestamp.data;
}

/* A record's model_id is the id of its name, which then need not be hashed again. */
static struct text keep_model_name(struct names *names, const struct event *event, uint64_t id) {
    if (!event->is_verbatim)
        return event->hide_model_name ? (struct text){0} : names_copy(names, event->names, id);

    struct text name = event_model_name(event);
    return name.data && names_add(names, name, &id) >= 0 ? names_find(names, id) : (struct text){0};
}

static void read_model(struct core_spans *core, const struct event *event, struct model *model) {
    struct names *names = &core->pairing->names;
    uint64_t id = 0;

    if ((!event_number(event, KEY_MODEL_ID, &id) || id == 0) && !event->is_verbatim)
        return;
    if (id != 0 && id == core->last_model.id && core->last_model.name.data) {
        *model = core->last_model;
        return;
    }

    struct text name = keep_model_name(names, event, id);
    if (name.data)
        *model = core->last_model = (struct model){id, name};
    else if (id != 0)
        *model = (struct model){id, names_find(names, id)};
}

static NOINLINE int read_details(struct core_spans *core, struct held *held, const struct event *event) {
    struct span *span = &held->span;
    uint64_t device_core;

    if (!core->named && !(core->named = calloc(NAMED_EXECUTIONS, sizeof(*core->named))))
        return -ENOMEM;
    held->start_device_ns = 0;
    held->needs_sync = event_needs_sync(event, &held->start_device_ns);
    held->stop_device_ns = held->start_device_ns;
    span->on_device = held->needs_sync || event_is_hardware(event);
    span->untimed = !held->needs_sync && !has_time(event);
    if (event_number(event, KEY_DEVICE_CORE_IDX, &device_core))
        span->device_core = (uint32_t)device_core;
    read_model(core, event, &span->model);
    if (event_number(event, KEY_EXEC_ID, &span->exec_id))
        share_model(core, span);
    return 0;
}

/* The event's own table may go before the span ends. */
static void keep_mark_name(struct pairing *pairing, struct held *held, const struct event *mark) {
    names_copy(&pairing->mark_names, mark->names, mark->record.data.words[MARK_NAME_ID]);
    held->event.names = &pairing->mark_names;
}

static ALWAYS_INLINE struct held *begin(struct core_spans *core, const struct event *event) {
    struct held *held = keep(core->pairing, event);

    if (!held)
        return NULL;
    held->gaps = core->gaps;
    held->needs_sync = false;
    span_begin(&held->span, &held->event);
    if (event_is_recorded_mark(event))
        keep_mark_name(core->pairing, held, event);
    else if (!event_is_plain(event) && read_details(core, held, event) < 0) {
        drop(core->pairing, held);
        return NULL;
    }
    return held;
}

/* Both ends go by one sync point, so that a span is as long as the device measured it. */
static void move_to_host_time(const struct core_spans *core, struct held *held) {
    struct span *span = &held->span;
    const struct sync_point *point = core_clock_find(&core->clock, held->start_device_ns, span->exec_id);
    uint64_t own_ns = held->event.record.timestamp_ns;

    span->unsynced = !point && (own_ns == held->start_device_ns || own_ns == 0);
    span->start_ns = point            ? sync_point_host_time(point, held->start_device_ns)
                     : span->unsynced ? held->start_device_ns
                                      : own_ns;
    span->stop_ns =
        saturating_add(span->start_ns, saturating_sub(held->stop_device_ns, held->start_device_ns));
}

static const struct span *as_open(const struct core_spans *core, struct held *held) {
    if (held->needs_sync)
        move_to_host_time(core, held);
    held->span.doubtful = held->gaps != core->gaps;
    return &held->span;
}

/* Waiting for sync points */

static void hand_over_first(struct core_spans *core) {
    const struct span_handlers *handlers = core->pairing->handlers;
    struct held *held = TAKE(core->waiting, core->waiting->next);
    struct span *span = &held->span;

    core->waiting_count--;
    core->overdue_count -= core->overdue_count > 0;
    move_to_host_time(core, held);
    if (span->exec_id != EXEC_ID_NONE && span->model.id == 0)
        share_model(core, span);

    void (*handler)(struct core_spans *, const struct span *) =
        span->stop ? handlers->closed : handlers->point;
    if (handler)
        handler(core, span);
    drop(core->pairing, held);
}

/* A core that has gone for so long without any sync point is not expected to have one. */
static size_t room_to_wait(const struct core_spans *core) {
    if (core->clock.added == 0 && core->waited_count > WAITING_MAX)
        return 0;
    return is_full(core->pairing, SPANS_OF_LIBNRT) ? WAITING_ASSURED : WAITING_MAX;
}

static void wait_for_sync(struct core_spans *core, struct held *held) {
    held->next = NULL;
    *(core->waiting ? &core->waiting_last->next : &core->waiting) = held;
    core->waiting_last = held;
    core->waiting_count++;
    core->waited_count++;
    while (core->waiting && core->waiting_count > room_to_wait(core))
        hand_over_first(core);
}

static void hand_over_synced(struct core_spans *core) {
    while (core->waiting &&
           core_clock_is_final(&core->clock, core->waiting->stop_device_ns, core->waiting->span.exec_id))
        hand_over_first(core);
}

/* Open spans */

static void abandon(struct core_spans *core, struct held *held) {
    if (core->pairing->handlers->abandoned)
        core->pairing->handlers->abandoned(core, as_open(core, held));
    drop(core->pairing, held);
}

static void evict(struct core_spans *core, struct held *held) {
    core->evicted++;
    abandon(core, held);
}

static struct held *unlink_older(struct core_spans *core, struct held *held) {
    if (!held)
        return NULL;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the table. */
    HASH_DEL(core->older, held);
    DL_DELETE(core->older_of[kind_of(held)], held);
    return held;
}

/* The key comes in halves, or the compiler would have every caller put it in memory and read it back. */
static NOINLINE struct held *take_older(struct core_spans *core, uint64_t type, uint64_t tracking_id) {
    const struct span_key key = {type, tracking_id};
    struct held *held;

    HASH_FIND(hh, core->older, &key, sizeof(key), held);
    return unlink_older(core, held);
}

static ALWAYS_INLINE struct held *take_recent(struct core_spans *core, size_t index) {
    struct held *held = core->recent[index];

    if (UNLIKELY(index < --core->recent_count))
        memmove(core->recent + index, core->recent + index + 1,
                (core->recent_count - index) * sizeof(struct held *));
    return held;
}

static ALWAYS_INLINE struct held *take_open(struct core_spans *core, struct span_key key) {
    for (size_t i = core->recent_count; i-- > 0;)
        if (core->recent[i]->key.tracking_id == key.tracking_id && core->recent[i]->key.type == key.type)
            return take_recent(core, i);
    return take_older(core, key.type, key.tracking_id);
}

/* Moves the oldest of the recent spans to the table. That holds each key once, or its chains could be made
 * as long as a producer likes. Only spans of its own kind make room for it. */
static NOINLINE void make_room(struct core_spans *core) {
    struct held *held = take_recent(core, 0), *twin = take_older(core, held->key.type, held->key.tracking_id);
    enum span_kind kind = kind_of(held);

    if (twin)
        evict(core, twin);
    HASH_ADD(hh, core->older, key, sizeof(held->key), held);
    if (!HASH_ADDED(held))
        evict(core, held);
    else
        DL_APPEND(core->older_of[kind], held);
    while (core->older_of[kind] && is_full(core->pairing, kind))
        evict(core, unlink_older(core, core->older_of[kind]));
}

/* Events */

static ALWAYS_INLINE int add_start(struct core_spans *core, const struct event *event) {
    if (UNLIKELY(core->recent_count == RECENT_SPANS))
        make_room(core);

    struct held *held = begin(core, event);
    if (!held)
        return -ENOMEM;
    held->key = key_of(event);
    core->recent[core->recent_count++] = held;
    if (core->pairing->handlers->opened) {
        as_open(core, held);
        core->pairing->handlers->opened(core, &held->span);
    }
    return 0;
}

static NOINLINE int stop_on_device(struct core_spans *core, struct held *held, const struct event *event) {
    held->stop = keep(core->pairing, event);
    if (!held->stop) {
        evict(core, held);
        return -ENOMEM;
    }
    held->span.stop = &held->stop->event;
    if (!event_number(event, KEY_NC_TIMESTAMP_NS, &held->stop_device_ns))
        held->stop_device_ns =
            held->start_device_ns + (event->record.timestamp_ns - held->event.record.timestamp_ns);
    held->span.untimed = held->stop_device_ns < held->start_device_ns;
    wait_for_sync(core, held);
    return 0;
}

static NOINLINE void read_stop_details(struct core_spans *core, struct held *held,
                                       const struct event *event) {
    struct span *span = &held->span;
    uint64_t device_ns;

    read_model(core, event, &span->model);
    if (span->on_device && event_needs_sync(event, &device_ns) && held->start_device_ns != 0)
        span->stop_ns = span->start_ns + (device_ns - held->start_device_ns);
    else
        span->untimed |= !has_time(event);
}

static ALWAYS_INLINE int add_stop(struct core_spans *core, const struct event *event) {
    const struct span_handlers *handlers = core->pairing->handlers;
    struct held *held = take_open(core, key_of(event));

    if (UNLIKELY(!held)) {
        if (handlers->stray_stop)
            handlers->stray_stop(core, event);
        return 0;
    }

    struct span *span = &held->span;
    span->doubtful = held->gaps != core->gaps;
    if (UNLIKELY(held->needs_sync))
        return stop_on_device(core, held, event);
    span->stop = event;
    span->stop_ns = event->record.timestamp_ns;
    if (UNLIKELY(!event_is_plain(event)) && !event_is_recorded_mark(event))
        read_stop_details(core, held, event);
    span->untimed |= span->stop_ns < span->start_ns;
    if (UNLIKELY(span->untimed))
        span->start_ns = span->stop_ns = MAX(span->start_ns, span->stop_ns);
    if (handlers->closed)
        handlers->closed(core, span);
    drop(core->pairing, held);
    return 0;
}

static NOINLINE int add_point(struct core_spans *core, const struct event *event) {
    bool is_sync = core_clock_add(&core->clock, event);
    struct held *held = begin(core, event);

    if (!held)
        return -ENOMEM;
    if (held->needs_sync)
        wait_for_sync(core, held);
    else {
        if (core->pairing->handlers->point)
            core->pairing->handlers->point(core, &held->span);
        drop(core->pairing, held);
    }
    if (is_sync)
        hand_over_synced(core);
    return 0;
}

int core_spans_add(struct core_spans *core, const struct event *event) {
    if (event->record.phase == NRTT_PHASE_START)
        return add_start(core, event);
    if (event->record.phase == NRTT_PHASE_STOP)
        return add_stop(core, event);
    return add_point(core, event);
}

void core_spans_settle(struct core_spans *core) {
    while (core->overdue_count > 0)
        hand_over_first(core);
    core->overdue_count = core->waiting_count;
}

void core_spans_each_open(struct core_spans *core, void (*visit)(void *context, const struct span *span),
                          void *context) {
    for (struct held *held = core->older; held; held = held->hh.next)
        visit(context, as_open(core, held));
    for (size_t i = 0; i < core->recent_count; i++)
        visit(context, as_open(core, core->recent[i]));
}

static void shift(struct held *held, int64_t step_ns) {
    if (held->needs_sync && held->event.record.timestamp_ns == held->start_device_ns)
        return;
    time_shift(&held->event.record.timestamp_ns, step_ns);
    time_shift(&held->span.start_ns, step_ns);
    time_shift(&held->span.stop_ns, step_ns);
}

void core_spans_shift(struct core_spans *core, int64_t step_ns) {
    for (struct held *held = core->older; held; held = held->hh.next)
        shift(held, step_ns);
    for (size_t i = 0; i < core->recent_count; i++)
        shift(core->recent[i], step_ns);
    for (struct held *held = core->waiting; held; held = held->next)
        shift(held, step_ns);
    for (size_t i = 0; i < SYNC_POINTS_MAX; i++)
        time_shift(&core->clock.points[i].host_ns, step_ns);
}

static struct held *take_newest(struct core_spans *core) {
    if (core->recent_count > 0)
        return take_recent(core, core->recent_count - 1);
    return core->older ? unlink_older(core, ELMT_FROM_HH(core->older->hh.tbl, core->older->hh.tbl->tail))
                       : NULL;
}

void core_spans_finish(struct core_spans *core) {
    while (core->waiting)
        hand_over_first(core);
    for (struct held *held; (held = take_newest(core));)
        abandon(core, held);
}

void core_spans_release(struct core_spans *core) {
    while (core->waiting)
        drop(core->pairing, TAKE(core->waiting, core->waiting->next));
    for (struct held *held; (held = take_newest(core));)
        drop(core->pairing, held);
    free(core->named);
    *core = (struct core_spans){.pairing = core->pairing, .user = core->user};
}
