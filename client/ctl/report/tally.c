/* SPDX-License-Identifier: Apache-2.0 */
/* Counts the spans of a source into a summary, as the pairing hands them over. */
#include "client/ctl/input.h"
#include "client/ctl/report/summary.h"

#define ROWS_MAX 4096U
/* 24 MiB. At this many, the earlier half of each core's intervals is folded. */
#define PENDING_MAX (1U << 20)
/* A few cores need less, and memory that has never been touched is slow. */
#define PENDING_PER_CORE (1U << 17)

/* Of two spans that overlap, the first here gets the time. What the runtime calls from inside another span
 * comes before that span. */
enum layer {
    LAYER_EXECUTION,
    LAYER_DMA,
    LAYER_ALLOCATION,
    LAYER_WAIT,
    LAYER_COPY,
    LAYER_SUBMISSION,
    LAYER_OTHER,
    LAYER_MARK,
    LAYER_COUNT,
};

static const uint8_t role_layers[ROLE_COUNT] = {
    [ROLE_OTHER] = LAYER_OTHER,
    [ROLE_DEVICE] = LAYER_EXECUTION,
    [ROLE_COLLECTIVE] = LAYER_OTHER,
    [ROLE_BARRIER] = LAYER_WAIT,
    [ROLE_WAIT] = LAYER_WAIT,
    [ROLE_IDLE] = LAYER_WAIT,
    [ROLE_DMA] = LAYER_DMA,
    [ROLE_COPY] = LAYER_COPY,
    [ROLE_ALLOCATION] = LAYER_ALLOCATION,
    [ROLE_SWITCH] = LAYER_SUBMISSION,
    [ROLE_SUBMISSION] = LAYER_SUBMISSION,
    [ROLE_LOAD] = LAYER_OTHER,
    [ROLE_JOIN] = LAYER_OTHER,
    [ROLE_MARK] = LAYER_MARK,
};

static const enum time_use layer_causes[LAYER_COUNT] = {
    [LAYER_DMA] = USE_COPIES,    [LAYER_ALLOCATION] = USE_ALLOCATION, [LAYER_WAIT] = USE_WAITS,
    [LAYER_COPY] = USE_COPIES,   [LAYER_SUBMISSION] = USE_SUBMISSION, [LAYER_OTHER] = USE_OTHER,
    [LAYER_MARK] = USE_UNTRACED,
};

/* Durations */

static struct span_row *find_row(struct core *core, const struct row_key *key, const struct span *span,
                                 struct text type) {
    struct summary *summary = source_context(core);
    struct span_row *row;

    HASH_FIND(hh, summary->rows, key, sizeof(*key), row);
    if (row || HASH_COUNT(summary->rows) >= ROWS_MAX)
        return row;
    row = malloc(sizeof(*row));
    if (row) {
        *row = (struct span_row){.key = *key, .type = type, .model = span->model};
        HASH_ADD(hh, summary->rows, key, sizeof(*key), row);
        if (HASH_ADDED(row))
            return row;
    }
    free(row);
    source_fail(core, -ENOMEM);
    return NULL;
}

static void count_duration(struct summary *summary, struct core *core, const struct span *span) {
    struct text type = span_name(core->tracer->spans.pairing, span);
    struct row_key key = {type.data, model_key(span->model)};
    struct span_row **row = &summary->last_rows[MIN(span_type(span), EVENT_TYPE_COUNT)];

    if (!*row || (*row)->key.type != key.type || (*row)->key.model != key.model)
        *row = find_row(core, &key, span, type);
    if (!*row)
        summary->unlisted_spans++;
    else if (quantiles_add(&(*row)->durations, span_duration(span)) < 0)
        source_fail(core, -ENOMEM);
}

/* Time */

static void widen(struct interval *window, struct interval time) {
    window->start_ns = window->stop_ns == 0 ? time.start_ns : MIN(window->start_ns, time.start_ns);
    window->stop_ns = MAX(window->stop_ns, time.stop_ns);
}

/* Returns the part of that time which lies in the source's window. */
static ALWAYS_INLINE struct interval see(struct core *core, uint64_t start_ns, uint64_t stop_ns) {
    const struct interval *window = &core->window;
    struct interval time = {MAX(start_ns, window->start_ns),
                            MIN(MAX(stop_ns, window->start_ns), window->stop_ns)};

    widen(&tally_of(core)->window, time);
    return time;
}

static ALWAYS_INLINE void cover(struct summary *summary, struct core *core, enum role role,
                                struct interval time) {
    if (coverage_add(&tally_of(core)->coverage, role_layers[role], time.start_ns, time.stop_ns) < 0)
        source_fail(core, -ENOMEM);
    summary->pending++;
}

/* A host call that has not returned has lasted until the core's latest event, at the least. */
static void cover_open(void *context, const struct span *span) {
    struct core *core = context;

    if (!span->on_device && !span->doubtful && span->start_ns < core->window.stop_ns)
        cover(source_context(core), core, span->role,
              see(core, span->start_ns, MAX(span->start_ns, tally_of(core)->window.stop_ns)));
}

static void fold_earlier_half(struct summary *summary) {
    size_t kept = 0;
    struct core *core;

    SOURCE_FOREACH(core, summary->source) {
        struct coverage *coverage = &tally_of(core)->coverage;
        size_t keep = coverage->count / 2;

        core_spans_each_open(&core->tracer->spans, cover_open, core);
        coverage_fold(coverage, keep);
        kept += keep;
    }
    summary->pending = kept;
}

/* Handlers */

static void on_closed(struct core *core, const struct span *span) {
    struct summary *summary = source_context(core);
    struct core_tally *tally = tally_of(core);

    count_duration(summary, core, span);
    if (UNLIKELY(span->unsynced)) {
        tally->has_unsynced |= span->role == ROLE_DEVICE;
        return;
    }
    /* A host span that was open at the last fold was counted then, from its start. */
    if ((span->on_device || span->doubtful ? span->start_ns : span->stop_ns) < tally->coverage.floor_ns)
        summary->late_spans++;
    cover(summary, core, span->role, see(core, span->start_ns, span->stop_ns));
    if (UNLIKELY(summary->pending >= PENDING_MAX || tally->coverage.count >= PENDING_PER_CORE))
        fold_earlier_half(summary);
}

static void on_abandoned(struct core *core, const struct span *span) {
    ((struct summary *)source_context(core))->unpaired_starts++;
    if (!span->unsynced && !span->untimed)
        see(core, span->start_ns, span->start_ns);
    if (core->tracer->finishing)
        cover_open(core, span);
}

static void on_point(struct core *core, const struct span *point) {
    if (!point->unsynced && !point->untimed)
        see(core, point->start_ns, point->stop_ns);
}

static void on_stray_stop(struct core *core, const struct event *stop) {
    ((struct summary *)source_context(core))->unpaired_stops++;
    if (!event_is_hardware(stop))
        see(core, stop->record.timestamp_ns, stop->record.timestamp_ns);
}

static void on_executed(struct core *core, const struct execution *execution) {
    struct core_tally *tally = tally_of(core);

    tally->executions += execution->on_device;
    if (execution->unsynced) {
        widen(&tally->unsynced_window, (struct interval){execution->start_ns, execution->stop_ns});
        tally->unsynced_busy_ns = saturating_add(tally->unsynced_busy_ns, execution->device_ns);
    }
}

static const struct core_handlers handlers = {
    .closed = on_closed,
    .abandoned = on_abandoned,
    .point = on_point,
    .stray_stop = on_stray_stop,
    .executed = on_executed,
};

/* The whole */

/* A brief snapshot has executions, and no events. */
static void count_records(struct summary *summary, struct core *core) {
    for (const struct execution *each = core->executions; each < core->executions + core->execution_count;
         each++)
        if (each->on_device && each->start_ns >= core->window.start_ns) {
            tally_of(core)->executions++;
            cover(summary, core, ROLE_DEVICE, see(core, each->start_ns, each->stop_ns));
        }
}

static void share_out_time(struct core_tally *tally) {
    uint64_t layers_ns[COVERAGE_LAYERS];

    coverage_finish(&tally->coverage, layers_ns);
    coverage_release(&tally->coverage);
    tally->busy_ns = saturating_add(layers_ns[LAYER_EXECUTION], tally->unsynced_busy_ns);
    tally->window_ns = MAX(tally->window.stop_ns - tally->window.start_ns,
                           tally->unsynced_window.stop_ns - tally->unsynced_window.start_ns);
    tally->window_ns = MAX(tally->window_ns, tally->busy_ns);

    uint64_t rest_ns = tally->window_ns - tally->busy_ns;
    for (size_t layer = LAYER_EXECUTION + 1; layer < LAYER_COUNT; layer++) {
        tally->idle_ns[layer_causes[layer]] += layers_ns[layer];
        rest_ns = saturating_sub(rest_ns, layers_ns[layer]);
    }
    tally->idle_ns[USE_UNTRACED] += rest_ns;
}

static int compare_rows(const struct span_row *a, const struct span_row *b) {
    return COMPARE(b->durations.total, a->durations.total);
}

int summary_tally(struct summary *summary, char *const *operands, struct error *error) {
    const struct input input = {
        .options = {.handlers = &handlers, .context = summary, .user_size = sizeof(struct core_tally)}};
    int r = input_read(operands, &input, &summary->source, error);
    struct core *core;

    if (r < 0)
        return r;
    SOURCE_FOREACH(core, summary->source) {
        if (core->events == 0)
            count_records(summary, core);
        share_out_time(tally_of(core));
        if (tally_of(core)->window.stop_ns != 0)
            widen(&summary->window, tally_of(core)->window);
    }
    HASH_SORT(summary->rows, compare_rows);
    return 0;
}

static void row_free(struct span_row *row) {
    quantiles_release(&row->durations);
    free(row);
}

void summary_release(struct summary *summary) {
    struct core *core;

    SOURCE_FOREACH(core, summary->source)
        coverage_release(&tally_of(core)->coverage);
    verdict_release(&summary->verdict);
    HASH_RELEASE(summary->rows, row_free);
    source_free(summary->source);
}
