/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/items.h"

#include "client/ctl/verb.h"
#include "common/base/show.h"

/* No format shows executions, and the source needs no more than a few for each core. */
#define EXECUTIONS_KEPT 32768U

struct core_state {
    void *user;
    uint64_t device_end_ns; /* of the spans that are on the device's own clock */
    /* Its part of items->doubted. */
    size_t doubted_at;
    size_t doubted_size;
};

static void give(struct core *core, const struct item *item) {
    struct items *items = source_context(core);
    struct core_state *state = core->user;

    if (UNLIKELY(item->span->unsynced))
        state->device_end_ns = MAX(state->device_end_ns, item->span->stop_ns);
    if (LIKELY(items->failure == 0))
        items->failure = items->take(items, core, &state->user, item, &items->error);
    if (UNLIKELY(items->failure < 0))
        source_fail(core, items->failure);
}

static void give_span(struct core *core, const struct span *span, enum item_state state) {
    give(core, &(struct item){state, span_name(core->tracer->spans.pairing, span), span, NULL});
}

static void on_closed(struct core *core, const struct span *span) {
    give_span(core, span, ITEM_CLOSED);
}

static void on_point(struct core *core, const struct span *point) {
    give_span(core, point, ITEM_INSTANT);
}

/* Cores finish one after the other, so the entries of each lie together. */
static void note_doubted(struct core *core, const struct span *span) {
    struct items *items = source_context(core);
    struct core_state *state = core->user;
    uint64_t id = span->start->record.tracking_id;

    if (state->doubted_size == 0)
        state->doubted_at = items->doubted.size;
    buffer_append(&items->doubted, (struct text){(const char *)&id, sizeof(id)});
    state->doubted_size = items->doubted.size - state->doubted_at;
}

static bool was_doubted(const struct items *items, const struct core_state *state, uint64_t id) {
    for (size_t at = 0; at < state->doubted_size; at += sizeof(id))
        if (memcmp(items->doubted.data + state->doubted_at + at, &id, sizeof(id)) == 0)
            return true;
    return false;
}

/* One that is given up before the end, for lack of room, may yet have a stop. */
static void on_abandoned(struct core *core, const struct span *span) {
    const struct core_state *state = core->user;
    struct span shown = *span;

    if (core->tracer->finishing && !span->doubtful &&
        span->start_ns >= core->process->origin.interrupted_ns) {
        shown.stop_ns = MAX(span->start_ns, span->unsynced ? state->device_end_ns : core->process->now_ns);
        give_span(core, &shown, ITEM_OPEN);
        return;
    }
    if (core->tracer->finishing)
        note_doubted(core, span);
    shown.stop_ns = span->start_ns;
    give_span(core, &shown, ITEM_NO_STOP);
}

static void on_stray_stop(struct core *core, const struct event *stop) {
    struct span span = {.start = stop,
                        .start_ns = stop->record.timestamp_ns,
                        .exec_id = EXEC_ID_NONE,
                        .device_core = DEVICE_CORE_NONE};
    uint64_t device_ns;

    span.on_device = event_is_hardware(stop);
    if (event_needs_sync(stop, &device_ns)) {
        span.start_ns =
            core_clock_host_time(&core->tracer->spans.clock, device_ns, EXEC_ID_NONE, span.start_ns);
        span.unsynced = span.start_ns == device_ns;
    }
    span.stop_ns = span.start_ns;
    give_span(core, &span, ITEM_NO_START);
}

static void give_recorded(struct core *core, const struct open_span *open) {
    const struct event start = {
        .record = {.event_type = open->code, .nc_idx = core->nc_idx, .thread_id = open->thread_id}};
    const struct span span = {
        .start = &start,
        .start_ns = open->start_ns,
        .stop_ns = MAX(open->start_ns, core->process->now_ns),
        .model = open->model,
        .exec_id = open->exec_id,
        .device_core = DEVICE_CORE_NONE,
        .role = open->role,
        .on_device = open->on_device,
    };

    give(core, &(struct item){ITEM_OPEN, open->type, &span, open});
}

/* The daemon knows that a span is open when its start, or what followed that, has been overwritten. */
static void give_all_recorded(struct items *items) {
    struct core *core;

    SOURCE_FOREACH(core, items->source)
        for (size_t i = 0; i < core->open_count; i++) {
            const struct open_span *open = &core->open[i];

            if (!open->doubtful && !open->unsynced &&
                (open->only_recorded || was_doubted(items, core->user, open->tracking_id)))
                give_recorded(core, open);
        }
}

int items_read(struct items *items, char *const *operands, struct error *error) {
    static const struct core_handlers handlers = {
        .closed = on_closed, .abandoned = on_abandoned, .point = on_point, .stray_stop = on_stray_stop};
    const struct input input = {.options = {.handlers = &handlers,
                                            .context = items,
                                            .user_size = sizeof(struct core_state),
                                            .executions_max = EXECUTIONS_KEPT}};
    int r = input_read(operands, &input, &items->source, error);

    if (r >= 0)
        give_all_recorded(items);
    if (items->failure < 0) {
        *error = items->error;
        return items->failure;
    }
    if (r >= 0 && source_totals(items->source)->lost > 0)
        notice("lost events, which the export lacks: %s", SHOW_COUNT(source_totals(items->source)->lost));
    return r;
}

void items_release(struct items *items) {
    buffer_release(&items->doubted);
    source_free(items->source);
}
