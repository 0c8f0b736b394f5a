/* SPDX-License-Identifier: Apache-2.0 */
/* The figures, and the daemon's own health, in Prometheus's text format. */
#include "daemon/monitor/evidence.h"
#include "daemon/monitor/figures.h"
#include "daemon/monitor/latency.h"
#include "daemon/monitor/meter.h"
#include "daemon/monitor/page.h"
#include "daemon/store/cursor.h"
#include "daemon/store/describe.h"

#include <inttypes.h>
#include <stdio.h>

static void label_tag(struct page *page, const struct origin *origin) {
    page->labels.size = 0;
    if (origin->tag[0])
        page_label(page, "runtime_tag", text_of(origin->tag));
    else
        buffer_printf(&page->labels, "runtime_tag=\"%u\",", origin->pid);
}

static void label_core(struct page *page, const struct watched *process, const struct meter *meter) {
    const struct origin *origin = &process->process.origin;

    label_tag(page, origin);
    buffer_printf(&page->labels, "neuroncore=\"%u\",pid=\"%u\",producer=\"%" PRIu64 "\",",
                  core_neuroncore(&meter->core), origin->pid, process->id);
}

/* Adds the samples of one core, whose labels are in place. */
typedef void (*sampler)(struct page *page, struct meter *meter, const struct figure *figure);

static void each_core(struct page *page, const struct monitor *monitor, sampler add,
                      const struct figure *figure) {
    struct meter *meter;

    SHOWN_FOREACH(process, monitor, page->job)
        METER_FOREACH(meter, process) {
            label_core(page, process, meter);
            add(page, meter, figure);
        }
}

static void add_scalar(struct page *page, struct meter *meter, const struct figure *figure) {
    page_sample(page, "", *(const uint64_t *)figure_of(figure, meter),
                text_ends_with(text_of(figure->key), TEXT("_ns")), 0);
}

static void add_histogram(struct page *page, struct meter *meter, const struct figure *figure) {
    const struct histogram *histogram = figure_of(figure, meter);

    page_histogram(page, histogram_bounds, histogram->buckets, HISTOGRAM_BUCKETS, histogram->sum_ns);
}

static void add_calls(struct page *page, struct meter *meter, const struct figure *figure) {
    size_t keep = page->labels.size;

    (void)figure;
    for (size_t i = 0; i < ELEMENTSOF(meter->calls); i++)
        if (meter->calls[i].count > 0) {
            page_label(page, "event_type", meter_call_name(meter, i));
            page_sample(page, "_sum", meter->calls[i].sum_ns, true, SIZE_MAX);
            page_sample(page, "_count", meter->calls[i].count, false, keep);
        }
}

static void add_memory(struct page *page, struct meter *meter, const struct figure *figure) {
    size_t keep = page->labels.size;

    (void)figure;
    for (size_t i = 0; i < meter->usage_count; i++) {
        page_label(page, "usage_type", label_text(&meter->usages[i]));
        page_sample(page, "", meter->memory[i], false, keep);
    }
}

static void add_age(struct page *page, struct meter *meter, const struct figure *figure) {
    (void)figure;
    page_sample(page, "", meter_oldest_open_age(meter), true, 0);
}

static void label_origin(struct page *page, const struct origin *origin, int32_t rank) {
    char number[16] = "";

    if (rank >= 0)
        snprintf(number, sizeof(number), "%d", rank);
    page_label(page, "hostname", text_of(origin->host));
    page_label(page, "job_id", text_of(origin->job_id));
    page_label(page, "rank", text_of(number));
    page_label(page, "pod", text_of(origin->pod));
    page_label(page, "namespace", text_of(origin->namespace));
    buffer_printf(&page->labels, "uid=\"%u\",", origin->uid);
}

static void add_origin(struct page *page, struct meter *meter, const struct figure *figure) {
    const struct origin *origin = &meter->core.process->origin;

    (void)figure;
    label_origin(page, origin, core_rank(&meter->core));
    buffer_printf(&page->labels, "world_size=\"%u\",restart=\"%u\",",
                  MAX(origin->world_size, meter->core.world_size), origin->restart);
    page_sample(page, "", 1, false, 0);
}

static void add_cores(struct page *page, const struct monitor *monitor) {
    for (const struct figure *figure = scalar_figures; figure->key; figure++) {
        page_plain_family(page, figure->metric, figure->help);
        each_core(page, monitor, add_scalar, figure);
    }
    for (const struct figure *figure = histogram_figures; figure->key; figure++) {
        page_family(page, figure->metric, "histogram", figure->help);
        each_core(page, monitor, add_histogram, figure);
    }
    page_family(page, "host_call_by_type_seconds", "summary", "Time of the spans on the host, by type.");
    each_core(page, monitor, add_calls, NULL);
    page_plain_family(page, "device_memory_bytes", "Device memory, as the runtime last reported it.");
    each_core(page, monitor, add_memory, NULL);
    page_plain_family(page, "oldest_open_span_age_seconds", "How long the oldest open span has been open.");
    each_core(page, monitor, add_age, NULL);
    page_plain_family(page, "origin_info", "Whose core this is.");
    each_core(page, monitor, add_origin, NULL);
}

/* For each rank. These carry their origin, so that a rule can compare a job's ranks without a join. */

static void label_rank(struct page *page, const struct meter *meter) {
    const struct origin *origin = &meter->core.process->origin;

    label_origin(page, origin, core_rank(&meter->core));
    buffer_printf(&page->labels, "restart=\"%u\",", origin->restart);
}

static void add_rank_scalar(struct page *page, struct meter *meter, const struct figure *figure) {
    label_rank(page, meter);
    add_scalar(page, meter, figure);
}

static void add_number(struct page *page, struct meter *meter, const struct figure *figure) {
    int32_t rank = core_rank(&meter->core);

    (void)figure;
    label_rank(page, meter);
    page_label(page, "model", latencies_main_model(&meter->latencies));
    page_sample(page, "", rank >= 0 ? (uint32_t)rank : core_neuroncore(&meter->core), false, 0);
}

static void label_cause(struct page *page, enum cause cause) {
    page_label(page, "cause", text_of(cause_names[cause] ? cause_names[cause] : ""));
}

static void add_findings(struct page *page, struct meter *meter, const struct figure *figure) {
    (void)figure;
    label_rank(page, meter);

    size_t keep = page->labels.size;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (meter->standings[kind] != STANDING_NONE) {
            page_label(page, "kind", text_of(finding_kind_names[kind]));
            page_label(page, "standing",
                       meter->standings[kind] == STANDING_CULPRIT ? TEXT("culprit") : TEXT("waiting"));
            label_cause(page, meter->causes[kind]);
            page_sample(page, "", 1, false, keep);
        }
}

/* An import is history, and must not pass for a rank of a job that still runs. */
static void add_posture(struct page *page, struct meter *meter, const struct figure *figure) {
    (void)figure;
    if (watched_is_import(CONTAINER_OF(meter->core.process, struct watched, process)))
        return;

    struct rank_state state = meter_rank_state(meter);
    label_rank(page, meter);
    page_label(page, "posture", text_of(meter_posture(meter, &state)));
    label_cause(page, state.cause);
    page_sample(page, "", 1, false, 0);
}

/* An age, unlike a time, can be compared between hosts whose clocks differ. */
static void add_progress(struct page *page, struct meter *meter, const struct figure *figure) {
    uint64_t progress_ns = meter_rank_state(meter).progress_ns;

    (void)figure;
    if (progress_ns == 0)
        return;
    label_rank(page, meter);
    page_sample(page, "", saturating_sub(clock_ns(CLOCK_REALTIME), progress_ns), true, 0);
}

static void add_uses(struct page *page, struct meter *meter, const struct figure *figure) {
    (void)figure;
    label_rank(page, meter);

    size_t keep = page->labels.size;
    for (enum use use = 0; use < USE_COUNT; use++)
        if (use != USE_RESTART) {
            page_label(page, "use", text_of(use_names[use]));
            page_sample(page, "", meter->uses.ns[use], true, keep);
        }
}

static void add_ranks(struct page *page, const struct monitor *monitor) {
    for (const struct figure *figure = rank_figures; figure->key; figure++) {
        page_plain_family(page, figure->metric, figure->help);
        each_core(page, monitor, add_rank_scalar, figure);
    }
    page_plain_family(page, "rank_time_seconds_total",
                      "The rank's time, by use. The productive rate is its goodput.");
    each_core(page, monitor, add_uses, NULL);
    page_plain_family(page, "rank_number", "The rank, or else the core, and the model that it runs most.");
    each_core(page, monitor, add_number, NULL);
    page_plain_family(page, "rank_finding", "The rank's part in the verdict on this host's cores.");
    each_core(page, monitor, add_findings, NULL);
    page_plain_family(page, "rank_posture", "What the rank is doing, as far as a hang is concerned.");
    each_core(page, monitor, add_posture, NULL);
    page_plain_family(page, "rank_progress_age_seconds", "Time since the rank last finished an execution.");
    each_core(page, monitor, add_progress, NULL);
}

static void add_latencies(struct page *page, const struct monitor *monitor) {
    page_family(page, "model_latency_seconds", "histogram", "Time from submitting an execution to its end.");
    for (const struct latency *each = monitor->latencies; each; each = each->hh.next) {
        if (!job_id_matches(each->key.job_id, page->job))
            continue;
        page_label(page, "hostname", text_of(each->key.host));
        page_label(page, "job_id", text_of(each->key.job_id));
        page_label(page, "namespace", text_of(each->key.namespace));
        buffer_printf(&page->labels, "uid=\"%u\",", each->key.uid);
        page_label(page, "model", text_of(each->key.model));
        page_histogram(page, latency_bounds, each->buckets, LATENCY_BUCKETS, each->sum_ns);
    }
}

/* For the recorder */

static void add_cpu(struct page *page, const struct monitor *monitor) {
    page_plain_family(page, "daemon_cpu_seconds_total", "CPU time of the daemon.");
    page_sample(page, "", clock_ns(CLOCK_PROCESS_CPUTIME_ID), true, 0);
    page_plain_family(page, "relay_cpu_seconds_total", "CPU time of the relay's thread in a process.");
    SHOWN_FOREACH(process, monitor, page->job) {
        const struct origin *origin = &process->process.origin;

        if (process->producer->ledger->hello.source != SOURCE_RELAY)
            continue;
        label_tag(page, origin);
        buffer_printf(&page->labels, "pid=\"%u\",producer=\"%" PRIu64 "\",", origin->pid, process->id);
        label_origin(page, origin, origin->rank);
        page_sample(page, "", process->relay_cpu_ns, true, 0);
    }
}

/* The cursors of connections come and go, and share their names. */
static void add_cursors(struct page *page, struct store *store, const char *metric, size_t offset,
                        const char *help) {
    page_plain_family(page, metric, help);
    for (struct cursor *cursor = NULL; (cursor = cursor_next_listed(store, cursor));) {
        if (streq(cursor->record->name, CURSOR_NAME_CONNECTION))
            continue;

        struct account account = cursor_account(cursor);
        page_label(page, "cursor", text_of(cursor->record->name));
        page_sample(page, "", *(const uint64_t *)(const void *)((const char *)&account + offset), false, 0);
    }
}

static void add_producers(struct page *page, const struct store *store) {
    const struct producer *producer;
    uint64_t counts[2] = {0};

    DL_FOREACH(store->producers, producer)
        counts[producer_is_gone(producer)]++;
    page_plain_family(page, "producers", "Producers whose rings the daemon holds.");
    for (size_t gone = 0; gone < ELEMENTSOF(counts); gone++) {
        page_label(page, "state", gone ? TEXT("exited") : TEXT("live"));
        page_sample(page, "", counts[gone], false, 0);
    }
    page_plain_family(page, "ring_memory_bytes", "The most memory that those rings can take.");
    page_sample(page, "", store_bytes(store), false, 0);
    page_plain_family(page, "producer_dropped_total", "What producers could not put in their rings.");
    for (enum miss kind = 0; kind < MISS_COUNT; kind++) {
        page_label(page, "reason", text_of(miss_name(kind)));
        page_sample(page, "", store_misses(store, kind), false, 0);
    }
}

static void add_health(struct page *page, struct store *store) {
    page_plain_family(page, "build_info", "The daemon's release.");
    page_label(page, "version", TEXT(PACKAGE_VERSION));
    page_sample(page, "", 1, false, 0);
    add_producers(page, store);
    add_cursors(page, store, "cursor_read_total", offsetof(struct account, read),
                "Events that a reader has read.");
    add_cursors(page, store, "cursor_lost_total", offsetof(struct account, lost),
                "Events that were gone before a reader read them.");
    add_cursors(page, store, "cursor_invalid_total", offsetof(struct account, invalid),
                "Records that a reader found to be no events.");
    add_cursors(page, store, "cursor_unread", offsetof(struct account, unread),
                "Events that wait for a reader.");
    page_plain_family(page, "daemon_incidents_total", "Refusals, failures and findings of the daemon.");
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        page_label(page, "kind", text_of(counter_name(counter)));
        page_sample(page, "", store->table->counters[counter], false, 0);
    }
}

static void add_folders(struct page *page, const struct monitor *monitor) {
    page_plain_family(page, "folder_failing", "1 while the daemon cannot write to that folder.");
    page_label(page, "folder", TEXT("history"));
    page_sample(page, "", monitor->recorder.failure < 0, false, 0);
    page_label(page, "folder", TEXT("spool"));
    page_sample(page, "", monitor->incidents.evidence->spool->failure < 0, false, 0);
}

void figures_to_prometheus(struct monitor *monitor, const char *job, struct buffer *out) {
    struct page page = {.out = out, .job = job};

    monitor_expire(monitor);
    add_cores(&page, monitor);
    add_ranks(&page, monitor);
    add_latencies(&page, monitor);
    add_cpu(&page, monitor);
    add_folders(&page, monitor);
    add_health(&page, monitor->timer->store);
    out->failed |= page.labels.failed;
    buffer_release(&page.labels);
}
