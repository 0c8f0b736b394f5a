/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/audit.h"

#include "analysis/trace/clock.h"
#include "client/relay/outbox.h"
#include "common/base/clock.h"
#include "common/trace/reader.h"
#include "common/trace/writer.h"

/* A sample is a run of fetches, since only the next shows what became of the events past a limit. */
#define FIRST_SAMPLE_FETCHES 16U
#define SAMPLE_FETCHES 4U
/* Samples are frequent at first, so that a short job has some too. */
#define SAMPLES_PER_AGE 4U
#define SAMPLE_EVERY_MAX_NS NS_PER_MINUTE
#define DOCUMENT_BYTES_MAX (256 * KIB)
#define EMPTY_BYTES_MAX 64U

static struct audit {
    struct reader *reader; /* kept, since a new one would have all of its megabyte cleared */
    struct libnrt_fact counts;
    uint32_t core_count;
    uint64_t began_ns, drained_ns; /* Unix time */
    uint64_t born_ns, due_ns;      /* monotonic */
    unsigned fetches_left;
    uint64_t cut_at[CORES_MAX]; /* the last id of a core that reached the limit, or 0 */
} audit;

/* Of one document. */
static struct inspection {
    const struct audited_fetch *fetch;
    uint64_t now_ns;
    struct text rest; /* that has yet to be compared */
    enum difference difference;
    uint64_t events;
    struct {
        uint64_t events, last_id;
    } cores[CORES_MAX];
    struct writer writer;
} current;

void audit_forget(void) {
    audit.reader = NULL;
}

void audit_begin(uint32_t core_count) {
    reader_free(audit.reader);
    audit = (struct audit){.core_count = core_count,
                           .began_ns = clock_ns(CLOCK_REALTIME),
                           .born_ns = clock_ns(CLOCK_MONOTONIC),
                           .fetches_left = FIRST_SAMPLE_FETCHES};
}

static void expect(struct inspection *inspection, struct text text, enum difference otherwise) {
    if (text_starts_with(inspection->rest, text))
        inspection->rest = text_skip(inspection->rest, text.size);
    else if (inspection->difference == DIFFERENCE_NONE)
        inspection->difference = otherwise;
}

static void compare_bytes(struct inspection *inspection, const struct event *event) {
    static char written[WRITER_ROOM];
    char *end = writer_put(&inspection->writer, written, event);

    if (inspection->events++ > 0)
        expect(inspection, TEXT(","), DIFFERENCE_EVENT);
    expect(inspection, text_between(written, end), DIFFERENCE_EVENT);
}

static void follow_core(struct inspection *inspection, uint32_t core, uint64_t id) {
    uint64_t cut_at = TAKE(audit.cut_at[core], 0);

    inspection->cores[core].events++;
    inspection->cores[core].last_id = id;
    if (cut_at != 0 && id == cut_at + 1)
        audit.counts.resumed++;
    else if (cut_at != 0 && (id <= cut_at || !inspection->fetch->ids_may_skip))
        audit.counts.skipped++;
}

/* After a long pause between polls an event is neither, and so is one whose time is not the host's. */
static void time_arrival(const struct inspection *inspection, const struct event *event) {
    uint64_t time_ns = event->record.timestamp_ns;

    if (event_needs_sync(event, &(uint64_t){0}) || time_ns < audit.began_ns || time_ns > inspection->now_ns)
        return;
    audit.counts.timely += inspection->now_ns - time_ns <= LIBNRT_DELAY_MAX_NS;
    audit.counts.late += saturating_sub(audit.drained_ns, time_ns) > LIBNRT_DELAY_MAX_NS;
}

static int inspect_event(void *context, const struct event *event, struct error *error) {
    (void)error;
    compare_bytes(context, event);
    if (event->record.nc_idx < audit.core_count)
        follow_core(context, event->record.nc_idx, event->record.nc_local_id);
    else
        audit.counts.stray_events++;
    if (event_role(event) == ROLE_DEVICE && event->record.phase == NRTT_PHASE_STOP)
        time_arrival(context, event);
    return 0;
}

static void check_limit(const struct inspection *inspection, bool is_whole) {
    uint64_t limit = inspection->fetch->limit;

    audit.counts.has_no_limits |= limit == 0;
    for (uint32_t core = 0; limit > 0 && core < audit.core_count; core++) {
        audit.counts.overfull += inspection->cores[core].events > limit;
        if (!is_whole)
            audit.cut_at[core] = 0;
        else if (inspection->cores[core].events == limit)
            audit.cut_at[core] = inspection->cores[core].last_id;
    }
}

static void inspect(struct inspection *inspection, struct reader *reader) {
    struct text document = inspection->fetch->document;
    bool is_whole = document.size <= DOCUMENT_BYTES_MAX;
    struct error ignored;

    inspection->rest = document;
    expect(inspection, TEXT(DOCUMENT_HEAD), DIFFERENCE_DOCUMENT);
    reader_reset(reader);
    reader_feed(reader, (struct text){document.data, MIN(document.size, DOCUMENT_BYTES_MAX)}, &ignored);
    if (is_whole && inspection->difference == DIFFERENCE_NONE &&
        !text_equal(inspection->rest, TEXT(DOCUMENT_TAIL)))
        inspection->difference = DIFFERENCE_DOCUMENT;
    if (inspection->fetch->is_unreadable)
        inspection->difference = DIFFERENCE_UNREADABLE;
    check_limit(inspection, is_whole);

    audit.counts.fetches++;
    audit.counts.events += inspection->events;
    audit.counts.differing += inspection->difference != DIFFERENCE_NONE;
    audit.counts.difference = MAX(audit.counts.difference, inspection->difference);
}

static void inspect_and_send(const struct audited_fetch *fetch) {
    struct fact fact = fact_at(FACT_LIBNRT, clock_ns(CLOCK_REALTIME));

    if (!audit.reader && !(audit.reader = reader_new(inspect_event, &current)))
        return;
    current = (struct inspection){.fetch = fetch, .now_ns = fact.time.stop_ns};
    inspect(&current, audit.reader);
    fact.time.start_ns = MIN(audit.began_ns, fact.time.stop_ns);
    fact.libnrt = audit.counts;
    outbox_send(&fact);
}

static bool is_sampled(void) {
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (audit.fetches_left == 0 && now_ns < audit.due_ns)
        return false;
    if (audit.fetches_left == 0) {
        audit.fetches_left = SAMPLE_FETCHES;
        memset(audit.cut_at, 0, sizeof(audit.cut_at));
    }
    audit.fetches_left--;
    audit.due_ns = now_ns + MIN((now_ns - audit.born_ns) / SAMPLES_PER_AGE, SAMPLE_EVERY_MAX_NS);
    return true;
}

void audit_fetch(const struct audited_fetch *fetch) {
    bool is_due = audit.counts.fetches == 0 || fetch->is_unreadable;

    if (fetch->document.data && (is_due || (fetch->document.size > EMPTY_BYTES_MAX && is_sampled())))
        inspect_and_send(fetch);
    if (fetch->ends_drain)
        audit.drained_ns = clock_ns(CLOCK_REALTIME);
}
