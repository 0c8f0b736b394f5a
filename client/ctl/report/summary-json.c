/* SPDX-License-Identifier: Apache-2.0 */
/* The summary for scripts. docs/summary.md describes the keys. */
#include "client/ctl/report/slowest.h"
#include "common/json/build.h"

#include <errno.h>
#include <stdio.h>

static void put_null(struct json *json, const char *key) {
    json_raw(json, key, TEXT("null"));
}

static void put_optional(struct json *json, const char *key, bool known, uint64_t value) {
    if (known)
        json_u64(json, key, value);
    else
        put_null(json, key);
}

static void put_model(struct json *json, struct model model) {
    put_optional(json, "model_id", model.id != 0, model.id);
    json_text(json, "model_name", model.name);
}

static void put_place(struct json *json, const struct traced_core *core) {
    put_optional(json, "pid", core->key.pid != 0, core->key.pid);
    json_u64(json, "producer", core->key.producer + core->bare);
    json_u64(json, "nc_idx", core->key.nc_idx);
    json_i64(json, "worker_gid", core->worker_gid);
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

static void put_idle(struct json *json, const struct core_tally *tally) {
    static const char *const keys[CAUSE_COUNT] = {"copies",     "allocation", "waits",
                                                  "submission", "other",      "untraced"};

    if (!tally_knows_causes(tally)) {
        put_null(json, "idle_ns");
        return;
    }
    json_object(json, "idle_ns");
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        json_u64(json, keys[cause], tally->idle_ns[cause]);
    json_end_object(json);
}

static void put_open_span(struct json *json, const struct open_span *span, uint64_t age_ns) {
    json_object(json, NULL);
    json_text(json, "event_type", span->type);
    put_model(json, span->model);
    put_optional(json, "exec_id", span->exec_id != EXEC_ID_NONE, span->exec_id);
    put_optional(json, "op_id", span->has_op_id, span->op_id);
    put_optional(json, "age_ns", !span->unsynced, age_ns);
    json_end_object(json);
}

static void put_core(struct json *json, const struct summary *summary, const struct traced_core *core) {
    const struct core_tally *tally = tally_of(core);

    json_object(json, NULL);
    put_place(json, core);
    json_u64(json, "executions", tally->executions);
    json_u64(json, "numerical_errors", tally->numerical_errors);
    json_u64(json, "traced_ns", tally->window_ns);
    json_u64(json, "busy_ns", tally->busy_ns);
    json_double(json, "utilization", (double)tally->busy_ns / (double)MAX(tally->window_ns, 1));
    put_idle(json, tally);
    json_array(json, "open_spans");
    for (const struct open_span *span = tally->open; span < tally->open + tally->open_count; span++)
        put_open_span(json, span, open_span_age(summary, tally, span));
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
    json_end_object(json);
}

static void put_finding(struct json *json, const struct finding *finding) {
    json_object(json, NULL);
    json_string(json, "kind", finding->kind);
    put_place(json, finding->core);
    json_string(json, "message", finding->message);
    json_end_object(json);
}

static void put_account(struct json *json, const struct summary *summary) {
    json_u64(json, "events", summary->input.events);
    json_u64(json, "lost", summary->input.lost);
    json_u64(json, "invalid", summary->input.invalid);
    json_u64(json, "unpaired_starts", summary->unpaired_starts);
    json_u64(json, "unpaired_stops", summary->unpaired_stops);
    json_u64(json, "late_spans", summary->late_spans);
    json_u64(json, "unlisted_spans", summary->unlisted_spans);
    json_u64(json, "traced_ns", summary->window.stop_ns - summary->window.start_ns);
}

int summary_print_json(struct summary *summary) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};

    json_object(&json, NULL);
    put_account(&json, summary);
    json_array(&json, "spans");
    for (struct span_row *row = summary->rows; row; row = row->hh.next)
        put_row(&json, row);
    json_end_array(&json);
    json_array(&json, "cores");
    for (const struct traced_core *core = summary->cores.first; core; core = core->hh.next)
        put_core(&json, summary, core);
    json_end_array(&json);
    put_slowest(&json, &summary->slowest);
    json_array(&json, "findings");
    for (size_t i = 0; i < summary->finding_count; i++)
        put_finding(&json, &summary->findings[i]);
    json_end_array(&json);
    json_end_object(&json);
    buffer_append_char(&out, '\n');

    if (out.failed)
        return -ENOMEM;
    fwrite(out.data, 1, out.size, stdout);
    return 0;
}
