/* SPDX-License-Identifier: Apache-2.0 */
/* Counts the spans of a trace into a summary, as the pairing hands them over. */
#include "client/ctl/report/causes.h"

#include <errno.h>

#define ROWS_MAX 4096U
#define PACES_MAX 65536U
/* 24 MiB. At this many, the earlier half of each core's intervals is folded. */
#define PENDING_MAX (1U << 20)

static struct summary *summary_of(const struct core_spans *core) {
    return core->pairing->context;
}

static void check(struct summary *summary, int r) {
    if (r < 0)
        summary->failure = r;
}

static struct model_key key_of_model(struct model model) {
    return (struct model_key){model.name.data, model.name.data ? 0 : model.id};
}

/* A name that outlasts the event. */
static struct text keep_type(struct summary *summary, const struct span *span) {
    uint64_t id;

    if (span_type(span) != EVENT_TYPE_FOREIGN)
        return event_types[span_type(span)].name;
    if (names_add(&summary->type_names, event_type_name(span->start), &id) < 0)
        return TEXT("(unknown)");
    return names_find(&summary->type_names, id);
}

/* Durations */

static struct span_row *find_row(struct summary *summary, const struct row_key *key,
                                 const struct span *span) {
    struct span_row *row;

    HASH_FIND(hh, summary->rows, key, sizeof(*key), row);
    if (row || HASH_COUNT(summary->rows) >= ROWS_MAX)
        return row;
    row = malloc(sizeof(*row));
    if (row) {
        *row = (struct span_row){.key = *key, .type = keep_type(summary, span), .model = span->model};
        HASH_ADD(hh, summary->rows, key, sizeof(*key), row);
        if (HASH_ADDED(row))
            return row;
    }
    free(row);
    summary->failure = -ENOMEM;
    return NULL;
}

static void count_duration(struct summary *summary, const struct span *span) {
    struct row_key key = {event_span_key(span->start).type, key_of_model(span->model)};
    struct span_row **row = &summary->last_rows[key.type % EVENT_TYPE_COUNT];

    if (!*row || memcmp(&(*row)->key, &key, sizeof(key)) != 0)
        *row = find_row(summary, &key, span);
    if (*row)
        check(summary, quantiles_add(&(*row)->durations, span_duration(span)));
    else
        summary->unlisted_spans++;
}

static struct pace *find_pace(struct summary *summary, const struct traced_core *core, struct model model) {
    struct pace_key key = {key_of_model(model), core};
    struct pace *pace;

    HASH_FIND(hh, summary->paces, &key, sizeof(key), pace);
    if (pace || HASH_COUNT(summary->paces) >= PACES_MAX)
        return pace;
    pace = malloc(sizeof(*pace));
    if (pace) {
        *pace = (struct pace){.key = key, .model = model};
        HASH_ADD(hh, summary->paces, key, sizeof(key), pace);
        if (HASH_ADDED(pace))
            return pace;
    }
    free(pace);
    summary->failure = -ENOMEM;
    return NULL;
}

static void on_executed(struct core_spans *core, const struct execution *execution) {
    struct pace *pace = find_pace(summary_of(core), traced_core_of(core), execution->model);
    struct core_tally *tally = core->user;

    tally->executions++;
    tally->executions_ns = saturating_add(tally->executions_ns, execution->busy_ns);
    if (pace) {
        pace->count++;
        pace->total_ns = saturating_add(pace->total_ns, execution->busy_ns);
    }
}

/* Time */

static void widen(struct interval *window, bool is_first, struct interval time) {
    window->start_ns = is_first ? time.start_ns : MIN(window->start_ns, time.start_ns);
    window->stop_ns = MAX(window->stop_ns, time.stop_ns);
}

static void see(struct core_tally *tally, uint64_t start_ns, uint64_t stop_ns) {
    widen(&tally->window, !TAKE(tally->seen, true), (struct interval){start_ns, stop_ns});
}

static void cover(struct core_spans *core, const struct span *span, uint64_t stop_ns) {
    struct core_tally *tally = core->user;
    struct summary *summary = summary_of(core);

    check(summary, coverage_add(&tally->coverage, layer_of(span), span->start_ns, stop_ns));
    summary->pending++;
}

/* A host call that has not returned has lasted until the core's latest event, at the least. */
static void cover_open(void *context, const struct span *span) {
    struct core_spans *core = context;
    struct core_tally *tally = core->user;

    if (!span->on_device && !span->doubtful && span_type(span) != NRTT_NC_EXEC_RUNNING)
        cover(core, span, tally->window.stop_ns);
}

static void fold_earlier_half(struct summary *summary) {
    size_t kept = 0;

    for (struct traced_core *core = summary->cores.first; core; core = core->hh.next) {
        struct coverage *coverage = &tally_of(core)->coverage;
        size_t keep = coverage->count / 2;

        core_spans_each_open(&core->spans, cover_open, &core->spans);
        coverage_fold(coverage, keep);
        kept += keep;
    }
    summary->pending = kept;
}

static void count_time(struct core_spans *core, const struct span *span) {
    struct core_tally *tally = core->user;
    struct summary *summary = summary_of(core);

    see(tally, span->start_ns, span->stop_ns);
    /* A host span that was open at the last fold was counted then, from its start. */
    if ((span->on_device || span->doubtful ? span->start_ns : span->stop_ns) < tally->coverage.floor_ns)
        summary->late_spans++;
    cover(core, span, span->stop_ns);
}

static void count_unsynced_execution(struct core_tally *tally, const struct span *span) {
    widen(&tally->unsynced_window, tally->unsynced_window.stop_ns == 0,
          (struct interval){span->start_ns, span->stop_ns});
    busy_time_add(&tally->unsynced_busy, span->start_ns, span->stop_ns);
}

/* Handlers */

static void on_closed(struct core_spans *core, const struct span *span) {
    struct summary *summary = summary_of(core);

    count_duration(summary, span);
    if (!span->unsynced)
        count_time(core, span);
    else if (span_type(span) == NRTT_NC_EXEC_RUNNING)
        count_unsynced_execution(core->user, span);
    if (summary->pending >= PENDING_MAX)
        fold_earlier_half(summary);
}

static void on_opened(struct core_spans *core, struct span *span) {
    if (!span->on_device)
        see(core->user, span->start_ns, span->start_ns);
}

static void keep_open_span(struct summary *summary, struct core_tally *tally, const struct span *span) {
    tally->open_count = MIN(tally->open_count + 1, OPEN_SPANS_KEPT);

    struct open_span *open = &tally->open[tally->open_count - 1];
    *open = (struct open_span){
        .type_key = event_span_key(span->start).type,
        .type = keep_type(summary, span),
        .model = span->model,
        .start_ns = span->start_ns,
        .exec_id = span->exec_id,
        .on_device = span->on_device,
        .unsynced = span->unsynced,
        .doubtful = span->doubtful,
    };
    open->has_op_id = span_number(span, KEY_OP_ID, &open->op_id);
}

static void on_abandoned(struct core_spans *core, const struct span *span) {
    struct summary *summary = summary_of(core);

    summary->unpaired_starts++;
    if (!span->unsynced)
        see(core->user, span->start_ns, span->start_ns);
    if (summary->finishing) {
        keep_open_span(summary, core->user, span);
        cover_open(core, span);
    }
}

static void on_point(struct core_spans *core, const struct span *point) {
    struct core_tally *tally = core->user;

    if (!point->unsynced)
        see(tally, point->start_ns, point->stop_ns);
    tally->numerical_errors += span_type(point) == NRTT_NUMERICAL_ERR;
}

static void on_stray_stop(struct core_spans *core, const struct event *stop) {
    summary_of(core)->unpaired_stops++;
    if (!event_is_hardware(stop))
        see(core->user, stop->record.timestamp_ns, stop->record.timestamp_ns);
}

static const struct span_handlers handlers = {
    .opened = on_opened,
    .closed = on_closed,
    .abandoned = on_abandoned,
    .point = on_point,
    .stray_stop = on_stray_stop,
    .executed = on_executed,
};

/* The whole */

static int compare_rows(const struct span_row *a, const struct span_row *b) {
    return COMPARE(b->durations.total, a->durations.total);
}

static void finish(struct summary *summary) {
    bool seen = false;

    summary->finishing = true;
    traced_cores_finish(&summary->cores);
    for (struct traced_core *core = summary->cores.first; core; core = core->hh.next) {
        struct core_tally *tally = tally_of(core);

        share_out_time(tally);
        if (tally->seen)
            widen(&summary->window, !TAKE(seen, true), tally->window);
    }
    HASH_SORT(summary->rows, compare_rows);
}

int summary_tally(struct summary *summary, const char *path, struct error *error) {
    summary->cores = (struct traced_cores){.pairing = {.handlers = &handlers, .context = summary},
                                           .user_size = sizeof(struct core_tally)};

    int r = source_read(path, &summary->cores, &summary->failure, &summary->input, error);
    if (r < 0)
        return r;
    finish(summary);
    return summary->failure;
}

static void row_free(struct span_row *row) {
    quantiles_release(&row->durations);
    free(row);
}

void summary_release(struct summary *summary) {
    for (struct traced_core *core = summary->cores.first; core; core = core->hh.next)
        coverage_release(&tally_of(core)->coverage);
    for (size_t i = 0; i < summary->finding_count; i++)
        free(summary->findings[i].message);
    free(summary->findings);
    HASH_RELEASE(summary->rows, row_free);
    HASH_RELEASE(summary->paces, free);
    names_release(&summary->type_names);
    traced_cores_release(&summary->cores);
}
