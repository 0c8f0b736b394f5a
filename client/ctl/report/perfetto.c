/* SPDX-License-Identifier: Apache-2.0 */
/* Writes a timeline as Trace Event JSON, one event to a line.
 *
 * Times are microseconds with three decimals, counted from the first event: a double would round Unix time
 * to a quarter of a microsecond. */
#include "analysis/explain/wording.h"
#include "client/ctl/report/export.h"
#include "client/ctl/report/lanes.h"
#include "client/ctl/report/timeline.h"
#include "common/base/clock.h"
#include "common/base/show.h"
#include "common/json/build.h"

#include <inttypes.h>
#include <stdio.h>

/* A span's length is written once the spans after it have shown whether they touch it. */
#define BATCH_MAX 2048U
/* For all of an event but its text. */
#define EVENT_ROOM 512U
#define PLACES_NAMED_MAX 4U

struct perfetto {
    struct timeline timeline;
    struct output *output;
    struct buffer out;
    struct json json;
    uint64_t next_tid;
    bool any_unsynced;

    /* The track that is being written. */
    const struct track *track;
    uint64_t first_tid;
    uint64_t origin_ns;
    bool rounds; /* a reader's doubles cannot hold all its times exactly */
    struct lanes lanes;

    size_t batch_count;
    struct slice batch[BATCH_MAX];
    struct seat seats[BATCH_MAX];
    struct buffer batch_texts;
};

static void begin_event(struct perfetto *perfetto, const char *phase, uint32_t pid, uint64_t tid) {
    struct json *json = &perfetto->json;

    buffer_append(json->out, TAKE(json->need_comma, false) ? TEXT(",\n") : TEXT("\n"));
    json_object(json, NULL);
    json_string(json, "ph", phase);
    json_u64(json, "pid", pid);
    json_u64(json, "tid", tid);
}

static void put_name(struct perfetto *perfetto, const char *what, uint32_t pid, uint64_t tid,
                     struct text name) {
    struct json *json = &perfetto->json;

    begin_event(perfetto, "M", pid, tid);
    json_u64(json, "ts", 0);
    json_string(json, "name", what);
    json_object(json, "args");
    json_text(json, "name", name);
    json_end_object(json);
    json_end_object(json);
}

static void put_lane_name(struct perfetto *perfetto, const struct track_key *key, size_t lane) {
    char base[64], overlap[32] = "", name[128];

    if (key->kind == TRACK_THREAD)
        snprintf(base, sizeof(base), "host thread %" PRIu64, key->id);
    else if (key->kind == TRACK_PHYSICAL_CORE)
        snprintf(base, sizeof(base), "nc %" PRIu32 " physical core %" PRIu64, key->nc_idx, key->id);
    else
        snprintf(base, sizeof(base), "nc %" PRIu32 " %s", key->nc_idx,
                 key->kind == TRACK_COLLECTIVES ? "collectives" : "device");
    if (lane > 0)
        snprintf(overlap, sizeof(overlap), ", lane %zu", lane + 1);
    snprintf(name, sizeof(name), "%s%s%s", base, overlap, key->unsynced ? " (device clock)" : "");
    put_name(perfetto, "thread_name", key->process->number, perfetto->next_tid++, text_of(name));
}

static void put_process_name(struct perfetto *perfetto, const struct shown_process *process) {
    CLEANUP(buffer_release) struct buffer name = {0};
    const struct core_list *cores = &process->cores;

    if (cores->count <= PLACES_NAMED_MAX)
        put_places(&name, cores);
    else
        buffer_printf(&name, "%s and %zu more cores", PLACE(cores->items[0]), cores->count - 1);
    put_name(perfetto, "process_name", process->number, 0, buffer_text(&name));
}

/* Takes `trim` hundredths of a nanosecond, fewer than 50, off the time. */
static char *put_microseconds(char *out, uint64_t ns, unsigned trim) {
    uint64_t whole = ns - (trim > 0);

    out = put_u64(out, whole / NS_PER_US);
    memcpy(out, &digit_quads[whole % NS_PER_US], 4);
    *out = '.';
    return trim > 0 ? put_u64(out + 4, 100 - trim) : out + 4;
}

/* A reader finds a span's end by adding two doubles. Where spans touch, the rounding could make them
 * overlap, so they end a fraction of a nanosecond early, and inner ones earlier. */
static unsigned trim_of(const struct perfetto *perfetto, const struct slice *slice, struct seat seat) {
    return perfetto->rounds && seat.touches && slice->stop_ns > slice->start_ns ? seat.depth + 1U : 0;
}

/* A track's name or its process's has come before, so it is never the first event. */
static void put_slice(struct perfetto *perfetto, const struct slice *slice, struct seat seat,
                      const char *text) {
    static const char phases[] = {[SLICE_SPAN] = 'X', [SLICE_INSTANT] = 'i', [SLICE_COUNTER] = 'C'};
    char *out = buffer_reserve(&perfetto->out, EVENT_ROOM + slice->text_size);

    if (!out)
        return;
    out = stpcpy(out, ",\n{\"ph\":\"");
    *out++ = phases[slice->kind];
    out = put_u64(stpcpy(out, "\",\"pid\":"), perfetto->track->key.process->number);
    out = put_u64(stpcpy(out, ",\"tid\":"), perfetto->first_tid + seat.lane);
    out = put_microseconds(stpcpy(out, ",\"ts\":"), slice->start_ns - perfetto->origin_ns, 0);
    if (slice->kind == SLICE_SPAN)
        out = put_microseconds(stpcpy(out, ",\"dur\":"), slice->stop_ns - slice->start_ns,
                               trim_of(perfetto, slice, seat));
    *out++ = ',';
    if (slice->label != LABEL_NONE) {
        struct text name = event_types[slice->label - 1].name;

        out = stpcpy(mempcpy(stpcpy(out, "\"name\":\""), name.data, name.size), "\"" CATEGORY_OPENING);
    }
    out = mempcpy(out, text, slice->text_size);
    *out++ = '}';
    buffer_commit(&perfetto->out, out);
}

/* No slice that is still to come starts before `next_ns`. */
static int put_batch(struct perfetto *perfetto, uint64_t next_ns, struct error *error) {
    const struct track_key *key = &perfetto->track->key;
    const char *text = perfetto->batch_texts.data;

    if (perfetto->batch_texts.failed)
        return error_set(error, -ENOMEM, "out of memory");
    lanes_settle(&perfetto->lanes, next_ns);
    while (key->kind != TRACK_COUNTERS &&
           perfetto->next_tid < perfetto->first_tid + MAX(perfetto->lanes.used, (size_t)1))
        put_lane_name(perfetto, key, perfetto->next_tid - perfetto->first_tid);
    for (size_t i = 0; i < perfetto->batch_count; text += perfetto->batch[i++].text_size)
        put_slice(perfetto, &perfetto->batch[i], perfetto->seats[i], text);
    perfetto->batch_count = 0;
    buffer_clear(&perfetto->batch_texts);
    return export_flush(perfetto->output, &perfetto->out, EXPORT_FLUSH_SIZE, error);
}

static int take_slice(void *context, const struct slice *slice, struct text text, struct error *error) {
    struct perfetto *perfetto = context;
    bool is_full = perfetto->batch_count == BATCH_MAX || perfetto->batch_texts.size >= EXPORT_FLUSH_SIZE;
    int r = is_full ? put_batch(perfetto, slice->start_ns, error) : 0;

    if (r < 0)
        return r;

    size_t index = perfetto->batch_count++;
    perfetto->batch[index] = *slice;
    perfetto->seats[index] = (struct seat){0};
    if (slice->kind == SLICE_SPAN)
        lanes_seat(&perfetto->lanes, slice, &perfetto->seats[index]);
    buffer_append(&perfetto->batch_texts, text);
    return 0;
}

/* A track on the device's own clock has no place on host time, so it starts from 0 by itself. */
static int put_track(struct perfetto *perfetto, const struct track *track, struct error *error) {
    perfetto->track = track;
    perfetto->first_tid = track->key.kind == TRACK_COUNTERS ? 0 : perfetto->next_tid;
    perfetto->origin_ns = track->key.unsynced ? track->first_ns : perfetto->timeline.origin_ns;
    perfetto->rounds = track->is_uneven || (track->first_ns - perfetto->origin_ns) % BINARY_STEP_NS != 0;
    perfetto->lanes.used = 0;
    perfetto->any_unsynced |= track->key.unsynced;

    int r = sorter_read(&perfetto->timeline.sorter, track->pile, take_slice, perfetto, error);
    return r < 0 ? r : put_batch(perfetto, UINT64_MAX, error);
}

static int put_document(struct perfetto *perfetto, struct error *error) {
    const struct timeline *timeline = &perfetto->timeline;
    int r = 0;

    buffer_printf(&perfetto->out,
                  "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"origin_ns\":\"%" PRIu64
                  "\"},\"traceEvents\":[",
                  timeline->origin_ns);
    for (const struct shown_process *process = timeline->processes; process; process = process->hh.next)
        put_process_name(perfetto, process);
    for (const struct track *track = timeline->tracks; track && r == 0; track = track->hh.next)
        r = put_track(perfetto, track, error);
    buffer_append(&perfetto->out, TEXT("\n]}\n"));
    return r < 0 ? r : export_flush(perfetto->output, &perfetto->out, 0, error);
}

static void tell_of_flaws(const struct perfetto *perfetto) {
    if (perfetto->any_unsynced)
        notice("some device events have no timestamp_sync_point; their tracks are marked \"(device clock)\" "
               "and do not line up with the others");
    if (perfetto->lanes.misfits > 0)
        notice("%s spans overlap more than the %u lanes of a track can show; a viewer may hide them",
               SHOW_COUNT(perfetto->lanes.misfits), LANES_MAX);
}

int export_perfetto(char *const *operands, struct output *output, struct error *error) {
    CLEANUP(freep) struct perfetto *perfetto = calloc(1, sizeof(*perfetto));

    if (!perfetto)
        return error_set(error, -ENOMEM, "out of memory");
    perfetto->output = output;
    perfetto->json.out = &perfetto->out;
    perfetto->next_tid = 1;

    int r = timeline_read(&perfetto->timeline, operands, error);
    if (r >= 0)
        r = put_document(perfetto, error);
    tell_of_flaws(perfetto);
    timeline_release(&perfetto->timeline);
    buffer_release(&perfetto->batch_texts);
    buffer_release(&perfetto->out);
    return r;
}
