/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/usage-table.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/parse.h"
#include "common/json/scan.h"
#include "common/shm/layout.h"

#include <errno.h>
#include <inttypes.h>

/* A slice with a few samples takes about this. */
#define SLICE_BYTES 160U
#define SLICES_PREFERRED 4U
#define SAMPLES_PREFERRED 9U
#define SAMPLES_READ_MAX 1024U
#define TIME_MAX_MS (UINT64_MAX / NS_PER_MS / 2)

/* Writing */

struct written_call {
    const struct call_path *call;
    uint32_t number;
    UT_hash_handle hh;
};

struct writer {
    struct buffer frames_text, usage_text, slices;
    struct json frames, usage;
    struct written_call *written;
};

static void writer_release(struct writer *writer) {
    buffer_release(&writer->frames_text);
    buffer_release(&writer->usage_text);
    buffer_release(&writer->slices);
    HASH_RELEASE(writer->written, free);
}

/* A frame that is not yet written will be the next. */
static uint32_t call_number(const struct writer *writer, const struct call_path *call) {
    struct written_call *found;

    HASH_FIND_PTR(writer->written, &call, found);
    return !call ? 0 : found ? found->number : HASH_COUNT(writer->written) + 1;
}

static bool remember(struct writer *writer, const struct call_path *call, uint32_t number) {
    CLEANUP(freep) struct written_call *written = malloc(sizeof(*written));

    if (written) {
        *written = (struct written_call){.call = call, .number = number};
        HASH_ADD_PTR(writer->written, call, written);
    }
    writer->frames_text.failed |= !written || !HASH_ADDED(written);
    return written && HASH_ADDED(written) && TAKE_PTR(written);
}

static uint32_t put_call(struct writer *writer, const struct call_path *call) {
    uint32_t innermost = call_number(writer, call);

    for (uint32_t number = innermost;
         call && number > HASH_COUNT(writer->written) && remember(writer, call, number);
         call = call->caller) {
        number = call_number(writer, call->caller);
        frame_put(&writer->frames, &call->frame, number);
    }
    return innermost;
}

static uint64_t rounded(double number) {
    return MIN(whole_ns(number + 0.5), TIME_MAX_MS);
}

static uint64_t measured_ms(const struct usage *usage) {
    float seconds = 0;

    for (size_t i = 0; i < USAGE_FIGURE_COUNT; i++)
        seconds = MAX(seconds, usage->known_s[i]);
    return rounded(seconds * 1e3);
}

static void put_slice(struct writer *writer, const struct usage_slice *slice, uint64_t *at_ms) {
    uint64_t start_ms = slice->time.start_ns / NS_PER_MS, stop_ms = slice->time.stop_ns / NS_PER_MS;
    char figures[USAGE_TEXT_SIZE];

    usage_format(&slice->usage, figures);
    buffer_printf(&writer->slices, "%s%" PRIu64 ":%" PRIu64 ":%" PRIu64 "|%s",
                  writer->slices.size > 0 ? ";" : "", start_ms - *at_ms, stop_ms - start_ms,
                  measured_ms(&slice->usage), figures);
    *at_ms = stop_ms;
    for (size_t i = 0; i < slice->samples.count; i++) {
        const struct stack_sample *sample = &slice->samples.items[i];

        buffer_printf(&writer->slices, "|%u:%u:%" PRIu64 ":%" PRIu64, put_call(writer, sample->call),
                      activity_number(sample->activity), rounded(sample->count),
                      rounded(sample->seconds * 1e3));
    }
}

static void put_series(struct writer *writer, uint64_t producer, const struct slice_series *series) {
    if (series->count == 0)
        return;

    uint64_t at_ms = series->items[0].time.start_ns / NS_PER_MS;
    json_object(&writer->usage, NULL);
    json_u64(&writer->usage, "producer", producer);
    if (series->nc_idx != FACT_NO_CORE)
        json_i64(&writer->usage, "nc_idx", series->nc_idx);
    json_u64(&writer->usage, "start_ms", at_ms);
    buffer_clear(&writer->slices);
    for (size_t i = 0; i < series->count; i++)
        put_slice(writer, &series->items[i], &at_ms);
    writer->usage_text.failed |= writer->slices.failed;
    json_text(&writer->usage, "slices", buffer_text(&writer->slices));
    json_end_object(&writer->usage);
}

/* How fine the text is. */
struct detail {
    size_t slices, samples;
};

static uint64_t size_of(const struct writer *writer) {
    return writer->frames_text.size + writer->usage_text.size;
}

/* It stops once it has passed `bytes`. Returns the share of the logs that it wrote. */
static double put_logs(struct writer *writer, const struct usage_owner *owners, const struct usage_log *logs,
                       size_t count, uint64_t bytes) {
    size_t i = 0;

    writer->frames.out = &writer->frames_text;
    writer->usage.out = &writer->usage_text;
    for (; i < count && size_of(writer) <= bytes; i++)
        for (size_t k = 0; k < logs[i].count; k++)
            put_series(writer, owners[i].producer, &logs[i].series[k]);
    return (double)i / (double)MAX(count, 1U);
}

/* Time gives way first, then the rarer stacks, and then time again. Where frames take most of the room, both
 * do. `fitting` is the share of the text that had room. False once nothing is left to give. */
static bool coarsen(struct detail *detail, double fitting, bool is_mostly_frames) {
    struct detail before = *detail;

    if (before.slices > SLICES_PREFERRED)
        detail->slices = MAX((size_t)((double)before.slices * (is_mostly_frames ? 0.75 : fitting * 0.9)),
                             SLICES_PREFERRED);
    if (before.samples > SAMPLES_PREFERRED ? is_mostly_frames || before.slices <= SLICES_PREFERRED
                                           : before.slices == 1)
        detail->samples = before.samples * 3 / 4;
    else if (before.slices <= SLICES_PREFERRED)
        detail->slices = MAX(before.slices / 2, 1U);
    return detail->samples > 0;
}

/* Returns 1 if they fit and have been added, or 0 if there is a coarser detail to try. */
static int put_if_fitting(struct json *json, const struct usage_owner *owners, struct usage_log *logs,
                          size_t count, uint64_t bytes, struct detail *detail) {
    CLEANUP(writer_release) struct writer writer = {0};
    double written = put_logs(&writer, owners, logs, count, bytes);

    if (writer.frames_text.failed || writer.usage_text.failed)
        return -ENOMEM;
    if (writer.usage_text.size == 0)
        return -ENODATA;
    if (size_of(&writer) > bytes)
        return coarsen(detail, written * (double)bytes / (double)size_of(&writer),
                       writer.frames_text.size > writer.usage_text.size)
                   ? 0
                   : -E2BIG;
    put_array_of(json, "sampled_frames", &writer.frames_text);
    put_array_of(json, "usage", &writer.usage_text);
    return 1;
}

/* `from` may be `*log`, which is then replaced. */
static int copy_log(struct usage_log *log, const struct usage_log *from, struct interval time,
                    struct detail detail, bool evenly) {
    struct usage_log copy = {.even_max = evenly ? SLICES_MAX : 0};
    int r = usage_log_copy(&copy, from, time, detail.slices, detail.samples);

    usage_log_release(log);
    *log = copy;
    return r;
}

bool usage_table_put(struct json *json, const struct usage_owner *owners, size_t count,
                     struct usage_limits limits) {
    CLEANUP(freep) struct usage_log *logs = calloc(count + 1, sizeof(*logs));
    struct detail detail = {MIN(limits.slices, limits.bytes / SLICE_BYTES / MAX(count, 1U) + 1),
                            SLICE_SAMPLES_MAX};
    int r = logs ? 0 : -ENOMEM;

    for (bool is_first = true; r == 0; is_first = false) {
        for (size_t i = 0; i < count && r == 0; i++)
            r = copy_log(&logs[i], is_first ? owners[i].log : &logs[i],
                         (struct interval){owners[i].time.start_ns,
                                           MIN(owners[i].time.stop_ns, TIME_MAX_MS * NS_PER_MS)},
                         detail, limits.evenly);
        r = r < 0 ? r : put_if_fitting(json, owners, logs, count, limits.bytes, &detail);
    }
    for (size_t i = 0; logs && i < count; i++)
        usage_log_release(&logs[i]);
    json->out->failed |= r == -ENOMEM;
    return r > 0;
}

/* Reading */

void usage_table_release(struct usage_table *table) {
    for (size_t i = 0; table->calls && i < table->frames.count; i++)
        call_unref(table->calls[i]);
    free(TAKE_PTR(table->calls));
    frame_table_release(&table->frames);
}

int usage_item_read(struct text object, struct usage_item *ret, struct error *error) {
    static const struct json_member members[] = {
        JSON_MEMBER(JSON_U64, struct usage_item, producer),
        JSON_MEMBER(JSON_I32, struct usage_item, nc_idx),
        JSON_MEMBER(JSON_U64, struct usage_item, start_ms),
        JSON_MEMBER(JSON_RAW, struct usage_item, slices),
        {0},
    };
    struct usage_item item = {.nc_idx = FACT_NO_CORE};
    int r = json_read_members(object, members, &item, error);

    if (r < 0)
        return r;
    if (item.slices.size < 2 || item.slices.data[0] != '"' || item.nc_idx < FACT_NO_CORE ||
        item.nc_idx >= (int32_t)CORES_MAX)
        return error_set(error, -EBADMSG, "an item of \"usage\" lacks its slices, or has no possible core");
    item.slices = (struct text){item.slices.data + 1, item.slices.size - 2};
    *ret = item;
    return 0;
}

/* Further ones are a later release's. */
static bool take_numbers(struct text text, uint64_t *ret, size_t count) {
    struct text field;

    for (size_t i = 0; i < count; i++)
        if (!text_split(&text, ':', &field) || parse_u64(field, &ret[i]) < 0 || ret[i] > TIME_MAX_MS)
            return false;
    return true;
}

static int find_call(struct usage_table *table, uint64_t number, const struct call_path **ret) {
    CLEANUP(buffer_release) struct buffer stack = {0};

    if (number > table->frames.count)
        return -EBADMSG;
    if (!table->calls && !(table->calls = calloc(table->frames.count + 1, sizeof(void *))))
        return -ENOMEM;
    if (number > 0 && !table->calls[number - 1]) {
        frame_table_stack(&table->frames, number, &stack);
        if (stack.failed || call_from_stack(buffer_text(&stack), &table->calls[number - 1]) < 0)
            return -ENOMEM;
    }
    *ret = number > 0 ? table->calls[number - 1] : NULL;
    return 0;
}

static int take_sample(struct usage_table *table, struct text text, struct sample_set *set) {
    uint64_t numbers[4];

    if (!take_numbers(text, numbers, ELEMENTSOF(numbers)) || set->count >= SAMPLES_READ_MAX)
        return -EBADMSG;

    struct stack_sample sample = {NULL, activity_from_number(numbers[1]), (float)numbers[2],
                                  (float)numbers[3] / 1000};
    int r = find_call(table, numbers[0], &sample.call);
    return r < 0 ? r : sample_set_add(set, &sample, 1);
}

static int take_head(struct text *text, uint64_t *at_ms, struct usage_slice *ret) {
    struct text times, figures = {0};
    uint64_t ms[3];

    if (!text_split(text, '|', &times) || !take_numbers(times, ms, ELEMENTSOF(ms)) || *at_ms > TIME_MAX_MS ||
        *at_ms + ms[0] + ms[1] > TIME_MAX_MS)
        return -EBADMSG;
    ret->time = (struct interval){(*at_ms + ms[0]) * NS_PER_MS, (*at_ms + ms[0] + ms[1]) * NS_PER_MS};
    *at_ms += ms[0] + ms[1];
    text_split(text, '|', &figures);
    return usage_parse(figures, ms[2] * NS_PER_MS, &ret->usage) ? 0 : -EBADMSG;
}

int usage_table_apply(struct usage_table *table, const struct usage_item *item, struct interval window,
                      struct usage_log *log) {
    struct text slices = item->slices, word;
    uint64_t at_ms = item->start_ms;
    int r = 0;

    for (struct text text; r == 0 && text_split(&slices, ';', &text);) {
        struct usage_slice slice = {0};

        if ((r = take_head(&text, &at_ms, &slice)) < 0 || interval_overlap(slice.time, window) == 0)
            continue;
        while (r == 0 && text_split(&text, '|', &word))
            r = take_sample(table, word, &slice.samples);
        r = r < 0 ? r : usage_log_add(log, item->nc_idx, &slice);
        sample_set_release(&slice.samples);
    }
    return r;
}

int usage_row_read(struct text object, struct usage_row *ret) {
    static const struct json_member members[] = {
        JSON_MEMBER(JSON_U64, struct usage_row, noticed_ns),
        JSON_MEMBER(JSON_RAW, struct usage_row, sampled_frames),
        JSON_MEMBER(JSON_RAW, struct usage_row, usage),
        {0},
    };

    *ret = (struct usage_row){0};
    return json_read_members(object, members, ret, &(struct error){0});
}

/* `rest` begins with the bracket or the comma before the item. Returns 1, 0 at the end, or -EBADMSG. */
static int next_item(struct text *rest, struct text *ret) {
    if (rest->size <= 2)
        return 0;

    const char *end = json_skip_value(rest->data + 1, rest->data + rest->size);
    if (!end)
        return -EBADMSG;
    *ret = text_between(rest->data + 1, end);
    *rest = text_skip(*rest, ret->size + 1);
    return 1;
}

int usage_row_apply(const struct usage_row *row, struct interval window,
                    struct usage_log *(*log_of)(void *context, uint64_t producer), void *context) {
    CLEANUP(usage_table_release) struct usage_table table = {0};
    struct text frames = row->sampled_frames, items = row->usage, object;
    struct usage_item item = {0};
    struct usage_log *log;
    struct error ignored;
    int r = 0;

    while (r >= 0 && (r = next_item(&frames, &object)) > 0)
        r = frame_table_read(&table.frames, object, &ignored);
    while (r >= 0 && (r = next_item(&items, &object)) > 0)
        if ((r = usage_item_read(object, &item, &ignored)) == 0 && (log = log_of(context, item.producer)))
            r = usage_table_apply(&table, &item, window, log);
    return r;
}
