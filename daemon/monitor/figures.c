/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/figures.h"

#include "daemon/monitor/meter.h"
#include "daemon/store/describe.h"
#include "daemon/store/origin.h"

#define AT(member) offsetof(struct meter, member)

const struct figure scalar_figures[] = {
    {"events", "events_total", "Events that the metrics have read.", AT(core.events)},
    {"lost", "events_lost_total", "Events that were overwritten before the metrics read them.", AT(lost)},
    {"executions", "executions_total", "Executions on the device.", AT(executions.count)},
    {"device_busy_ns", "device_busy_seconds_total", "Time in which any physical core was executing.",
     AT(busy.total_ns)},
    {"copied_to_device_bytes", "copied_to_device_bytes_total", "Bytes copied to the device.", AT(copied_in)},
    {"copied_from_device_bytes", "copied_from_device_bytes_total", "Bytes copied from the device.",
     AT(copied_out)},
    {"numerical_errors", "numerical_errors_total", "Numerical errors that the device reported.",
     AT(core.numerical_errors)},
    {0},
};

const struct figure rank_figures[] = {
    {"executions_begun", "rank_executions_begun_total", "Executions that the rank has begun.",
     AT(core.begun)},
    {"executions_finished", "rank_executions_finished_total", "Executions that it has finished.",
     AT(finished)},
    {"timeouts", "rank_timeouts_total", "Executions that libnrt gave up.", AT(timeouts)},
    {"step_ns", "rank_step_seconds_total", "Time of its finished steps.", AT(step_ns)},
    {"wait_ns", "rank_wait_seconds_total", "Time in those steps that it waited for other ranks.",
     AT(wait_ns)},
    {0},
};

const struct figure histogram_figures[] = {
    {"execution_latency", "execution_duration_seconds", "Device time of an execution.", AT(executions)},
    {"collective_latency", "collective_duration_seconds", "Device time of a collective.", AT(collectives)},
    {"host_call_latency", "host_call_duration_seconds", "Time of a span on the host.", AT(host_calls)},
    {0},
};

static void add_numbers(struct json *json, const char *key, const uint64_t *numbers, size_t count) {
    json_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_u64(json, NULL, numbers[i]);
    json_end_array(json);
}

static void add_histogram(struct json *json, const char *key, const struct histogram *histogram) {
    json_object(json, key);
    json_u64(json, "count", histogram->count);
    json_u64(json, "sum_ns", histogram->sum_ns);
    add_numbers(json, "buckets", histogram->buckets, HISTOGRAM_BUCKETS);
    json_end_object(json);
}

static void add_calls(struct json *json, const struct meter *meter) {
    json_object(json, "host_calls");
    for (size_t i = 0; i < ELEMENTSOF(meter->calls); i++) {
        if (meter->calls[i].count == 0)
            continue;
        json_key(json, meter_call_name(meter, i));
        json_object(json, NULL);
        json_u64(json, "count", meter->calls[i].count);
        json_u64(json, "sum_ns", meter->calls[i].sum_ns);
        json_end_object(json);
    }
    json_end_object(json);
}

static void add_scalars(struct json *json, const struct meter *meter, const struct figure *figures) {
    for (const struct figure *figure = figures; figure->key; figure++)
        json_u64(json, figure->key, *(const uint64_t *)figure_of(figure, meter));
}

static void add_core(struct json *json, struct meter *meter) {
    json_object(json, NULL);
    json_u64(json, "nc_idx", meter->core.nc_idx);
    json_u64(json, "neuroncore", core_neuroncore(&meter->core));
    json_i64(json, "rank", core_rank(&meter->core));
    add_scalars(json, meter, scalar_figures);
    add_scalars(json, meter, rank_figures);
    json_u64(json, "oldest_open_span_age_ns", meter_oldest_open_age(meter));
    for (const struct figure *figure = histogram_figures; figure->key; figure++)
        add_histogram(json, figure->key, figure_of(figure, meter));
    add_calls(json, meter);
    json_object(json, "time_ns");
    for (enum use use = 0; use < USE_COUNT; use++)
        if (use != USE_RESTART)
            json_u64(json, use_names[use], meter->uses.ns[use]);
    json_end_object(json);
    json_object(json, "device_memory_bytes");
    for (size_t i = 0; i < meter->usage_count; i++) {
        json_key(json, label_text(&meter->usages[i]));
        json_u64(json, NULL, meter->memory[i]);
    }
    json_end_object(json);
    json_end_object(json);
}

void figures_to_json(struct monitor *monitor, const char *job, struct json *json) {
    struct meter *meter;

    monitor_expire(monitor);
    json_string(json, "host", store_host_name(monitor->timer->store));
    add_numbers(json, "bucket_bounds_ns", histogram_bounds, HISTOGRAM_BUCKETS - 1);
    json_array(json, "processes");
    SHOWN_FOREACH(process, monitor, job) {
        json_object(json, NULL);
        describe_identity(process->producer, json);
        json_string(json, "job_id",
                    process->process.origin.job_id[0] ? process->process.origin.job_id : NULL);
        json_array(json, "cores");
        METER_FOREACH(meter, process)
            add_core(json, meter);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_u64(json, "memory_bytes", store_bytes(monitor->timer->store));
    describe_cursors(monitor->timer->store, json);
    describe_counters(monitor->timer->store, json);
}
