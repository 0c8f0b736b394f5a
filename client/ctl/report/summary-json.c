/* SPDX-License-Identifier: Apache-2.0 */
/* The summary for scripts. docs/reference/summary.md describes the keys. */
#include "client/ctl/report/summary.h"

#define OPEN_SPANS_LISTED 16U

static void put_null(struct json *json, const char *key) {
    put_optional(json, key, false, 0);
}

static void put_model(struct json *json, struct model model) {
    put_optional(json, "model_id", model.id != 0, model.id);
    json_text(json, "model_name", model.name);
}

static void put_row(struct json *json, struct span_row *row) {
    json_object(json, NULL);
    json_text(json, "event_type", row->type);
    put_model(json, row->model);
    json_u64(json, "count", row->durations.count);
    json_u64(json, "total_ns", row->durations.total);
    json_u64(json, "p50_ns", quantiles_percentile(&row->durations, 50));
    json_u64(json, "p99_ns", quantiles_percentile(&row->durations, 99));
    json_u64(json, "max_ns", row->durations.max);
    json_bool(json, "exact", quantiles_are_exact(&row->durations));
    json_end_object(json);
}

static void put_idle(struct json *json, const struct core *core) {
    static const char *const keys[USE_COUNT] = {"copies",     "allocation", "waits",
                                                "submission", "other",      "untraced"};

    if (!knows_causes(core)) {
        put_null(json, "idle_ns");
        return;
    }
    json_object(json, "idle_ns");
    for (size_t cause = 0; cause < USE_COUNT; cause++)
        json_u64(json, keys[cause], tally_of(core)->idle_ns[cause]);
    json_end_object(json);
}

static void put_open_span(struct json *json, const struct open_span *span, uint64_t age_ns) {
    json_object(json, NULL);
    json_text(json, "event_type", span->type);
    put_model(json, span->model);
    put_optional(json, "exec_id", span->exec_id != EXEC_ID_NONE, span->exec_id);
    put_optional(json, "op_id", span->op_id != OP_ID_NONE, span->op_id);
    put_optional(json, "age_ns", !span->unsynced, age_ns);
    json_end_object(json);
}

static void put_core(struct json *json, const struct core *core) {
    const struct core_tally *tally = tally_of(core);

    json_object(json, NULL);
    put_place(json, core);
    json_u64(json, "executions", tally->executions);
    json_u64(json, "numerical_errors", core->numerical_errors);
    json_u64(json, "traced_ns", tally->window_ns);
    json_u64(json, "busy_ns", tally->busy_ns);
    json_double(json, "utilization", (double)tally->busy_ns / (double)MAX(tally->window_ns, 1));
    put_idle(json, core);
    json_array(json, "open_spans");
    for (size_t i = core->open_count; i-- > saturating_sub(core->open_count, OPEN_SPANS_LISTED);)
        put_open_span(json, &core->open[i], open_span_age(core, &core->open[i]));
    json_end_array(json);
    json_end_object(json);
}

static void put_slowest(struct json *json, const struct slowest *slowest) {
    if (!slowest->core) {
        put_null(json, "slowest_rank");
        return;
    }
    json_object(json, "slowest_rank");
    put_place(json, slowest->core);
    put_model(json, slowest->model);
    json_u64(json, "mean_ns", slowest->mean_ns);
    json_u64(json, "others_ns", slowest->others_ns);
    json_u64(json, "work_ns", slowest->work_ns);
    json_u64(json, "others_work_ns", slowest->others_work_ns);
    json_end_object(json);
}

static void put_findings(struct json *json, const struct verdict *verdict) {
    json_array(json, "findings");
    for (const struct finding *finding = verdict->findings; finding < verdict->findings + verdict->count;
         finding++) {
        json_object(json, NULL);
        finding_put(json, finding);
        put_place(json, finding->subject);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_account(struct json *json, const struct summary *summary) {
    const struct source_totals *totals = source_totals(summary->source);

    json_u64(json, "events", totals->events);
    json_u64(json, "lost", totals->lost);
    json_u64(json, "earlier", totals->earlier);
    json_u64(json, "dropped", totals->dropped);
    json_u64(json, "invalid", totals->invalid);
    json_u64(json, "unknown_phases", totals->unknown_phases);
    json_u64(json, "untimed_spans", totals->untimed_spans);
    json_u64(json, "unpaired_starts", summary->unpaired_starts);
    json_u64(json, "unpaired_stops", summary->unpaired_stops);
    json_u64(json, "late_spans", summary->late_spans);
    json_u64(json, "unlisted_spans", summary->unlisted_spans);
    json_u64(json, "traced_ns", summary->window.stop_ns - summary->window.start_ns);
}

int summary_print_json(struct summary *summary) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};
    const struct core *core;

    json_object(&json, NULL);
    put_account(&json, summary);
    json_array(&json, "spans");
    for (struct span_row *row = summary->rows; row; row = row->hh.next)
        put_row(&json, row);
    json_end_array(&json);
    json_array(&json, "cores");
    SOURCE_FOREACH(core, summary->source)
        if (is_listed(core))
            put_core(&json, core);
    json_end_array(&json);
    put_slowest(&json, &summary->slowest);
    put_findings(&json, &summary->verdict);
    json_end_object(&json);
    return print_json(&out);
}
